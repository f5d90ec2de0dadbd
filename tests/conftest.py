import os

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only when MATCHSTICK_SLOW_TESTS is set")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("MATCHSTICK_SLOW_TESTS"):
        pytest.skip("set MATCHSTICK_SLOW_TESTS=1")

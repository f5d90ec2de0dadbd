"""`pytest --matchstick`: at the end, each test that failed is run again, alone, under `matchstick run`."""

import hashlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from matchstick import engine

ONLY_TEST = "MATCHSTICK_ONLY_TEST"
OUTCOMES = {0: "verified repro", 1: "no verified repro", 3: "no compiler failure", 4: "not wholly checked"}
# The options with which a second run would overwrite the first one's files, stop for the user, or spread out.
_OFF_IN_A_RERUN: dict[str, object] = {
    "xmlpath": None,
    "htmlpath": None,
    "report_log": None,
    "no_cov": True,
    "usepdb": False,
    "trace": False,
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "matchstick": False,
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("matchstick")
    group.addoption("--matchstick", action="store_true", help="minify the compiler failure of each failing test")
    group.addoption(
        "--matchstick-options",
        default="",
        metavar="OPTIONS",
        help="for `matchstick run`, as in --matchstick-options='--bisect'",
    )


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, None, None]:
    if ONLY_TEST in os.environ:
        vars(config.option).update(_OFF_IN_A_RERUN)
    yield


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("matchstick"):
        config.pluginmanager.register(Minifier(config))


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    # A pytest that the test itself starts is left alone.
    if (only := os.environ.pop(ONLY_TEST, None)) is not None:
        items[:] = [item for item in items if item.nodeid == only]


class Minifier:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.suspects: dict[str, str] = {}  # What to look for in each test: an "error" or a "wrong result".

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        asserted = call.excinfo is not None and call.excinfo.errisinstance((AssertionError, pytest.fail.Exception))
        compiled = "torch._dynamo" in sys.modules
        # On the report, which pytest-xdist carries from its workers.
        report.matchstick = "" if not compiled else "wrong result" if asserted else "error"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # The report of a worker that crashed has no such field.
        if report.failed and (suspicion := getattr(report, "matchstick", "error")):
            self.suspects.setdefault(report.nodeid, suspicion)

    def minify(self, test: str, out: Path) -> tuple[int, str]:
        invocation = self.config.invocation_params
        options = shlex.split(self.config.getoption("matchstick_options"))
        if self.suspects[test] == "wrong result" and not {"--accuracy", "--no-accuracy"} & set(options):
            options.append("--accuracy")
        with tempfile.TemporaryDirectory(prefix="matchstick_") as scratch:
            given = [str(word) for word in invocation.args]
            end = given.index("--") if "--" in given else len(given)
            given[end:end] = ["--basetemp", f"{scratch}/tests", "-o", f"cache_dir={scratch}/cache"]
            words = ["run", f"--out={out}", *options, "--", sys.executable, "-m", "pytest", *given]
            with engine.running(words, {ONLY_TEST: test}, cwd=invocation.dir, stderr=subprocess.DEVNULL) as run:
                status = run.process.wait()
        return status, run.summary

    def pytest_terminal_summary(self, terminalreporter: Any, exitstatus: int) -> None:
        if not self.suspects or hasattr(self.config, "workerinput") or exitstatus != pytest.ExitCode.TESTS_FAILED:
            return
        terminalreporter.section("matchstick")
        root = Path(os.environ.get("TORCH_COMPILE_DEBUG_DIR", ""), "matchstick_debug")
        session = root / f"pytest_{time.strftime('%Y%m%d_%H%M%S')}_{os.getpid()}"
        for test in self.suspects:
            digest = hashlib.sha256(os.fsencode(test)).hexdigest()[:8]
            out = session / f"{re.sub(r'[^A-Za-z0-9]+', '_', test.rpartition('::')[2])[:80]}_{digest}"
            terminalreporter.write(f"{test}: ", flush=True)
            status, message = self.minify(test, out)
            terminalreporter.write(f"{OUTCOMES.get(status, 'not minified')}\n    {message}\n", flush=True)
        for folder in (self.config.invocation_params.dir / session, self.config.invocation_params.dir / root):
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()

"""The C++ builds of warm workers, with a shell script for a compiler."""

import subprocess

import pytest
from matchstick.trial import builds


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "run", subprocess.run)
    builds.share(tmp_path)

    def run(script):
        command = ["sh", "-c", script, str(tmp_path / "a.main.cpp"), "-o", str(tmp_path / "a.main.so")]
        subprocess.run(command, check=True, stdout=subprocess.PIPE)

    return run


def test_a_kernel_exists_only_once_it_is_whole(build, tmp_path):
    with pytest.raises(subprocess.CalledProcessError):
        build('echo half >"$2"; kill -9 $$')
    assert not (tmp_path / "a.main.so").exists()
    build('echo whole >"$2"')
    assert (tmp_path / "a.main.so").read_text() == "whole\n"


def test_only_an_error_in_the_source_is_remembered(build):
    for said, remembered in (("g++: fatal error: Killed", False), ("a.cpp:3:1: error: no such name", True)):
        with pytest.raises(subprocess.CalledProcessError):
            build(f"echo '{said}'; exit 1")
        with pytest.raises(subprocess.CalledProcessError) as again:
            build("exit 2")
        assert (said.encode() in again.value.output) == remembered

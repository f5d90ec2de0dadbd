"""The versions of what builds and runs kernels here, for a report."""

import importlib.metadata
import json
import os
import platform
import subprocess
from collections.abc import Iterator

import torch


def _first_line(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return f"unknown: {command[0]} does not run"
    return done.stdout.partition("\n")[0]


def _gpu_facts() -> Iterator[tuple[str, str]]:
    if torch.cuda.is_available():
        yield "GPU", "{}, sm_{}{}".format(torch.cuda.get_device_name(), *torch.cuda.get_device_capability())
        yield "GPU driver", _first_line("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader")
    yield "CUDA version", torch.version.cuda or ""
    for name in ("triton", "pytorch-triton"):
        for found in importlib.metadata.distributions(name=name):
            yield "Triton version", found.version


def show(gpu: bool) -> None:
    """Prints names and values as the last line. A graph on a GPU may have parts on the CPU too."""
    facts = [
        ("Python version", platform.python_version()),
        ("C++ compiler", _first_line(os.environ.get("CXX") or "g++", "--version")),
        ("CPU instruction set", torch.backends.cpu.get_cpu_capability()),
        *(_gpu_facts() if gpu else ()),
    ]
    print("\n" + json.dumps(facts), end="", flush=True)

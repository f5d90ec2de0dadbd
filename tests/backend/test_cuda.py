"""The CUDA path without a GPU: NVRTC builds each kernel, and a model of the driver runs its source on the CPU."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from matchstick import backend

HERE = Path(__file__).parent


def test_every_kernel_builds_without_spills_and_matches_eager(tmp_path):
    command = [
        HERE / "gpu_model" / "run",
        tmp_path,
        sys.executable,
        HERE / "gpu_check.py",
        "--model",
        "--show-in",
        tmp_path / "shown",
    ]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"GPU_MODEL_ARCHITECTURE": "90"})
    assert done.returncode == 0, done.stdout + done.stderr[-6000:]

    # They were shown for one architecture, and loaded for the other.
    logs = "".join(each.read_bytes().partition(b"\0")[0].decode() for each in (tmp_path / "kernels").glob("*.cubin"))
    built = {target: set(re.findall(rf"entry function '(\w+)' for '{target}'", logs)) for target in ("sm_80", "sm_90")}
    launches = [
        line.split() for line in (tmp_path / "driver.log").read_text().splitlines() if line.startswith("launch")
    ]
    launched = {name for _, name, _, _ in launches}
    assert len(launched) > 200
    assert launched <= built["sm_90"] & built["sm_80"]
    assert set(re.findall(r"(\d+) bytes spill", logs)) == {"0"}


@pytest.mark.slow
def test_a_gpu_newer_than_nvrtc_runs_ptx(tmp_path):
    ops = ["cumsum", "cumprod", "nn.functional.avg_pool2d", "nn.functional.max_pool2d", "index_add", "constant_pad_nd"]
    check = [HERE / "opinfo.py", *ops, "--dtypes", "float32,int64", "--samples", "4", "--architecture", "990"]
    command = [HERE / "gpu_model" / "run", tmp_path, sys.executable, *check]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"GPU_MODEL_ARCHITECTURE": "990"})
    assert done.returncode == 0, done.stdout + done.stderr[-6000:]
    assert list(tmp_path.glob("kernels/*.ptx"))
    assert not list(tmp_path.glob("kernels/*.cubin"))


def shown_source(function, *args, folder, architecture=90):
    def compile_only(module, inputs):
        def aten(graph, **kind):
            compiled = backend.CompiledGraph(
                graph, backend.Options(str(folder), True, architecture), loads=False, **kind
            )
            return backend.lowering.boxed(lambda *given: (compiled.specialise(list(given)), [args[0]])[1])

        return backend.lowering.through_autograd(module, inputs, aten)

    torch.compiler.reset()
    torch.compile(function, backend=compile_only)(*args)
    return "".join(each.read_text() for each in folder.rglob("*.cu"))


def test_indices_are_as_wide_as_they_must_be(tmp_path):
    small, huge = torch.ones(64, 1).expand(64, 1 << 10), torch.ones(64, 1).expand(64, 1 << 26)
    assert "using Index = i32;" in shown_source(lambda x: x + 1, small, folder=tmp_path / "small")
    assert "using Index = i64;" in shown_source(lambda x: x + 1, huge, folder=tmp_path / "huge")


def test_an_architecture_newer_than_nvrtc_gets_ptx(tmp_path):
    shown_source(lambda x: x.cumsum(0), torch.ones(64, 8), folder=tmp_path, architecture=990)
    (image,) = tmp_path.rglob("*.ptx")
    assert re.search(r"\.target sm_\d+\n.*\.entry cumsum_", image.read_text(), re.DOTALL)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a driver")
def test_a_missing_driver_and_an_unknown_architecture_are_named(tmp_path):
    def run(**options):
        torch.compiler.reset()
        torch.compile(lambda x: x.sin(), backend="matchstick", options=options)(torch.ones(3))

    with pytest.raises(RuntimeError, match=r"cannot load the CUDA driver.*Install NVIDIA's driver|CUDA error"):
        run(architecture=90)
    with pytest.raises(RuntimeError, match=r"cannot build for sm_35, but only for .*sm_80"):
        run(architecture=35, show_in=str(tmp_path))

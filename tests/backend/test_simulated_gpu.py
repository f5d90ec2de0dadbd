"""The minifier on a simulated GPU."""

import os
import subprocess
import sys

import pytest
import torch
from gpu_failures import MATCHSTICK, minify

pytestmark = pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="this PyTorch has no CUDA")
SLOW = pytest.mark.skipif(not os.environ.get("MATCHSTICK_SLOW_TESTS"), reason="set MATCHSTICK_SLOW_TESTS=1")

LIBRARIES = """
import torch
import triton
import triton.language as tl

@triton.jit
def copy(x, out, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), tl.sort(tl.load(x + tl.arange(0, BLOCK))))

x = torch.ones(2, 4, 64, 64, dtype=torch.bfloat16, requires_grad=True).cuda()
print(torch.cuda.get_device_capability(), torch.cuda.get_device_name())
print("registers", *(copy[(1,)](x, x, BLOCK=block, num_warps=1).n_regs for block in (32, 1024)))
torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
layers = torch.nn.Sequential(torch.nn.Conv2d(4, 4, 1), torch.nn.BatchNorm2d(4), torch.nn.Linear(64, 64))
y = torch.nn.parallel.DistributedDataParallel(layers.cuda().bfloat16())(x)
attend = torch.compile(torch.nn.functional.scaled_dot_product_attention, backend="aot_eager")
if (loss := attend(y, y, y).sum()) == 0:
    loss.backward()
torch.distributed.destroy_process_group()
"""


@pytest.mark.skipif(not torch.__version__.startswith("2.14."), reason="these are bugs of torch 2.14")
@pytest.mark.parametrize("name", ["int8_index_add", "float64_to_float8"])
def test_a_real_error_in_a_llama_is_minified_and_bisected(tmp_path, name):
    result, console = minify(name, tmp_path, "sm_90")
    assert result["ops"]["after"] <= 2
    assert result["ops"]["before"] > 50
    assert result["culprits"]
    assert "on a simulated GPU (sm_90)" in console
    assert "triton.compile(" in (tmp_path / "out/kernel.py").read_text()
    assert "Triton version: " in (tmp_path / "out/report.md").read_text()


@pytest.mark.parametrize(
    "name",
    [
        "late_fault",
        "oom",
        "users_kernels",
        *(
            pytest.param(name, marks=SLOW)
            for name in ("fault_in_flight", "fault_in_replay", "flex_template", "max_autotune", "caught_while_tracing")
        ),
    ],
)
def test_other_failures(tmp_path, name):
    assert minify(name, tmp_path, "sm_90", ["--budget", "0.01"])[0]["status"] == "verified"


@SLOW
def test_cuda_graphs_are_a_gate(tmp_path):
    result = minify("fault_in_replay", tmp_path, "sm_100", ["--reductions", "calls", "--bisect"])[0]
    assert "codegen:cudagraphs" in [culprit["name"] for culprit in result["culprits"]]


@SLOW
def test_a_failure_that_needs_no_gpu(tmp_path):
    assert minify("no_gpu_needed", tmp_path, "sm_90")[0]["ops"]["after"] == 1


def test_a_healthy_program_runs_and_is_told_what_was_not_tried(tmp_path):
    (tmp_path / "train.py").write_text(LIBRARIES)
    command = [*MATCHSTICK, "run", "--simulate-gpu", "sm_80", "--", sys.executable, "train.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 3, done.stderr
    device, registers = done.stdout.splitlines()[:2]
    assert device == "(8, 0) NVIDIA A100-SXM4-80GB (simulated)"
    few, many = map(int, registers.split()[1:])
    assert few < 32 < many
    assert "reads a number from the GPU, at train.py:17" in done.stderr
    assert "no kernel ran" in done.stderr


REPLAYED = """
import torch

replays, replay = [], torch.cuda.CUDAGraph.replay
torch.cuda.CUDAGraph.replay = lambda graph: replays.append(replay(graph))
layers = [torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Dropout(0.1), torch.nn.BatchNorm1d(64)]
model = torch.compile(torch.nn.Sequential(*layers).cuda(), backend="matchstick", mode="reduce-overhead")
for _ in range(5):
    replays.clear()
    model.zero_grad()
    model(torch.ones(8, 64).cuda()).sum().backward()
print("replays", len(replays))

replays.clear()
solve = torch.compile(lambda x: x.cpu() + 1, backend="matchstick", mode="reduce-overhead")
for _ in range(3):
    solve(torch.ones(4).cuda())
print("replays", len(replays))

def layer(x, weight, bias):
    return torch.nn.functional.gelu(torch.nn.functional.linear(x, weight, bias), approximate="tanh")

weight = torch.ones(64, 64).cuda()
torch.compile(layer, backend="matchstick", options={"show_in": "shown"})(weight.view(4, 16, 64), weight, weight[0])
"""


def test_the_backend_replays_cuda_graphs_and_calls_cublaslt(tmp_path):
    (tmp_path / "train.py").write_text(REPLAYED)
    command = [*MATCHSTICK, "run", "--simulate-gpu", "sm_90", "--", sys.executable, "train.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 3, done.stderr
    assert done.stdout.splitlines()[:2] == ["replays 2", "replays 0"]
    assert "without a CUDA graph, because _to_copy.default at" in done.stderr
    (libraries,) = tmp_path.rglob("*-libraries.txt")
    assert "_addmm_activation" in libraries.read_text()
    assert "launch" not in libraries.with_name("steps.txt").read_text()

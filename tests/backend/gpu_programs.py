"""Programs that fail on a GPU. Each fault is a real one there, and is injected where the GPU is simulated."""

import textwrap
from dataclasses import dataclass, field

LLAMA = """
import torch._inductor.async_compile
import transformers

class Probe(torch.nn.Module):
    def forward(self, x):
        {}

if __name__ == "__main__":
    config = transformers.LlamaConfig(
        num_hidden_layers=1, hidden_size=64, intermediate_size=64, num_attention_heads=2, vocab_size=64, use_cache=False
    )
    model = transformers.LlamaForCausalLM(config).cuda()
    model.model.layers[0].mlp.act_fn = Probe()
    torch._inductor.async_compile.AsyncCompile.wait_pool_ready()
    with torch.no_grad():
        torch.compile(model)(torch.zeros(2, 8, dtype=torch.long).cuda())
"""
SLOPPY = """
def backend(graph, inputs):
    def run(*args):
        if any(node.target == "sinh" for node in graph.graph.nodes):
            {}
        return graph(*args)
    return run

held = torch.empty(max(torch.cuda.mem_get_info()[0] - 2**32, 0), dtype=torch.uint8, device="cuda")
torch.compile(lambda x: (x.relu() + 1).sinh().softmax(-1) * x, backend=backend)(torch.randn(64, 64).cuda())
"""
STRAY = """
import torch._inductor.config

def drop_clamp(graph):
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.clamp_max.default):
        node.replace_all_uses_with(node.args[0])

torch._inductor.config.post_grad_custom_post_pass = drop_clamp
torch._inductor.config.assert_indirect_indexing = False
guilty = torch.compile(lambda x, index: x[index.clamp(max=15)].cos(), mode={!r})
innocent = torch.compile(lambda x: x.sin() + 1)
for step in range(5):
    y = innocent(guilty(torch.ones(16).cuda(), torch.tensor([0 if step < 3 else 2**44, 0]).cuda()))
print(y.cpu())
"""
KERNELS = """
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

@triton.autotune([triton.Config({"M": 16, "N": 64}), triton.Config({"M": 64, "N": 16})], [], reset_to_zero=["out"])
@triton.jit
def tiled(x, out, M: tl.constexpr, N: tl.constexpr):
    at = (tl.program_id(0) * M + tl.arange(0, M))[:, None] * 64 + (tl.program_id(1) * N + tl.arange(0, N))[None, :]
    tl.atomic_add(out + at, tl.load(x + at))

@triton.jit
def corner(source, target):
    target.store([0, 0], source.load([0, 0]))

@triton.jit
def first(x, out):
    tl.store(out, tl.load(x))

@torch.library.triton_op("mine::first", mutates_args=())
def copy_first(x: torch.Tensor) -> torch.Tensor:
    out = torch.zeros_like(x)
    torch.library.wrap_triton(first)[(1,)](x, out)
    return out

def model(x):
    y, z = torch.zeros_like(x), torch.zeros_like(x)
    tiled[lambda meta: (64 // meta["M"], 64 // meta["N"])](x, y)
    corner[(1,)](TensorDescriptor.from_tensor(y, [16, 16]), TensorDescriptor.from_tensor(z, [16, 16]))
    return copy_first(z).cos()

def backend(graph, inputs):
    calls = [node for node in graph.graph.nodes if "triton" in str(node.target) or "mine" in str(node.target)]
    if len(calls) == 3:
        raise NotImplementedError("too many kernels")
    return graph.forward

torch.compile(model, backend=backend, fullgraph=True)(torch.ones(64, 64).cuda())
"""
FLEX = """
from torch.nn.attention.flex_attention import flex_attention

def attend(x):
    return flex_attention(x.cos(), x, x, kernel_options={"BLOCK_M": 24}).sin()

torch.compile(attend)(torch.ones(1, 1, 128, 16).cuda())
"""
AUTOTUNED = """
def project(x, w):
    return (x.cos() @ w).double().to(torch.float8_e4m3fn)

options = {"max_autotune": True, "test_configs.max_mm_configs": 1, "max_autotune_gemm_backends": "TRITON"}
torch.compile(project, options=options)(*torch.ones(2, 64, 64, dtype=torch.bfloat16).cuda())
"""
CAUGHT = """
try:
    torch.compile(lambda x: x.sin() if x.sum() > 0 else x, fullgraph=True)(torch.ones(4).cuda())
except Exception:
    raise SystemExit(1) from None
"""
TRAINING = """
layers = torch.nn.Linear(64, 64), torch.nn.BatchNorm1d(64), torch.nn.Dropout(0.1), torch.nn.Linear(64, 1)
model = torch.nn.Sequential(*layers).cuda()
compiled, optimizer = torch.compile(model), torch.optim.AdamW(model.parameters())
for _ in range(8):
    with torch.autocast("cuda", torch.bfloat16):
        loss = compiled(torch.randn(32, 64).cuda()).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
"""


@dataclass
class Program:
    body: str
    message: str  # Part of its failure's. A healthy program has none.
    keeps: tuple[str, ...] = ()  # In its repro.
    options: tuple[str, ...] = ()
    injected: dict[str, str] = field(default_factory=dict)

    @property
    def text(self):
        return "import torch\n" + textwrap.dedent(self.body)


ROWS = "(x[0] > 0).to(torch.int8)"
PROGRAMS = {
    "int8_index_add": Program(
        LLAMA.format(f"return x + {ROWS}.index_add(0, x[0].argmax(-1) % 8, {ROWS})"),
        "atomic_add does not support",
        ("index_add", "The kernel is triton_"),
        ("--bisect",),
    ),
    "float64_to_float8": Program(
        LLAMA.format("return x.double().to(torch.float8_e4m3fn).float()"),
        "PassManager::run failed",
        ("float8_e4m3fn",),
        ("--bisect",),
    ),
    "no_gpu_needed": Program(SLOPPY.format("raise KeyError('sinh')"), "sinh", ("It does not need a GPU",)),
    "oom": Program(
        SLOPPY.format("args[0].is_cuda and args[0].new_empty(2**31)"), "out of memory", ("memory_fraction",)
    ),
    "late_fault": Program(
        STRAY.format(None),
        "illegal memory access",
        ("index",),
        ("--rerun",),
        {"MATCHSTICK_FAULT_KERNEL": "index", "MATCHSTICK_FAULT_FROM": "4"},
    ),
    "fault_in_flight": Program(
        STRAY.format(None).replace("step < 3", "step < 0"),
        "illegal memory access",
        ("index",),
        injected={"MATCHSTICK_FAULT_KERNEL": "index"},
    ),
    "fault_in_replay": Program(
        STRAY.format("reduce-overhead"), "illegal memory access", (), ("--rerun",), {"MATCHSTICK_FAULT_REPLAY": "2"}
    ),
    "users_kernels": Program(
        KERNELS, "too many kernels", ("grid_by_config(", "reset_to_zero", "from_tensor(", "a GPU")
    ),
    "flex_template": Program(FLEX, "must be divisible", ("flex_attention",)),
    "max_autotune": Program(AUTOTUNED, "PassManager::run failed", ("float8_e4m3fn",)),
    "caught_while_tracing": Program(CAUGHT, "ata-dependent"),
    "healthy_training": Program(TRAINING, "", (), ("--accuracy", "--rerun")),
}

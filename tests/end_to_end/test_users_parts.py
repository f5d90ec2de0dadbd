"""Failures that need something of the user's own, which the repro must include."""

import pytest


def test_a_custom_op_with_a_wrong_fake_kernel(user):
    user.write(
        """
        SCALE = 3

        @torch.library.custom_op("mine::widen", mutates_args=())
        def widen(x: torch.Tensor) -> torch.Tensor:
            return x.repeat(1, SCALE)

        @widen.register_fake
        def _(x):
            return torch.empty_like(x)
        """,
        "ops.py",
    )
    script = user.write("""
        import ops

        torch.compile(lambda x: ops.widen(x.cos()).sin())(torch.randn(3, 4))
    """)
    result = user.minify(script)
    assert result["ops"]["after"] == 1
    assert "includes the custom op mine::widen" in result["repro"]
    assert "import ops" not in result["code"]


@pytest.mark.slow
def test_a_custom_pass_that_fails_on_the_backward_graph(user):
    script = user.write("""
        from torch._inductor.custom_graph_pass import CustomGraphPass

        class Forbid(CustomGraphPass):
            def __init__(self, op):
                self.op = op

            def __call__(self, graph):
                assert all(node.target != self.op for node in graph.nodes), "my pass cannot handle this op"

            def uuid(self):
                return None

        torch._inductor.config.post_grad_custom_post_pass = Forbid(torch.ops.aten.cosh.default)
        torch._inductor.config.epilogue_fusion = False
        torch.compile(lambda x: x.sinh().exp())(torch.randn(1, requires_grad=True)).sum().backward()
    """)
    result = user.minify(script)
    assert result["ops"]["after"] == 1
    assert "backward" in result["needs"]
    assert "class Forbid" in result["code"]
    assert "epilogue_fusion" not in result["code"]


@pytest.mark.slow
def test_higher_order_ops_and_modes_replay(user, picky):
    script = user.write(
        picky
        + """
import torch.utils.checkpoint

class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        ctx.save_for_backward(x)
        return x * factor

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0].sinh(), None

def model(x):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        x = (x @ x.T).float()
    x = torch.cond(x.sum() > 0, lambda y: y.sin(), lambda y: y.cos(), (x,))
    x = torch.utils.checkpoint.checkpoint(lambda y: y.tanh(), x, use_reentrant=False)
    with torch.no_grad():
        _, y = torch.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, y.abs()), (torch.tensor(0), x.detach()))
    return Scale.apply(x, 2) + y

torch.compile(model, backend=picky)(torch.randn(3, 3, requires_grad=True))
"""
    )
    result = user.minify(script)
    assert result["road"] == "Dynamo's graph"
    assert "(torch.autograd.Function):" in result["code"]
    assert not any(word in result["code"] for word in ("cond", "while_loop", "checkpoint", "autocast"))


@pytest.mark.slow
def test_flex_attention_scan_and_nested_regions_replay(user, picky):
    script = user.write(
        picky
        + """
from torch._higher_order_ops import scan
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

document = torch.arange(16) // 4
mask = create_block_mask(lambda b, h, i, j: document[i] == document[j], None, None, 16, 16, device="cpu")

@torch.compiler.nested_compile_region
def block(x, weight):
    return (x @ weight).relu()

def model(x, weight):
    x = block(scan(lambda carry, row: (carry @ weight, carry * row), x[0], x)[1], weight)[None, None]
    return flex_attention(x, x, x, lambda score, b, h, i, j: (score + weight[h, b]).cos().sinh(), mask)

torch.compile(model, backend=picky, fullgraph=True)(torch.randn(16, 4), torch.randn(4, 4))
"""
    )
    result = user.minify(script, options=["--budget", "0.01"])
    assert result["road"] == "Dynamo's graph"
    assert all(word in result["code"] for word in ("flex_attention", "scan", "invoke_subgraph"))


def test_two_ranks_on_gloo(user, picky):
    script = user.write(
        picky
        + """
import torch.distributed as dist

dist.init_process_group("gloo")

def step(x):
    y = x.cos()
    dist.all_reduce(y)
    return y.sinh()

compiled = torch.compile(step, backend=picky)
try:
    compiled(torch.ones(4) * dist.get_rank())
finally:
    dist.barrier()
"""
    )
    done = user.run(
        "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", script
    )
    assert "met by both ranks" in done.stderr
    assert len(user.launchers()) == 1
    result = user.result()
    assert (result["ops"]["after"], result["road"]) == (1, "Dynamo's graph")
    assert "distributed" not in result["code"]

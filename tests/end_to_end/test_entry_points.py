"""The ways into the compiler other than a plain torch.compile. The faults are planted."""

import pytest

FAILING_PASS = """
def no_sinh(graph):
    if graph.find_nodes(op="call_function", target=torch.ops.aten.sinh.default):
        raise NotImplementedError("no pass for sinh")

OPTIONS = {"post_grad_custom_post_pass": no_sinh}
"""
# As a serving engine does: its own backend cuts the graph at its own op, and compiles each piece for any size, and
# again for a size that it meets. No guard is kept.
SERVING = """
from torch._inductor.compile_fx import compile_fx
from torch.fx.passes.split_module import split_module

@torch.library.custom_op("engine::attend", mutates_args=())
def attend(x: torch.Tensor) -> torch.Tensor:
    return x.softmax(-1)

attend.register_fake(torch.empty_like)

class Piece(torch.nn.Module):
    def __init__(self, graph, inputs):
        super().__init__()
        self.graph, self.general, self.fixed = [copy.deepcopy(graph)], compile_fx(graph, inputs), {}

    def forward(self, *args):
        size = next(len(x) for x in args if torch.is_tensor(x))
        if size == 4 and size not in self.fixed:
            self.fixed[size] = compile_fx(copy.deepcopy(self.graph[0]), args, config_patches=OPTIONS)
        return self.fixed.get(size, self.general)(*args)

class Pieces(torch.fx.Interpreter):
    def call_module(self, target, args, kwargs):
        result = super().call_module(target, args, kwargs)
        if "ops.engine" not in (piece := self.fetch_attr(target)).code:
            setattr(self.module, target, Piece(piece, args))
        return result

def engine(graph, inputs):
    parts, count = {}, 0
    for node in graph.graph.nodes:
        splits = "attend" in str(node.target)
        parts[node], count = count + splits, count + 2 * splits
    split = split_module(graph, None, parts.get, keep_original_order=True)
    with torch._guards.detect_fake_mode() as mode:
        Pieces(split).run(*[mode.from_tensor(x) if torch.is_tensor(x) else x for x in inputs])
    return split

def model(x):
    return (attend(x.cos() + 1).sinh() * 2).tanh()

served = torch.compile(model, backend=engine, options={"guard_filter_fn": lambda guards: [False] * len(guards)})
first = torch.ones(16, 8)
torch._dynamo.mark_dynamic(first, 0)
for batch in (first, torch.ones(2, 8), torch.ones(4, 8)):
    served(batch)
"""


def test_a_piece_that_a_serving_backend_compiles_for_a_fixed_size(user):
    result = user.minify(user.write("import copy\n" + FAILING_PASS + SERVING))
    assert result["ops"]["after"] == 1
    assert "no_sinh" in result["code"]
    assert "Piece" not in result["code"]


@pytest.mark.slow
def test_a_wrong_result_that_comes_of_dropped_guards(user):
    script = user.write("""
        def model(x, w):
            return (x.cos() @ w).sum(0) / len(x)

        options = {"guard_filter_fn": lambda guards: [False] * len(guards)}
        served, w = torch.compile(model, backend="eager", options=options), torch.ones(8, 8)
        for size in (16, 2):
            served(torch.randn(size, 8), w)
    """)
    assert "guard_filter_fn" in user.minify(script, options=["--accuracy"])["code"]


@pytest.mark.parametrize(
    "call",
    [
        "torch.compile(model, fullgraph=True, options=OPTIONS).aot_compile(((x,), {}))",
        pytest.param(
            "torch._inductor.standalone_compile(torch.fx.symbolic_trace(model), [x],"
            ' dynamic_shapes="from_example_inputs", options={"config_patches": OPTIONS})',
            marks=pytest.mark.slow,
        ),
    ],
    ids=["aot_compile", "standalone_compile"],
)
def test_inductor_without_dynamos_call(user, call):
    program = "import torch._inductor\ndef model(x):\n    return (x.cos().sinh() + 1,)\nx = torch.ones(4)\n"
    result = user.minify(user.write(FAILING_PASS + program + call), options=["--reductions", "singles"])
    assert result["ops"]["after"] == 1
    assert "= torch.compile(forward" in result["code"]


def test_a_graph_of_compiled_autograd(user):
    script = user.write("""
        def backend(graph, inputs):
            if "SinhBackward" in graph.code or "cosh" in graph.code:
                raise KeyError("cosh")
            return graph

        loss = (torch.randn(4, requires_grad=True) * 2).sinh().sum()
        with torch._dynamo.compiled_autograd._enable(torch.compile(backend=backend)):
            loss.backward()
    """)
    assert user.minify(script)["ops"]["after"] == 1


def test_flex_attention_is_written_as_its_public_function(user):
    script = user.write("""
        from torch.nn.attention.flex_attention import create_block_mask, flex_attention

        def picky(graph, inputs):
            if any("flex_attention" in str(node.target) and node.args[7] for node in graph.graph.nodes):
                raise NotImplementedError("a score_mod that captures")
            return graph.forward

        def model(x, bias):
            mask = create_block_mask(lambda b, h, row, column: row >= column, None, None, 128, 128, "cpu")
            return flex_attention(x.cos(), x, x, lambda score, b, h, row, column: score + bias[row], mask).sin()

        torch.compile(model, backend=picky)(torch.ones(1, 1, 128, 16), torch.ones(128))
    """)
    code = user.minify(script, options=["--reductions", "windows,ranges,singles,arguments"])["code"]
    assert "= flex_attention(" in code
    assert not any(word in code for word in ("vmap", "higher_order", "block_mask="))

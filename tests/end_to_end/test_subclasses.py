"""Tensor subclasses as values of a case. The faults are planted in the backends, unless a test says otherwise."""

import sys

import pytest

SCALED = """
class Scaled(torch.Tensor):
    @staticmethod
    def __new__(cls, data, scale):
        return torch.Tensor._make_wrapper_subclass(cls, data.shape, dtype=data.dtype)

    def __init__(self, data, scale):
        self.inner, self.scale = data, scale

    def __tensor_flatten__(self):
        return ["inner"], self.scale

    @staticmethod
    def __tensor_unflatten__(parts, scale, size, stride):
        return Scaled(parts["inner"], scale)

    @classmethod
    def __torch_dispatch__(cls, op, types, args, kwargs=None):
        if op is torch.ops.aten.detach.default:
            return Scaled(args[0].inner.detach(), args[0].scale)
        plain = [x.inner * x.scale if isinstance(x, Scaled) else x for x in args]
        return Scaled(op(*plain, **kwargs or {}), 1.0)
"""
FUSSY = """
def fussy(graph, inputs):
    for node in graph.graph.nodes:
        if node.target == "sin" and type(node.meta["example_value"]).__name__ == "{}":
            raise NotImplementedError("no sin for this class")
    return graph.forward
"""
SLOPPY = """
def sloppy(graph, inputs):
    for node in graph.graph.nodes:
        node.target = "cos" if node.target == "sin" else node.target
    graph.recompile()
    return graph.forward
"""
TENSOR_PARALLEL = """
from torch.distributed.tensor.parallel import ColwiseParallel, parallelize_module
from torch.testing._internal.distributed.fake_pg import FakeStore

torch.distributed.init_process_group("fake", store=FakeStore(), rank=1, world_size=4)
mesh = torch.distributed.init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
layer = parallelize_module(torch.nn.Linear(8, 8), mesh["tp"], ColwiseParallel(use_local_output=False))
torch.compile(lambda x: layer(x.cos()).tanh().sin().full_tensor() + 1, backend=fussy)(torch.ones(4, 8))
"""


def test_a_real_bug_that_needs_a_dtensor(user, corpus):
    """AOTAutograd cannot partition a graph that returns a DTensor both with and without its history."""
    script = user.write("""
        from torch.distributed.tensor import DTensor, Shard
        from torch.testing._internal.distributed.fake_pg import FakeStore

        torch.distributed.init_process_group("fake", store=FakeStore(), rank=1, world_size=4)
        mesh = torch.distributed.init_device_mesh("cpu", (4,))

        def step(weight):
            hidden = DTensor.from_local(weight.to_local().tanh() * 2, mesh)
            return hidden.detach(), hidden

        weight = DTensor.from_local(torch.ones(2, 4), mesh, [Shard(0)]).requires_grad_()
        torch.compile(step, backend="aot_eager")(weight)
    """)
    result = user.minify(script)
    assert "but is output" in result["failure"]["message"]
    assert "DTensor.from_local(" in result["code"]
    assert "rank=0, world_size=1" in result["code"]


@pytest.mark.slow
def test_a_bug_that_needs_a_sharded_dtensor(user):
    result = user.minify(user.write(FUSSY.format("DTensor") + TENSOR_PARALLEL))
    assert result["ops"]["after"] == 1
    assert "DTensor.from_local(" in result["code"]
    assert "rank=0, world_size=2" in result["code"]


def test_a_wrong_result_that_needs_no_subclass_loses_it(user):
    program = "torch.compile(lambda x: (x + 1).sin() * 2, backend=sloppy)(Scaled(torch.randn(3, 4), 0.5))"
    result = user.minify(user.write(SCALED + SLOPPY + program), options=["--accuracy"])
    assert result["ops"]["after"] == 1
    assert "Scaled" not in result["code"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "value", "kept"),
    [
        ("Scaled", "Scaled(torch.randn(3, 4), 0.5)", "Scaled.__tensor_unflatten__("),
        (
            "NestedTensor",
            "torch.nested.nested_tensor([torch.ones(3, 2), torch.ones(5, 2)], layout=torch.jagged)",
            "jag",
        ),
    ],
)
def test_a_bug_that_needs_its_subclass_keeps_it(user, kind, value, kept):
    program = f"torch.compile(lambda x: (x + 1).sin() * 2, backend=fussy)({value})"
    result = user.minify(user.write(SCALED + FUSSY.format(kind) + program))
    assert result["ops"]["after"] == 1
    assert kept in result["code"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("value", "kept"),
    [("torch.eye(3).to_sparse_csr()", "sparse_csr_tensor("), ("torch.ones(3, 3).as_subclass(Noisy)", "as_subclass(")],
)
def test_tracing_failures_on_sparse_tensors_and_overriding_classes(user, value, kept):
    script = user.write(f"""
        class Noisy(torch.Tensor):
            @classmethod
            def __torch_function__(cls, function, types, args=(), kwargs=None):
                if function is torch.mm:
                    print("mm")
                return super().__torch_function__(function, types, args, kwargs or {{}})

        def model(x, y):
            y = y.cos() + 1
            return torch.mm(x, y).relu()

        torch.compile(model, fullgraph=True)({value}, torch.ones(3, 3))
    """)
    assert kept in user.minify(script)["code"]


def test_a_jagged_backward_that_eager_lacks_too(user):
    script = user.write("""
        weight = torch.ones(2, requires_grad=True)
        docs = torch.nested.nested_tensor([torch.ones(3, 2), torch.ones(5, 2)], layout=torch.jagged)
        torch.compile(lambda x: (x * weight).sum(dim=1).sum(), backend="aot_eager")(docs).backward()
    """)
    assert "fails uncompiled too" in user.run(script, status=3).stderr


def test_a_subclass_that_cannot_be_written_down_is_named(user):
    opaque = SCALED.replace("__tensor_flatten__", "flatten")
    program = 'torch.compile(lambda x: x.sin(), backend="eager", fullgraph=True)(Scaled(torch.ones(2), 0.5))'
    done = user.matchstick("run", "--budget", "0.01", "--", sys.executable, user.write(opaque + program))
    assert done.returncode == 1, done.stderr
    assert "a Scaled, which has no __tensor_flatten__" in done.stderr

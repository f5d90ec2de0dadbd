"""Our own matrix products, convolutions and attention, and the choice between them and the libraries."""

import itertools

import pytest
import torch
import torch.nn.functional as F
from comparing import assert_close, assert_same
from instruction_sets import INSTRUCTION_SETS, PRESENT
from matchstick import backend, gates

aten = torch.ops.aten


@pytest.fixture(autouse=True)
def our_routines(monkeypatch):
    monkeypatch.setenv("MATCHSTICK_PRODUCTS", "matchstick")
    torch.compiler.reset()
    torch.manual_seed(0)


@pytest.fixture
def asked(monkeypatch):
    """The gates that have been asked."""
    names = []
    monkeypatch.setattr(gates, "is_on", lambda name, use: not names.append(name.removeprefix("matchstick:")))
    return names


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def compiled(function, **options):
    return torch.compile(function, backend="matchstick", options={"verify": True}, **options)


def matrix(rows, columns, layout, dtype):
    """Its storage is NaN outside it, so that reading too far shows."""
    step = 2 if layout == "spaced" else 1
    shape = (columns, rows) if layout == "columns" else (rows, columns)
    view = torch.full((shape[0] + 1, step * shape[1] + 3), torch.nan, dtype=dtype)[:-1, 1 : step * shape[1] + 1 : step]
    view.normal_()
    return view.t() if layout == "columns" else view


def graph_of(op, count):
    """One op as a compiled graph, which specialises itself for each call without Dynamo."""
    graph = torch.fx.Graph()
    inputs = [graph.placeholder(f"input{number}") for number in range(count)]
    result = graph.call_function(op, tuple(inputs))
    graph.output([result])
    return backend.CompiledGraph(torch.fx.GraphModule({}, graph), backend.Options(verify=True))


@pytest.mark.parametrize("capability", INSTRUCTION_SETS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, pytest.param(torch.float16, marks=pytest.mark.slow)])
def test_products_of_any_size_and_layout(capability, dtype, monkeypatch, asked):
    monkeypatch.setenv("ATEN_CPU_CAPABILITY", capability)
    sizes = [
        (1, 1, 1),
        (1, 530, 4111),
        (2, 9, 5),
        (3, 77, 301),
        (4, 16, 33),
        (5, 1, 7),
        (7, 401, 830),
        (9, 1702, 70),
        (811, 35, 290),
        (70, 900, 1),
    ]
    layouts = itertools.product(["rows", "columns", "spaced"], repeat=2)
    for (rows, depth, columns), (first, second) in itertools.product(sizes, layouts):
        left, right = matrix(rows, depth, first, dtype), matrix(depth, columns, second, dtype)
        bias = {"rows": matrix(1, columns, second, dtype)[0], "columns": matrix(rows, 1, second, dtype)}.get(
            first, matrix(rows, columns, second, dtype)
        )
        (result,) = graph_of(aten.addmm.default, 3)([bias, left, right])
        assert_close(result, torch.addmm(bias.double(), left.double(), right.double()).to(dtype))
    assert asked.count("routine:product") == 9 * len(sizes)


def test_no_result_depends_on_the_number_of_threads(threads):
    def program(x, weight, batch):
        heads = (x @ weight).view(1, -1, 2, 150).transpose(1, 2)
        attended = F.scaled_dot_product_attention(heads / 20, heads / 20, heads, is_causal=True)
        return attended, F.linear(x[:1], weight.t()).relu(), x[:2] @ weight, batch @ batch.mT

    args = [torch.randn(*size, requires_grad=True) for size in [(500, 420), (420, 300), (5, 70, 90)]]
    runs = []
    for count in (1, 3):
        threads(count)
        results = compiled(program)(*args)
        runs.append([*results, *torch.autograd.grad([each.square().sum() for each in results], args)])
    assert all(map(torch.equal, *runs))
    for ours, eager in zip(runs[1], program(*args), strict=False):
        assert_close(ours, eager)


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("rows", [1, 40])
def test_a_weight_that_changes_behind_autograds_back_is_seen(rows, autocast, asked):
    layer, x = torch.nn.Linear(64, 96), torch.randn(rows, 64)
    run = compiled(layer)
    changes = [lambda: None, lambda: layer.weight.data.mul_(-2), lambda: layer.weight.detach().numpy().fill(0.25)]
    for change in changes:
        change()
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=autocast):
            assert_same(run(x), layer(x))
    assert ("routine:conversion" in asked) == autocast


def test_a_weight_that_the_graph_writes_is_read_as_it_was(asked):
    def program(x, weight):
        narrow = weight.bfloat16()
        weight.zero_()
        return x @ narrow

    x, weight = torch.randn(8, 16).bfloat16(), torch.randn(16, 24)
    expected = x @ weight.bfloat16()
    assert_close(compiled(program)(x, weight), expected)
    assert "routine:conversion" not in asked


@pytest.mark.parametrize("dynamic", [False, True])
def test_bias_activation_and_residual_are_an_epilogue(dynamic, asked):
    def program(x, weight, bias, residual, scale):
        before = F.linear(x, weight, bias)
        return F.gelu(before) * scale + residual, before

    for length in (101, 1):
        args = [torch.randn(*size) for size in [(3, length, 50), (300, 50), (300,), (3, length, 300), (3, 1, 300)]]
        assert_same(compiled(program, dynamic=dynamic)(*args), program(*args))
        assert backend.compilations()[-1].kernels == ["addmm.default, gelu.default, mul.Tensor, add.Tensor"]
    assert asked.count("epilogue") == 2


def test_a_kernel_that_overwrites_an_operand_is_no_epilogue(asked):
    def program(x, weight):
        return x.add_(x @ weight)

    x, weight = torch.randn(60, 600), torch.randn(600, 600)
    assert_close(compiled(program)(x.clone(), weight), program(x, weight))
    assert "epilogue" not in asked


def padding_mask(queries, keys):
    mask = torch.zeros(2, 1, queries, keys)
    mask[0, :, :, keys // 2 :] = -torch.inf
    mask[1, :, 0] = -torch.inf
    return mask


@pytest.mark.parametrize("capability", INSTRUCTION_SETS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_attention_and_its_gradients(capability, dtype, monkeypatch, asked):
    monkeypatch.setenv("ATEN_CPU_CAPABILITY", capability)
    # Queries, keys, the width of a head, the heads of keys, and the other arguments.
    cases = [
        (101, 101, 20, 2, {"is_causal": True}),
        (70, 33, 7, 4, {"is_causal": True, "scale": 0.5}),
        (50, 131, 64, 1, {"attn_mask": padding_mask(50, 131).to(dtype)}),
        (1, 77, 80, 2, {"attn_mask": torch.randn(1, 77).to(dtype)}),
    ]
    for queries, keys, width, heads, options in cases:
        shapes = [(2, queries, 4, width), (2, keys, heads, width), (2, keys, heads, width)]
        given = [torch.randn(shape).to(dtype).transpose(1, 2).requires_grad_() for shape in shapes]
        precise = [each.detach().double().requires_grad_() for each in given]
        wide = {name: value.double() if name == "attn_mask" else value for name, value in options.items()}
        torch.compiler.reset()
        ours = compiled(lambda *args, **kwargs: F.scaled_dot_product_attention(*args, **kwargs, enable_gqa=True))(
            *given, **options
        )
        truth = F.scaled_dot_product_attention(*precise, **wide, enable_gqa=True)
        gradient = torch.randn_like(ours)
        actual = [ours, *torch.autograd.grad(ours, given, gradient)]
        expected = [truth, *torch.autograd.grad(truth, precise, gradient.double())]
        for own, true in zip(actual, expected, strict=True):
            assert_close(own, true.to(dtype))
    assert asked.count("routine:attention") == 2 * len(cases)


@pytest.mark.parametrize("dynamic", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_convolutions_and_their_gradients(dynamic, asked):
    layers = [
        (torch.nn.Conv2d(3, 20, 7, stride=2, padding=3), (2, 3, 41, 37)),
        (torch.nn.Conv2d(70, 300, (3, 2), padding=(1, 0), bias=False), (2, 70, 5, 6)),
        (torch.nn.Conv2d(40, 9, 3, padding=4), (3, 40, 17, 18)),
        (torch.nn.Conv2d(12, 8, 1), (1, 12, 5, 5)),
        (torch.nn.Conv1d(5, 7, 4, padding=2), (2, 5, 30)),
        (torch.nn.Conv2d(12, 12, 5, padding=2, groups=12), (2, 12, 9, 11)),
        (torch.nn.Conv2d(6, 6, 3, stride=2, groups=6), (2, 6, 9, 8)),
        (torch.nn.Conv2d(19, 19, (4, 7), stride=(2, 3), groups=19, bias=False), (2, 19, 9, 40)),
    ]

    def program(images):
        return [layer(x).tanh() for (layer, _), x in zip(layers, images, strict=True)]

    images = [torch.randn(size, requires_grad=True) for _, size in layers]
    leaves = [*images, *(each for layer, _ in layers for each in layer.parameters())]
    ours, eager = (run(images) for run in (compiled(program, dynamic=dynamic), program))
    gradients = [torch.randn_like(each) for each in eager]
    assert_same(ours, eager)
    for pair in zip(*(torch.autograd.grad(each, leaves, gradients) for each in (ours, eager)), strict=True):
        assert_close(*pair)
    assert (asked.count("routine:convolution"), asked.count("depthwise")) == (10, 6)


@pytest.mark.parametrize("capability", INSTRUCTION_SETS[:2])
def test_convolutions_in_bfloat16(capability, monkeypatch, asked):
    monkeypatch.setenv("ATEN_CPU_CAPABILITY", capability)
    # Odd channels, a patch that is cut into blocks, a window of one pixel, and a depthwise one.
    cases = [
        ((2, 3, 21, 19), (20, 3, 5, 5), 1),
        ((2, 190, 5, 6), (71, 190, 3, 3), 1),
        ((1, 12, 5, 5), (8, 12, 1, 1), 1),
    ]
    cases.append(((2, 6, 9, 8), (6, 1, 3, 3), 6))

    def program(leaves):
        pairs = zip(leaves[::2], leaves[1::2], cases, strict=True)
        return [F.conv2d(x, weight, padding=weight.size(2) // 2, groups=case[2]) for x, weight, case in pairs]

    given = [torch.randn(size).bfloat16().requires_grad_() for case in cases for size in case[:2]]
    precise = [each.detach().double().requires_grad_() for each in given]
    ours, truth = compiled(program)(given), program(precise)
    gradients = [torch.randn_like(each) for each in ours]
    actual = [*ours, *torch.autograd.grad(ours, given, gradients)]
    expected = [*truth, *torch.autograd.grad(truth, precise, [each.double() for each in gradients])]
    for own, true in zip(actual, expected, strict=True):
        assert_close(own, true.bfloat16())
    assert asked.count("routine:convolution") == 6
    assert asked.count("widening") == (2 if capability == "avx512" and "avx512_bf16" in PRESENT else 8)


@pytest.mark.parametrize("means", ["blas", "onednn"])
def test_the_libraries_can_be_chosen_by_name(means, monkeypatch, asked):
    monkeypatch.setenv("MATCHSTICK_PRODUCTS", means)
    args = torch.randn(128, 256), torch.randn(256, 256), torch.randn(256)
    assert_same(compiled(lambda *args: F.linear(*args))(*args), F.linear(*args))
    assert "routine:product" not in asked
    assert ("library:onednn" in asked) == (means == "onednn")


def test_an_unknown_means_is_refused(monkeypatch):
    monkeypatch.setenv("MATCHSTICK_PRODUCTS", "fastest")
    with pytest.raises(RuntimeError, match="Set it to matchstick, blas or onednn"):
        compiled(lambda x: x @ x)(torch.ones(2, 2))


def test_the_ranking_is_measured_and_kept(tmp_path, monkeypatch, threads):
    backend.native.runtime()
    monkeypatch.delenv("MATCHSTICK_PRODUCTS")
    monkeypatch.setenv("MATCHSTICK_CACHE", str(tmp_path))
    threads(5)  # For which no other test has a ranking.
    x = torch.randn(1, 8)
    assert_close(compiled(lambda x: x @ x.t())(x), x @ x.t())
    (entry,) = (tmp_path / "kernels").glob("products-*.txt")
    assert sorted(entry.read_text().splitlines()[0]) == ["0", "1"]


@pytest.mark.parametrize("rows", [2, 100])
def test_products_that_share_an_input_are_one_call(rows, threads, tmp_path):
    def project(x, first, second, third, bias):
        results = F.linear(x, first, bias), F.linear(x, second), x @ third
        x.add_(1)
        return *results, F.linear(x, first)

    threads(3)
    x, weights = torch.randn(rows, 800), (torch.randn(290, 800), torch.randn(53, 800), torch.randn(800, 64))
    args = (*weights, torch.randn(290))
    run = torch.compile(project, backend="matchstick", options={"show_in": str(tmp_path)})
    assert_same(run(x.clone(), *args), project(x.clone(), *args))
    (steps,) = tmp_path.rglob("steps.txt")
    assert [line.count("mm.default") for line in steps.read_text().splitlines() if "routine" in line] == [3, 1]

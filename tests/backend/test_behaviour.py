import math
import os
import random
import shutil
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from comparing import assert_close, assert_same
from instruction_sets import INSTRUCTION_SETS
from matchstick import backend, gates
from models import KERNELS, make_kernel

MATCHSTICK = Path(sys.executable).with_name("matchstick")


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()
    torch.manual_seed(0)


def compiled(function, **options):
    return torch.compile(function, backend="matchstick", options={"verify": True}, **options)


def check(function, *args, **options):
    assert_same(compiled(function, **options)(*args), function(*args))
    return backend.compilations()[-1]


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    backend.native.runtime()
    monkeypatch.setenv("MATCHSTICK_CACHE", str(tmp_path))
    return tmp_path / "kernels"


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("dynamic", [False, True])
def test_fused_kernels_are_one_launch(name, dynamic):
    function, args = make_kernel(name, rows=48, columns=192)
    compilation = check(function, *args, dynamic=dynamic)
    assert len(compilation.kernels) == 1 + (name == "cross_entropy"), compilation.kernels
    assert compilation.fallbacks == []


def test_long_sums_are_accurate_whatever_the_thread_count():
    x = torch.full((3_000_000, 2), 0.1)
    sums = compiled(lambda x: (x.sum(), x.sum(0), x.view(40, -1).sum(1), (x + 1000).var()))
    results, threads = sums(x), torch.get_num_threads()
    for result, terms in zip(results, (6e6, 3e6, 15e4, 0), strict=True):
        assert (result - terms * 0.1).abs().max() <= 2e-6 * terms * 0.1 + 1e-6
    try:
        torch.set_num_threads(3)
        assert all(map(torch.equal, sums(x), results))
    finally:
        torch.set_num_threads(threads)


@pytest.mark.parametrize("capability", INSTRUCTION_SETS)
def test_vector_math_is_within_a_few_ulps(capability, monkeypatch):
    monkeypatch.setenv("ATEN_CPU_CAPABILITY", capability)
    odd = torch.tensor([0, -0.0, 1e-30, 3e38, -3e38, math.inf, -math.inf, math.nan, 88.7, 88.8, -103, -104])
    x = torch.cat([torch.linspace(-87, 88, 99_991), torch.linspace(-5, 5, 99_991), odd])
    results = compiled(lambda x: (x.exp(), x.tanh(), x.erf()))(x)
    for result, name in zip(results, ("exp", "tanh", "erf"), strict=True):
        torch.testing.assert_close(result, getattr(x.double(), name)().float(), rtol=6e-7, atol=2e-45, equal_nan=True)


def test_scatters_on_several_threads_add_in_eagers_order():
    def program(table, rows, values):
        return table.index_add(0, rows, values), table.t().scatter_add(1, rows.expand(300, -1), values.t())

    args = torch.randn(7, 300), torch.randint(7, (4000,)), torch.randn(4000, 300)
    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(3)
        assert all(map(torch.equal, compiled(program)(*args), program(*args)))
    finally:
        torch.set_num_threads(threads)


def test_pooling_padding_and_joining_are_one_kernel_each():
    x = torch.randn(2, 16, 9, 12).to(memory_format=torch.channels_last)
    x[0, 0, 3, 3] = math.nan
    for program in (
        lambda x: F.max_pool2d(x.relu(), 3, 2, 1) + F.avg_pool2d(x, 3, 2, 1),
        lambda x: F.pad(x, (1, 2, 0, 3), value=2.0),
        lambda x: torch.cat([x, x[:, :, 2:] * 2], 2),
    ):
        compilation = check(program, x)
        assert (len(compilation.kernels), compilation.fallbacks) == (1, [])


def test_bad_indices_and_divisions_raise_as_in_eager():
    table, bad = torch.randn(5, 4), torch.tensor([1, 5])
    with pytest.raises(IndexError, match="index 5 is out of bounds for a dimension with size 5"):
        compiled(lambda table, rows: F.embedding(rows, table)[:1] + 1)(table, bad)
    with pytest.raises(RuntimeError, match="out of bounds"):
        compiled(lambda table, rows: table.gather(0, rows[:, None]))(table, bad)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        compiled(lambda a: 10 // (a - 5))(bad)
    check(lambda table, rows: table[rows - 6], table, bad)


def test_what_is_not_lowered_falls_back_and_is_listed():
    def program(x):
        spectrum = torch.fft.rfft(x.sin())
        return (spectrum * 2j).conj().imag + 1, x.mode(0).values, x.to(torch.float8_e4m3fn).float()

    fallbacks = {each.op: each for each in check(program, torch.randn(3, 8)).fallbacks}
    assert fallbacks["mode.default"].why == "it has no lowering"
    assert fallbacks["mode.default"].place.startswith(__file__)
    assert "sin.default" not in fallbacks


@torch.library.custom_op("backend_test::keep", mutates_args=())
def keep(x: torch.Tensor) -> torch.Tensor:
    keep.seen = x
    return x.t().contiguous().t()


keep.register_fake(torch.empty_like)


def test_a_custom_op_may_keep_its_operand_and_give_other_strides():
    def program(x):
        doubled = x * 2
        return (keep(doubled) + doubled).exp()

    x = torch.randn(4, 5)
    assert_close(compiled(program)(x), (x * 4).exp())
    assert torch.equal(keep.seen, x * 2)


def test_higher_order_ops_and_sizes_that_depend_on_data():
    def program(x, n):
        chosen = torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))
        picked = chosen[x > 0]
        return picked.exp() * 2, picked.sum(), torch.ones(n.item()) * x.max().item()

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True, capture_scalar_outputs=True):
        for x, n in ((torch.randn(9) + 1, 3), (torch.randn(9) - 1, 1), (-torch.ones(9), 0)):
            check(program, x, torch.tensor(n), fullgraph=True)


def test_dropout_draws_what_eager_draws():
    def program(x):
        return F.dropout(x.exp(), 0.5) + torch.rand_like(x)

    x = torch.randn(50)
    ours, eager = ((torch.manual_seed(1), run(x))[1] for run in (compiled(program), program))
    assert_close(ours, eager)


def test_a_recompile_explains_itself_and_no_input_stays_alive():
    x = torch.randn(4, 6, requires_grad=True)
    run = compiled(lambda x: x.sin())
    run(x).backward(torch.ones(4, 6))
    gradient = torch.ones(4, 6)
    (graph,) = [each for each in backend._graphs.values() if each.name == backend.compilations()[-1].graph]
    for given in (gradient, gradient.t().contiguous().t()):
        assert_close(graph([x.detach(), given])[0], x.detach().cos())
    assert graph.compilations()[-1].cause == "tangents_1.stride(0) is 1, not 6"
    alive = weakref.ref(gradient)
    del gradient
    assert alive() is None


def test_a_damaged_kernel_is_rebuilt_and_a_missing_compiler_is_named(own_cache, tmp_path, monkeypatch):
    x = torch.randn(7)
    check(lambda x: x * 3 - 1, x)
    (entry,) = own_cache.glob("*.so")
    damaged = tmp_path / "other" / "kernels" / entry.name
    damaged.parent.mkdir(parents=True)
    damaged.write_bytes(entry.read_bytes()[:3000])
    monkeypatch.setenv("MATCHSTICK_CACHE", str(tmp_path / "other"))
    check(lambda x: x * 3 - 1, x)
    assert damaged.stat().st_size == entry.stat().st_size
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CXX", raising=False)
    check(lambda x: x * 3 - 1, x)
    with pytest.raises(RuntimeError, match=r"needs a C\+\+ compiler, and cannot run g\+\+.*set CXX"):
        compiled(lambda x: x * 4)(x)


def test_any_set_of_gates_gives_the_right_result(monkeypatch):
    def program(x, weight):
        y = F.conv2d(x, weight).clone() * 1
        return F.layer_norm(y.relu() + y.relu(), [9]).sum((0, 2, 3)), torch.cat([y, y.exp()], -1).flatten(0, 2).mean(0)

    asked, choices = set(), random.Random(0)
    for share in (1, 0, 0.7, 0.7):
        monkeypatch.setattr(
            gates, "is_on", lambda name, use, share=share: not asked.add(name) and choices.random() < share
        )
        torch.compiler.reset()
        check(program, torch.randn(4, 3, 11, 11), torch.randn(8, 3, 3, 3) / 4)
    kinds = "layout folding common_subexpression lowering decomposition inlining fusion split_reduction vectorisation"
    assert {name.split(":")[1] for name in asked} >= {*kinds.split(), "buffer_reuse"}


def test_bisection_names_the_gate_behind_a_miscompilation(tmp_path):
    """The C++ compiler that it is given builds the vector form of tanh wrongly."""
    compiler = tmp_path / "broken-g++"
    compiler.write_text(
        '#!/bin/sh\nfor each; do case $each in *.cc) sed -i s/0.133810282f/3.0f/ "$each";; esac; done\nexec g++ "$@"\n'
    )
    compiler.chmod(0o755)
    (tmp_path / "repro.py").write_text(
        "import torch\nx = torch.linspace(-1, 1, 64)\n"
        "torch.testing.assert_close(torch.compile(lambda x: x.tanh() + 1, backend='matchstick')(x), x.tanh() + 1)\n"
    )
    backend.native.runtime()
    done = subprocess.run(
        [MATCHSTICK, "bisect", "repro.py", "--jobs", "1"],
        cwd=tmp_path,
        env=os.environ | {"CXX": str(compiler)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "matchstick:vectorisation" in done.stdout + done.stderr


def test_compile_shows_an_archive_for_a_gpu_that_is_not_there(tmp_path):
    module = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.GELU(), torch.nn.LayerNorm(16))
    program = torch.export.export(module, (torch.randn(5, 8),), dynamic_shapes=[{0: torch.export.Dim("batch")}])
    torch.export.save(program, tmp_path / "model.pt2")

    def show(*words):
        return subprocess.run([MATCHSTICK, "compile", *words], cwd=tmp_path, capture_output=True, text=True)

    done = show("model.pt2", "--target", "sm_80", "--out", "shown")
    assert done.returncode == 0, done.stderr
    (folder,) = (tmp_path / "shown").iterdir()
    assert "native_layer_norm" not in (folder / "1-decomposition.txt").read_text()
    assert "at least 2" in (folder / "guards.txt").read_text()
    assert "__global__" in (folder / "kernels1.cu").read_text()
    assert (folder / "kernels1.cubin").read_bytes().startswith(b"\x7fELF")
    assert "--target takes" in show("model.pt2", "--target", "gpu").stderr
    assert "does not exist" in show("absent.pt2").stderr


def test_the_cpp_api_through_its_installed_package(tmp_path):
    where = [
        "-DMatchstick_DIR=" + str(backend.native.NATIVE / "cmake"),
        "-DTORCH_ROOT=" + os.path.dirname(torch.__file__),
    ]
    for command in (
        [shutil.which("cmake"), "-S", Path(__file__).with_name("cpp_api"), "-B", tmp_path, *where],
        [shutil.which("cmake"), "--build", tmp_path],
        [tmp_path / "api_test", "--gtest_brief=1"],
        [tmp_path / "example" / "variance"],
    ):
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert "compiled because argument0.size(0) is 9, not 4" in done.stdout


def stored_twice(x):
    y = x - x.mean(0, keepdim=True)
    y.narrow(0, 0, 32).copy_(x * 2)
    return y


@pytest.mark.parametrize(
    "program",
    [
        lambda x: stored_twice(x.t()),
        lambda x: (
            torch.where(x > 0, x, 1 / x.size(0)),
            torch.full_like(x, 1 / x.size(0)),
            x.add(x, alpha=1 / x.size(0)),
        ),
        lambda x: (x / 1000).half() * (x.abs().max() * 1e5),
        lambda x: torch.view_as_complex((x + 1).flatten()[1:9].clone().view(4, 2)),
    ],
)
def test_odd_programs_match_eager(program):
    check(program, torch.randn(8, 32), dynamic=True)
    check(program, torch.randn(8, 32), dynamic=False)


def test_an_index_is_checked_even_if_no_address_needs_it():
    for program in (lambda x, i: x[i], lambda x, i: torch.ones(3)[i], lambda x, i: F.cross_entropy(x.t()[:2], i)):
        with pytest.raises(IndexError):
            compiled(program)(torch.randn(1, 4), torch.tensor([0, 5]))


def test_a_copy_that_becomes_an_inputs_data_stays_a_copy():
    def program(average, weight):
        average.data = weight.data.clone()

    average, weight = torch.zeros(4), torch.ones(4)
    compiled(program)(average, weight)
    assert torch.equal(average, weight)
    assert average.data_ptr() != weight.data_ptr()


def test_a_cache_is_updated_in_place():
    def program(cache, rows, values):
        cache[rows] = values
        return cache.sum(1)

    cache, rows, values = torch.randn(64, 16), torch.tensor([3, 9]), torch.randn(2, 16)
    eager = cache.clone()
    assert_same((compiled(program)(cache, rows, values), cache), (program(eager, rows, values), eager))
    assert backend.compilations()[-1].kernels == ["index_put.default", "sum.dim_IntList"]


def test_changing_a_result_that_was_saved_is_noticed():
    result = torch.compile(lambda x: x.sigmoid(), backend="matchstick")(torch.ones(3, requires_grad=True))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.mul_(2).sum().backward()

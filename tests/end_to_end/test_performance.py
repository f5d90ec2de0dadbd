"""No verdict here goes by the real time of a call: each backend brings a clock of its own, blocks, or counts bytes."""

import sys

import pytest
from matchstick.performance import steps

# Each reading of a clock takes a millisecond, and a graph with sinh takes $SINH_MS more.
CLOCKED = """
import os
import time

def clocked(graph, inputs):
    now = [0.0]

    def read():
        now[0] += 0.001
        return now[0]

    def run(*args):
        now[0] += any(node.target == "sinh" for node in graph.graph.nodes) * float(os.getenv("SINH_MS", 20)) / 1000
        return graph(*args)

    time.thread_time = time.perf_counter = read
    return run
"""

SLOW = (
    CLOCKED
    + """
@torch.compile(backend=clocked)
def step(x, weight):
    return (x @ weight).cos().sinh().relu().sum()

weight = torch.ones(4, 4, requires_grad=True)
for _ in range(3):
    step(torch.randn(2, 4), weight).backward()
"""
)

LOOP = """
import threading
import time

def stalls(graph, inputs):
    rounds = sum(node.target == "sinh" for node in graph.graph.nodes)
    if rounds >= FINISHES_FROM:
        clock = time.monotonic
        time.monotonic = lambda: clock() + 100
    elif rounds >= 8:
        threading.Event().wait()
    return graph.forward

@torch.compile(backend=stalls)
def recur(x):
    state = x.cos()
    for _ in range(40):
        state = (state * x).sinh()
    return state.relu()

recur(torch.zeros(3))
"""


def test_slow_code_is_minified_and_the_other_findings_get_launchers(user):
    counted = """
@torch.compile(backend="eager", dynamic=False)
def scale(x):
    return x.cos()

for size in range(2, 7):
    scale(torch.ones(size))
"""
    user.write(SLOW.replace("range(3)", "range(3000)").replace(".backward()", "") + counted)
    done = user.run("train.py", options=["--performance"])
    result = user.result()
    assert result["failure"]["kind"] == "slow"
    assert result["ops"]["after"] == 1 and ".sinh()" in result["code"]
    first, second = result["performance"]["findings"]
    assert first["seconds"] == pytest.approx(60)
    assert "size mismatch" in second["text"]
    assert f"out/{second['folder']}/minifier_launcher.py" in done.stderr
    assert "Eager beside compiled" in (user.folder / "out/report.html").read_text()


def test_sampling_changes_nothing_that_the_program_computes(user):
    script = user.write(
        CLOCKED
        + """
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout())

@torch.compile(backend=clocked)
def step(x):
    y = model(x.mul_(2))
    torch._dynamo.graph_break()
    return y.square().sum()

for _ in range(3):
    x = torch.randn(8, 4)
    step(x).backward()
print(x, model[0].weight.grad, model[1].running_mean, model[1].num_batches_tracked, torch.rand(1))
"""
    )
    done = user.run(script, options=["--performance"], status=3)
    assert done.stdout == user.python(script).stdout
    assert "3 calls with backward: 1.0 ms against eager's 1.0 ms" in done.stderr
    assert "A graph break in step (train.py:" in done.stderr
    assert not (user.folder / "out").exists()


def test_a_loop_that_compiles_slowly_stays_a_loop(user):
    result = user.minify(user.write(LOOP.replace("FINISHES_FROM", "40")), options=["--performance", "--budget", "1"])
    assert result["failure"]["kind"] == "slow_compile"
    assert "for _ in range(rounds):" in result["code"]
    assert "was unrolled 40 times" in result["repro"]
    assert "relu" not in result["code"]


@pytest.mark.slow
def test_a_hang_in_an_unrolled_loop_does_not_wait_out_its_limit_again(user):
    result = user.minify(user.write(LOOP.replace("FINISHES_FROM", "99")), options=["--timeout", "10"])
    assert result["failure"]["kind"] == "hang"
    assert "for _ in range(rounds):" in result["code"]
    assert "timeout=10," not in result["code"]


@pytest.mark.slow
def test_a_counter_that_recompiles_is_found_under_a_raised_limit(user):
    script = user.write("""
        torch._dynamo.config.recompile_limit = 100

        class Model(torch.nn.Module):
            seen = 0

            def forward(self, x):
                self.seen += 1
                return x.cos() * self.seen

        model = torch.compile(Model(), backend="eager")
        for _ in range(5):
            model(torch.ones(2))
    """)
    result = user.minify(script, options=["--performance"])
    assert result["failure"]["kind"] == "recompiles"
    assert "recompile_limit = 2" in result["code"]
    assert "It met 2, 3, 4." in result["repro"]
    assert "Keep it in a tensor" in result["repro"]


@pytest.mark.parametrize("keeps", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_peak_or_a_leak_is_minified(user, keeps):
    script = user.write(f"""
        def wasteful(graph, inputs):
            kept = []

            def run(*args):
                if any(node.target == "sinh" for node in graph.graph.nodes):
                    kept.append(torch.empty(2**24))
                del kept[{99 * keeps} :]
                return graph(*args)

            return run

        torch.compile(lambda x: x.cos().sinh().relu(), backend=wasteful)(torch.ones(4))
    """)
    result = user.minify(script, options=["--performance"])
    assert result["failure"]["kind"] == "memory"
    assert ("leaves 64 MiB behind" if keeps else "peaks at 64 MiB") in result["failure"]["message"]
    assert result["ops"]["after"] == 1 and ".sinh()" in result["code"]


@pytest.mark.slow
def test_the_buffer_that_inductor_wastes_is_named_with_its_line(user, corpus):
    script = user.write("""
        @torch.compile
        def store(cache, key, value):
            cache[0, :, 5] = key.cos()
            cache[1, :, 5] = value
            return cache[0] @ key[0]

        store(torch.zeros(2, 64, 2048, 64), *torch.ones(2, 64, 64))
    """)
    result = user.minify(script, options=["--performance", "--slow-ratio", "1000"])
    assert "float32[2, 64, 2048, 64], of 64 MiB, from train.py:6: cache[1, :, 5] = value" in result["repro"]
    assert ".cos()" not in result["code"]


@pytest.mark.slow
def test_a_regression_is_minified_against_the_other_interpreter(user):
    other = user.folder / "older"
    other.write_text(f'#!/bin/sh\nSINH_MS=2 exec {sys.executable} "$@"\n')
    other.chmod(0o755)
    result = user.minify(user.write(SLOW), options=["--performance", "--python", other])
    assert "takes 21.0 ms, and 3.0 ms on the other PyTorch" in result["failure"]["message"]
    assert result["ops"]["after"] == 1
    assert user.matchstick("verify", "--git-bisect", "out/repro.py").returncode == 1
    assert user.matchstick("verify", "--git-bisect", "out/repro.py", SINH_MS="2").returncode == 0

    (user.folder / "out").rename(user.folder / "first")
    other.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    user.run("train.py", options=["--performance", "--python", other], status=3)
    assert not (user.folder / "out").exists()


@pytest.mark.slow
def test_a_noisy_clock_gives_its_interval_and_no_verdict(user):
    noisy = SLOW.replace("now = [0.0]", "now, calls = [0.0], iter(range(10**6))").replace(
        "/ 1000", "/ 1000 * (next(calls) % 2)"
    )
    done = user.run(user.write(noisy), options=["--performance"], status=4)
    assert "too noisy to tell. Compiled code takes 1.00 to 21.00 times" in done.stderr


def test_timing_stops_when_the_machine_is_busy():
    class Check:
        eager = compiled = None

    class Steps:
        check, differentiated = Check(), ()

        def prepare(self, _function):
            return lambda: None

    def ticking(step):
        readings = iter(range(10**6))
        return lambda: step * next(readings)

    assert steps.time_pairs(Steps(), ticking(1), ticking(1)) is None
    assert steps.time_pairs(Steps(), ticking(1), ticking(0))["compiled"] == [1] * 6


@pytest.mark.slow
def test_sampling_leaves_hidden_writes_threads_and_a_profiler_alone(user):
    script = user.write("""
        import threading

        @torch.library.custom_op("hidden::bump", mutates_args=())
        def bump(weight: torch.Tensor) -> torch.Tensor:
            weight.detach().numpy()[:] += 1
            return torch.zeros(1)

        bump.register_fake(lambda weight: torch.empty(1))
        weight = torch.nn.Parameter(torch.zeros(3))
        with torch.no_grad():
            torch.compile(lambda weight: bump(weight) + 1, backend="eager")(weight)

        functions = [torch.compile(each, backend="eager") for each in (lambda x: x.sin(), lambda x: x.cos())]
        threads = [threading.Thread(target=each, args=[torch.ones(2**22)]) for each in functions]
        for step in ("start", "join"):
            for thread in threads:
                getattr(thread, step)()

        block = torch.compile(lambda x: x.tanh(), backend="eager")
        loss = block(block(weight * 1)).sum()
        with torch.profiler.profile() as profile:
            loss.backward()
        print(weight, len(profile.events()), torch._dynamo.utils.counters["stats"]["unique_graphs"])
    """)
    done = user.run(script, options=["--slow-ratio", "1000"], status=3)
    assert done.stdout == user.python(script).stdout
    assert "2 calls with backward" in done.stderr

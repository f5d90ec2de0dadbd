"""pytest --matchstick, the Python API, --test and --worker."""

import json
import sys

import pytest

CHAIN = """
def model(x):
    for _ in range(4):
        x = x.cos() * 2
    return x.sinh().exp()
"""


@pytest.mark.parametrize(
    "spread", [[], pytest.param(["--numprocesses", "1"], marks=pytest.mark.slow)], ids=["plain", "xdist"]
)
def test_pytest_minifies_each_failing_test(user, picky, spread):
    tests = """
def test_fine():
    torch.compile(lambda x: x.cos(), backend=picky)(torch.ones(2))

@pytest.mark.parametrize("size", [3], ids=["it's $(odd)"])
def test_error(size):
    torch.compile(model, backend=picky)(torch.ones(size))

def test_wrong():
    off_by_one = torch.compile(model, backend=lambda graph, inputs: lambda *x: [y + 1 for y in graph(*x)])
    torch.testing.assert_close(off_by_one(torch.ones(2)), model(torch.ones(2)))

def test_own_fault():
    raise KeyError
"""
    user.write("import pytest\n" + picky + CHAIN + tests, "test_model.py")
    done = user.python("-m", "pytest", "--matchstick", "--matchstick-options=-j1", "--junitxml=report.xml", *spread)
    assert done.returncode == 1
    assert "test_own_fault: no compiler failure" in done.stdout
    kinds = {user.result(folder)["failure"]["kind"] for folder in user.folder.glob("matchstick_debug/*/*")}
    assert kinds == {"error", "accuracy"}
    assert 'tests="4"' in (user.folder / "report.xml").read_text()


def test_the_api_with_a_predicate_on_a_healthy_program(user):
    script = user.write(
        CHAIN
        + """
import json, matchstick

def is_large(candidate):
    return "sinh" in candidate.source and candidate.function(*candidate.args) is not None

result = matchstick.minify(lambda: torch.compile(model, backend="eager")(torch.ones(4, 5)), predicate=is_large, jobs=1)
print(json.dumps([result.verified, result.ops_before, result.ops_after, result.repro]))
try:
    matchstick.minify("nowhere", out="unused")
except matchstick.MatchstickError as error:
    print(error)
"""
    )
    done = user.python(script)
    assert done.returncode == 0, done.stderr
    result, refusal = done.stdout.splitlines()
    *figures, repro = json.loads(result)
    assert figures == [True, 10, 1]
    assert ".sinh()" in repro
    assert refusal.startswith("nowhere does not exist")


@pytest.mark.slow
def test_the_api_survives_a_crash(user):
    script = user.write(
        CHAIN
        + """
import ctypes, matchstick

def fragile(graph, inputs):
    if any(node.target == "sinh" for node in graph.graph.nodes):
        ctypes.string_at(0)
    return graph

result = matchstick.minify(lambda: torch.compile(model, backend=fragile)(torch.ones(2)), jobs=1)
print(result.status, result.failure.type, result.ops_after, matchstick.minify(lambda: model(torch.ones(2))).status)
"""
    )
    done = user.python(script)
    assert done.stdout == "verified SIGSEGV 1 no_failure\n", done.stderr


@pytest.mark.slow
def test_a_shell_test_and_a_worker_command(user):
    script = user.write(CHAIN + 'torch.compile(model, backend="eager")(torch.ones(2))')
    assert "your test rejects" in user.run(script, options=["--test", "false"], status=3).stderr
    missing = user.matchstick("minify", "out", "--test", "./missing")
    assert (missing.returncode, "cannot run the command of --test" in missing.stderr) == (2, True)

    test = ["--test", "grep -q 'exp = .*exp()'"]
    done = user.matchstick(
        "minify", "out", *test, "--worker", "false", "--worker", f"env -i PATH={sys.exec_prefix}:/bin"
    )
    assert done.returncode == 0, done.stderr
    assert "cannot start a worker through `false`" in done.stderr
    assert user.result()["ops"]["after"] == 1
    assert user.matchstick("verify", "out/repro.py").returncode == 2
    assert user.matchstick("verify", "out/repro.py", *test).returncode == 0

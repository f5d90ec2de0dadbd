"""`matchstick fix`, and the file that it writes."""

import json
import sys
from pathlib import Path

import pytest

TEMPLATE = Path(__file__).parents[2] / "launcher_templates/matchstick_fixes.py"

# The backend raises for one op, and is wrong for another.
TWO_BUGS = """
    def buggy(graph, inputs):
        for node in graph.graph.nodes:
            if node.target == "sinh":
                raise NotImplementedError("no lowering for sinh")
            if node.target == "tanh":
                node.target = "sigmoid"
        graph.recompile()
        return graph.forward

    def first(x):
        return x.sinh()

    def second(x):
        return x.tanh()

    def model(x):
        return first(x.cos()) * 2

    def head(x):
        return second(x.sin()) + 1

    x = torch.linspace(-1, 1, 5)
    compiled = torch.compile(head, backend=buggy)(torch.compile(model, backend=buggy)(x))
    print(torch.allclose(compiled, head(model(x))))
"""

TWO_GRAPHS = """
    import torch._inductor.config

    def spy(graph, inputs):
        marked = [node.target for node in graph.graph.nodes if node.meta.get("custom")]
        ops = sum(node.op == "call_method" for node in graph.graph.nodes)
        print(ops, marked, torch._inductor.config.max_fusion_size)
        return graph.forward

    def inner(x):
        return x.sin()

    def one(x):
        y = inner(x).cos()
        return y.exp()

    def other(x):
        return x.tan()

    for function in (one, other):
        torch.compile(function, backend=spy, fullgraph=True)(torch.ones(2))
"""


def fix(user, script, *options):
    return user.matchstick("fix", "--jobs", "1", *options, "--", sys.executable, script)


def test_two_bugs_are_worked_around_and_the_program_is_left_alone(user):
    script = user.write(TWO_BUGS)
    before = (user.folder / script).read_text()
    done = fix(user, script, "--accuracy", "--out", "out")
    assert done.returncode == 0, done.stderr
    assert (user.folder / script).read_text() == before
    text = (user.folder / "matchstick_fixes.py").read_text()
    assert [line in text for line in ('"return x.sinh()"', '"return x.tanh()"', "def fall_back")] == [True, True, False]
    assert "a step of that graph takes" in text
    assert user.python(script, MATCHSTICK_FIXES="matchstick_fixes.py").stdout == "True\n"

    # The backend is mended for one of them.
    repro = user.folder / "out/round_1/repro.py"
    repro.write_text(repro.read_text().replace("raise NotImplementedError", "print"))
    said = user.matchstick("fix", "--stale").stdout.splitlines()
    assert ["can go" in said[0], "is still needed" in said[1]] == [True, True]


@pytest.mark.parametrize(
    ("entry", "graphs"),
    [
        ('fall_back("train.py", "y = inner(x).cos()")', ["3 ['cos'] 64", "1 [] 64"]),
        (
            'configure_graph("train.py", "return x.sin()", configs={"torch._inductor.config.max_fusion_size": 1})',
            ["3 [] 1", "1 [] 64"],
        ),
        ('use_backend("train.py", "return x.sin()", backends=["not_installed", "eager"])', ["1 [] 64"]),
        ('leave_uncompiled("train.py", "return x.sin()"); compile_with(fullgraph=False)', ["2 [] 64", "1 [] 64"]),
    ],
    ids=["lines", "graph", "backend", "function"],
)
def test_an_entry_touches_only_its_place(user, entry, graphs):
    entry = f'\n\n@fix(reason="", repro="", found_on="1.0")\ndef workaround_1():\n    {entry}\n'
    (user.folder / "matchstick_fixes.py").write_text(TEMPLATE.read_text() + entry)
    done = user.python(user.write(TWO_GRAPHS), MATCHSTICK_FIXES="matchstick_fixes.py")
    assert done.stdout.splitlines() == graphs, done.stderr
    assert done.stderr.count("this workaround is for torch 1.0") == 1


def test_a_changed_line_is_warned_of_and_inductor_may_be_imported_first(user):
    entry = 'import torch._inductor.lowering; fall_back("train.py", "return x.sinh()")'
    (user.folder / "matchstick_fixes.py").write_text(f"{TEMPLATE.read_text()}\n{entry}\n")
    done = user.python(user.write(TWO_GRAPHS), MATCHSTICK_FIXES="matchstick_fixes.py")
    assert (done.returncode, "which lacks the line `return x.sinh()`" in done.stderr) == (0, True), done.stderr


@pytest.mark.slow
def test_the_programs_own_failure_ends_it_and_the_fixes_stay(user):
    done = fix(user, user.write(TWO_BUGS + "    raise KeyError('mine')"))
    assert done.returncode == 3, done.stderr
    assert "keeps 2 workarounds" in done.stderr  # The uncompiled control shows the wrong result too.
    assert '"return x.sinh()"' in (user.folder / "matchstick_fixes.py").read_text()


@pytest.mark.slow
def test_it_stops_after_its_rounds_and_goes_on_from_there(user):
    script = user.write(TWO_BUGS)
    done = fix(user, script, "--accuracy", "--rounds", "1")
    assert (done.returncode, "still fails after 1 round" in done.stderr) == (1, True), done.stderr
    earlier = (user.folder / "matchstick_fixes.py").read_text()
    assert fix(user, script, "--accuracy").returncode == 0
    assert (user.folder / "matchstick_fixes.py").read_text().startswith(earlier)


@pytest.mark.slow
def test_a_real_bug_of_inductors_gets_a_narrow_workaround(user, corpus):
    program = (corpus / "byte_viewed_as_bool_mask/repro.py").read_text()
    assert fix(user, user.write(program), "--out", "out").returncode == 0
    workaround = json.loads((user.folder / "out/round_1/result.json").read_text())["workaround"]
    assert workaround["fix"].startswith(("fall_back(", "configure_graph("))


def test_a_file_that_is_not_ours_is_never_changed(user):
    script = user.write("torch.compile(abs)")
    for text, complaint in (("x = 1\n", "was not written by"), ("def (", "Mend it"), ("FORMAT = 2\n", "newer")):
        (user.folder / "matchstick_fixes.py").write_text(text)
        done = fix(user, script)
        assert (done.returncode, complaint in done.stderr) == (2, True)
        assert (user.folder / "matchstick_fixes.py").read_text() == text
    done = user.python(script, MATCHSTICK_FIXES="missing.py")
    assert (done.returncode, "which is no Python file" in done.stderr) == (1, True)

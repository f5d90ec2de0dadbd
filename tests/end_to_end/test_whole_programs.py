"""What a caller can observe besides values, checks during training, and what a verdict may claim."""

import textwrap

import pytest

# A backend whose results are scaled from the 31st call on.
DECAYS = textwrap.dedent("""
    def decays(graph, inputs):
        def run(*args):
            return [each * torch.where(args[0].max() >= 30, float("{}"), 1.0) for each in graph(*args)]

        return run

    step = torch.compile(lambda x: x.cos().abs() + 1, backend=decays)
    for number in range(40):
        step(torch.full((4,), float(number)))
""")


@pytest.mark.usefixtures("corpus")
def test_a_change_to_a_dict_that_the_tracer_loses_after_a_backward(user):
    script = user.write("""
        import collections

        def lookup(x, recent):
            recent.move_to_end("a")
            return x.cos() * 2

        torch.ones(1, requires_grad=True).sum().backward()
        torch.compile(lookup, backend="eager")(torch.ones(2), collections.OrderedDict(a=1, b=2))
    """)
    result = user.minify(script, options=["--accuracy"])
    assert (result["failure"]["stage"], result["road"]) == ("dynamo", "the source of lookup")
    assert "move_to_end" in result["code"]
    assert "cos" not in result["code"]


def test_a_value_where_eager_raises(user):
    script = user.write("""
        def lenient(graph, inputs):
            return lambda x, index: graph(x, index.clamp(max=len(x) - 1))

        torch.compile(lambda x, at: x.index_select(0, at).cos(), backend=lenient)(torch.ones(3), torch.tensor([7]))
    """)
    result = user.minify(script, options=["--accuracy", "--budget", "0.01"])
    assert "where eager raises IndexError" in result["failure"]["message"]


def test_a_wrong_gradient_behind_dropout_is_named(user):
    script = user.write("""
        def leaky(graph, inputs):
            for node in graph.graph.nodes:
                if node.target == "sinh":
                    node.op, node.target = "call_function", lambda x: x.sinh().detach() + x - x.detach()
            graph.recompile()
            return graph.forward

        class Model(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.gain = torch.nn.Parameter(torch.full((32,), 2.0))

            def forward(self, x):
                return torch.nn.functional.dropout(self.gain.sinh() * x, 0.5)

        torch.compile(Model(), backend=leaky)(torch.ones(32)).sum().backward()
    """)
    done = user.run(script, options=["--accuracy", "--budget", "0.01"])
    assert "first wrong: the gradient of gain" in done.stderr
    assert "train.py:16" in done.stderr


def test_a_nan_late_in_training_is_examined_when_it_appears(user):
    done = user.run(user.write(DECAYS.format("nan")), options=["--non-finite", "--budget", "0.01"])
    assert "step 30" in done.stderr
    assert user.result()["failure"]["kind"] == "accuracy"


def test_only_the_chosen_steps_are_checked_and_their_errors_are_plotted(user):
    options = ["--check-from", "3", "--check-every", "4", "--budget", "0.01"]
    assert "step 31" in user.run(user.write(DECAYS.format(2)), options=options).stderr
    assert "The relative error of each step" in (user.folder / "out/report.html").read_text()


def test_a_graph_that_was_not_compared_is_status_four(user):
    script = user.write("""
        class Model(torch.nn.Module):
            def forward(self, x):
                return x * 2 if torch.compiler.is_exporting() else x * 3

        torch.export.export(Model(), (torch.ones(3),))
    """)
    verdict = user.run(script, options=["--accuracy"], status=4).stderr
    assert "0 of 1 graph" in verdict
    assert "may differ on purpose" in verdict
    assert "rounding" not in verdict


def test_a_compile_failure_that_the_program_caught_is_mentioned(user, picky):
    caught = "try:\n    torch.compile(lambda x: x.sinh(), backend=picky)(torch.ones(1))\nexcept Exception:\n    pass\n"
    assert "no lowering for sinh" in user.run(user.write(picky + caught), status=3).stderr


def test_the_programs_own_bug_in_a_compiled_backward(user):
    script = user.write("""
        x = torch.ones(3, requires_grad=True)
        y = torch.compile(lambda x: x.exp(), backend="aot_eager")(x)
        y.add_(1).sum().backward()
    """)
    assert "uncompiled too" in user.run(script, status=3).stderr


def test_minify_in_a_process_that_has_run_a_backward(user, picky):
    program = """
import matchstick

x = torch.ones(2, requires_grad=True)
x.sum().backward()
compiled = torch.compile(lambda x: x.cos().sinh(), backend=picky)
result = matchstick.minify(lambda: (x.sum().backward(), compiled(x)), budget=0.01, jobs=1)
print(result.status, result.failure.type)
"""
    assert user.python(user.write(picky + program)).stdout == "verified NotImplementedError\n"

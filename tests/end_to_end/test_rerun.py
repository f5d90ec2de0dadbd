"""--rerun: the whole program again, uncompiled as a control."""

import textwrap

import pytest

SLOPPY = textwrap.dedent("""
    def sloppy(graph, inputs):
        for node in graph.graph.nodes:
            node.target = "cosh" if node.target == "sinh" else node.target
        graph.recompile()
        return graph.forward
""")


def test_a_failure_outside_compiled_code_is_traced_to_its_graph(user):
    script = user.write(SLOPPY + "assert torch.compile(lambda x: x.abs().sinh(), backend=sloppy)(torch.zeros(1)) == 0")
    assert "--rerun would settle it" in user.run(script, status=3).stderr
    result = user.minify(script, options=["--rerun"])
    assert (result["failure"]["kind"], result["ops"]["after"]) == ("accuracy", 1)


def test_a_program_that_is_not_deterministic_is_said_to_be_so(user):
    script = user.write("""
        import os

        torch.compile(lambda x: x * 2, backend="eager")(torch.tensor(list(os.urandom(64))))
    """)
    assert "not deterministic" in user.run(script, options=["--rerun"], status=3).stderr


@pytest.mark.slow
def test_the_programs_own_failure(user):
    script = user.write('assert torch.compile(lambda x: x + 1, backend="eager")(torch.zeros(1)) == 0')
    assert "fails uncompiled too" in user.run(script, options=["--rerun"], status=3).stderr


@pytest.mark.slow
def test_the_script_itself_is_reduced_when_no_call_replays(user):
    script = user.write("""
        import os

        def stale(graph, inputs):
            def run(*args):
                if os.environ.get("PHASE") == "late":
                    raise LookupError("compiled for another phase")
                return graph(*args)

            return run

        step = torch.compile(lambda x: x.cos(), backend=stale)
        losses = [step(torch.ones(2)).sum() for _ in range(3)]
        print("mean", sum(losses) / len(losses))
        os.environ["PHASE"] = "late"
        step(torch.ones(2))
    """)
    result = user.minify(script, options=["--rerun"])
    assert (result["form"], result["failure"]["type"]) == ("script", "LookupError")
    assert "losses" not in result["code"]

"""Wrong results, hangs, OOMs, flaky failures and second bugs."""

import sys

import pytest


def test_a_wrong_result_behind_dropout_and_its_analysis(user):
    script = user.write("""
        def sloppy(graph, inputs):
            for node in graph.graph.nodes:
                node.target = "cosh" if node.target == "sinh" else node.target
            graph.recompile()
            return graph.forward

        def model(x):
            x = torch.nn.functional.dropout(x.cos() + torch.rand_like(x), 0.5)
            wrong = x.sinh()
            return (wrong * 2).sum(0)

        torch.compile(model, backend=sloppy)(torch.randn(6, 7))
    """)
    result = user.minify(script, options=["--accuracy"])
    assert (result["failure"]["kind"], result["ops"]["after"]) == ("accuracy", 1)
    assert "assert_close" in result["code"]
    analysis = user.python("out/minifier_launcher.py", "analyze").stdout
    assert "first divergence: sinh" in analysis
    assert "wrong = x.sinh()" in analysis


def test_rounding_and_uninitialised_memory_are_no_failure(user):
    script = user.write("""
        def model(x):
            for _ in range(6):
                x = torch.tanh(x * 1.3) * 3 - x * 0.7
            return x, x.argmax(-1), x > 0.5, torch.empty_like(x)

        torch.compile(model)(torch.randn(64, 48).bfloat16())
    """)
    assert "only by rounding" in user.run(script, options=["--accuracy"], status=3).stderr


@pytest.mark.slow
def test_a_wrong_decision_beside_a_near_tie(user):
    script = user.write("""
        def sloppy(graph, inputs):
            for node in graph.graph.nodes:
                node.target = "lt" if node.target == "gt" else node.target
            graph.recompile()
            return graph.forward

        def model(x, y):
            tie = (y * 0.1).ge(y / 10).float()
            return x.gt(0).float().mean() + tie.sum()

        torch.compile(model, backend=sloppy)(torch.rand(8) + 1, torch.full((8,), 3.0))
    """)
    result = user.minify(script, options=["--accuracy"])
    assert (result["failure"]["kind"], result["ops"]["after"]) == ("accuracy", 1)
    assert ".gt(" in result["code"]


@pytest.mark.parametrize("slow_imports", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_hang(user, slow_imports):
    script = user.write("""
        def spinning(graph, inputs):
            while any(node.target == "sinh" for node in graph.graph.nodes):
                pass
            return graph.forward

        torch.compile(lambda x: x.sinh(), backend=spinning)(torch.zeros(1))
    """)
    result = user.minify(script, options=["--timeout", "10", "--budget", "0.01"])
    assert result["failure"]["kind"] == "hang"
    assert result["code"].index("import torch._dynamo") < result["code"].index("timeout=10")
    if slow_imports:
        repro = result["repro"].replace("import torch._dynamo", "import torch._dynamo, time; time.sleep(11)")
        (user.folder / "out/repro.py").write_text(repro)
        done = user.matchstick("verify", "out/repro.py")
        assert done.returncode == 0, done.stderr


def test_an_oom(user):
    script = user.write("""
        def greedy(graph, inputs):
            squares = any(node.target == "sinh" for node in graph.graph.nodes)
            return lambda x: (torch.empty(squares * x.numel() ** 2), graph(x))[1]

        torch.compile(lambda x: x.cos().sinh() + 1, backend=greedy)(torch.randn(100_000))
    """)
    result = user.minify(script, options=["--memory-limit", "3G"])
    assert (result["failure"]["kind"], result["ops"]["after"]) == ("oom", 1)
    assert "3072 * 2**20" in result["code"]
    assert "Eager peaks at" in result["repro"]


def test_a_flaky_failure(user):
    script = user.write(f"""
        def moody(graph, inputs):
            with open({str(user.folder / "tally")!r}, "a") as tally:
                racy = any(node.target == "sinh" for node in graph.graph.nodes)
                if racy and tally.write("x") and tally.tell() % 3 == 0:
                    raise RuntimeError("lost a race")
            return graph.forward

        while True:
            torch.compiler.reset()
            torch.compile(lambda x: x.cos().sinh().exp(), backend=moody)(torch.randn(1))
    """)
    result = user.minify(script)
    assert 0 < result["rate"]["failures"] < result["rate"]["runs"]
    assert "for _ in range(" in result["code"]


@pytest.mark.slow
def test_a_failure_that_skips_one_interpreter(user):
    script = user.write(f"""
        def fickle(graph, inputs):
            import os
            import sys

            spared = {str(user.folder / "spared")!r}
            if "fresh" in sys.orig_argv and not os.path.exists(spared):
                os.mkdir(spared)
            elif any(node.target == "sinh" for node in graph.graph.nodes):
                raise RuntimeError("an unlucky order")
            return graph.forward

        torch.compile(lambda x: x.cos().sinh().exp(), backend=fickle)(torch.randn(1))
    """)
    result = user.minify(script)
    assert result["ops"]["after"] == 1
    assert "PYTHONHASHSEED" in result["repro"]


def test_two_bugs_are_two_cases(user):
    script = user.write("""
        def incomplete(graph, inputs):
            for node in graph.graph.nodes:
                if node.target == "sinh":
                    raise NotImplementedError("no lowering for sinh")
                if node.target == "erf":
                    raise KeyError("erf")
            return graph.forward

        torch.compile(lambda x: x.cos().sinh().exp().erf().abs(), backend=incomplete)(torch.randn(3))
    """)
    first = user.minify(script)
    assert (first["failure"]["type"], first["ops"]["after"]) == ("NotImplementedError", 1)
    (launcher,) = first["others"]
    assert user.python(launcher, "--jobs", "1").returncode == 0
    assert user.result((user.folder / launcher).parent)["failure"]["type"] == "KeyError"


def test_a_gradient_that_the_tracer_gets_wrong(user):
    script = user.write("""
        class Both(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.set_materialize_grads(False)
                return x + 1, x + 2

            @staticmethod
            def backward(ctx, used, unused):
                return used if unused is None else used * 3

        def head(x):
            return Both.apply(x)[0]

        torch.compile(lambda x: head(x.cos()), backend="eager")(torch.ones(1, requires_grad=True)).backward()
    """)
    result = user.minify(script, options=["--accuracy", "--budget", "0.01"])
    assert (result["failure"]["stage"], result["road"]) == ("dynamo", "the source of head")


def test_a_kernel_that_does_not_build_is_guessed_and_verified_with_two_jobs(user):
    script = user.write("""
        import torch._inductor.config

        torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "compile_error"

        def model(x):
            for _ in range(8):
                x = x.cos() * 2 + 1
            return torch.relu(x.sin() + x.cos()) * 3

        torch.compile(model)(torch.randn(5))
    """)
    done = user.matchstick("run", "--jobs", "2", "--out", "out", "--", sys.executable, script)
    assert done.returncode == 0, done.stderr
    result = user.result()
    assert (result["failure"]["type"], result["ops"]["after"]) == ("CppCompileError", 1)

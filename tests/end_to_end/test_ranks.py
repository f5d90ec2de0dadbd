"""Programs of several ranks. The faults are planted in the backends, except DistributedDataParallel's."""

import sys

import pytest

TORCHRUN = ("-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2")
START = """
import torch.distributed._functional_collectives as funcol

torch.distributed.init_process_group("gloo")
rank, everyone = torch.distributed.get_rank(), torch.distributed.group.WORLD
"""
LIMITED = '"gloo", timeout=__import__("datetime").timedelta(seconds=20)'
# A backend that swaps two collectives, but only in some graphs.
DIVERGING = """
def reordering(graph, inputs):
    nodes = list(graph.graph.nodes)
    sums = [node for node in nodes if "_c10d_functional.all_" in str(node.target)]
    if len(sums) == 2 and any(node.target == "tanh" for node in nodes):
        sums[0].prepend(sums[1])
    graph.recompile()
    return graph.forward

@torch.compile(backend=reordering)
def step(small, large, warm):
    small, large = funcol.all_reduce(small, "sum", everyone), funcol.all_gather_tensor(large, 0, everyone)
    return small.tanh() if warm else small.cos(), large + 1

step(torch.ones(2), torch.ones(8), rank)
"""


def test_a_bug_that_needs_two_real_ranks(user):
    script = user.write(
        START
        + """
def averaging(graph, inputs):
    for node in graph.graph.nodes:
        node.args = tuple("avg" if isinstance(each, str) and each == "sum" else each for each in node.args)
    graph.recompile()
    return graph.forward

torch.compile(lambda x: funcol.all_reduce(x.cos(), "sum", everyone) * 2, backend=averaging)(torch.randn(8))
"""
    )
    result = user.minify(*TORCHRUN, script, options=["--accuracy", "--reductions", "singles,outputs,world,seeds"])
    assert 'start_ranks(2, "gloo")' in result["code"]
    assert result["ops"]["after"] == 2
    assert "rank" in result["failure"]["ranks"]


def test_ranks_that_order_their_collectives_differently(user):
    result = user.minify(*TORCHRUN, user.write(START + DIVERGING), options=["--reductions", "singles,outputs"])
    assert (result["failure"]["kind"], result["failure"]["type"]) == ("hang", "RankDivergence")
    for said in ("rank 0 calls all_reduce of Float[2]", "rank 1 calls all_gather", "L['warm'] is 0", "train.py:"):
        assert said in result["repro"]
    assert "cos(" not in result["code"]


@pytest.mark.slow
def test_ranks_that_the_program_itself_sends_different_ways(user):
    script = user.write(
        START + 'torch.compile(lambda x: x + 1 if rank else funcol.all_reduce(x, "sum", everyone) + 1, backend="eager")'
        "(torch.ones(2))"
    )
    said = user.run(*TORCHRUN, script, status=3).stderr
    assert "rank 1 has come to its end" in said
    assert "fails uncompiled too" in said


def test_equal_failures_get_one_launcher(user, picky):
    script = user.write(START + picky + "torch.compile(lambda x: x.sinh(), backend=picky)(torch.ones(2))")
    said = user.python(*TORCHRUN, script, REPRO_AFTER="auto").stderr
    assert len(user.launchers()) == 1
    assert said.count("]: matchstick: error in backend") == 1


@pytest.mark.slow
def test_diverging_ranks_without_the_run_command(user):
    said = user.python(*TORCHRUN, user.write((START + DIVERGING).replace('"gloo"', LIMITED)), REPRO_AFTER="auto").stderr
    assert said.count("hang between ranks") == 1
    assert any(launcher.parent.name.endswith("_ranks") for launcher in user.launchers())


def test_a_rank_that_never_starts_is_named(user):
    done = user.matchstick("run", "--", "env", "RANK=0", "WORLD_SIZE=3", sys.executable, "-c", "raise SystemExit(1)")
    assert "ranks 1 and 2 of 3 never started" in done.stderr
    assert not (user.folder / "matchstick_debug").exists()


def test_a_failure_of_the_splitter_of_ddp(user, corpus):
    script = user.write("""
        torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)

        class Net(torch.nn.Linear):
            def forward(self, x):
                return (x @ self.weight).relu()

        model = torch.nn.parallel.DistributedDataParallel(Net(4, 4), bucket_cap_mb=0.5)
        torch.compile(model)(torch.ones(2, 4))
    """)
    result = user.minify(script, options=["--bisect"])
    assert "bucket_cap_mb=0.5" in result["code"]
    assert "optimize_ddp = False" in result["workaround"]["code"]


def test_healthy_sharded_training_is_compared_and_not_disturbed(user):
    script = user.write(
        START
        + """
from torch.distributed.fsdp import fully_shard

layer = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8))
layer.compile(backend="aot_eager")
model = fully_shard(torch.nn.Sequential(layer), reshard_after_forward=True)
model(torch.randn(4, 8)).square().sum().backward()
torch.distributed.broadcast(torch.zeros(1) if rank else torch.tensor(5.0), 0)
__import__("time").sleep(3)
"""
    )
    said = user.run(*TORCHRUN, script, options=["--accuracy"], status=3).stderr
    assert "the program passes" in said
    assert "the gradients of 2 of 2 backwards" in said


@pytest.mark.slow
def test_a_failure_whose_clearing_up_parts_the_ranks_is_still_the_failure(user, picky):
    script = user.write(
        START
        + picky
        + """
try:
    torch.distributed.all_reduce(torch.compile(lambda x: x.sinh() if rank else x.cos(), backend=picky)(torch.ones(2)))
finally:
    torch.distributed.barrier()
"""
    )
    failure = user.minify(*TORCHRUN, script, options=["--budget", "0.01"])["failure"]
    assert (failure["type"], failure["ranks"]) == ("NotImplementedError", "rank 1 of 2")

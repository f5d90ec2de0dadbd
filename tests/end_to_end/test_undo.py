"""Running the user's code a second time in their own process, and taking back all that it changed."""

import collections
import random

import pytest
import torch
from matchstick.accuracy.effects import SideEffect
from matchstick.accuracy.undo import Undo

TOTAL = 0


class Tally(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.BatchNorm1d(3)
        self.seen = collections.OrderedDict(first=1, second=2)
        self.log = []

    def forward(self, x):
        global TOTAL
        TOTAL += 1
        self.seen.move_to_end("first")
        self.log.append(random.random())
        self.latest = torch.rand(1)
        print("a step")
        self.norm(x.mul_(2)).sum().backward()
        return self.log[-1], self.latest.item(), self.norm.running_mean.tolist()


def test_nothing_is_left_of_a_run_and_the_next_gives_the_same(capsys):
    model, x = Tally(), torch.arange(6.0).view(2, 3)
    model.norm(torch.zeros(2, 3)).sum().backward()  # After this, autograd would refuse to run in a fork.
    model.zero_grad()
    undone = Undo({"model": model, "x": x}).attempt(lambda: model(x))
    assert undone.error is None
    assert (TOTAL, list(model.seen), model.log, hasattr(model, "latest")) == (0, ["first", "second"], [], False)
    assert (x[1, 2], x._version, model.norm.weight.grad, model.norm.num_batches_tracked) == (5, 0, None, 1)
    assert capsys.readouterr().out == ""
    assert model(x) == undone.result


def test_an_exception_is_a_result_and_is_taken_back_too():
    items = []
    undone = Undo({"items": items}).attempt(lambda: (items.append(1), items[5]))
    assert (type(undone.error), items) == (IndexError, [])


def test_a_file_is_never_written(tmp_path):
    items = []

    def save():
        items.append(1)
        try:
            (tmp_path / "checkpoint").write_text("")
        except Exception:
            items.append(2)

    with pytest.raises(SideEffect, match="writes files"):
        Undo({"items": items}).attempt(save)
    assert (items, list(tmp_path.iterdir())) == ([], [])


def test_an_iterator_is_never_advanced():
    batches = iter([1, 2])
    with pytest.raises(SideEffect, match="iterator"):
        Undo({"batches": batches}).attempt(lambda: next(batches))
    assert list(batches) == [1, 2]

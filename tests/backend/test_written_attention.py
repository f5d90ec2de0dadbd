"""Attention that is written out by hand becomes one routine, unless that could be told."""

import math

import pytest
import torch
import torch.nn.functional as F
from comparing import assert_as_accurate, assert_same
from matchstick import gates

LOWEST = torch.finfo(torch.float32).min


@pytest.fixture(autouse=True)
def fused(monkeypatch):
    """The places at which attention was fused."""
    monkeypatch.setenv("MATCHSTICK_PRODUCTS", "matchstick")
    torch.compiler.reset()
    torch.manual_seed(0)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    uses = []
    monkeypatch.setattr(
        gates, "is_on", lambda name, use: name != "matchstick:written_attention" or not uses.append(use)
    )
    return uses


def operands(length=70, batch=2):
    """The mask is causal, and hides the first rows whole, as padding on the left does."""
    seen = torch.ones(length, length, dtype=torch.bool).tril() & (torch.arange(length) >= 3)
    return *(torch.randn(batch, length, 3, 16).transpose(1, 2).requires_grad_() for _ in range(3)), seen


def step(run, *args):
    results = torch.utils._pytree.tree_leaves(run(*args))
    loss = sum((each * torch.arange(each.numel()).view_as(each).cos()).sum() for each in results)
    return [*results, *(each.contiguous() for each in torch.autograd.grad(loss, args[:3]))]


def added(q, k, v, seen):
    scores = torch.matmul(q, k.transpose(2, 3)) * 0.25 + torch.where(seen, 0, LOWEST)
    return F.dropout(F.softmax(scores, dim=-1, dtype=torch.float32).to(q.dtype), 0.1, training=False) @ v


def filled(q, k, v, seen):
    return (q @ k.mT / math.sqrt(q.size(-1))).masked_fill(~seen, -1e9).softmax(3) @ v


def hidden(q, k, v, seen):
    scores = torch.einsum("b h i d, b h j d -> b h i j", q, k)
    scores *= 0.3
    return torch.einsum("bhij,bhjd->bhid", torch.where(seen, scores, -math.inf).softmax(-1), v)


def batched(q, k, v, seen):
    return torch.bmm(torch.softmax(torch.bmm(q[0], k[0].mT), -1), v[0])


def checkpointed(q, k, v, seen):
    return torch.utils.checkpoint.checkpoint(filled, q, k, v, seen, use_reentrant=False)


@pytest.mark.parametrize(
    ("attend", "dynamic"), [(added, False), (filled, True), (hidden, False), (batched, False), (checkpointed, False)]
)
def test_values_and_gradients_are_eagers(attend, dynamic, fused):
    args = operands()
    run = torch.compile(attend, backend="matchstick", dynamic=dynamic)
    with torch.profiler.profile() as profile:
        ours = step(run, *args)
    assert_same(ours, step(attend, *args))
    assert len(fused) == 1
    launched = " ".join(each.name for each in profile.events() if each.name.startswith("matchstick: "))
    assert "attention_backward" in launched
    assert "bmm" not in launched


def test_under_autocast_and_with_no_batch(fused):
    args = operands()
    mixed = torch.autocast("cpu", torch.bfloat16)(added)
    assert_as_accurate(*(step(run, *args) for run in (torch.compile(mixed, backend="matchstick"), mixed, added)))
    assert len(fused) == 1
    empty = operands(batch=0)
    assert_same(step(torch.compile(added, backend="matchstick"), *empty), step(added, *empty))


def test_its_result_may_be_changed_and_a_hidden_nan_stays_hidden(fused):
    def attend(q, k, v, seen):
        first, second = (q.detach() @ each.detach().mT for each in (k, v))
        both = (first + second).softmax(-1) @ v
        key = torch.where(seen[-1, :, None], k, torch.nan).detach()
        hiding = (q.detach() @ key.mT).masked_fill(~seen[-1], -math.inf).softmax(-1) @ v
        return added(q, k, v, seen).add_(q), hiding, both

    args = operands(length=9)
    assert_same(step(torch.compile(attend, backend="matchstick"), *args), step(attend, *args))
    assert len(fused) == 3


def changed_on_the_way(q, k):
    scores = q @ k.mT
    value = F.leaky_relu(q, 0.1, True)
    return scores.softmax(-1) @ value


def test_what_is_not_quite_attention_is_left_alone(fused):
    def near_misses(q, k, v, seen):
        shares = (q @ k.mT).softmax(-1)
        key = k.detach().clone()
        scores = q.detach() @ key.mT
        key.mul_(2)
        return (
            (shares @ v, shares),
            scores.softmax(-1) @ v,
            (q @ k.mT).softmax(-2) @ v,
            (q @ k.mT + q[..., :1]).softmax(-1) @ v,
            (q @ k.mT).masked_fill(~seen, -2.0).softmax(-1) @ v,
            ((q @ k.mT).softmax(-1) * 2) @ v,
            (q[..., :1] @ k[..., :1].mT).softmax(-1) @ v,
            changed_on_the_way(q.detach() * 1, k.detach()),
        )

    args = operands(length=9)
    assert_same(step(torch.compile(near_misses, backend="matchstick"), *args), step(near_misses, *args))
    assert fused == []

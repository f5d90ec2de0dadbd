"""Higher-order ops that Dynamo writes into its graphs in a form that it cannot trace again."""

from typing import Any

from matchstick.extract.extractor import Extractor
from matchstick.internals import ops

# Each takes the arguments that the op has in a graph, and makes the call that Dynamo turned into those.
_ADAPTERS = {
    "flex_attention": """\
def {name}(query, key, value, score_mod, block_mask, scale, options, score_args, mask_args):
    op, (*blocks, mask_mod) = torch.ops.higher_order.flex_attention, block_mask
    if not torch.compiler.is_dynamo_compiling():
        return op(query, key, value, score_mod, block_mask, scale, options, score_args, mask_args)
    block_mask = (*blocks, lambda *at: mask_mod(*at, *mask_args))
    return op(query, key, value, lambda *at: score_mod(*at, *score_args), block_mask, scale, options)""",
    "scan": """\
def {name}(combine, init, xs, args):
    if not torch.compiler.is_dynamo_compiling():
        return torch.ops.higher_order.scan(combine, init, xs, args)

    def step(carry, x):
        results = list(combine(*carry, *x, *args))
        return results[: len(init)], results[len(init) :]

    carry, ys = torch._higher_order_ops.scan(step, list(init), list(xs))
    return (*carry, *ys)""",
    "invoke_subgraph": """\
from torch._higher_order_ops.invoke_subgraph import invoke_subgraph_placeholder


def {name}(region, _identifier, *args):
    return invoke_subgraph_placeholder(region, *args)""",
}
_TRACED_AS_THEY_ARE = {"cond", "while_loop", "map_impl"}


def adapter(extractor: Extractor, target: Any) -> str | None:
    """The name of a function that stands for the op, if it needs one."""
    if not isinstance(target, ops.HigherOrderOperator) or target.__name__ not in _ADAPTERS:
        return None

    def define() -> str:
        name = extractor.name(f"call_{target.__name__}")
        extractor.define(name, _ADAPTERS[target.__name__].format(name=name))
        return name

    return extractor.once(("adapter", target.__name__), define)


def may_not_replay(target: Any) -> bool:
    return isinstance(target, ops.HigherOrderOperator) and target.__name__ not in _TRACED_AS_THEY_ARE

"""Higher-order ops that Dynamo writes into its graphs in a form that it cannot trace again."""

import math
from dataclasses import dataclass
from typing import Any

from matchstick.extract.extractor import Extractor
from matchstick.internals import ops, tensors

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
_FLEX = "torch.nn.attention.flex_attention"
_NO_MASK = 1 << 30  # The block size of the mask that stands for none.
_FLEX_DEFAULTS = {"BACKEND": "AUTO", "WRITE_DQ": True}
_CLOSURE = "def {name}(function, *captured):\n    return lambda *at: function(*at, *captured)"


@dataclass
class FlexCall:
    """The arguments of the public flex_attention that led to a node."""

    score: tuple[Any, Any]  # The subgraph, and what it has captured.
    mask: tuple[Any, Any]
    blocks: list[Any]  # For BlockMask.from_kv_blocks. None of them if no mask was given.
    mask_keywords: dict[str, Any]
    keywords: dict[str, Any]
    scaled: list[Any]  # The nodes that turn its logsumexp into the one that the public function returns.


def flex_call(node: Any) -> FlexCall | None:
    """None if the graph uses results of the op that the public function would not give in that form."""
    query, key, _, score_mod, block_mask, scale, options, score_args, mask_args = node.args
    used = {user.args[1]: list(user.users) for user in node.users if user.users}
    scaled = used.get(1, [])
    if 2 in used or any(user.args[1:] != (math.log(2),) for user in scaled):
        return None
    *_, rows, columns, mask_mod = block_mask
    blocks = [] if rows == _NO_MASK else [each for each in block_mask[2:6] if each is not None]
    heads = [tensors.example_of(each).shape for each in (query, key)]
    chosen = {name: value for name, value in options.items() if value != _FLEX_DEFAULTS.get(name, False)}
    keywords = {
        "scale": scale,
        "enable_gqa": bool(heads[0][-3] != heads[1][-3]),
        "return_lse": bool(scaled),
        "kernel_options": {name: value for name, value in chosen.items() if not name.startswith("OUTPUT_")},
    }
    keywords = {name: value for name, value in keywords.items() if value or name == "scale"}
    mask_keywords = {"BLOCK_SIZE": (rows, columns), "seq_lengths": tuple(block_mask[:2])}
    return FlexCall((score_mod, score_args), (mask_mod, mask_args), blocks, mask_keywords, keywords, scaled)


def flex_names(extractor: Extractor) -> tuple[str, str, str]:
    """Those of flex_attention, BlockMask, and a function that gives a subgraph what it has captured."""

    def define() -> str:
        function, mask, closure = map(extractor.name, ("flex_attention", "BlockMask", "with_captured"))
        for name, own in ((function, "flex_attention"), (mask, "BlockMask")):
            extractor.define(name, f"from {_FLEX} import {own}" + f" as {name}" * (name != own))
        why = "Or it would compile itself, and fail where compiling is disabled."
        extractor.define(function, f"{_FLEX}._FLEX_ATTENTION_DISABLE_COMPILE_DEBUG = True  # {why}")
        extractor.define(closure, _CLOSURE.format(name=closure))
        return f"{function} {mask} {closure}"

    function, mask, closure = extractor.once("flex_attention", define).split()
    return function, mask, closure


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

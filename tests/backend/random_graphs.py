"""Seeded random programs with views, mutation, odd dtypes and NaNs, checked against eager.

    python tests/backend/random_graphs.py FIRST_SEED COUNT [--dynamo]

A program that goes wrong is written out as a script, for `matchstick run --accuracy` to minify.
"""

import argparse
import contextlib
import random
import re
import warnings
from pathlib import Path

import torch
from comparing import assert_same
from matchstick import backend
from torch.fx.experimental.proxy_tensor import make_fx

DTYPES = ["float32"] * 5 + ["float64", "bfloat16", "float16", "int64", "int32", "int8", "uint8", "bool"]
SIZES = [1, 2, 3, 4, 6, 8, 16, 17, 32, 40, 150]

# The operands are x and y, d and e are dimensions of x, n is the size of d, k a position along it, and t a dtype.
VIEWS = """
    x.transpose(d, e); x.unsqueeze(d); x.select(d, k); x.narrow(d, k, n - k); x.flatten(); x.flatten(d); x[..., ::2]
    x.unflatten(d, (2, -1)); x.reshape(-1, n); x.expand_as(y); x.diagonal(0, d, e); x.unfold(d, 2, 1)
    x.chunk(2, d)[-1]
"""
# Rounding never makes these differ much.
MOVES = """
    x.clone(); x.contiguous(); x.flip(d); torch.cat([x, y], d); torch.stack([x, y], d); x.repeat(2, 1, 1); x.tril()
    torch.nn.functional.pad(x, (1, 2)); x.index_select(d, torch.arange(n).flip(0)); x[torch.tensor([0, -1])]
    x.gather(d, torch.full_like(x, k, dtype=torch.int64)); x.amax(d); x.amin(d, True); torch.maximum(x, y); x.abs()
    -x; x.relu(); x.clamp(0, 2); x.slice_scatter(x.narrow(d, 0, k), d, n - k); torch.ones_like(x); x + y; x - y; x * 2
    x + 1
"""
# These must have exact operands, and keep them so.
STEPS = """
    x.to(t); x > y; x == y; x <= 1; torch.where(x > 0, x, y); x.argmax(d); x.min(d)[1]; x.floor(); x.sign(); x & y
    x ^ y; x.remainder(3); x.div(2, rounding_mode="floor"); x.any(d); x.isnan(); x.masked_fill(y > 0, 1); x * y
    x.logical_not()
"""
# These must have exact operands, and round.
STEEP = """
    x / y; x.log(); x.sqrt(); x.clamp(-4, 4).exp(); x.sin(); x.softmax(d); x.log_softmax(d); x.var(d); x.logsumexp(d)
"""
SMOOTH = """
    x.sum(d); x.sum(); x.mean(d, True); x.sum((d, e)); x.tanh(); x.sigmoid(); x - x.mean(d, True); x + y.sum(-1, True)
"""
WRITES = """
    x.add_(y); x.copy_(y); x.mul_(2); x.zero_(); x.fill_(3); x.neg_(); x.select(d, k).copy_(x.amax(d))
    x.index_put_((torch.tensor([0, 0]),), y.flatten()[0].clone(), True); x.copy_(x.flip(d)); x.clamp_(max=1)
"""
KINDS = [(VIEWS, 5), (MOVES, 5), (STEPS, 3), (STEEP, 2), (SMOOTH, 3), (WRITES, 2)]

MAKE = """
def make(seed, sizes, dtype, odd):
    torch.manual_seed(seed)
    x = torch.randint(-8, 9, sizes) / (4 if dtype.is_floating_point else 1)
    if odd and dtype.is_floating_point:
        x.view(-1)[seed % x.numel()] = [torch.nan, torch.inf, -torch.inf][seed % 3]
    return x.long().to(dtype) if not dtype.is_floating_point else x.to(dtype)
"""


class Program:
    def __init__(self, seed, steps=14):
        self.random = random.Random(seed)
        self.scope = {"torch": torch}
        exec(MAKE, self.scope)
        self.names, self.rounded, self.lines, self.narrow = [], set(), [], False
        sizes = [self.random.choice(SIZES) for _ in range(self.random.randint(1, 3))]
        makers = []
        for number in range(3):
            own = [size if self.random.random() < 0.85 else 1 for size in sizes][self.random.random() < 0.2 :]
            makers.append(
                f"make({seed + number}, {own}, torch.{self.random.choice(DTYPES)}, {self.random.random() < 0.3})"
            )
            self.bind(f"a{number}", eval(makers[-1], self.scope))
        for _ in range(50 * steps):
            if len(self.lines) < steps:
                with contextlib.suppress(RuntimeError, IndexError, ValueError, TypeError, NotImplementedError):
                    self.step()
        results = [*self.random.sample(self.names, 3), *self.names[-2:]]
        body = "".join(f"    {line}\n" for line in self.lines)
        self.source = f"import torch\n\n{MAKE}\n\ndef inputs():\n    return [{', '.join(makers)}]\n\n\n"
        self.source += f"def program(a0, a1, a2):\n{body}    return {', '.join(results)}\n"
        exec(self.source, self.scope)

    def bind(self, name, tensor):
        self.scope[name] = tensor
        self.names.append(name)
        self.narrow |= tensor.dtype in (torch.float16, torch.bfloat16)

    def storage(self, name):
        return self.scope[name].untyped_storage().data_ptr()

    def step(self):
        (kind,) = self.random.choices([kind for kind, _ in KINDS], [weight for _, weight in KINDS])
        x, y = self.random.choice([*self.names[-3:], self.random.choice(self.names)]), self.random.choice(self.names)
        tensor, template = self.scope[x], self.random.choice(re.split(r"; |\n +", kind.strip()))
        d, e = self.random.randrange(tensor.dim()), self.random.randrange(tensor.dim())
        words = {"x": x, "y": y, "d": d, "e": e, "n": tensor.size(d), "k": self.random.randrange(tensor.size(d))}
        words["t"] = "torch." + self.random.choice(DTYPES)
        code = re.sub(r"\b[xydenkt]\b", lambda word: str(words[word[0]]), template)
        rounded = any(self.storage(words[word]) in self.rounded for word in re.findall(r"\b[xy]\b", template))
        # Eager leaves these undefined: a float that an integer cannot hold, and writing to what overlaps.
        undefined = ("to(" in code or kind is WRITES) and self.scope[y if kind is WRITES else x].is_floating_point()
        undefined &= "float" not in (str(tensor.dtype) if kind is WRITES else words["t"])
        overlaps = (
            self.storage(x) == self.storage(y)
            or torch._debug_has_internal_overlap(tensor) == 1
            or "unfold" in str(self.lines)
        )
        if undefined or (rounded and kind in (STEPS, STEEP)) or (kind is WRITES and overlaps):
            return
        result = eval(code, self.scope)
        if result.numel() > 200_000:
            return
        name = f"v{len(self.lines)}"
        self.lines.append(f"{name} = {code}")
        self.bind(name, result)
        if result.is_floating_point() and (rounded or kind in (STEEP, SMOOTH)):
            self.rounded.add(self.storage(name))


def check(seed, dynamo=False, **options):
    """Through Dynamo a graph is functional. Traced directly it keeps its mutation, and is symbolic for odd seeds."""
    warnings.simplefilter("ignore")
    made = Program(seed)
    program, inputs = made.scope["program"], made.scope["inputs"]
    options["verify"] = True
    if dynamo:
        torch.compiler.reset()
        compiled = torch.compile(program, backend="matchstick", dynamic=bool(seed % 2), options=options)
    else:
        module = make_fx(program, tracing_mode="symbolic" if seed % 4 == 1 else "real", _allow_non_fake_inputs=True)(
            *inputs()
        )
        graph = backend.CompiledGraph(module, backend.Options(**options))

        def compiled(*given):
            return graph(list(given))

    ours, eager = inputs(), inputs()
    assert_same((compiled(*ours), ours), (program(*eager), eager), 3e-2 if made.narrow else 1e-4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--dynamo", action="store_true")
    parser.add_argument("--architecture", type=int, default=0)
    options, wrong = parser.parse_args(), 0
    for seed in range(options.first, options.first + options.count):
        try:
            check(seed, options.dynamo, architecture=options.architecture)
        except Exception as error:
            wrong += 1
            call = f'\n\ntorch.compile(program, backend="matchstick", dynamic={bool(seed % 2)})(*inputs())\n'
            Path(f"random_{seed}.py").write_text(Program(seed).source + call)
            print(f"random_{seed}.py: {' '.join(str(error).split())[:200]}", flush=True)
    print(f"{wrong} of {options.count} wrong")
    raise SystemExit(bool(wrong))

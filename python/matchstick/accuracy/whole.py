"""Checks a whole call of what torch.compile returned, against the same call as plain Python.

A graph that is compared with itself cannot show that Dynamo traced the wrong one, missed a change, or lost an effect.
"""

import contextlib
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch

from matchstick.accuracy import gradients, results, screen, state
from matchstick.accuracy.calls import OtherDraws
from matchstick.accuracy.copying import copy_arguments
from matchstick.accuracy.draws import Draws, random_state, same_random_state
from matchstick.accuracy.effects import Unobservable
from matchstick.accuracy.observations import Observer, changed_keys
from matchstick.accuracy.results import Comparison, Fact, Findings, Incomparable, Key, Results, Sink, Variant
from matchstick.accuracy.undo import Run, Undo
from matchstick.internals import autograd, distributed, dynamo, subclasses, tensors

_PLAIN: Variant = contextlib.nullcontext()
# Not the program's doing, but that of running it under our modes or beside its own run.
_OUR_DOING = re.compile(r"[dD]ispatch ?[mM]ode|_Writes|torch\.compile|[oO]ut of memory|allocate memory|FakeTensor")
_PREFIXES = {"gradients": "the gradient of ", "tangents": "the tangent of "}


def _replaced(value: Any, replace: Callable[[Any], Any]) -> Any:
    if type(value) is tuple:
        return tuple(_replaced(item, replace) for item in value)
    return replace(value) if isinstance(value, torch.Tensor) else value


def parameter_names(function: Any) -> list[str]:
    with contextlib.suppress(TypeError, ValueError):
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
        return [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return []


class WholeCheck:
    """Made before the call, which it first makes itself and takes back. Raises SideEffect if that cannot be done."""

    def __init__(self, call: dynamo.CompiledCall, noise: screen.Noise, plan: Sequence[int], *writable: str) -> None:
        self.function = distributed.unwrapped_ddp(dynamo.called_object(call.function))
        self.args, self.kwargs, self.noise, self.plan = call.args, call.kwargs, noise, tuple(plan)
        self.modes = tensors.modes_now()
        roots = {f"${index}": value for index, value in enumerate(call.args)} | call.kwargs
        own = "self" if not inspect.isfunction(self.function) else self.function.__name__
        self.undo = Undo({own: self.function} | roots, *writable)
        # Our backward must stop at the arguments, so those with a history are replaced by copies that have none.
        self._activations: list[Any] = []
        _replaced((*call.args, *call.kwargs.values()), self._note_activation)
        self._edges = [gradients.edge_of(tensor) for tensor in self._activations]
        self._initial = copy_arguments(self._activations)[0]
        self._initial_is_held = True
        self._state_before = random_state()
        self._tap: gradients.Tap | None = None
        self._tracked: dict[str, Any] = {}
        self._before_backward: dict[state.Place, state.Contents] = {}
        self._versions: list[int] = []
        self._changed: dict[state.Place, list[Any]] = {}
        self.changed: dict[state.Place, state.Contents] = {}  # By the reference.
        self._reference = self._attempt(_PLAIN)
        self._since = autograd.next_node_number()
        self.random = not same_random_state(self._state_before, self._reference.run.random_state)

    def _note_activation(self, tensor: Any) -> None:
        if tensor.grad_fn is not None and not tensors.is_wrapper(tensor):
            self._activations += [] if any(tensor is other for other in self._activations) else [tensor]

    @property
    def raised(self) -> Exception | None:
        return self._reference.run.error

    def name(self, key: Key) -> str:
        names = parameter_names(self.function)

        def word(found: re.Match[str]) -> str:
            index = int(found[1]) if found[1].isdigit() else None
            return "result" if index is None else names[index] if index < len(names) else f"args[{index}]"

        return _PREFIXES.get(key[0], "") + re.sub(r"\$(\d+|out)", word, str(key[1]))

    def _attempt(self, variant: Variant) -> "_Attempt":
        since = autograd.next_node_number()  # Our backward goes through the copies, to their leaves.
        copies, leaves = copy_arguments(self._initial)
        stand_ins = dict(zip(map(id, self._activations), copies, strict=True))
        args, values = _replaced((self.args, tuple(self.kwargs.values())), lambda each: stand_ins.get(id(each), each))

        def call() -> Any:
            return self.function(*args, **dict(zip(self.kwargs, values, strict=True)))

        draws = Draws(self.plan, variant=variant)
        run = self.undo.attempt(call, self.modes(), *([draws] if self.plan else []), variant)
        if run.error is not None and (_OUR_DOING.search(str(run.error)) or dynamo.is_compilers(run.error)):
            raise Incomparable(f"it cannot be run uncompiled here ({results.cause_of(run.error)})") from run.error
        return _Attempt(run, copies, leaves, since)

    def _observe(self, run: Run, copies: list[Any], changes: dict[state.Place, list[Any]], real: bool) -> Observer:
        def values_of(tensor: Any) -> Any:
            identity = tensors.storage_identity(tensor)
            if real or identity not in self.undo.memory:
                return tensor
            return tensors.moved_to(tensor, run.memory.get(identity, self.undo.memory[identity][1]))

        observer, paths = Observer(self.undo.reach, values_of), self.undo.reach.paths
        if run.error is None:
            observer.value(run.result, "$out", "outputs")
        for place, keys in changes.items():
            observer.place(place, run.contents.get(place, place.initial), keys)
        for tensor, copy in zip(self._activations, copies, strict=True):
            observer.results["inputs", paths[id(tensor)][1]] = copy.detach()
        for tensor in self.undo.reach.tensors:
            if (plain := results.as_result(tensor)) is not None and tensors.storage_identity(plain) in self.undo.memory:
                observer.results["inputs", paths[id(tensor)][1]] = values_of(plain)
        return observer

    def _changes(self, *runs: Run) -> dict[state.Place, list[Any]]:
        """The keys that the runs have changed. Dynamo's own notes have names that the program never uses."""
        changes: dict[state.Place, dict[Any, None]] = {}
        for run in runs:
            for place, contents in run.contents.items():
                keys = [] if isinstance(place, state.Opaque) else changed_keys(place, place.initial, contents)
                if run is not self._reference.run and isinstance(place, state.Namespace):
                    older = set(place.initial[0])  # Dynamo also adds globals for the code that it has inlined.
                    keys = [key for key in keys if key in self.undo.reach.names and (place.path or key in older)]
                changes.setdefault(place, {}).update(dict.fromkeys(keys))
        return {place: list(keys) for place, keys in changes.items()}

    def forward(self, real: Run, plan: Sequence[int] | None, findings: Findings, minor: bool = True) -> None:
        """`real` has how the compiled call ended. Under `plan` eager draws what that drew; None if it cannot."""
        reach, drew = self.undo.reach, not same_random_state(self._state_before, random_state())
        if self.random and drew and plan is not None and tuple(plan) != self.plan:
            self.plan = tuple(plan)
            self._reference = self._attempt(_PLAIN)
        eager = self._reference.run
        if type(real.error) is not type(eager.error):
            findings.raises(eager.error, real.error)
            return
        real.contents = {place: now for place in reach.places if not place.same(now := place.read(), place.initial)}
        if reach.numpy in eager.contents and reach.numpy not in real.contents:
            raise Incomparable("Dynamo draws NumPy's random numbers from PyTorch's generator")
        alike = same_random_state(eager.random_state, random_state())
        if self.random and drew and (plan is None or not alike):
            raise OtherDraws
        changes = self._changes(eager, real)

        def observed(attempt: _Attempt) -> Results:
            if attempt.run.error is not None and eager.error is None:
                raise Incomparable("it fails when it is run again") from attempt.run.error
            return self._observe(attempt.run, attempt.copies, changes, real=False).results

        ours, theirs = self._observe(real, self._activations, changes, True), observed(self._reference)
        if drew and not self.random:
            ours.fact("torch.rand(1).item()", "from another state", "random")
            theirs["random", "torch.rand(1).item()"] = Fact("from the same state as before the call")
        theirs = {key: value for key, value in theirs.items() if minor or key[0] not in ("types", "random")}
        self.noise.tick()
        results.compare(ours.results, theirs, lambda variant: observed(self._attempt(variant)), findings, self.noise)
        if minor:
            results.compare_strides(ours.results, theirs, findings)
        if ours.skipped and not findings.divergences:
            raise Unobservable(f"it returns {ours.skipped}")
        self._tracked, self._changed, self.changed = ours.tracked, changes, eager.contents
        self._versions = self._input_versions()

    def _input_versions(self) -> list[int]:
        return [tensors.version(tensor) for tensor in self.undo.reach.tensors]

    def listen(self, on_backward: Callable[[], None]) -> bool:
        """After `forward`. Returns whether there is a backward to wait for."""
        tracked, self._tracked = {path: each for path, each in self._tracked.items() if each.grad_fn is not None}, {}

        def begin() -> None:
            self._before_backward = {place: place.read() for place in self.undo.reach.places}
            on_backward()

        if tracked:
            self._tap = gradients.Tap(tracked, self._since, begin)
        return bool(tracked)

    def _differentiate(self, attempt: "_Attempt", sent: dict[str, Any], variant: Variant, sink: Sink) -> Run:
        paths = self.undo.reach.paths
        outputs = self._observe(attempt.run, attempt.copies, self._changed, real=False).tracked
        roots = {path: outputs[path] for path in sent if path in outputs}
        if autograd.boundary(roots.values(), attempt.since)[1]:
            raise Incomparable("it reads an earlier activation that is not one of its arguments")

        def take(leaf: Any, gradient: Any) -> None:
            owners = [index for index, own in enumerate(attempt.leaves) if own is leaf]
            for tensor in [self._activations[index] for index in owners] if owners else [leaf]:
                if id(tensor) in paths and len(owners) <= 1:
                    with tensors.undisturbed():
                        viewed = tensors.viewed_as(gradient, tensor) if owners and gradient is not None else gradient
                        sink(("gradients", paths[id(tensor)][1]), viewed)

        def work() -> None:
            gradients.differentiate(list(roots.values()), [sent[path] for path in roots], attempt.since, take)

        draws = Draws(listing=True)
        run = self.undo.attempt(work, *([draws] if self.plan else []), variant, backward=True)
        if run.error is not None:
            raise Incomparable(f"its backward cannot be run uncompiled ({results.cause_of(run.error)})") from run.error
        if draws.made:
            raise OtherDraws
        return run

    def backward(self, findings: Findings) -> None:
        """After the program's own, whose very gradients are compared."""
        tap, paths = self._tap, self.undo.reach.paths
        if tap is None or not self._initial_is_held:
            raise Incomparable("too many later calls were made before its backward")
        if any(map(subclasses.is_freed, self.undo.reach.tensors)):
            raise Incomparable("its weights had been freed by the end of its backward")
        if tap.leaks or any(edge[1] >= 0 and edge not in self._edges for edge in tap.ends):
            raise Incomparable("its activations are tied to the rest of the program in more ways than by its result")
        edges = {gradients.edge_of(tensor): tensor for tensor in self.undo.reach.tensors if tensor.requires_grad}
        edges |= dict(zip(self._edges, self._activations, strict=True))
        tensor_at = {("gradients", paths[id(tensor)][1]): (edge, tensor) for edge, tensor in edges.items()}
        comparison, waiting = Comparison(findings, self.noise), dict(tensor_at)

        def take(key: Key, eager: Any) -> None:
            if key in waiting:
                edge, tensor = waiting.pop(key)
                _add_gradient(comparison, key, tap.produced.pop(edge, None), eager, tensor)

        def rerun(variant: Variant, sink: Sink) -> None:
            if self._input_versions()[: len(self._versions)] != self._versions:
                raise Incomparable("what it read had been changed by the time of its backward")
            self._differentiate(self._attempt(variant), tap.sent, variant, lambda key, each: fill(key, each, sink))

        def fill(key: Key, gradient: Any, sink: Sink) -> None:
            if key in tensor_at:
                sink(key, torch.zeros_like(tensor_at[key][1]) if gradient is None else gradient)

        run = self._differentiate(self._reference, tap.sent, _PLAIN, take)
        for key in list(waiting):
            take(key, None)
        self._compare_hooks(run, comparison)
        self._reference.run.result = None
        comparison.settle(rerun)

    def _compare_hooks(self, run: Run, comparison: Comparison) -> None:
        """Other hooks may write to the same place. So only one that the real backward left alone shows anything."""
        for place, contents in run.contents.items():
            before = self._before_backward.get(place)
            if before is not None and place.same(before, place.read()) and not isinstance(place, state.Opaque):
                ours, theirs = Observer(self.undo.reach), Observer(self.undo.reach)
                for observer, held in ((ours, before), (theirs, contents)):
                    observer.place(place, held, changed_keys(place, before, contents))
                comparison.add_all(ours.results, {k: v for k, v in theirs.results.items() if k[0] != "types"})

    def close(self) -> None:
        """Lets go of the reference's activations."""
        if self._tap is not None:
            self._tap.close()
        self._reference = _Attempt(Run(), [], [], 0)
        self._initial, self._before_backward, self._initial_is_held = [], {}, False


def _add_gradient(comparison: Comparison, key: Key, ours: Any, eager: Any, tensor: Any) -> None:
    """An optimizer steps on a gradient of zeros, and passes one that is None by."""
    if (ours is None) != (eager is None) and tensor.is_leaf:
        facts = (Fact(str(each is None)) for each in (ours, eager))
        comparison.add(("types", f"{key[1]}.grad is None"), *facts)
    if ours is not None or eager is not None:
        pair = [torch.zeros_like(tensor) if each is None else each for each in (ours, eager)]
        if all(results.as_result(each) is not None for each in pair):
            comparison.add(key, *pair)


class _Attempt:
    def __init__(self, run: Run, copies: list[Any], leaves: list[Any], since: int) -> None:
        self.run, self.copies, self.leaves, self.since = run, copies, leaves, since

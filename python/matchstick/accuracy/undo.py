"""Runs the user's code as plain Python inside their own process, and then takes back all that it changed.

No fork is needed, so this works after a backward, with CUDA and on every rank. Python objects are noted just before
code that can reach them runs, and a tensor's memory is copied just before an op first writes to it.
"""

import contextlib
import os
import sys
import threading
import traceback
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from matchstick.accuracy import effects, state
from matchstick.accuracy.draws import random_state, set_random_state
from matchstick.accuracy.effects import FirstCallEffect, SideEffect, Unobservable
from matchstick.accuracy.reach import Reach, is_users, looks_up_names
from matchstick.extract.functions import CodeKey, code_key
from matchstick.internals import autograd, distributed, hooks, ops, tensors
from matchstick.places import is_platform

# Custom ops and kernels can write unseen, so tensors up to this size are copied whether or not an op says that it does.
SMALL_BYTES = 4 << 20
MOST_SAVED_BYTES = 256 << 20
_TALKS = ("/queue.py", "/socket.py", "/multiprocessing/queues.py", "/multiprocessing/connection.py")
_ASKING = ("is_compiling", "is_dynamo_compiling", "is_exporting")
_SHARDS = ("/torch/distributed/fsdp/", "/torch/distributed/_composable/", "/torch/nn/parallel/")


@dataclass
class Run:
    """What one run came to, and left behind before that was taken back."""

    result: Any = None
    error: Exception | None = None
    contents: dict[state.Place, state.Contents] = field(default_factory=dict)  # Of the places that it changed.
    memory: dict[int, Any] = field(default_factory=dict)  # Likewise of the storages, by their identity.
    random_state: list[Any] = field(default_factory=list)


def _bytes_of(storage: Any) -> Any:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


@contextlib.contextmanager
def _ours() -> Iterator[None]:
    """An error in following the program must not pass for one of its own."""
    try:
        yield
    except Exception as error:
        raise SideEffect(f"its state could not be followed ({type(error).__name__}: {error})") from error


class _Writes(tensors.DispatchMode):
    """Tells of each tensor that an op is about to write to, unless an earlier op of this run made it."""

    def __init__(self, save: Callable[[Any], None]) -> None:
        super().__init__()
        self.save = save
        self.fresh: set[int] = set()

    def dispatch(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        traits = ops.traits(operator)
        if traits.communicates:
            raise SideEffect("it communicates with other ranks")
        for tensor in ops.written_by(operator, args, kwargs) if traits.writes else ():
            if tensors.is_wrapper(tensor):
                raise SideEffect("it writes to a sparse tensor, or to a subclass that cannot be flattened")
            if tensors.storage_identity(tensor) not in self.fresh:
                tracked = torch.is_grad_enabled() and any(each.requires_grad for each in tensors.tensors_in(args))
                if traits.reshapes or (tracked and traits.declares_writes and not autograd.in_backward()):
                    raise SideEffect("it changes the shape or the history of an older tensor in place")
                with _ours():
                    self.save(tensor)
        result = operator(*args, **kwargs)
        if traits.allocates:
            for made in (result,) if type(result) is torch.Tensor else tensors.tensors_in(result):
                if type(made) is torch.Tensor and made.layout is torch.strided:
                    self.fresh.add(tensors.storage_identity(made))
        return result


def another_thread_runs_the_program() -> bool:
    others = (frame for thread, frame in sys._current_frames().items() if thread != threading.get_ident())
    return any(is_users(frame.f_code.co_filename) for top in others for frame, _ in traceback.walk_stack(top))


class Undo:
    """`roots` are what the code starts from, by path. It may write files under `writable`."""

    def __init__(self, roots: dict[str, Any], *writable: str) -> None:
        self.writable = writable
        self.ran: set[CodeKey] = set()
        self.asks_if_compiled = False
        self.memory: dict[int, tuple[Any, Any]] = {}  # Each storage that may change, and what it held at the start.
        self._saved: dict[int, tuple[Any, Any]] = {}  # The same for the run in progress.
        self._versions: dict[int, tuple[Any, int]] = {}
        self._entered: dict[types.CodeType, bool] = {}  # With whether each of its calls needs a look.
        self._saved_bytes = 0
        self._random_state = random_state()
        self._first_node = autograd.next_node_number()
        self._has_run = self._own_backward = False
        self.reach = Reach(self._on_tensor)
        for path, value in roots.items():
            self.reach.add(value, path)

    def _on_tensor(self, tensor: Any) -> None:
        if type(tensor) is torch.Tensor and not tensor.requires_grad and not tensors.is_wrapper(tensor):
            small = 0 < tensor.untyped_storage().nbytes() <= SMALL_BYTES
            if small and self._saved_bytes < MOST_SAVED_BYTES // 2:
                self._save(tensor)

    def _save(self, tensor: Any) -> None:
        if not tensor.is_inference():
            self._versions.setdefault(id(tensor), (tensor, tensors.version(tensor)))
        identity, storage = tensors.storage_identity(tensor), tensor.untyped_storage()
        if identity in self._saved or storage.device.type == "meta":  # As that of a ZeroTensor is too.
            return
        if identity not in self.memory:
            self._saved_bytes += storage.nbytes()
            if self._saved_bytes > MOST_SAVED_BYTES:
                raise Unobservable(f"it overwrites more than {MOST_SAVED_BYTES >> 20} MiB of tensors")
        with tensors.undisturbed():
            self._saved[identity] = (storage, storage.clone())
        self.memory.setdefault(identity, self._saved[identity])

    def _on_call(self, frame: types.FrameType, _event: str, _argument: Any) -> None:
        code = frame.f_code
        if (notable := self._entered.get(code)) is None:
            with _ours():
                notable = self._entered[code] = self._enter(code, frame)
        if not notable:
            return
        if looks_up_names(code):
            with _ours():
                self.reach.open_all(frame)
        if code.co_name == "register_hook" and id(frame.f_locals.get("self")) in self.reach.paths:
            raise SideEffect("it puts a hook on an older tensor")
        if code.co_name == "_engine_run_backward":
            self._before_backward(frame.f_locals)
        if code.co_name in _ASKING and frame.f_back is not None:
            self.asks_if_compiled |= is_users(frame.f_back.f_code.co_filename)

    def _enter(self, code: types.CodeType, frame: types.FrameType) -> bool:
        file = code.co_filename
        if hooks.is_ours(code):
            return False
        if code.co_name == "<module>" and is_users(file) and os.path.exists(file):
            raise FirstCallEffect("it imports a module of the program")
        if file.endswith(_TALKS) or (file.endswith("/threading.py") and code.co_name == "start"):
            raise SideEffect("it talks to other threads or processes")
        if any(folder in file for folder in _SHARDS) and "forward" in code.co_name:
            raise SideEffect("it communicates with other ranks")
        self.reach.enter(code, frame.f_globals)
        if not is_platform(file):
            self.ran.add(code_key(code))
            return looks_up_names(code)
        return code.co_name in ("register_hook", "_engine_run_backward", *_ASKING)

    def _before_backward(self, names: dict[str, Any]) -> None:
        if self._own_backward:
            self._own_backward = False
            return
        leaves, older = autograd.boundary(names["t_outputs"], self._first_node)
        accumulates = names["kwargs"].get("accumulate_grad")
        if older or (accumulates and distributed.is_started()):
            raise SideEffect("it runs a backward that reaches beyond the call")
        for leaf in leaves:
            for hook in autograd.hooks_of(leaf):
                self.reach.add(hook, "a hook")
            if accumulates:
                self.reach.add(leaf, "a leaf")
                self.reach.mention({"grad"})

    @contextlib.contextmanager
    def rewound(self, to_the_start: bool = True) -> Iterator[Run]:
        """In the block things are as at the start. After it they are as just before it, and the run has the changes."""
        run, places, was = Run(), self.reach.places, random_state()
        found = {place: place.read() for place in places} if self._has_run else {}
        if self._has_run:
            self._saved = {identity: (storage, storage.clone()) for identity, (storage, _) in self.memory.items()}
        if self._has_run and to_the_start:
            for place, contents in found.items():
                if not place.same(contents, place.initial):
                    place.write(place.initial)
            for storage, initial in self.memory.values():
                storage.copy_(initial)
            set_random_state(self._random_state)
        self._has_run = True
        try:
            yield run
        finally:
            run.random_state = random_state()
            set_random_state(was)
            for place in places:
                contents, before = place.read(), found.get(place, place.initial)
                if not place.same(contents, place.initial if to_the_start else before):
                    run.contents[place] = contents
                if not place.same(contents, before):
                    place.write(before)
            self._restore_memory(run)

    def _restore_memory(self, run: Run) -> None:
        for identity, (storage, before) in self._saved.items():
            changed = not torch.equal(_bytes_of(storage), _bytes_of(before))
            run.memory[identity] = storage.clone() if changed else before
            if changed:
                storage.copy_(before)
        for tensor, version in self._versions.values():
            tensors.set_version(tensor, version)
        self._saved, self._versions = {}, {}

    def attempt(self, function: Callable[[], Any], *modes: Any, backward: bool = False) -> Run:
        """Raises SideEffect, with everything taken back, if the function does what cannot be.

        A `backward` is that of an earlier attempt. It starts from things as they are now.
        """
        tracer, self._own_backward = sys.gettrace(), backward
        with self.rewound(to_the_start=not backward) as run, contextlib.ExitStack() as stack:
            contexts = (hooks.tracing_stopped(), hooks.without_saved_tensor_hooks(), tensors.modes_now()())
            for context in (*contexts, effects.refused(*self.writable), _Writes(self._save), *modes):
                stack.enter_context(context)
            sys.settrace(self._on_call)
            try:
                run.result = function()
            except Exception as error:
                run.error = error
            finally:
                sys.settrace(tracer)
        return run

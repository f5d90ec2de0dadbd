"""For --rerun: notes what crosses each compiled call, so that the engine can compare two runs of the program."""

import contextlib
import itertools
import os
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from matchstick import secrecy
from matchstick.accuracy import screen
from matchstick.accuracy.draws import random_state, same_random_state
from matchstick.accuracy.observations import Observer
from matchstick.accuracy.reach import Reach
from matchstick.accuracy.results import Fact
from matchstick.accuracy.whole import parameter_names
from matchstick.capture.written_files import WrittenFiles
from matchstick.internals import autograd, configs, dynamo, hooks, tensors
from matchstick.places import Json, calling_line, is_platform, source_line
from matchstick.record import failures, scripts, sources
from matchstick.record.surroundings import current_environment
from matchstick.record.values import Store

FORMAT = 1
MOST_PARTS = 200
_PERIOD = 4093


def _summary(values: list[Any]) -> Json:
    """Their length, and two projections, which move about as far as the values do."""
    numbers, finite = torch.zeros(3, dtype=torch.float64, device="cpu"), True
    for value in values:
        flat = (
            screen.as_real(value.detach()).reshape(-1).to(torch.float32 if value.element_size() < 8 else torch.float64)
        )
        finite &= bool(flat.isfinite().all())
        flat = flat.nan_to_num(0, 0, 0).clamp(-1e15, 1e15)
        folded = torch.nn.functional.pad(flat, (0, -len(flat) % _PERIOD)).view(-1, _PERIOD).sum(0).cpu().double()
        angles = torch.arange(_PERIOD, dtype=torch.float64, device="cpu").square()
        numbers += torch.stack([flat.square().sum().cpu().double(), folded @ angles.cos(), folded @ (angles + 1).sin()])
    square, *projections = numbers.tolist()
    coarse = any(value.element_size() < 4 and value.is_floating_point() for value in values)
    discrete = not any(value.is_floating_point() or value.is_complex() for value in values)
    fields = {"coarse": coarse or bool(tensors.autocasts()), "discrete": discrete}
    return {"text": "finite" if finite else "not finite", "length": square**0.5, "projections": projections} | fields


def _part(result: Any) -> Json:
    if isinstance(result, Fact):
        return {"text": result.text}
    summary = _summary([result])
    return summary | {"text": f"{summary['text']}, {tensors.dtype_name(result.dtype)} {list(result.shape)}"}


def _random_state() -> list[Any]:
    with contextlib.suppress(RuntimeError):  # After a fault on the GPU.
        return random_state()
    return []


def _parts(name: str, value: Any) -> Json:
    observer = Observer(Reach(lambda _tensor: None), most=MOST_PARTS)
    observer.value(value, name, "outputs")
    with torch.no_grad(), tensors.undisturbed():
        return {str(key[1]): _part(each) for key, each in observer.results.items() if key[0] != "types"}


class Crossings:
    """`orders` are the engine's. docs/formats.md describes them, and the file."""

    def __init__(self, orders: Json) -> None:
        self.orders = orders
        self._path: Path | None = None
        self._process = 0
        self._count = 0
        self._most: int | None = None
        self._frames: dict[types.CodeType, int] = {}
        self._coarse = False
        self._files = WrittenFiles()
        if orders.get("uncompiled"):
            hooks.compile_nothing()
        if orders.get("same_draws"):
            configs.configure("_inductor", "fallback_random", True)
        if "frames" in orders:
            hooks.allow_calls_without_graphs()

    def _open(self) -> Path:
        """Processes are told apart by their rank, and then by the order in which they get here."""
        for number in itertools.count():
            path = Path(self.orders["folder"], f"{os.environ.get('RANK', '0')}_{number}.jsonl")
            with contextlib.suppress(FileExistsError):
                path.touch(exist_ok=False)
                break
        self._path, self._process, self._count = path, os.getpid(), 0
        self._most = self.orders.get("until", {}).get(path.name)
        described = scripts.main_script(self.orders["seed"]) if self.orders.get("describe") else {}
        self._write("process", torch=str(torch.__version__), environment=current_environment(), **described)
        return path

    def _write(self, event: str, **fields: Any) -> None:
        path = self._path if self._path is not None and self._process == os.getpid() else self._open()
        with path.open("ab") as file:
            file.write(secrecy.json_line({"format": FORMAT, "event": event, **fields}))

    def _stop_if_past(self) -> None:
        if self._process != os.getpid():
            self._open()
        if self._most is not None and self._count >= self._most:
            self._write("past")
            os._exit(0)
        self._count += 1

    def around_call(self, call: dynamo.CompiledCall, make_it: Callable[[], Any]) -> Any:
        self._stop_if_past()
        function, state = dynamo.called_object(call.function), _random_state()
        self._coarse |= bool(tensors.autocasts())
        self._write("begin")
        returned = []
        try:
            with self._files.numbers() as written:
                returned.append(make_it())
            return returned[0]
        finally:
            named = dict(zip(parameter_names(function), call.args, strict=False)) | call.kwargs
            named |= {f"what is written to {file}": torch.tensor(each, device="cpu") for file, each in written.items()}
            parts = {"the exception": {"text": "none" if returned else "raised"}}
            for name, value in [*(("result", each) for each in returned), *named.items()]:
                with contextlib.suppress(Exception):  # The program must not notice that one cannot be looked at.
                    parts |= _parts(name, value)
            name = getattr(function, "__name__", type(function).__name__)
            self._write(
                "crossing",
                name=name,
                line=calling_line(),
                parts=parts,
                drew=not same_random_state(state, _random_state()),
            )

    def around_backward(self, how: autograd.Pass, make_it: Callable[[], Any]) -> Any:
        if self._process != os.getpid():
            return make_it()
        self._stop_if_past()
        self._write("begin")
        leaves = autograd.boundary(how.roots, 0)[0]
        result = make_it()
        made = tensors.tensors_in(result or [leaf.grad for leaf in leaves])  # autograd.grad returns them.
        found = [gradient for gradient in made if not tensors.is_wrapper(gradient)]
        parts = {}
        with contextlib.suppress(Exception), torch.no_grad(), tensors.undisturbed():
            summary = _summary(found)
            parts["the gradients"] = summary | {"coarse": summary["coarse"] or self._coarse, "discrete": False}
        self._write("crossing", name="backward", line=calling_line(), parts=parts)
        return result

    def admits(self, frame: Any) -> bool:
        """Whether a frame is to be compiled. The engine bisects by allowing only the first few."""
        code = frame.f_code
        if is_platform(code.co_filename):
            return True
        if code not in self._frames:
            self._frames[code] = len(self._frames)
            wanted = self.orders.get("record_frames") and sources.can_stand_alone(code)
            line = source_line(code.co_filename, code.co_firstlineno, code.co_name)
            self._write("frame", line=line, **(self._case_of(frame) if wanted else {}))
        return self._frames[code] < int(self.orders.get("frames", sys.maxsize))

    def _case_of(self, frame: Any) -> Json:
        """It cannot be run to see what it needs, so the user's code is taken whole."""
        backend, data = dynamo.Backend(None, "eager", {}), Path(self.orders["folder"], "data")
        data.mkdir(exist_ok=True)
        with contextlib.suppress(Exception), torch.random.fork_rng([]):
            return {
                "case": sources.case_of(
                    [sources.Invocation.of(frame)], None, backend, Store(data), None, sources.no_setups
                )
            }
        return {}

    def at_exit(self, fatal: BaseException | None) -> None:
        if fatal is not None and self._process == os.getpid():
            self._write("fatal", outcome=failures.describe_exception(fatal))

"""Minifying from a notebook or a script."""

import contextlib
import json
import os
import selectors
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from matchstick import engine
from matchstick.predicate import Candidate, Judge

__all__ = ["Candidate", "Failure", "MatchstickError", "Result", "minify"]

_NO_REPRO, _NO_FAILURE, _NOT_CHECKED = 1, 3, 4


class MatchstickError(Exception):
    """Bad usage or input. The message names the cause and the next step."""


@dataclass(frozen=True)
class Failure:
    kind: str
    stage: str
    type: str
    message: str


@dataclass(frozen=True)
class Result:
    """The main fields of result.json."""

    status: str
    summary: str
    folder: Path | None = None
    repro: str = ""  # The text of repro.py.
    failure: Failure | None = None
    ops_before: int = 0
    ops_after: int = 0
    trials: int = 0
    culprits: tuple[str, ...] = ()

    @property
    def verified(self) -> bool:
        return self.status == "verified"


def _read_result(folder: Path) -> Result:
    stored = json.loads((folder / "result.json").read_bytes())
    failure, ops, repro = stored.get("failure"), stored.get("ops") or {}, folder / "repro.py"
    return Result(
        status=stored["status"],
        summary=stored["summary"],
        folder=folder,
        repro=repro.read_text("utf-8") if repro.exists() else "",
        failure=Failure(*(failure.get(key, "") for key in ("kind", "stage", "type", "message"))) if failure else None,
        ops_before=ops.get("before", 0),
        ops_after=ops.get("after", 0),
        trials=stored.get("trials", 0),
        culprits=tuple(culprit["name"] for culprit in stored.get("culprits") or ()),
    )


def _run_engine(words: list[str], judge: Judge | None) -> tuple[int, str]:
    """Returns its exit status and its summary. A notebook shows only what goes through sys.stderr."""
    with engine.running(words, {}, stderr=subprocess.PIPE) as run, selectors.DefaultSelector() as selector:
        messages = run.process.stderr
        assert messages is not None
        selector.register(messages, selectors.EVENT_READ)
        if judge is not None:
            selector.register(judge.listener, selectors.EVENT_READ)
        while run.process.returncode is None:
            # The engine gets Ctrl-C too, and goes on to verify the best case so far.
            with contextlib.suppress(KeyboardInterrupt):
                ready = [key.fileobj for key, _ in selector.select()]
                if judge is not None and messages not in ready:
                    judge.answer()
                elif chunk := os.read(messages.fileno(), 1 << 16):
                    sys.stderr.write(chunk.decode(errors="replace"))
                else:
                    run.process.wait()
    return run.process.returncode, run.summary


def _new_folder() -> Path:
    root = Path(os.environ.get("TORCH_COMPILE_DEBUG_DIR", ""), "matchstick_debug")
    root.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=time.strftime("run_%Y%m%d_%H%M%S_"), dir=root))


def minify(
    program: Callable[[], object] | str | os.PathLike[str],
    *,
    predicate: Callable[[Candidate], bool] | None = None,
    accuracy: bool = False,
    bisect: bool = False,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    budget: float | None = None,
    options: Sequence[str] = (),
) -> Result:
    """Calls `program`, and minifies the failure of what it compiles: `minify(lambda: compiled_model(x))`.

    It is called in a fork, so that a crash spares this process, unless it has started CUDA or run a backward. `program`
    may also be the path of anything that `matchstick minify` takes. With a `predicate`, the case that is kept is the
    smallest that it accepts, whether or not that fails. `options` are further words of the command line.
    """
    words = [*options, *["--accuracy"] * accuracy, *["--bisect"] * bisect]
    words += [f"--{name}={value}" for name, value in (("jobs", jobs), ("budget", budget)) if value is not None]
    with contextlib.ExitStack() as stack:
        judge = stack.enter_context(Judge(predicate)) if predicate is not None else None
        words += ["--test", judge.command] if judge is not None else []
        if callable(program):
            from matchstick.capture import one_call

            folder = _new_folder() if out is None else Path(out)
            if folder.is_file() or any(folder.glob("*")):
                raise MatchstickError(f"{folder} is in use, and is never overwritten. Choose another `out`.")
            ending = one_call.record(program, folder / "processes", accuracy)
            words += ["__gather", "--", str(folder), str(ending)]
        else:
            given = Path(program)
            own = given if given.is_dir() else given.parent
            resumes = (own / "case.json").exists() and given.suffix != ".pt2"
            folder = Path(out) if out is not None else own if resumes else _new_folder()
            words += ["minify", f"--out={folder}", "--", str(given)]
        status, message = _run_engine(words, judge)
    if status not in (0, _NO_REPRO, _NO_FAILURE, _NOT_CHECKED):
        raise MatchstickError(message)
    if status == 0 or (status == _NO_REPRO and (folder / "result.json").exists()):
        return _read_result(folder)
    return Result({_NO_FAILURE: "no_failure", _NOT_CHECKED: "not_checked"}.get(status, "unverified"), message)

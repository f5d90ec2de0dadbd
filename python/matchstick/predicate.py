"""Lets the engine's --test ask a function in this process, which need not be importable or picklable."""

import contextlib
import os
import runpy
import shlex
import signal
import socket
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_ASK = (
    "import os, socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); "
    "s.sendall(os.fsencode(sys.argv[2]) + b'\\0'); sys.exit(s.recv(1) != b'y')"
)


@dataclass(frozen=True)
class Candidate:
    """One call of a smaller case. The predicate is asked under that call's grad and autocast modes."""

    function: Callable[..., Any]  # Not compiled.
    args: tuple[Any, ...]
    options: dict[str, Any]  # Those of torch.compile.
    source: str  # The whole script.


class _Accepted(BaseException):
    pass


def _accepts(predicate: Callable[[Candidate], bool], script: Path) -> bool:
    import torch

    real_compile = torch.compile

    def ask_first(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            torch.compile = real_compile
            if predicate(Candidate(function, args, options, script.read_text("utf-8"))):
                raise _Accepted
            torch.compile = ask_first
            return function(*args)

        return call

    torch.compiler.reset()
    torch.compile = ask_first
    try:
        runpy.run_path(str(script), run_name="__main__")
    except _Accepted:
        return True
    finally:
        torch.compile = real_compile
    return False


class Judge:
    """Listens on a socket in a private folder. Each question is answered in a fork, where there can be one."""

    def __init__(self, predicate: Callable[[Candidate], bool]) -> None:
        self._predicate = predicate
        self._folder = tempfile.TemporaryDirectory(prefix="matchstick_")
        self._forks: set[int] = set()
        self._raised = Path(self._folder.name, "raised")
        address = os.path.join(self._folder.name, "socket")
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(address)
        self.listener.listen()
        self.command = shlex.join([sys.executable, "-I", "-S", "-c", _ASK, address]) + ' "$1"'

    def __enter__(self) -> "Judge":
        return self

    def __exit__(self, *_error: object) -> None:
        for fork in self._forks:
            os.kill(fork, signal.SIGKILL)
            os.waitpid(fork, 0)
        self.listener.close()
        self._folder.cleanup()

    def _reply(self, connection: socket.socket, script: Path) -> None:
        accepted = False
        try:
            accepted = _accepts(self._predicate, script)
        except Exception:
            if not self._raised.exists():
                self._raised.touch()
                first = traceback.format_exc()
                print(f"matchstick: an exception counts as no. The first:\n{first}", file=sys.stderr, flush=True)
        with contextlib.suppress(OSError):
            connection.sendall(b"y" if accepted else b"n")

    def answer(self) -> None:
        from matchstick.capture import copies

        self._forks = {fork for fork in self._forks if os.waitpid(fork, os.WNOHANG)[0] == 0}
        with self.listener.accept()[0] as connection:
            question = b""
            while not question.endswith(b"\0"):
                if not (chunk := connection.recv(1 << 12)):
                    return
                question += chunk
            script = Path(os.fsdecode(question[:-1]))

            def reply_until_hang_up() -> None:
                threading.Thread(target=_end_with, args=(connection,), daemon=True).start()
                self._reply(connection, script)

            if copies.can_fork():
                self._forks.add(copies.fork(reply_until_hang_up))
            else:
                self._reply(connection, script)


def _end_with(connection: socket.socket) -> None:
    """The engine hangs up on a trial that takes too long."""
    with contextlib.suppress(OSError):
        connection.recv(1)
    os._exit(0)

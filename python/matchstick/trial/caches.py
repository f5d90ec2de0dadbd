"""Keeps what a worker's compiles write inside the run's scratch folder, and out of the user's caches."""

import contextlib
import getpass
import heapq
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

MOST_KERNELS = 2000


def _default_cache(temporary: Path) -> Path:
    """Inductor keeps precompiled headers here, whatever TORCHINDUCTOR_CACHE_DIR says."""
    return temporary / f"torchinductor_{getpass.getuser()}"


def _link(file: Path, folder: Path) -> None:
    folder /= file.parent.name
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        (folder / file.name).symlink_to(file.resolve())


def _borrow(cache: Path, temporary: Path, own: Path) -> None:
    for marker in cache.glob("*/*.so.load_ok"):
        _link(marker.with_suffix(""), own)
        _link(marker, own)
    for header in _default_cache(temporary).glob("precompiled_headers/*.?ch"):
        _link(header, _default_cache(own / "tmp"))


def isolate(own: Path, shared: Path) -> Callable[[], None]:
    """The result borrows Inductor's probes and precompiled headers, from the user or the warm workers.

    Warm workers also borrow the newest built kernels. They are named by their source, and a replay of the whole
    program needs those that the program has just built.
    """
    (own / "tmp").mkdir(parents=True, exist_ok=True)
    temporary, chosen = Path(tempfile.gettempdir()), os.environ.get("TORCHINDUCTOR_CACHE_DIR")

    def borrow() -> None:
        with contextlib.suppress(OSError, KeyError):
            users = Path(chosen or _default_cache(temporary))
            _borrow(users, temporary, own)
            if own == shared:
                for kernel in heapq.nlargest(MOST_KERNELS, users.glob("??/*.main.so"), key=os.path.getmtime):
                    _link(kernel, own)
        with contextlib.suppress(OSError, KeyError):
            _borrow(shared, shared / "tmp", own)

    tempfile.tempdir = None
    os.environ.update(TORCHINDUCTOR_CACHE_DIR=str(own), TRITON_CACHE_DIR=str(own / "triton"), TMPDIR=str(own / "tmp"))
    return borrow

"""Whose code a file is, and lines of it."""

import functools
import linecache
import os
import re
import sysconfig
from typing import Any

Json = dict[str, Any]

_FRAME = re.compile(r'File "(.*)", line (\d+), in (.*)')
_STANDARD = os.path.realpath(sysconfig.get_path("stdlib"))


def is_installed(file: str) -> bool:
    return "/site-packages/" in file or "/dist-packages/" in file


@functools.cache
def is_platform(file: str) -> bool:
    """Whether the file belongs to Python, to torch or to us: code that a repro has, or must not have."""
    import torch

    if file.startswith((os.path.dirname(torch.__file__) + "/", os.path.dirname(__file__) + "/")):
        return True
    return file.startswith("<frozen") or (os.path.realpath(file).startswith(_STANDARD) and not is_installed(file))


def source_line(file: str, line: int, function: str) -> Json:
    code = linecache.getline(file, line).strip()
    library = is_installed(file) or is_platform(file)
    return {"file": file, "line": line, "function": function, "code": code, "library": library}


def source_of(node: Any) -> Json:
    """The innermost line outside torch that an FX node was traced from."""
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    outside = [frame for frame in frames if not is_platform(frame[0])] or frames
    return source_line(outside[-1][0], int(outside[-1][1]), outside[-1][2]) if outside else {}

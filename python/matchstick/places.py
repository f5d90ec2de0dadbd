"""Whose code a file is, and lines of it."""

import functools
import linecache
import os
import re
import sys
import sysconfig
import traceback
from typing import Any

Json = dict[str, Any]
# What a script may call in place of torch.compile. The engine has their text.
EXPORTING = {"through_export", "through_aot_inductor"}
ENTRY_POINTS = EXPORTING | {"through_ddp", "through_aot_compile", "through_compile_fx"}

# The audit events of what reaches outside a process, and the flags of an `open` that writes.
CHANGES_FILES = {"os.remove", "os.rename", "os.mkdir", "os.rmdir", "os.truncate", "os.link", "os.symlink", "os.chmod"}
STARTS_PROCESSES = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"}
REACHES_OUT = {"socket.connect", "socket.sendto", "os.kill"}
WRITING = os.O_WRONLY | os.O_RDWR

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


def calling_line() -> Json:
    """The innermost line of the user's own that is running now, or else of a library's."""
    walk = [each for each in traceback.walk_stack(sys._getframe()) if not is_platform(each[0].f_code.co_filename)]
    own = [each for each in walk if not is_installed(each[0].f_code.co_filename)] or walk
    return source_line(own[0][0].f_code.co_filename, own[0][1], own[0][0].f_code.co_name) if own else {}


def source_of(node: Any) -> Json:
    """The innermost line outside torch that an FX node was traced from."""
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    outside = [frame for frame in frames if not is_platform(frame[0])] or frames
    return source_line(outside[-1][0], int(outside[-1][1]), outside[-1][2]) if outside else {}


def outermost_forward(nodes: Any) -> Json:
    """The line of the outermost `forward` that the last of these FX nodes was traced from, if there is one."""
    traces = (node.meta.get("stack_trace") for node in reversed(nodes))
    frames = [frame for frame in _FRAME.findall(next(filter(None, traces), "")) if frame[2] == "forward"]
    return source_line(frames[0][0], int(frames[0][1]), frames[0][2]) if frames else {}

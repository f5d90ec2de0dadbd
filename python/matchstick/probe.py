"""Binds the native library of minifier/capture/probe.cc."""

import ctypes
import enum
import os
from collections.abc import Callable, Sequence
from typing import Any

from matchstick.command import NATIVE


class Phase(enum.IntEnum):
    IDLE = 0
    TRACING = 1
    COMPILING = 2
    RUNNING = 3
    BACKWARD = 4


class Comparison(ctypes.Structure):
    _fields_ = (
        ("different", ctypes.c_int64),
        ("wrong", ctypes.c_int64),
        ("worst", ctypes.c_int64),
        ("severity", ctypes.c_double),
        ("gross", ctypes.c_bool),
    )


class AliasingDifference(ctypes.Structure):
    _fields_ = (("result", ctypes.c_int64), ("other", ctypes.c_int64), ("severity", ctypes.c_double))


# PyDLL keeps the GIL, so that a call costs no switch between threads.
_library = ctypes.PyDLL(str(NATIVE / "libmatchstick_probe.so"))
_library.matchstick_compare.argtypes = [*[ctypes.c_void_p] * 3, ctypes.c_size_t, ctypes.c_double, ctypes.c_void_p]
_library.matchstick_tolerance.argtypes = [ctypes.c_double]
_library.matchstick_tolerance.restype = ctypes.c_double
_library.matchstick_recompile_count.restype = ctypes.c_double
_callbacks: list[object] = []

tolerance = _library.matchstick_tolerance
enter = _library.matchstick_enter
fail_now = _library.matchstick_fail_now
detach = _library.matchstick_detach
records_variable = _library.matchstick_records_variable
recompile_count = _library.matchstick_recompile_count
adopt_orphans = _library.matchstick_adopt_orphans
kill_descendants = _library.matchstick_kill_descendants


def watch(report: Callable[[int], None], state_file: int = -1, watcher: int = -1) -> None:
    """On a fatal signal outside the idle phase, `report` gets its number, in a copy of the process."""
    _callbacks.append(ctypes.CFUNCTYPE(None, ctypes.c_int)(report))
    if error := _library.matchstick_watch(state_file, watcher, _callbacks[-1]):
        raise OSError(error, os.strerror(error))


def compare(compiled: int, eager: int, spread: int, count: int, epsilon: float) -> Comparison:
    """Applies the engine's rule to three arrays of doubles, given by address."""
    comparison = Comparison()
    _library.matchstick_compare(compiled, eager, spread, count, epsilon, ctypes.byref(comparison))
    return comparison


def _span(numbers: Sequence[int]) -> tuple[Any, Any]:
    return (ctypes.c_int64 * len(numbers))(*numbers), ctypes.c_size_t(len(numbers))


def compare_types(compiled: Any, eager: Any) -> Comparison:
    comparison = Comparison()
    types = [part for tensor in (compiled, eager) for part in (str(tensor.dtype).encode(), *_span(tensor.shape))]
    _library.matchstick_compare_types(*types, ctypes.byref(comparison))
    return comparison


def compare_aliasing(compiled: Sequence[int], eager: Sequence[int]) -> AliasingDifference:
    difference = AliasingDifference()
    _library.matchstick_compare_aliasing(_span(compiled)[0], *_span(eager), ctypes.byref(difference))
    return difference


def same_layout(sizes: Sequence[int], compiled: Sequence[int], eager: Sequence[int]) -> bool:
    return bool(_library.matchstick_same_layout(_span(sizes)[0], _span(compiled)[0], *_span(eager)))


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def is_secret_under(name: str, text: str) -> bool:
    return bool(_library.matchstick_is_secret_under(_encoded(name), _encoded(text)))


def is_prose(text: str) -> bool:
    return bool(_library.matchstick_is_prose(_encoded(text)))


def mask_secrets(text: str) -> str:
    buffer = ctypes.create_string_buffer(_encoded(text))
    _library.matchstick_mask_secrets(buffer, ctypes.c_size_t(len(buffer) - 1))
    return buffer.raw[:-1].decode(errors="surrogatepass")


def is_minor(aspect: str) -> bool:
    return bool(_library.matchstick_is_minor(aspect.encode()))


def timed_enough(eager: Sequence[float], compiled: Sequence[float], backward: bool) -> bool:
    """Whether these pairs of seconds settle the engine's question, or more are not worth their time."""
    arrays = [(ctypes.c_double * len(side))(*side) for side in (eager, compiled)]
    return bool(_library.matchstick_timed_enough(*arrays, ctypes.c_size_t(len(eager)), backward))

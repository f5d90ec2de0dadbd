"""Leaves a rank's latest collectives where the engine can compare them with the other ranks'.

They come from PyTorch's flight recorder, so a step that makes progress costs nothing.
"""

import bisect
import collections
import contextlib
import json
import math
import re
import threading
import time
from pathlib import Path

from matchstick.internals import distributed
from matchstick.places import Json
from matchstick.record import failures

FILE = "collectives.json"
POLL_SECONDS = 1.0
MOST_KEPT = 2000
_ON_NCCL = " on NCCL"
# In the other collectives, such as a gather or an all-to-all, the ranks may well pass different sizes.
_SAME_SIZES = re.compile(r"all_?reduce|broadcast|all_?gather_(base|into)|reduce_scatter_(base|tensor)")


def _describe(entry: Json) -> str:
    name = entry["profiling_name"].rpartition(":")[2]
    if not _SAME_SIZES.search(name) or "barrier" in name or not entry["input_sizes"]:
        return str(name)
    return f"{name} of {entry['input_dtypes'][0]}[{math.prod(entry['input_sizes'][0])}]"


def _group_of(entry: Json) -> str:
    """A group with two backends counts its collectives for each."""
    name: str = entry["process_group"][0]
    return name + _ON_NCCL if entry["profiling_name"].startswith("nccl") else name


def _current(entries: list[Json]) -> list[Json]:
    """Without those of an earlier group of the same name, and with one for each batch that was sent as a whole."""
    groups: dict[str, list[Json]] = collections.defaultdict(list)
    for entry in entries:
        own, number = groups[_group_of(entry)], entry["collective_seq_id"]
        if own and (entry["pg_id"] != own[-1]["pg_id"] or number < own[-1]["collective_seq_id"]):
            own.clear()
        if not own or number > own[-1]["collective_seq_id"]:
            own.append(entry)
    return sorted((entry for own in groups.values() for entry in own), key=lambda entry: entry["time_created_ns"])


class Collectives:
    """For a process that has peers."""

    def __init__(self, folder: Path, identity: Json) -> None:
        self.folder, self.identity = folder, identity
        # When a call began or ended, its recorded call, whether it began, and whether it is a backward.
        self._calls: collections.deque[tuple[int, int, bool, bool]] = collections.deque(maxlen=2 * MOST_KEPT)
        self._groups = distributed.process_groups()
        self._stalled: set[int] = set()  # The collectives that were ever seen unfinished, by their time.
        self.failed_at = math.inf
        self._writing = threading.Lock()
        self._ended = False
        failures.in_background(self._write_when_stalled)

    def note(self, call: int, running: bool, backward: bool = False) -> None:
        if running or (self._calls and self._calls[-1][2]):
            self._calls.append((time.time_ns(), call or (self._calls[-1][1] if self._calls else 0), running, backward))

    def _write_when_stalled(self) -> None:
        written = latest = ""
        while not self._ended:
            time.sleep(POLL_SECONDS)
            before, latest = latest, distributed.progress()
            with contextlib.suppress(RuntimeError, ValueError, KeyError):  # The groups may go at any time.
                self._groups |= distributed.process_groups()
            if written != latest == before:
                written = latest
                self.write()

    def _is_stalled(self, entry: Json) -> bool:
        return not entry["retired"] or entry["time_created_ns"] in self._stalled

    def write(self, finished: bool | None = None) -> None:
        """`finished` is given at the process's end."""
        calls, entries, recent = list(self._calls), [], distributed.recent_collectives()[-MOST_KEPT:]
        self._stalled = {each["time_created_ns"] for each in recent if self._is_stalled(each)}
        for entry in _current(recent):
            made = entry["time_created_ns"]
            at = bisect.bisect(calls, (made,))
            _, call, running, backward = calls[at - 1] if at else (0, calls[0][1] if calls else 0, False, False)
            place = {"group": _group_of(entry), "number": entry["collective_seq_id"], "what": _describe(entry)}
            state = {"stalled": made in self._stalled, "after_failure": made > self.failed_at}
            entries.append(place | state | {"call": call, "compiled": running, "backward": backward})
        groups = self._groups | distributed.process_groups()
        record: Json = {"format": 1, "finished": bool(finished), "last_call": calls[-1][1] if calls else 0}
        record |= {"groups": groups | {name + _ON_NCCL: ranks for name, ranks in groups.items()}, **self.identity}
        record |= {"collectives": entries, "whole": all(each["record_id"] == 0 for each in recent[:1])}
        if not self._ended and self._writing.acquire(timeout=POLL_SECONDS):
            self._ended = finished is not None
            with contextlib.suppress(OSError):
                partial = self.folder / f"{FILE}.partial"
                partial.write_text(json.dumps(record))
                partial.rename(self.folder / FILE)
            self._writing.release()

"""Knows what the program is doing in the compiler, and writes a failure down with the call that it belongs to."""

import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from matchstick import probe
from matchstick.capture import copies
from matchstick.capture.collectives import Collectives
from matchstick.capture.gpu_calls import GpuCalls
from matchstick.capture.graphs import PendingBackward, RecordedGraph
from matchstick.capture.log import Log, Request, is_interactive
from matchstick.internals import distributed, hooks
from matchstick.places import Json
from matchstick.probe import Phase
from matchstick.record import failures

SAMPLED_SECONDS = 2.0
_FAILURE_NUMBER = "_matchstick_failure"


def is_reported(error: BaseException) -> bool:
    return any(_FAILURE_NUMBER in vars(link) for link in failures.chain_of(error))


@dataclass
class Activity:
    phase: Phase = Phase.IDLE
    graph: RecordedGraph | None = None
    call: int = 0  # The recorded call that stands for this one.
    args: Sequence[Any] | None = None
    fresh: bool = False  # That record is of this very call.
    backward: PendingBackward | None = None
    kept: dict[int, Any] | None = None  # Copies on the host of some of the arguments' storages.
    caveats: Sequence[str] = ()  # For a failure in it.
    since: float = field(default_factory=time.monotonic)
    thread: int = field(default_factory=threading.get_ident)
    native_thread: int = field(default_factory=threading.get_native_id)

    def recorded_place(self) -> Json:
        caveats = {"caveats": self.caveats} if self.caveats else {}
        return {"call": self.call} | caveats | (self.backward.place() if self.backward else {})

    def exact_place(self) -> Json:
        """Records the very arguments of the failing call, if they can still be read."""
        if self.graph is not None and self.args is not None:
            try:
                return {"call": self.graph.record_failing(self.args, self.fresh, self.kept)}
            except Exception:
                lost = "the failing call's inputs could no longer be read, so an earlier call's are replayed"
                return self.recorded_place() | ({} if self.fresh else {"caveats": [lost]})
        return self.recorded_place()


_IDLE = Activity()


class Reporter:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.log: Log | None = None
        self.off = False
        self.muted = False  # While our own checks run, whose failures are not the program's.
        self._busy: dict[int, Activity] = {}  # By thread, the latest last.
        self._failures = 0
        self.gpu_calls = GpuCalls()
        self.collectives: Collectives | None = None
        self._prefix = ""

    def say(self, message: str) -> None:
        with contextlib.suppress(OSError):
            os.write(self.request.stderr, f"{self._prefix}matchstick: {message}\n".encode(errors="replace"))

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Around our own work: if it fails, the program still goes on."""
        try:
            yield
        except OSError as error:
            advice = "Free some space, or run in a folder that you can write to."
            self.say(f"cannot write {error.filename or 'the case'}: {error.strerror}. {advice}")
            self.off = True
            if self.log is not None:
                self.log.abandon()
        except Exception as error:
            self.say(f"could not record part of this run ({type(error).__name__}: {error}). Please report this.")

    def begin(self) -> Log | None:
        """The log, which is started on first use. None if nothing is to be recorded."""
        if self.off or copies.inside():
            return None
        if self.log is None:
            with self.recording():
                self.log = Log(self.request, self._report_crash)
                if self.request.timeout:
                    failures.in_background(self._report_hangs)
        if self.log is not None and not self._prefix and distributed.has_peers():
            self._join_ranks(self.log)
        return self.log

    def _join_ranks(self, log: Log) -> None:
        self._prefix = f"[rank{distributed.world()['rank']}]: "
        with self.recording():
            identity = distributed.world() | {"job": distributed.job_name()}
            log.add("rank", **identity)
            self.collectives = Collectives(log.folder, identity)

    def after_fork(self) -> None:
        probe.detach()
        if self.log is not None:
            self.log.leave_to_parent()
        self.log, self.collectives, self._busy, self._failures = None, None, {}, 0

    @property
    def activity(self) -> Activity:
        return self._busy.get(threading.get_ident(), _IDLE)

    @property
    def has_failed(self) -> bool:
        return self._failures > 0

    def _latest(self) -> Activity:
        busy = list(self._busy.values())
        return busy[-1] if busy else _IDLE

    def enter(self, activity: Activity) -> Activity:
        """Returns the activity of this thread that it interrupts."""
        previous = self._busy.pop(threading.get_ident(), _IDLE)
        if activity.phase != Phase.IDLE:
            activity.since = time.monotonic()
            self._busy[activity.thread] = activity
        latest = self._latest()
        probe.enter(latest.phase, latest.call, latest.native_thread)
        if self.collectives is not None and not self.muted:
            running = latest.phase in (Phase.RUNNING, Phase.BACKWARD)
            self.collectives.note(latest.call * running, running, latest.phase == Phase.BACKWARD)
        return previous

    def end_backward(self, previous: Activity) -> Activity | None:
        """Returns the compiled backward that was cut short, if any. On a device it runs in a thread of autograd's."""
        cut_short = [
            other for other in list(self._busy.values()) if other.phase == Phase.BACKWARD and other is not previous
        ]
        for activity in cut_short:
            self._busy.pop(activity.thread, None)
        if cut_short or self.activity.phase != previous.phase:
            self.enter(previous)
        return cut_short[-1] if cut_short else None

    def note(self, event: str, **fields: Any) -> None:
        if self.log is not None and not self.off:
            self.log.add(event, **fields)

    def report(self, outcome: Json, place: Json, error: BaseException | None = None) -> None:
        self.note("failure", outcome=outcome, time=time.monotonic(), **self.gpu_calls.fields(), **place)
        if error is not None:
            vars(error)[_FAILURE_NUMBER] = self._failures
        self._failures += 1
        if self.collectives is not None:
            if outcome.get("ending") == "raised":
                self.collectives.failed_at = min(self.collectives.failed_at, time.time_ns())
            self.collectives.write()

    def offer_if_interactive(self) -> None:
        """A notebook or a prompt outlives its failures, and ends with status 0."""
        if self.log is not None and not self.off and is_interactive():
            if not self.request.processes:
                command = f"python {self.log.folder}/minifier_launcher.py"
                print(f"matchstick: to minify this failure: {command}", file=sys.stderr)
            probe.fail_now()
            self.log, self._failures = None, 0

    def report_exception(self, error: BaseException, place: Callable[[], Json]) -> None:
        if _FAILURE_NUMBER in vars(error) or self.muted or hooks.is_control_flow(error):
            return
        with failures.memory_limit_lifted(), self.recording():
            outcome = failures.describe_exception(error)
            if isinstance(error, Exception):
                outcome.setdefault("measurements", {}).update(self.gpu_calls.room(error))
                self.report(outcome, fields := place(), error)
                if "eager" not in fields:
                    self.offer_if_interactive()
            elif isinstance(error, KeyboardInterrupt):
                stack = failures.stack_of(sys._getframe()) + outcome["exceptions"][0]["frames"]
                waited = 0 if self.activity is _IDLE else time.monotonic() - self.activity.since
                outcome = {"ending": "timed out", "stacks": [stack], "seconds": waited}
                self.report(outcome, self.activity.recorded_place(), error)

    def report_wrong_result(self, outcome: Json, place: Json, minor: bool) -> None:
        self.report(outcome, place | {"minor": minor})
        if minor:
            return
        if self.request.disposable:  # `matchstick run` has what it came for, and the program might go on for days.
            sys.stdout.flush()
            os._exit(1)
        self.say(f"wrong result: {outcome['divergences'][0]['detail']}. Its launcher is offered when the program ends.")
        self.offer_if_interactive()

    def report_fatal(self, error: BaseException) -> None:
        """Says which of the recorded failures, if any, is the uncaught exception that ends the program."""
        numbers = [vars(link)[_FAILURE_NUMBER] for link in failures.chain_of(error) if _FAILURE_NUMBER in vars(link)]
        fields = {} if numbers else self.gpu_calls.fields()
        fields |= {"outcome": failures.describe_exception(error), "time": time.monotonic()} if fields else {}
        self.note("fatal", failure=numbers[0] if numbers else -1, **fields)

    @contextlib.contextmanager
    def during(self, activity: Activity, place: Callable[[BaseException], Json]) -> Iterator[None]:
        """What the block raises is a failure."""
        previous = self.enter(activity)
        try:
            yield
        except BaseException as error:
            self.report_exception(error, functools.partial(place, error))
            raise
        finally:
            self.enter(previous)

    def _report_crash(self, signal: int) -> None:
        outcome = {"ending": "signal", "code": signal, "stacks": [failures.stack_of(sys._getframe(1))]}
        # Reading the arguments may crash again, and then the first report stands.
        self.report(outcome, self.activity.recorded_place())
        self.report(outcome, self.activity.exact_place())

    def _report_hangs(self) -> None:
        timeout = self.request.timeout
        while True:
            activity = self._latest()
            remaining = timeout if activity.phase == Phase.IDLE else activity.since + timeout - time.monotonic()
            if remaining <= 0:
                report = functools.partial(self._report_stuck, activity)
                failures.sample_stacks(activity.thread, SAMPLED_SECONDS, report)
            time.sleep(remaining if remaining > 0 else timeout)

    def _report_stuck(self, activity: Activity, stacks: list[list[Json]]) -> bool:
        stuck = self._busy.get(activity.thread) is activity
        if stuck and len(stacks) == failures.SAMPLES:
            self.report({"ending": "timed out", "stacks": stacks}, activity.recorded_place())
        return stuck

"""`Profiler`, and the schedules and exports that steer it."""

from __future__ import annotations

import datetime
import enum
import operator
import os
import socket
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from oarlock.base import timeline
from oarlock.base.errors import AssertedError
from paddle.profiler import utils
from paddle.profiler._recording import Recording, wait_for
from paddle.profiler._result import NO_PROTOBUF, ProfilerResult, require_json
from paddle.profiler._steps import StepTimes
from paddle.profiler.profiler_statistic import SortedKeys, SummaryView, _summary

__all__ = [
    "Profiler",
    "ProfilerState",
    "ProfilerTarget",
    "SummaryView",
    "export_chrome_tracing",
    "export_protobuf",
    "make_scheduler",
]


class ProfilerState(enum.Enum):
    """What a profiler does in a step. `RECORD_AND_RETURN` ends a stretch of recording."""

    CLOSED = 0
    READY = 1
    RECORD = 2
    RECORD_AND_RETURN = 3


class ProfilerTarget(enum.Enum):
    """The host, which is always timed, or a kind of device."""

    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM_DEVICE = 3


_RECORDING = ProfilerState.RECORD, ProfilerState.RECORD_AND_RETURN
_KINDS = {ProfilerTarget.GPU: "gpu", ProfilerTarget.XPU: "xpu"}

#: The profilers that have been started for more than their timers.
_started: set[Profiler] = set()


def make_scheduler(
    *, closed: int, ready: int, record: int, repeat: int = 0, skip_first: int = 0
) -> Callable[[int], ProfilerState]:
    """After `skip_first` steps, cycles of closed, ready and recorded ones: `repeat`, or no end."""
    counts = {"closed": closed, "ready": ready, "repeat": repeat, "skip_first": skip_first}
    for name, count in (counts | {"record": record}).items():
        if operator.index(count) < (least := int(name == "record")):
            raise AssertedError(f"make_scheduler: {name} must be at least {least}, but is {count}.")
    period = closed + ready + record

    def state_of(step: int) -> ProfilerState:
        cycle, place = divmod(step - skip_first, period)
        if cycle < 0 or 0 < repeat <= cycle or place < closed:
            return ProfilerState.CLOSED
        if place < closed + ready:
            return ProfilerState.READY
        return ProfilerState.RECORD if place < period - 1 else ProfilerState.RECORD_AND_RETURN

    return state_of


def export_chrome_tracing(
    dir_name: str | os.PathLike[str], worker_name: str | None = None
) -> Callable[[Profiler], None]:
    """An `on_trace_ready` that writes each recording to a new file in a folder, which it makes."""
    Path(dir_name).mkdir(parents=True, exist_ok=True)

    def export(profiler: Profiler) -> None:
        worker = worker_name or f"host_{socket.gethostname()}pid_{os.getpid()}"
        name = f"{worker}_time_{datetime.datetime.now():%Y_%m_%d_%H_%M_%S_%f}.paddle_trace.json"
        profiler.export(Path(dir_name, name))

    return export


def export_protobuf(dir_name: str, worker_name: str | None = None) -> Callable[[Profiler], None]:
    """Raises `NotImplementedError`, before any recording can be lost."""
    raise NotImplementedError(f"export_protobuf: {NO_PROTOBUF}")


class Profiler:
    """Records what every thread does between `start` and `stop`, or in a `with` block.

        with Profiler(scheduler=(2, 5)) as profiler:
            for batch in loader:
                train(batch)
                profiler.step()
        profiler.summary()

    `scheduler` is a range of steps, or a function from a step's number to its `ProfilerState`.
    `on_trace_ready(profiler)` is called after each stretch of recording, and by default writes a
    trace to ./profiler_log. With `timer_only`, only `step_info` has anything to tell.
    """

    def __init__(
        self,
        *,
        targets: Iterable[ProfilerTarget] | None = None,
        scheduler: Callable[[int], ProfilerState] | Sequence[int] | None = None,
        on_trace_ready: Callable[[Profiler], object] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        timer_only: bool = False,
        emit_nvtx: bool = False,
        custom_device_types: Sequence[str] = (),
        with_flops: bool = False,
    ) -> None:
        self.targets = set(targets or ()) or {ProfilerTarget.CPU, *_KINDS}
        for target in self.targets:
            if not isinstance(target, ProfilerTarget):
                raise TypeError(f"Profiler: {target!r} is not a ProfilerTarget.")
        if not (on_trace_ready is None or callable(on_trace_ready)):
            raise TypeError(f"Profiler: on_trace_ready must be callable, not {on_trace_ready!r}.")
        extras = {
            "emit_nvtx": emit_nvtx,
            "with_flops": with_flops,
            "custom_device_types": custom_device_types,
        }
        for name in filter(extras.get, extras):
            warnings.warn(f"Profiler: Oarlock lacks {name}, so it has no effect.", stacklevel=2)
        self.scheduler, self.on_trace_ready = _schedule(scheduler), on_trace_ready
        self.record_shapes, self.profile_memory = record_shapes, profile_memory
        self.timer_only = timer_only
        self.step_num = 0
        self.current_state = self.previous_state = ProfilerState.CLOSED
        #: The latest stretch of recording that has ended.
        self.profiler_result: ProfilerResult | None = None
        self._kinds = {kind for target, kind in _KINDS.items() if target in self.targets}
        self._recording: Recording | None = None
        #: None unless it has been started.
        self._step_start: int | None = None
        self._reading: int | None = None
        self._lately, self._in_all = StepTimes(), StepTimes()

    def __enter__(self) -> Profiler:
        self.start()
        return self

    def __exit__(self, *details: object) -> None:
        self.stop()

    def start(self) -> None:
        """Begin the step `step_num`."""
        if self._step_start is not None:
            raise RuntimeError("Profiler.start: this profiler has been started already.")
        self._lately, self._in_all = StepTimes(), StepTimes()
        self._begin_step(self._scheduled(self.step_num))
        timeline.batch_listeners.append(self._note_batch)
        if not self.timer_only:
            _started.add(self)
            utils._is_profiler_used = True

    def step(self, num_samples: int | None = None) -> None:
        """End a step, which has dealt with `num_samples`, and begin the next."""
        if self._step_start is None:
            return
        samples = None if num_samples is None else float(num_samples)
        following = self._scheduled(self.step_num + 1)
        time = self._end_step(self._step_start)
        for times in (self._lately, self._in_all):
            times.add(time, self._reading, samples)
        self.step_num += 1
        try:
            if self.current_state is not ProfilerState.RECORD or following not in _RECORDING:
                self._hand_over()
        finally:
            # `on_trace_ready` may have stopped it.
            if self._step_start is not None:
                self._begin_step(following)

    def stop(self) -> None:
        """End any recording. A profiler that is only a timer prints its averages."""
        if self._step_start is None:
            return
        self._end_step(self._step_start)
        self._step_start = None
        self.previous_state, self.current_state = self.current_state, ProfilerState.CLOSED
        if self._note_batch in timeline.batch_listeners:
            timeline.batch_listeners.remove(self._note_batch)
        if not self.timer_only:
            _started.discard(self)
            utils._is_profiler_used = bool(_started)
        elif self._in_all.steps:
            print(f"Over {self._in_all.steps} steps:{self._in_all.describe('samples')}")
        self._hand_over()

    def step_info(self, unit: str | None = None) -> str:
        """The mean wait for data, time of a step and throughput, since this was last asked."""
        times, self._lately = self._lately, StepTimes()
        return times.describe(unit or "samples")

    def export(self, path: str | os.PathLike[str] = "", format: str = "json") -> None:
        """Write the latest recording as a trace that Perfetto and chrome://tracing open."""
        require_json(format)
        if not os.fspath(path):
            raise ValueError("Profiler.export: the path of a file is needed.")
        if self.profiler_result is None:
            warnings.warn(
                "Profiler.export: no recording has ended, so none is written.", stacklevel=2
            )
        else:
            self.profiler_result.save(path)

    def summary(
        self,
        sorted_by: SortedKeys = SortedKeys.CPUTotal,
        op_detail: bool = True,
        thread_sep: bool = False,
        time_unit: str = "ms",
        views: SummaryView | Sequence[SummaryView] | None = None,
    ) -> None:
        """Print tables of the latest recording. `op_detail` adds each op's shapes and kernels."""
        if self.profiler_result is not None:
            print(
                _summary(self.profiler_result, sorted_by, op_detail, thread_sep, time_unit, views)
            )
        elif not self.timer_only:
            print("No recording has ended yet.")

    def _scheduled(self, step: int) -> ProfilerState:
        state = ProfilerState.CLOSED if self.timer_only else self.scheduler(step)
        if not isinstance(state, ProfilerState):
            raise TypeError(f"Profiler: the scheduler must give a ProfilerState, not {state!r}.")
        return state

    def _begin_step(self, state: ProfilerState) -> None:
        self.previous_state, self.current_state = self.current_state, state
        if state in _RECORDING and self._recording is None:
            self._recording = Recording(self._kinds, self.record_shapes, self.profile_memory)
        self._reading, self._step_start = None, timeline.now()

    def _end_step(self, start: int) -> int:
        wait_for(self._kinds)
        end = timeline.now()
        self._record("ProfileStep", f"ProfileStep#{self.step_num}", start, end)
        return end - start

    def _note_batch(self, start: int, end: int) -> None:
        self._reading = (self._reading or 0) + end - start
        if self._step_start is not None:
            self._record("Dataloader", "Dataloader", max(start, self._step_start), end)

    def _record(self, kind: str, name: str, start: int, end: int) -> None:
        if (recording := self._recording) is not None and start <= end:
            recording.add(timeline.Span(kind, name, start, end, threading.get_native_id(), {}))

    def _hand_over(self) -> None:
        recording, self._recording = self._recording, None
        if recording is not None:
            self.profiler_result = recording.stop()
            (self.on_trace_ready or export_chrome_tracing("profiler_log"))(self)


def _schedule(
    scheduler: Callable[[int], ProfilerState] | Sequence[int] | None,
) -> Callable[[int], ProfilerState]:
    if scheduler is None:
        return lambda step: ProfilerState.RECORD
    if callable(scheduler):
        return scheduler
    if not isinstance(scheduler, tuple | list):
        raise TypeError(f"Profiler: scheduler must be a function or a pair, not {scheduler!r}.")
    if len(scheduler) != 2 or scheduler[1] <= max(scheduler[0], 0):
        raise AssertedError(
            f"Profiler: scheduler must be a first step and a later end, but is {scheduler!r}."
        )
    start = max(scheduler[0], 0)
    ready = min(start, 1)
    return make_scheduler(closed=start - ready, ready=ready, record=scheduler[1] - start, repeat=1)

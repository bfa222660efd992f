"""Takes the engine's timeline, from every thread, while a profiler records."""

import os
import threading
import tracemalloc
from collections.abc import Collection, Mapping
from typing import Any

from oarlock.backends import devices
from oarlock.base import timeline
from oarlock.runtime import buffers
from paddle._ops.watching import watchers
from paddle.profiler._events import Event, TracerEventType
from paddle.profiler._result import ProfilerResult

#: The type of each kind of span. Those that users make have a type's name as their kind.
_TYPES = {
    "op": TracerEventType.Operator,
    "gradient": TracerEventType.Operator,
    "backward": TracerEventType.Backward,
    "optimizer": TracerEventType.Optimization,
    "call": TracerEventType.CompiledCall,
    "compile": TracerEventType.Compilation,
    "kernel": TracerEventType.Kernel,
    "host": TracerEventType.Kernel,
    "region": TracerEventType.OperatorInner,
    **TracerEventType.__members__,
}


def wait_for(kinds: Collection[str]) -> None:
    """Wait for this thread's work on devices of these kinds. A fault is left for the program."""
    for device in list(devices.opened.values()):
        if device.kind in kinds:
            device.driver.wait(device.driver.record(device.stream.handle))


class Recording(timeline.Recording):
    def __init__(self, kinds: Collection[str], keeps_shapes: bool, counts_memory: bool) -> None:
        """`kinds` are those of the devices to time."""
        super().__init__()
        self._kinds, self._counts_memory = kinds, counts_memory
        self.times_devices, self.keeps_shapes = bool(kinds), keeps_shapes
        self._threads: dict[int, str] = {}
        self._owns_tracemalloc = counts_memory and not tracemalloc.is_tracing()
        if self._owns_tracemalloc:
            tracemalloc.start()
        self._host_before = _host_bytes() if counts_memory else 0
        wait_for(kinds)
        watchers[f"profiler {id(self)}"] = None
        timeline.recordings.append(self)

    def stop(self) -> ProfilerResult:
        if self in timeline.recordings:
            timeline.recordings.remove(self)
        del watchers[f"profiler {id(self)}"]
        if self._owns_tracemalloc:
            tracemalloc.stop()
        events = [
            Event(x.name, _TYPES[x.kind], x.start, x.end, x.thread, _details(x), x.device)
            for x in list(self.spans)
        ]
        return ProfilerResult(events, self._threads.copy(), os.getpid())

    def begin(self) -> dict[str, int] | None:
        return self._memory() if self._counts_memory else None

    def finish(self, begun: dict[str, int] | None) -> Mapping[str, Any]:
        if devices.opened:
            wait_for(self._kinds)
        if begun is None:
            return {}
        after = self._memory()
        growth = {place: level - begun.get(place, 0) for place, level in after.items()}
        return {"memory": growth, "memory_after": after}

    def add(self, span: timeline.Span) -> None:
        if span.thread not in self._threads:
            self._threads[span.thread] = threading.current_thread().name
        self.spans.append(span)

    def _memory(self) -> dict[str, int]:
        levels = {str(x): x.allocator.allocated.now for x in list(devices.opened.values())}
        return {"cpu": _host_bytes() - self._host_before, **levels}


def _host_bytes() -> int:
    return tracemalloc.get_traced_memory()[0] - buffers.pool.idle_bytes()


def _details(span: timeline.Span) -> Mapping[str, Any]:
    return {**span.details, "on": "NumPy"} if span.kind == "host" else span.details

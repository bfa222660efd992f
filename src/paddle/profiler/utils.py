"""Naming stretches of a program for the profiler, and reading a saved profile."""

from __future__ import annotations

import contextlib
import os
import threading

from oarlock.base import timeline
from oarlock.base.state import state
from paddle.profiler import _result
from paddle.profiler._events import TracerEventType

__all__ = ["RecordEvent", "TracerEventType", "in_profiler_mode", "load_profiler_result"]

#: Whether a profiler has been started for more than its timer. Libraries set it too.
_is_profiler_used = False


def in_profiler_mode() -> bool:
    """Whether a profiler is between `start` and `stop`, unless it is only a timer."""
    return _is_profiler_used


class RecordEvent(contextlib.ContextDecorator):
    """A named stretch of the program: a `with` block, a decorated function, or `begin` to `end`.

    Inside a compiled function it records nothing, as the work there is done later, and fused.
    """

    def __init__(
        self, name: str, event_type: TracerEventType = TracerEventType.PythonUserDefined
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(f"RecordEvent: name must be a str, but is {type(name).__name__}.")
        if not isinstance(event_type, TracerEventType):
            raise TypeError(f"RecordEvent: {event_type!r} is not a TracerEventType.")
        self.name, self.event_type = name, event_type
        #: By thread, as a decorated function may recurse, and run on several at once.
        self._open: dict[int, list[timeline.Timer | None]] = {}

    def begin(self) -> None:
        if state.trace is None and (timeline.recordings or self._open):
            timer = timeline.Timer(self.event_type.name, self.name) if timeline.recordings else None
            self._open.setdefault(threading.get_ident(), []).append(timer)

    def end(self) -> None:
        if self._open and state.trace is None and (own := self._open.get(threading.get_ident())):
            if (timer := own.pop()) is not None:
                timer.end()
            if not own:
                del self._open[threading.get_ident()]

    def __enter__(self) -> RecordEvent:
        self.begin()
        return self

    def __exit__(self, *details: object) -> None:
        self.end()


def load_profiler_result(filename: str | os.PathLike[str]) -> _result.ProfilerResult:
    """Read a trace that `Profiler.export` or `export_chrome_tracing` has written."""
    return _result.load(filename)

"""Spans of time, noted for whoever records them. While nobody does, a hook is one test."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from oarlock.base.state import state

now = time.perf_counter_ns


class Span(NamedTuple):
    kind: str
    name: str
    #: In nanoseconds of `now`.
    start: int
    end: int
    thread: int
    details: Mapping[str, Any]
    #: The accelerator, if the time is that device's own.
    device: str | None = None
    #: The step of a plan that has run.
    step: object = None


class Recording:
    """Takes the spans of every thread, for as long as it is among the `recordings`."""

    #: Whether to wait for accelerators, so that their work counts for the span that gave it.
    times_devices = True
    keeps_shapes = False

    def __init__(self) -> None:
        self.spans: list[Span] = []

    def begin(self) -> Any:
        """What `finish` is given for the same span."""

    def finish(self, begun: Any) -> Mapping[str, Any]:
        """Called just before a span's end is read. Returns more details."""
        return {}

    def add(self, span: Span) -> None:
        self.spans.append(span)


recordings: list[Recording] = []
#: Each is called with the start and the end of every wait for a batch of data.
batch_listeners: list[Callable[[int, int], None]] = []

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=recordings.clear)
    os.register_at_fork(after_in_child=batch_listeners.clear)


class Timer:
    """A span that has begun. Only the recordings that saw it begin are given it."""

    __slots__ = ("_begun", "_start", "details", "kind", "name", "step")

    def __init__(self, kind: str, name: str, step: object = None) -> None:
        self.kind, self.name, self.step = kind, name, step
        self.details: dict[str, Any] = {}
        self._begun = [(recording, recording.begin()) for recording in tuple(recordings)]
        self._start = now()

    def end(self) -> None:
        for recording, begun in self._begun:
            if recording in recordings:
                details = {**self.details, **recording.finish(begun)}
                when = self._start, now(), threading.get_native_id()
                recording.add(Span(self.kind, self.name, *when, details, None, self.step))

    def __enter__(self) -> None:
        pass

    def __exit__(self, *details: object) -> None:
        self.end()


_UNTIMED = contextlib.nullcontext()


def timed(kind: str, name: str) -> contextlib.AbstractContextManager[None]:
    """A `with` block as a span. In a trace it is none, as its work is done later."""
    return Timer(kind, name) if recordings and state.trace is None else _UNTIMED


def note(span: Span) -> None:
    """Hand out a span that has been timed in another way."""
    for recording in tuple(recordings):
        if span.device is None or recording.times_devices:
            recording.add(span)

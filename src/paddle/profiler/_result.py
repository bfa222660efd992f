"""A finished recording, and its file in Chrome's trace event format."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from paddle.profiler._events import Event, TracerEventType, nested

NO_PROTOBUF = (
    "Oarlock does not read or write Paddle's protobuf profiles. Use the format 'json' or "
    "export_chrome_tracing, whose files load_profiler_result reads."
)
_FORMAT = 1
#: The tracks that are no threads are numbered from here, above any thread's id on Linux.
_FIRST_TRACK = 1 << 30


class ProfilerResult:
    """The events of one stretch of recording."""

    def __init__(self, events: Iterable[Event], threads: Mapping[int, str], process: int) -> None:
        #: Every event, by its start.
        self.events = nested(events)
        #: The name of each thread, by its id.
        self.threads = dict(threads)
        self._process = process

    def get_data(self) -> dict[int, Event]:
        """For each thread's id, an event that has the thread's outermost ones as its children."""
        roots: dict[int, Event] = {}
        for event in self.events:
            if event.parent is None:
                if (root := roots.get(thread := event.thread_id)) is None:
                    kind, start = TracerEventType.UserDefined, event.start_ns
                    root = roots[thread] = Event(self.threads[thread], kind, start, start, thread)
                root.children_node.append(event)
                root.end_ns = max(root.end_ns, event.end_ns)
                root.device_ns += event.device_ns
        return roots

    def save(self, path: str | os.PathLike[str], format: str = "json") -> None:
        """Write a trace that Perfetto and chrome://tracing open."""
        require_json(format)
        lines = ",\n".join(map(json.dumps, self._trace_events()))
        header = {"displayTimeUnit": "ms", "oarlock": {"format": _FORMAT, "threads": self.threads}}
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(f'{json.dumps(header)[:-1]}, "traceEvents": [\n{lines}\n]}}\n')

    def _trace_events(self) -> Iterator[dict[str, Any]]:
        """Viewers need a track's events to nest, so one that would not goes on another."""
        process = self._process
        lanes: dict[tuple[int, str | None], list[tuple[int, list[int]]]] = {}
        next_track = _FIRST_TRACK
        for event in self.events:
            own = lanes.setdefault((event.thread_id, event.device), [])
            track = next((track for track, ends in own if _enters(ends, event)), None)
            if track is None:
                title = self.threads[event.thread_id]
                title = f"{event.device}, for {title}" if event.device else title
                track = next_track if own or event.device else event.thread_id
                next_track += 1
                names = {"name": f"{title} (overlapping)" if own else title}
                yield {
                    "ph": "M",
                    "name": "thread_name",
                    "pid": process,
                    "tid": track,
                    "args": names,
                }
                own.append((track, [event.end_ns]))
            details = dict(event.details)
            if track != event.thread_id:
                details |= {"thread": event.thread_id, "device": event.device}
            yield {
                "ph": "X",
                "name": event.name,
                "cat": event.type.name,
                "pid": process,
                "tid": track,
                "ts": event.start_ns / 1000,
                "dur": (event.end_ns - event.start_ns) / 1000,
                "args": details,
            }
            if levels := details.get("memory_after"):
                when = event.end_ns / 1000
                yield {"ph": "C", "name": "memory", "pid": process, "ts": when, "args": levels}


def _enters(ends: list[int], event: Event) -> bool:
    """Add `event` to a track whose open events have these ends, if it nests in them."""
    while ends and ends[-1] <= event.start_ns:
        ends.pop()
    fits = not ends or event.end_ns <= ends[-1]
    ends += [event.end_ns] * fits
    return fits


def require_json(format: str) -> None:
    if format == "pb":
        raise NotImplementedError(NO_PROTOBUF)
    if format != "json":
        raise ValueError(f"The format of a profile must be 'json', but is {format!r}.")


def load(path: str | os.PathLike[str]) -> ProfilerResult:
    content = Path(path).read_bytes()
    try:
        trace = json.loads(content)
        if trace["oarlock"]["format"] != _FORMAT:
            raise ValueError("another format")
        threads = {int(key): name for key, name in trace["oarlock"]["threads"].items()}
        spans = [item for item in trace["traceEvents"] if item["ph"] == "X"]
        events = [_event(item) for item in reversed(spans)]
        if not threads.keys() >= {event.thread_id for event in events}:
            raise ValueError("an unknown thread")
        return ProfilerResult(events, threads, spans[0]["pid"] if spans else 0)
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
        raise ValueError(
            f"load_profiler_result: {os.fspath(path)!r} is not a whole trace from this profiler. "
            + NO_PROTOBUF
        ) from error


def _event(item: dict[str, Any]) -> Event:
    details, start = dict(item["args"]), round(item["ts"] * 1000)
    thread, device = details.pop("thread", item["tid"]), details.pop("device", None)
    end = start + round(item["dur"] * 1000)
    return Event(item["name"], TracerEventType[item["cat"]], start, end, thread, details, device)

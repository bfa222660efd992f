"""The tables of `Profiler.summary`."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator, Sequence

from paddle.profiler._events import Event, TracerEventType as Type
from paddle.profiler._result import ProfilerResult

__all__ = ["SortedKeys", "SummaryView"]


class SortedKeys(enum.Enum):
    """The order of a table's rows. A minimum rises, and the rest fall. GPU means any device."""

    CPUTotal = 0
    CPUAvg = 1
    CPUMax = 2
    CPUMin = 3
    GPUTotal = 4
    GPUAvg = 5
    GPUMax = 6
    GPUMin = 7


class SummaryView(enum.Enum):
    """A table of the summary."""

    DeviceView = 0
    OverView = 1
    ModelView = 2
    DistributedView = 3
    KernelView = 4
    OperatorView = 5
    MemoryView = 6
    MemoryManipulationView = 7
    UDFView = 8


_NANOSECONDS = {"s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1.0}
_PHASES = Type.Dataloader, Type.Forward, Type.Backward, Type.Optimization, Type.Compilation
_WORK = Type.Operator, Type.CompiledCall, Type.Kernel
_USERS = Type.PythonUserDefined, Type.UserDefined, Type.PythonOp
_WIDEST_NAME, _MOST_DETAILS = 64, 8

Groups = dict[str, list[Event]]


def _summary(
    result: ProfilerResult,
    sorted_by: SortedKeys,
    op_detail: bool,
    thread_sep: bool,
    time_unit: str,
    views: SummaryView | Sequence[SummaryView] | None,
) -> str:
    if time_unit not in _NANOSECONDS:
        raise ValueError(f"summary: time_unit must be s, ms, us or ns, but is {time_unit!r}.")
    if not isinstance(sorted_by, SortedKeys):
        raise TypeError(f"summary: sorted_by must be one of SortedKeys, but is {sorted_by!r}.")
    wanted = views if isinstance(views, list | tuple) else [views] if views else list(SummaryView)
    if not all(isinstance(view, SummaryView) for view in wanted):
        raise TypeError(f"summary: views must be of SummaryView, but are {views!r}.")
    tables = _Tables(result, sorted_by, op_detail, thread_sep, time_unit)
    texts = [text for view, make in tables.makers.items() if view in wanted for text in make()]
    return "\n\n".join(filter(None, texts)) or "These views have no events."


class _Tables:
    def __init__(
        self, result: ProfilerResult, order: SortedKeys, op_detail: bool, by_thread: bool, unit: str
    ) -> None:
        self._events, self._threads = result.events, result.threads
        self._order, self._op_detail, self._by_thread = order, op_detail, by_thread
        self._unit = unit
        self._total = max(1, _covered(self._of(Type.ProfileStep)))
        self._has_devices = any(event.device for event in self._events)
        self.makers: dict[SummaryView, Callable[[], Iterable[str]]] = {
            SummaryView.DeviceView: self._devices,
            SummaryView.OverView: self._overview,
            SummaryView.ModelView: self._model,
            SummaryView.DistributedView: lambda: self._named("Distributed", Type.Communication),
            SummaryView.OperatorView: self._operators,
            SummaryView.KernelView: lambda: self._named("Kernel", Type.Kernel),
            SummaryView.MemoryManipulationView: lambda: self._named(
                "Memory Manipulation", Type.Memcpy, Type.Memset
            ),
            SummaryView.UDFView: lambda: self._named("UserDefined", *_USERS),
            SummaryView.MemoryView: self._memory,
        }

    def _of(self, *types: Type) -> list[Event]:
        return [event for event in self._events if event.type in types]

    def _time(self, nanoseconds: float) -> str:
        digits = {"s": 4, "ms": 3, "us": 1, "ns": 0}[self._unit]
        return f"{nanoseconds / _NANOSECONDS[self._unit]:.{digits}f}"

    def _share(self, nanoseconds: int) -> list[str]:
        return [self._time(nanoseconds), f"{100 * nanoseconds / self._total:.1f}"]

    def _title(self, name: str) -> str:
        return f"{name} Summary (times in {self._unit})"

    def _devices(self) -> Iterator[str]:
        groups = _grouped((x for x in self._events if x.device), lambda x: str(x.device))
        rows = [[name, str(len(own)), *self._share(_covered(own))] for name, own in groups.items()]
        yield _table(self._title("Device"), ["Device", "Kernels", "Busy", "%"], rows)

    def _overview(self) -> Iterator[str]:
        """Events of one type that overlap, on any threads, count once."""
        groups = _grouped(self._events, lambda event: event.type.name)
        times = sorted(((_covered(own), name) for name, own in groups.items()), reverse=True)
        rows = [[name, str(len(groups[name])), *self._share(time)] for time, name in times]
        yield _table(self._title("Overview"), ["Event type", "Calls", "Time", "%"], rows)

    def _model(self) -> Iterator[str]:
        """Each instant of the steps' threads is in one phase: the innermost, or else Forward."""
        times = dict.fromkeys([*(phase.name for phase in _PHASES), "Others"], 0)
        phases: dict[Event | None, str] = {None: "Others"}
        threads = {event.thread_id for event in self._of(Type.ProfileStep)}
        for event in self._events:
            if event.device is None and event.thread_id in threads:
                outer = phases[event.parent]
                own = "Forward" if outer == "Others" and event.type in _WORK else outer
                own = phases[event] = event.type.name if event.type in _PHASES else own
                times[own] += event.host_ns
                times[outer] -= event.host_ns
        times["Others"] = max(0, times["Others"] + self._total)
        rows = [[name, *self._share(time)] for name, time in times.items() if time]
        yield _table(self._title("Model"), ["Phase", "Time", "%"], rows)

    def _operators(self) -> Iterator[str]:
        yield from self._named("Operator", Type.Operator)
        yield from self._named("Compiled Call", Type.CompiledCall)
        yield from self._named("Compilation", Type.Compilation)

    def _named(self, title: str, *types: Type) -> Iterator[str]:
        events = self._of(*types)
        parts = _grouped(events, self._thread_of) if self._by_thread else {"": events}
        header = ["Name", "Calls", "Total", "Avg", "Max", "Min", "Self", "%"]
        header += ["Device total", "Avg", "Max", "Min"] * self._has_devices
        for thread, own in parts.items():
            rows = []
            for name, group in self._sorted(_grouped(own, lambda event: event.name)):
                rows.append(self._row(name, group))
                if self._op_detail:
                    rows += self._details(group)
            yield _table(self._title(title) + thread, header, rows)

    def _thread_of(self, event: Event) -> str:
        return f", thread {self._threads[event.thread_id]} ({event.thread_id})"

    def _details(self, group: list[Event]) -> Iterator[list[str]]:
        shaped = (event for event in group if event.details.get("shapes"))
        children = (child for event in group for child in event.children_node)
        for groups in (
            _grouped(shaped, lambda x: " ".join(map(str, x.details["shapes"]))),
            _grouped(children, lambda x: f"{x.type.name.lower()}: {x.name}"),
        ):
            ordered = self._sorted(groups)
            yield from (self._row(f"  {name}", own) for name, own in ordered[:_MOST_DETAILS])
            if rest := [event for _, own in ordered[_MOST_DETAILS:] for event in own]:
                yield self._row(f"  {len(ordered) - _MOST_DETAILS} more", rest)

    def _sorted(self, groups: Groups) -> list[tuple[str, list[Event]]]:
        side, place = divmod(self._order.value, 4)

        def key(pair: tuple[str, list[Event]]) -> list[float]:
            both = [_figures(x.host_ns for x in pair[1]), _figures(x.device_ns for x in pair[1])]
            return [both[n][place] * (1 if place == 3 else -1) for n in (side, 1 - side)]

        return sorted(groups.items(), key=key)

    def _row(self, name: str, group: list[Event]) -> list[str]:
        host, device = _figures(x.host_ns for x in group), _figures(x.device_ns for x in group)
        own = max(0, host[0] - sum(child.host_ns for x in group for child in x.children_node))
        row = [name, str(len(group)), *map(self._time, (*host, own))]
        row = row if host[0] or not device[0] else row[:2] + ["-"] * 5
        row.append(self._share(int(host[0] or device[0]))[1])
        return row + [*map(self._time, device)] * self._has_devices

    def _memory(self) -> Iterator[str]:
        counted = [event for event in self._events if "memory" in event.details]
        for place in dict.fromkeys(place for x in counted for place in x.details["memory"]):
            rows = []
            for name, group in _grouped(counted, lambda event: event.name).items():
                changes = [event.details["memory"].get(place, 0) for event in group]
                rows += [(sum(changes), max(changes), len(group), name)] * any(changes)
            most = max(event.details["memory_after"].get(place, 0) for event in counted)
            yield _table(
                f"Memory Summary of {place} (in bytes; at most {most:,} at an event's end)",
                ["Name", "Calls", "Growth", "Most in a call"],
                [[x[3], str(x[2]), f"{x[0]:,}", f"{x[1]:,}"] for x in sorted(rows, reverse=True)],
            )


def _grouped(events: Iterable[Event], name_of: Callable[[Event], str]) -> Groups:
    groups: Groups = {}
    for event in events:
        groups.setdefault(name_of(event), []).append(event)
    return groups


def _figures(times: Iterable[int]) -> tuple[float, float, float, float]:
    every = list(times)
    return sum(every), sum(every) / len(every), max(every), min(every)


def _covered(events: Iterable[Event]) -> int:
    """The time that any of `events`, which are in the order of their starts, takes up."""
    total = reached = 0
    for event in events:
        total += max(0, event.end_ns - max(reached, event.start_ns))
        reached = max(reached, event.end_ns)
    return total


def _table(title: str, header: list[str], rows: list[list[str]]) -> str:
    if not rows:
        return ""
    lines = [[_cell(row[0]), *row[1:]] for row in (header, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    texts = ["  ".join([x[0].ljust(first), *map(str.rjust, x[1:], widths)]) for x in lines]
    return "\n".join([title, texts[0], "-" * len(texts[0]), *texts[1:]])


def _cell(name: str) -> str:
    shown = "".join(x if x.isprintable() else repr(x)[1:-1] for x in name)
    return shown if len(shown) <= _WIDEST_NAME else f"{shown[: _WIDEST_NAME - 3]}..."

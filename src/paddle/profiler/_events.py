"""What a profiler has recorded, as a tree of events for each thread."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any


class TracerEventType(enum.Enum):
    """The kinds of event. The last two are for compiled functions, and are not Paddle's."""

    Operator = 0
    Dataloader = 1
    ProfileStep = 2
    CudaRuntime = 3
    Kernel = 4
    Memcpy = 5
    Memset = 6
    UserDefined = 7
    OperatorInner = 8
    Forward = 9
    Backward = 10
    Optimization = 11
    Communication = 12
    PythonOp = 13
    PythonUserDefined = 14
    DygraphKernelLaunch = 15
    StaticKernelLaunch = 16
    CompiledCall = 17
    Compilation = 18


@dataclass(eq=False, slots=True)
class Event:
    name: str
    type: TracerEventType
    start_ns: int
    end_ns: int
    thread_id: int
    #: Such as "shapes", "dtypes" and "memory".
    details: Mapping[str, Any] = field(default_factory=dict)
    #: For a kernel that an accelerator has timed, that accelerator.
    device: str | None = None
    children_node: list[Event] = field(default_factory=list, repr=False)
    parent: Event | None = field(default=None, repr=False)
    #: The time of the accelerators' kernels within it.
    device_ns: int = 0

    @property
    def host_ns(self) -> int:
        return 0 if self.device else self.end_ns - self.start_ns

    def ancestors(self) -> Iterator[Event]:
        event = self.parent
        while event is not None:
            yield event
            event = event.parent


def nested(events: Iterable[Event]) -> list[Event]:
    """`events` by their start, each made a child of the innermost around it on its thread."""
    # An event is recorded as it ends, so of two with the same times the later is the outer.
    ordered = list(events)[::-1]
    ordered.sort(key=lambda event: (event.start_ns, -event.end_ns))
    stacks: dict[int, list[Event]] = {}
    for event in ordered:
        stack = stacks.setdefault(event.thread_id, [])
        while stack and stack[-1].end_ns <= event.start_ns:
            stack.pop()
        event.parent = next((x for x in reversed(stack) if x.end_ns >= event.end_ns), None)
        if event.parent is not None:
            event.parent.children_node.append(event)
        if event.device is None:
            stack.append(event)
        else:
            for owner in (event, *event.ancestors()):
                owner.device_ns += event.end_ns - event.start_ns
    return ordered

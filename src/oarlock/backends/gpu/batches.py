"""Launches whose sizes are known, ready to be put on a stream."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from oarlock.backends.gpu.driver import Driver
from oarlock.base import dims
from oarlock.base.dims import Dim
from oarlock.loops.statements import Routine


class Built(NamedTuple):
    """A routine's kernel, and what that takes as its sizes."""

    driver: Driver
    kernel: Any
    routine: Routine
    sizes: Sequence[Dim]

    def launcher(
        self, sizes: Mapping[str, int], site: int | None = None
    ) -> Callable[[Any, Sequence[Any]], None]:
        groups, *given = (dims.evaluate(x, sizes) for x in (self.routine.items, *self.sizes))
        given += [] if site is None else [site]
        return self.driver.launcher(self.kernel, groups, self.routine.threads, given)


class Place(NamedTuple):
    """A kernel's buffer, within one of the arrays of a run."""

    #: The array's number, or -1 for the status.
    array: int
    offset: int = 0
    #: 0 for all the rest. Parts that one kernel reads and writes must not overlap in OpenCL.
    size: int = 0


class Command(NamedTuple):
    issue: Callable[[Any, Sequence[Any]], None]
    places: Sequence[Place]
    #: Which of a segment's kernels it is a part of.
    kernel: int = 0


class Batch:
    """Commands that are run together again and again, each time on other arrays."""

    def __init__(self, commands: Sequence[Command], may_fail: bool = False) -> None:
        self.commands, self.may_fail = commands, may_fail
        #: By the arrays' addresses. None for those that have been seen only once.
        self.replays: dict[tuple[int, ...], Callable[[Any], None] | None] = {}

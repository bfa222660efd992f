"""Loops, stores and accumulators: the order in which a kernel evaluates its expressions.

A back end may evaluate an expression once for each scope. So a schedule reads an accumulator or a
scratch buffer only after the loop that fills it has ended.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim
from oarlock.base.dtypes import DType
from oarlock.loops.expressions import Expr


@dataclass(frozen=True, eq=False)
class Buffer:
    """Memory that a routine is given. No two buffers of a routine overlap if either is written."""

    name: str
    dtype: DType


@dataclass(frozen=True, eq=False)
class Accumulator:
    """A variable that `reducer` ("add", "mul", "max" or "min") updates, one for each lane."""

    name: str
    dtype: DType
    reducer: str
    lanes: int = 1

    def each_lane(self) -> Expr:
        return Expr("accumulator", self.dtype, (), self)

    def all_lanes(self) -> Expr:
        """The lanes, reduced to one value."""
        return Expr("fold", self.dtype, (), self)


def identity(reducer: str, dtype: DType) -> Any:
    """The result of reducing nothing."""
    if reducer in ("add", "mul"):
        return int(reducer == "mul")
    return dtypes.extremes(dtype)[reducer == "min"]


@dataclass(frozen=True)
class For:
    """Run `body` for `start <= variable < stop`.

    With `lanes` above one, that many iterations run at once, and loops inside run in step. With a
    `phase`, whole vectors begin where `phase + variable` is a multiple of `lanes`.
    """

    variable: str
    start: Dim
    stop: Dim
    body: list[Statement]
    lanes: int = 1
    phase: Dim | None = None


@dataclass(frozen=True)
class Bind:
    """Name an index. One that comes from data is an int64, and must not be negative."""

    variable: str
    value: Dim | Expr


@dataclass(frozen=True)
class Let:
    """Evaluate an expression here, for the statements that follow."""

    value: Expr


@dataclass(frozen=True)
class Store:
    """Write one element. A `streaming` store bypasses the cache, and needs aligned vectors."""

    buffer: Buffer
    position: Dim
    value: Expr
    streaming: bool = False


@dataclass(frozen=True)
class Reset:
    """Set an accumulator to its reducer's identity."""

    accumulator: Accumulator


@dataclass(frozen=True)
class Accumulate:
    accumulator: Accumulator
    value: Expr


@dataclass(frozen=True)
class Prefetch:
    """Hint that an element will be read soon. The position may be out of range."""

    buffer: Buffer
    position: Dim
    #: Whether it is to wait in the second cache, and leave the first to the work at hand.
    far: bool = False


Statement: TypeAlias = For | Bind | Let | Store | Reset | Accumulate | Prefetch

BEGIN = dims.symbol("begin")
END = dims.symbol("end")


@dataclass(frozen=True)
class Routine:
    """Work in `items` independent pieces. One call does the pieces from `BEGIN` up to `END`."""

    buffers: list[Buffer]
    #: Memory of the calling thread's own, with its number of elements.
    scratch: list[tuple[Buffer, Dim]]
    #: The unknown sizes that the body uses.
    sizes: list[str]
    items: Dim
    body: list[Statement]

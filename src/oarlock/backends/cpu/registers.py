"""Two things that kernels do in registers: sum a tile of a product, and transpose a square."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

from oarlock.backends.cpu.target import Target
from oarlock.base import dims
from oarlock.base.dims import Dim
from oarlock.base.dtypes import DType
from oarlock.loops.expressions import Expr, apply, within
from oarlock.loops.statements import Accumulate, Accumulator, For, Reset, Statement

#: Each row of a tile may need a general register for its address.
MOST_ROWS = 8
#: With fewer sums than this under way, the multipliers wait for their own results.
_FEWEST_SUMS = 12


def panel_width(columns: int, dtype: DType, target: Target) -> int:
    """How many of a product's columns one tile spans: whole registers, or a part of one."""
    lanes = target.vector_bytes // dtype.itemsize
    if columns < lanes:
        return 1 << (columns - 1).bit_length()
    return lanes * min(target.vector_registers // 8, -(-columns // lanes))


@dataclass(frozen=True)
class Tile:
    """A block of a product whose sums stay in registers: `height` rows of `vectors` each."""

    height: int
    vectors: int
    lanes: int

    @classmethod
    def fitting(cls, rows: Dim, width: int, dtype: DType, target: Target) -> "Tile":
        """The tile of `width` columns that covers `rows` with the least waste."""
        lanes = min(width, target.vector_bytes // dtype.itemsize)
        vectors = width // lanes
        # One row of the right operand and an element of the left need registers too.
        most = min(MOST_ROWS, (target.vector_registers - vectors - 1) // vectors)
        if not isinstance(rows, int):
            return cls(most, vectors, lanes)
        heights = range(most, min(most, -(-_FEWEST_SUMS // vectors)) - 1, -1)
        # Each pass over the right operand costs about as much as a third of a row.
        height = min(heights, key=lambda height: -(-rows // height) * (3 * height + 1))
        return cls(min(height, rows), vectors, lanes)

    @property
    def width(self) -> int:
        return self.vectors * self.lanes

    def sum(
        self,
        loops: Callable[[list[Statement]], list[Statement]],
        left: Callable[[int], Expr],
        right: Callable[[Dim], Expr],
        sink: Callable[[int, Dim, Expr], Statement],
        multiply: Callable[[Expr, Expr], Expr] = operator.mul,
    ) -> list[Statement]:
        """Add up `left(row) * right(column)` in `loops`, and then `sink(row, column, sum)`."""
        lane = dims.symbol("lane", self.lanes)
        columns = [lane + vector * self.lanes for vector in range(self.vectors)]
        factors = list(map(right, columns))
        resets, terms, results = list[Statement](), list[Statement](), list[Statement]()
        for row in range(self.height):
            element = left(row)
            for vector, (column, factor) in enumerate(zip(columns, factors, strict=True)):
                term = multiply(element, factor)
                total = Accumulator(f"total{row}_{vector}", term.dtype, "add", self.lanes)
                resets.append(Reset(total))
                terms.append(Accumulate(total, term))
                results.append(sink(row, column, total.each_lane()))
        return [For("lane", 0, self.lanes, [*resets, *loops(terms), *results], self.lanes)]


def turn(
    shape: tuple[Dim, Dim],
    lanes: int,
    read: Callable[[Dim, Dim, Expr], Expr],
    write: Callable[[Dim, Dim, Expr], Statement],
) -> list[Statement]:
    """Transpose a matrix of `shape`, in squares of `lanes` that may overhang its edges.

    `read(row, column, whether the column is inside)` runs along rows in memory, and
    `write(column, row, element)` along columns.
    """
    lane = dims.symbol("lane", lanes)
    down, across = (
        dims.symbol(name, dims.ceil_divide(size, lanes))
        for name, size in zip(("square_row", "square_column"), shape, strict=True)
    )
    top, left = down * lanes, across * lanes
    rows = [read(top + n, left + lane, within(left + lane, shape[1])) for n in range(lanes)]
    for _ in range(lanes.bit_length() - 1):
        pairs = zip(rows[: lanes // 2], rows[lanes // 2 :], strict=True)
        rows = [apply(op, a, b) for a, b in pairs for op in ("zip_low", "zip_high")]
    body = [write(left + n, top + lane, x) for n, x in enumerate(rows)]
    for variable in (lane, across, down):
        body = [
            For(str(variable), 0, dims.extent_of(variable), body, lanes if variable is lane else 1)
        ]
    return body

"""How a sweep's iteration space is cut into items of work, and items into vectors.

Vectors run along the last axis. An item is a row or a tile of the last axis, or a chunk of those
if a reduction runs across them.
"""

from collections.abc import Iterable, Sequence

from oarlock.backends.cpu.target import Target
from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Symbolic
from oarlock.compiler.fusion import Nest
from oarlock.compiler.patterns import Hints
from oarlock.loops.expressions import Expr
from oarlock.loops.statements import For, Statement

#: The most elements of the last axis in one item, if the nest has no rows.
_TILE = 2048
#: The same, if some operand is read across its rows. That many cache lines must stay loaded.
_TRANSPOSING_TILE = 32
#: A float32 sum down a column moves into float64 after this many elements.
COLUMN_BLOCK = 256
#: How many items a split reduction aims for. It must not depend on the number of threads, or
#: results would.
_SPLIT_ITEMS = 32
_MOST_LANES = 64


def axis_variables(nest: Nest) -> list[Symbolic]:
    return [dims.symbol(f"a{axis}", size) for axis, size in enumerate(nest.arrangement.axes)]


def extent(variables: Iterable[Symbolic]) -> Dim:
    return dims.product(map(dims.extent_of, variables))


class Tiling:
    def __init__(self, nest: Nest, loads: list[Expr], target: Target, hint: Hints) -> None:
        """`loads` are what the nest reads for each element, at its `axis_variables`."""
        self._arrangement, self._hint = nest.arrangement, hint
        row_axes, variables = nest.arrangement.row_axes, axis_variables(nest)
        self.last_axis = len(variables) - 1
        #: Whether the lanes of a vector belong to different rows.
        self.across_rows = bool(row_axes) and self.last_axis not in row_axes
        self.cost = sum(task.cost + len(task.reads) for task in nest.tasks) + len(nest.stored)
        self.lanes = self._choose_lanes(nest, target)
        #: The other axes that a row runs along.
        self.row_loops = [variables[axis] for axis in sorted(row_axes - {self.last_axis})]
        #: The place in the iteration space, in terms of the loops' variables.
        self.index: list[Dim] = list(variables)
        #: The variable of the vector loop, which runs up to `length`, and never past `room`.
        self.inner = variables[-1]
        self.length = self.room = nest.arrangement.axes[-1]
        self.tile: Symbolic | None = None
        transposed = transposed_axis(loads, variables)
        if self.last_axis not in row_axes:
            self._cut_last_axis(transposed is not None)
        self._choose_items(variables, transposed)

    def _choose_lanes(self, nest: Nest, target: Target) -> int:
        """Two registers wide, which overlaps their latencies. More gains nothing, and spills."""
        if nest.arrangement.axes[-1] == 1:
            return 1
        widest = max(dtypes.computed_in(task.body.dtype).itemsize for task in nest.tasks)
        lanes = max(target.vector_bytes * 2 // max(widest, 4), 16)
        length = self._hint(nest.arrangement.axes[-1])
        while lanes > 2 and lanes >= 2 * length:
            lanes //= 2
        return lanes // 2 if lanes > 16 and length < 4 * lanes and length % lanes else lanes

    def _cut_last_axis(self, is_transposing: bool) -> None:
        whole = self.length
        if self.across_rows or is_transposing:
            size = self.lanes if self.across_rows else _TRANSPOSING_TILE
        else:
            size = _TILE
            if (tiles := -(-self._hint(whole) // size)) > 1:
                size = -(-self._hint(whole) // (tiles * _MOST_LANES)) * _MOST_LANES
        if not (isinstance(whole, int) and whole <= size):
            self.tile = dims.symbol("tile", dims.ceil_divide(whole, size))
            self.inner = dims.symbol(str(self.inner), size)
            self.index[-1] = self.tile * size + self.inner
            self.length, self.room = dims.minimum(size, whole - self.tile * size), size

    def _choose_items(self, variables: list[Symbolic], transposed: int | None) -> None:
        arrangement = self._arrangement
        inside = arrangement.inner_axes | {self.last_axis}
        split = {a for task in arrangement.splits for a in arrangement.reduced_axes(task) - inside}
        #: The axes that split reductions run across. A chunk is `chunk_rows` places along them.
        self.split_loops = [variables[axis] for axis in sorted(split)]
        outer = [axis for axis in range(self.last_axis) if axis not in inside | split]
        #: One item is one combination of these variables.
        self.outer = [variables[axis] for axis in outer] + (
            [] if self.tile is None else [self.tile]
        )
        #: Whether the items take the rows in their order in memory.
        self.is_in_order = transposed not in outer
        if transposed in outer:
            # Neighbouring items then read neighbouring elements.
            self.outer.append(self.outer.pop(outer.index(transposed)))
        self.chunk: Symbolic | None = None
        if self.split_loops:
            rows, others = extent(self.split_loops), self._hint(extent(self.outer))
            self.chunk_rows = min(COLUMN_BLOCK, max(8, self._hint(rows) * others // _SPLIT_ITEMS))
            self.chunk = dims.symbol("chunk", dims.ceil_divide(rows, self.chunk_rows))
            self.outer.insert(0, self.chunk)

    @property
    def row_size(self) -> Dim:
        """The most elements that one sweep visits."""
        return self.room * extent(self.row_loops)

    def first_row(self, item: Dim) -> Dim:
        """The first of the rows, or in a nest without rows the elements, that `item` finishes."""
        if self.last_axis in self._arrangement.row_axes:
            return item
        whole = self._arrangement.axes[-1]
        if self.tile is None:
            return item * whole
        line = dims.floor_divide(item, dims.extent_of(self.tile))
        return line * whole + (item - line * dims.extent_of(self.tile)) * self.room

    def place_in_row(self) -> Dim:
        extents = [*map(dims.extent_of, self.row_loops), self.room]
        return dims.ravel([*self.row_loops, self.inner], extents)

    def at_start(self, position: Dim) -> Dim:
        """`position` where the vector loop begins."""
        return dims.substitute(position, {str(self.inner): 0})

    def vector_loop(self, body: list[Statement]) -> For:
        return For(str(self.inner), 0, self.length, body, self.lanes)

    def along_row(self, body: list[Statement]) -> list[Statement]:
        """`body` inside the row's loops other than the vector loop."""
        return over(self.row_loops, body)


def over(variables: Sequence[Symbolic], body: list[Statement]) -> list[Statement]:
    """`body` for every value of `variables`, the first of which is outermost."""
    for variable in reversed(variables):
        body = [For(str(variable), 0, dims.extent_of(variable), body)]
    return body


def transposed_axis(loads: list[Expr], variables: list[Symbolic]) -> int | None:
    """An outer axis along which some operand is contiguous that is not so along the last."""
    for load in loads:
        strides = [dims.stride_of(load.position, str(variable)) for variable in variables]
        if strides[-1] not in (0, 1) and 1 in strides:
            return strides.index(1)
    return None

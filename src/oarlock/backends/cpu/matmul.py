"""The schedule of a matrix product and the elementwise work on its result.

One item is a panel of the right operand's columns, for a block of rows. The panel is packed into
scratch memory. Then a tile of rows at a time is summed in registers, finished, and stored.
"""

from oarlock.backends.cpu.nest_body import Launch, NestBody
from oarlock.backends.cpu.target import Target
from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Symbolic
from oarlock.compiler.fusion import Nest
from oarlock.compiler.patterns import Hints
from oarlock.ir.graph import Value
from oarlock.loops import expressions
from oarlock.loops.expressions import Expr
from oarlock.loops.statements import (
    Accumulate,
    Accumulator,
    Bind,
    Buffer,
    For,
    Let,
    Reset,
    Statement,
    Store,
)

_TILE_ROWS = 6
#: Packing a panel is paid once for this many tiles.
_TILES_PER_BLOCK = 32
#: The most float terms in one running total, whose rounding error grows with their number.
_TERMS_PER_PART = 512


def schedule_matmul(nest: Nest, target: Target, hint: Hints) -> list[Launch]:
    return [_Matmul(nest, target, hint).build()]


class _Matmul(NestBody):
    def __init__(self, nest: Nest, target: Target, hint: Hints) -> None:
        super().__init__(nest)
        self._hint = hint
        (self._product,) = (task for task in nest.tasks if task.is_contraction)
        self._finish = [task for task in nest.tasks if task is not self._product]
        axes = self.arrangement.axes
        self._dtype = self._product.body.dtype
        # Each row of the tile takes this many registers, and the rest hold the operands.
        registers = target.vector_registers // 8
        self._lanes = registers * target.vector_bytes // self._dtype.itemsize
        while self._lanes > 2 and self._lanes >= 2 * hint(axes[-1]):
            self._lanes //= 2

        self._index: list[Dim] = [dims.symbol(f"a{axis}", size) for axis, size in enumerate(axes)]
        self._sum_axes = sorted(self.arrangement.row_axes)
        self._depth = self._extent(self._sum_axes)
        self._row_axis = self._sum_axes[0] - 1
        self._panel = dims.symbol("panel", dims.ceil_divide(axes[-1], self._lanes))
        self._column = dims.symbol("column", self._lanes)
        self._index[-1] = self._panel * self._lanes + self._column
        self._width = dims.minimum(self._lanes, axes[-1] - self._panel * self._lanes)

    def build(self) -> Launch:
        axes, rows = self.arrangement.axes, self.arrangement.axes[self._row_axis]
        packed = self.new_scratch(self._dtype, self._depth * self._lanes)
        place = self._column + self._lanes * dims.ravel(
            [self._index[axis] for axis in self._sum_axes], [axes[axis] for axis in self._sum_axes]
        )
        # Columns past the edge are zeros, so that the sums need no mask.
        right = self.element(self._product, self._index, {}).args[1]
        zero = expressions.constant(0, self._dtype)
        fill = [self._columns(self._width, [Store(packed, place, right)])]
        if self._width != self._lanes:
            fill.insert(0, self._columns(self._lanes, [Store(packed, place, zero)]))

        block_rows = _TILE_ROWS * _TILES_PER_BLOCK
        block = dims.symbol("block", dims.ceil_divide(rows, block_rows))
        height = dims.minimum(block_rows, rows - block * block_rows)
        top = block * block_rows + dims.symbol("tile") * _TILE_ROWS
        tile = self._tile(top, expressions.load(packed, place))
        tiles = For("tile", 0, dims.ceil_divide(height, _TILE_ROWS), tile)

        own = {self._row_axis, *self._sum_axes, len(axes) - 1}
        others = [i for axis, i in enumerate(self._index) if axis not in own]
        outer = [i for i in others if isinstance(i, Symbolic)] + [block, self._panel]
        work = self._depth * self._lanes * dims.minimum(block_rows, rows)
        return self.launch(outer, [*self._over(self._sum_axes, fill), tiles], work)

    def _tile(self, top: Dim, right: Expr) -> list[Statement]:
        """Sum the rows from `top` in registers, then finish them one by one from scratch memory."""
        rows, lanes = self.arrangement.axes[self._row_axis], self._lanes
        done = self.new_scratch(self._dtype, _TILE_ROWS * lanes)
        binds: list[Statement] = []
        terms: list[Statement] = []
        totals = [Accumulator(f"total{n}", self._dtype, "add", lanes) for n in range(_TILE_ROWS)]
        for number, total in enumerate(totals):
            # Rows past the edge repeat the last one, and are never stored.
            binds.append(Bind(f"row{number}", dims.minimum(top + number, rows - 1)))
            term = self.element(self._product, self._at_row(dims.symbol(f"row{number}")), {})
            terms.append(Accumulate(total, term.args[0] * right))
        sums = self._columns(lanes, self._sum_into(done, totals, terms))

        row = dims.symbol("row")
        result = expressions.load(done, row * lanes + self._column)
        finish = self._columns(self._width, self._finished(self._at_row(top + row), result))
        return [*binds, sums, For("row", 0, dims.minimum(_TILE_ROWS, rows - top), [finish])]

    def _sum_into(
        self, done: Buffer, totals: list[Accumulator], terms: list[Statement]
    ) -> list[Statement]:
        """Leave the sums of `terms` in `done`. A long one is added up there, a part at a time."""
        axes, resets = self._sum_axes, list(map(Reset, totals))
        found = {n * self._lanes + self._column: t.each_lane() for n, t in enumerate(totals)}
        if self._dtype not in dtypes.FLOATS or dims.is_nonnegative(_TERMS_PER_PART - self._depth):
            return [*resets, *self._over(axes, terms), *(Store(done, *x) for x in found.items())]

        # The parts are runs along the outermost axis whose inner axes fit in one.
        inner_terms = [self._hint(self._extent(axes[n + 1 :])) for n in range(len(axes))]
        cut = next(n for n, count in enumerate(inner_terms) if count <= _TERMS_PER_PART)
        step, size = _TERMS_PER_PART // inner_terms[cut], self.arrangement.axes[axes[cut]]
        start = dims.symbol("part") * step
        stop = dims.minimum(start + step, size)
        run = For(f"a{axes[cut]}", start, stop, self._over(axes[cut + 1 :], terms))
        additions = [Store(done, at, expressions.load(done, at) + x) for at, x in found.items()]
        parts = For("part", 0, dims.ceil_divide(size, step), [*resets, run, *additions])
        zeros = [Store(done, at, expressions.constant(0, self._dtype)) for at in found]
        return [*zeros, *self._over(axes[:cut], [parts])]

    def _finished(self, index: list[Dim], result: Expr) -> list[Statement]:
        ready: dict[Value, Expr] = {self._product.value: result.cast(self._product.value.dtype)}
        body: list[Statement] = []
        for task in (self._product, *self._finish):
            if task.value not in ready:
                ready[task.value] = self.element(task, index, ready)
            element = ready[task.value]
            if task.value in self.nest.stored:
                body.append(Store(self.buffer(task.value), self.position(task, index), element))
            else:
                body.append(Let(element))
        return body

    def _at_row(self, row: Dim) -> list[Dim]:
        return [row if axis == self._row_axis else i for axis, i in enumerate(self._index)]

    def _columns(self, count: Dim, body: list[Statement]) -> Statement:
        return For("column", 0, count, body, self._lanes)

    def _extent(self, axes: list[int]) -> Dim:
        return dims.product(self.arrangement.axes[axis] for axis in axes)

    def _over(self, axes: list[int], body: list[Statement]) -> list[Statement]:
        for axis in reversed(axes):
            body = [For(f"a{axis}", 0, self.arrangement.axes[axis], body)]
        return body

"""The schedule of elementwise work that reads some operands across their rows.

An item is a block of two axes: the last, and the one along which those operands lie in memory.
Their blocks are turned in registers and left in scratch memory, so that no vector is gathered.
"""

import math

from oarlock.backends.cpu.nest_body import Launch, NestBody
from oarlock.backends.cpu.registers import turn
from oarlock.backends.cpu.target import Target
from oarlock.backends.cpu.tiling import axis_variables, transposed_axis
from oarlock.base import dims
from oarlock.base.dims import Dim
from oarlock.compiler.fusion import Nest
from oarlock.compiler.patterns import Hints
from oarlock.ir.graph import Value
from oarlock.loops import expressions
from oarlock.loops.expressions import NO_SHIFT, Expr
from oarlock.loops.statements import For, Statement, Store

_ROWS, _COLUMNS = 64, 128
#: More operands than this would not stay in the cache, and would take long to compile.
_MOST_TURNED = 3
#: The fewest elements that repay compiling the turns, and the least share of a square in use.
_FEWEST, _SPARSEST = 1 << 12, 1 / 6


class Transposing(NestBody):
    def __init__(self, nest: Nest, target: Target, hint: Hints) -> None:
        super().__init__(nest)
        self._index = axis_variables(nest)
        self._elements: dict[Value, Expr] = {}
        self._turned: list[Expr] = []
        if hint.runs_seldom:
            return
        if nest.spreads or self.arrangement.row_axes or any(task.reducer for task in nest.tasks):
            return
        for task in nest.tasks:
            self._elements[task.value] = self.element(task, self._index, self._elements)
        loads = [x for x in expressions.walk(self._elements.values()) if x.op == "load"]
        if (axis := transposed_axis(loads, self._index)) is None:
            return
        self._row, self._column = self._index[axis], self._index[-1]
        turned = [
            x
            for x in loads
            if x.args[1] is NO_SHIFT
            and dims.stride_of(x.position, str(self._row)) == 1
            and dims.stride_of(x.position, str(self._column)) not in (0, 1)
        ]
        self._lanes = target.vector_bytes // max([4, *(x.dtype.itemsize for x in turned)])
        used = math.prod(
            min(hint(dims.extent_of(i)), self._lanes) for i in (self._row, self._column)
        )
        if (
            len(turned) <= _MOST_TURNED
            and hint(nest.count) >= _FEWEST
            and used >= _SPARSEST * self._lanes**2
        ):
            self._turned = turned

    @property
    def applies(self) -> bool:
        return bool(self._turned)

    def build(self) -> Launch:
        row, column = self._row, self._column
        rows, columns = dims.extent_of(row), dims.extent_of(column)
        down = dims.symbol("down", dims.ceil_divide(rows, _ROWS))
        across = dims.symbol("across", dims.ceil_divide(columns, _COLUMNS))
        top, left = down * _ROWS, across * _COLUMNS
        height, width = dims.minimum(_ROWS, rows - top), dims.minimum(_COLUMNS, columns - left)
        # A line more keeps the rows of a square in different cache sets.
        pitch = _COLUMNS + self._lanes

        def staged(source: Expr) -> tuple[list[Statement], Expr]:
            scratch = self.new_scratch(source.dtype, _ROWS * pitch)

            def read(x: Dim, y: Dim, inside: Expr) -> Expr:
                place = {str(row): top + y, str(column): dims.minimum(left + x, columns - 1)}
                return expressions.guarded(expressions.reindex(source, place), inside)

            turns = turn(
                (width, height),
                self._lanes,
                read,
                lambda y, x, element: Store(scratch, y * pitch + x, element),
            )
            return turns, expressions.load(scratch, (row - top) * pitch + column - left)

        stages = {source: staged(source) for source in self._turned}
        staged_loads = {source: new for source, (_, new) in stages.items()}
        elements = {
            value: expressions.replaced(x, staged_loads) for value, x in self._elements.items()
        }
        inner = self.stores(elements, dims.ravel(self._index, self.arrangement.axes))
        body = [statement for turns, _ in stages.values() for statement in turns]
        body.append(
            For(
                str(row),
                top,
                top + height,
                [For(str(column), left, left + width, inner, self._lanes)],
            )
        )
        others = [i for i in self._index if i is not row and i is not column]
        cost = sum(task.cost + len(task.reads) + 2 for task in self.nest.tasks)
        work = dims.minimum(rows, _ROWS) * dims.minimum(columns, _COLUMNS) * cost
        return self.launch([*others, down, across], body, work)

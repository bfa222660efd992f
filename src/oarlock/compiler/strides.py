"""How a value lies in memory, as far as the views that lead to it tell."""

from dataclasses import dataclass

from oarlock.base import dims
from oarlock.base.dims import Shape
from oarlock.base.dtypes import DType
from oarlock.core.primitive import Kind
from oarlock.ir.graph import Value
from oarlock.loops import expressions
from oarlock.loops.expressions import ALWAYS, Expr


@dataclass(frozen=True)
class _ThroughViews:
    value: Value

    @property
    def shape(self) -> Shape:
        return self.value.shape

    @property
    def dtype(self) -> DType:
        return self.value.dtype

    def __call__(self, index: Shape, when: Expr = ALWAYS) -> Expr:
        node = self.value.node
        if node is None or not node.op.is_view or node.op.kind is not Kind.INDEXED:
            return expressions.load(self.value, dims.ravel(index, self.shape))
        return node.op.loop(index, _ThroughViews(node.operands[0]), **node.params)


def runs_along(value: Value) -> bool:
    """Whether neighbours along the last axis are neighbours in memory."""
    index = dims.index_over(value.shape)
    position = _ThroughViews(value)(index).position
    return index[-1] == 0 or dims.stride_of(position, str(index[-1])) == 1

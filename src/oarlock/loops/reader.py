"""How a loop rule sees an operand."""

from typing import Protocol

from oarlock.base.dims import Shape
from oarlock.base.dtypes import DType
from oarlock.loops.expressions import ALWAYS, Expr


class Reader(Protocol):
    """A function from an index to the operand's element there."""

    @property
    def shape(self) -> Shape: ...

    @property
    def dtype(self) -> DType: ...

    def __call__(self, index: Shape, when: Expr = ALWAYS) -> Expr:
        """The element at `index`, which need be in range only where `when` holds."""

    def shifted(self, index: Shape, axis: int, by: Expr, when: Expr) -> Expr:
        """The element `by` further along `axis`. Only the first operand of a gather has this."""

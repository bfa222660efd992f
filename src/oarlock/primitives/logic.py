"""Comparisons, bit operations and selection."""

from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.errors import ArgumentError
from oarlock.core.primitive import Kind, Primitive
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.loops import expressions
from oarlock.loops.expressions import Expr
from oarlock.primitives.elementwise import Elementwise, lift
from oarlock.primitives.movement import broadcast, common_shape

equal = Elementwise("equal", dtypes.ALL, np.equal, loop=Expr.equals, gives_bool=True)
not_equal = Elementwise("not_equal", dtypes.ALL, np.not_equal, loop=Expr.differs, gives_bool=True)
less = Elementwise("less", dtypes.ORDERED, np.less, loop=Expr.__lt__, gives_bool=True)
less_equal = Elementwise(
    "less_equal", dtypes.ORDERED, np.less_equal, loop=Expr.__le__, gives_bool=True
)

bit_and = Elementwise("and", dtypes.BITS, np.bitwise_and)
bit_or = Elementwise("or", dtypes.BITS, np.bitwise_or)
bit_xor = Elementwise("xor", dtypes.BITS, np.bitwise_xor)
bit_not = Elementwise("not", dtypes.BITS, np.invert, loop=Expr.__invert__)


def _select_type(condition: TensorType, x: TensorType, y: TensorType) -> TensorType:
    if condition != (x.shape, dtypes.bool_) or x != y:
        raise ArgumentError(
            f"the condition must be bool and the choices alike, but got {condition}, {x} and {y}."
        )
    return x


select_p = Primitive(
    "select",
    infer=_select_type,
    numpy=np.where,
    gradients={
        "condition": None,
        "x": lambda grad, condition: select(condition, grad, 0),
        "y": lambda grad, condition: select(condition, 0, grad),
    },
    kind=Kind.ELEMENTWISE,
    loop=expressions.select,
)


def select(condition: Tensor, x: Any, y: Any) -> Tensor:
    """`x` where `condition` holds and `y` elsewhere. One of the two may be a number."""
    choices = [choice for choice in (x, y) if type(choice) is Tensor]
    shape = common_shape(condition.shape, *(choice.shape for choice in choices))
    x, y = (lift(choice, shape, choices[0].dtype) for choice in (x, y))
    _select_type(TensorType(x.shape, condition.dtype), x.type, y.type)
    return select_p(broadcast(condition, shape), x, y)

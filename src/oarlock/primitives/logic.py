"""Comparisons, bit operations and selection."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from oarlock.base.errors import ArgumentError
from oarlock.base.state import state
from oarlock.core.native import native
from oarlock.core.primitive import Kind, Primitive
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.loops import expressions
from oarlock.loops.expressions import Expr, Operand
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


def _shift_loop(x: Expr, count: Expr, shift: Callable[[Expr, Operand], Expr]) -> Expr:
    """A count that is negative or too great shifts every bit out, which processors leave open."""
    last = x.dtype.itemsize * 8 - 1
    fits = (count >= 0) & (count <= last)
    return expressions.select(fits, shift(x, count & last), shift(shift(x, last), 1))


shift_left = Elementwise(
    "shl", dtypes.INTEGERS, np.left_shift, loop=lambda x, y: _shift_loop(x, y, Expr.__lshift__)
)
#: Copies the sign bit of a signed integer.
shift_right = Elementwise(
    "shr", dtypes.INTEGERS, np.right_shift, loop=lambda x, y: _shift_loop(x, y, Expr.__rshift__)
)


def _is_member_numpy(x: Array, members: Array) -> Array:
    wide = dtypes.computed_in(x.dtype)
    return np.isin(x.astype(wide, copy=False), members.astype(wide, copy=False))


#: Whether each element equals one of `members`, a tensor of the same dtype and any shape.
is_member = Primitive(
    "is_member", infer=lambda x, members: TensorType(x.shape, dtypes.bool_), numpy=_is_member_numpy
)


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
    if (found := _selected_directly(condition, x, y)) is not None:
        return found
    choices = [choice for choice in (x, y) if type(choice) is Tensor]
    shape = common_shape(condition.shape, *(choice.shape for choice in choices))
    x, y = (lift(choice, shape, choices[0].dtype) for choice in (x, y))
    _select_type(TensorType(x.shape, condition.dtype), x.type, y.type)
    return select_p(broadcast(condition, shape), x, y)


def _selected_directly(condition: Tensor, x: Any, y: Any) -> Tensor | None:
    """For a small eager tensor and a number, off the tape, in one call of NumPy. Otherwise None."""
    tensor, number = (x, y) if type(x) is Tensor else (y, x)
    if state.trace is not None or state.has_devices or type(number) not in (int, float):
        return None
    mask, array = condition.refresh().value, tensor.refresh().value
    if type(mask) is not np.ndarray or type(array) is not np.ndarray:
        return None
    if (
        mask.dtype != dtypes.bool_
        or mask.shape != array.shape
        or mask.size >= native.primitive_size
    ):
        return None
    if tensor.requires_grad and state.grad_enabled:
        return None
    other = dtypes.scalar(number, array.dtype)
    found = np.where(mask, array, other) if tensor is x else np.where(mask, other, array)
    return Tensor(np.asarray(found, order="C"))


def is_chosen(candidate: Tensor, extreme: Tensor) -> Tensor:
    """Where a maximum or a minimum may have come from: an equal element, or a NaN."""
    return equal(candidate, extreme) | not_equal(candidate, candidate)

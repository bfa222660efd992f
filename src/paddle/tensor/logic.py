"""Comparisons, and logic on truth values and on bits."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle._core.aliases import aliased, input_alias, input_and_other
from paddle._core.handle import Handle, require_tensors
from paddle._ops import elementwise as ops, pointwise, reduction
from paddle.tensor._results import deliver

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "allclose",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "eq",
    "equal",
    "equal_all",
    "ge",
    "greater",
    "greater_equal",
    "greater_than",
    "gt",
    "is_tensor",
    "isclose",
    "isin",
    "le",
    "less",
    "less_equal",
    "less_than",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "lt",
    "ne",
    "not_equal",
]


@input_and_other
def equal(
    x: Tensor, y: Tensor | float, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x == y` for each pair of elements."""
    require_tensors("equal", x)
    return deliver(ops.equal(x, y), out)


@input_and_other
def not_equal(
    x: Tensor, y: Tensor | float, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x != y` for each pair of elements."""
    require_tensors("not_equal", x)
    return deliver(ops.not_equal(x, y), out)


@input_and_other
def less_than(
    x: Tensor, y: Tensor | float, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x < y` for each pair of elements."""
    require_tensors("less_than", x)
    return deliver(ops.less_than(x, y), out)


@input_and_other
def less_equal(
    x: Tensor, y: Tensor | float, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x <= y` for each pair of elements."""
    require_tensors("less_equal", x)
    return deliver(ops.less_equal(x, y), out)


@input_and_other
def greater_than(
    x: Tensor, y: Tensor | float, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x > y` for each pair of elements."""
    require_tensors("greater_than", x)
    return deliver(ops.greater_than(x, y), out)


@input_and_other
def greater_equal(
    x: Tensor, y: Tensor | float, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x >= y` for each pair of elements."""
    require_tensors("greater_equal", x)
    return deliver(ops.greater_equal(x, y), out)


@input_and_other
def logical_and(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Whether both elements are not zero."""
    return deliver(ops.logical_and(x, y), out)


@input_and_other
def logical_or(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Whether either element is not zero."""
    return deliver(ops.logical_or(x, y), out)


@input_and_other
def logical_xor(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Whether exactly one of the elements is not zero."""
    return deliver(ops.logical_xor(x, y), out)


@input_alias
def logical_not(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Whether each element is zero."""
    return deliver(ops.logical_not(x), out)


@input_and_other
def bitwise_and(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x & y`, for integers or bools."""
    require_tensors("bitwise_and", x, y)
    return deliver(ops.bitwise_and(x, y), out)


@input_and_other
def bitwise_or(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x | y`, for integers or bools."""
    require_tensors("bitwise_or", x, y)
    return deliver(ops.bitwise_or(x, y), out)


@input_and_other
def bitwise_xor(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x ^ y`, for integers or bools."""
    require_tensors("bitwise_xor", x, y)
    return deliver(ops.bitwise_xor(x, y), out)


@input_alias
def bitwise_not(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`~x`, for integers or bools."""
    return deliver(ops.bitwise_not(x), out)


@aliased(obj="x")
def is_tensor(x: object) -> bool:
    """Whether `x` is a Tensor."""
    return isinstance(x, Handle)


def bitwise_left_shift(
    x: Tensor,
    y: Tensor,
    is_arithmetic: bool = True,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`x << y`. A shift that is negative, or as long as the dtype, gives 0."""
    return deliver(pointwise.bitwise_left_shift(x, y, is_arithmetic), out)


def bitwise_right_shift(
    x: Tensor,
    y: Tensor,
    is_arithmetic: bool = True,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`x >> y`. Copies of the sign come in, or zeros unless the shift `is_arithmetic`."""
    return deliver(pointwise.bitwise_right_shift(x, y, is_arithmetic), out)


@input_and_other
def isclose(
    x: Tensor,
    y: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Whether `abs(x - y) <= atol + rtol * abs(y)`, for each pair of elements."""
    return pointwise.isclose(x, y, rtol, atol, equal_nan)


@input_and_other
def allclose(
    x: Tensor,
    y: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Whether `isclose` holds everywhere."""
    return reduction.all_true(isclose(x, y, rtol, atol, equal_nan), None, False)


def equal_all(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Whether the shapes and all the elements are equal."""
    return pointwise.equal_all(x, y)


@aliased(elements="x", test_elements="test_x")
def isin(
    x: Tensor,
    test_x: Tensor,
    assume_unique: bool = False,
    invert: bool = False,
    name: str | None = None,
) -> Tensor:
    """Whether each element of `x` is among those of `test_x`, or with `invert` is not."""
    return pointwise.isin(x, test_x, invert)


eq = equal
ne = not_equal
lt = less = less_than
le = less_equal
gt = greater = greater_than
ge = greater_equal
bitwise_invert = bitwise_not

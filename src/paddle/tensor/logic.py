"""Comparisons, and logic on truth values and on bits."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle._core.handle import Handle, require_tensors
from paddle._ops import elementwise as ops
from paddle.tensor._results import deliver

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "equal",
    "greater_equal",
    "greater_than",
    "is_tensor",
    "less_equal",
    "less_than",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "not_equal",
]


def equal(
    x: Tensor, y: Tensor | float, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x == y` for each pair of elements."""
    require_tensors("equal", x)
    return deliver(ops.equal(x, y), out)


def not_equal(
    x: Tensor, y: Tensor | float, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x != y` for each pair of elements."""
    require_tensors("not_equal", x)
    return deliver(ops.not_equal(x, y), out)


def less_than(
    x: Tensor, y: Tensor | float, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x < y` for each pair of elements."""
    require_tensors("less_than", x)
    return deliver(ops.less_than(x, y), out)


def less_equal(
    x: Tensor, y: Tensor | float, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x <= y` for each pair of elements."""
    require_tensors("less_equal", x)
    return deliver(ops.less_equal(x, y), out)


def greater_than(
    x: Tensor, y: Tensor | float, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x > y` for each pair of elements."""
    require_tensors("greater_than", x)
    return deliver(ops.greater_than(x, y), out)


def greater_equal(
    x: Tensor, y: Tensor | float, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x >= y` for each pair of elements."""
    require_tensors("greater_equal", x)
    return deliver(ops.greater_equal(x, y), out)


def logical_and(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Whether both elements are not zero."""
    return deliver(ops.logical_and(x, y), out)


def logical_or(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Whether either element is not zero."""
    return deliver(ops.logical_or(x, y), out)


def logical_xor(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Whether exactly one of the elements is not zero."""
    return deliver(ops.logical_xor(x, y), out)


def logical_not(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Whether each element is zero."""
    return deliver(ops.logical_not(x), out)


def bitwise_and(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x & y`, for integers or bools."""
    require_tensors("bitwise_and", x, y)
    return deliver(ops.bitwise_and(x, y), out)


def bitwise_or(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x | y`, for integers or bools."""
    require_tensors("bitwise_or", x, y)
    return deliver(ops.bitwise_or(x, y), out)


def bitwise_xor(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x ^ y`, for integers or bools."""
    require_tensors("bitwise_xor", x, y)
    return deliver(ops.bitwise_xor(x, y), out)


def bitwise_not(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`~x`, for integers or bools."""
    return deliver(ops.bitwise_not(x), out)


def is_tensor(x: object) -> bool:
    """Whether `x` is a Tensor."""
    return isinstance(x, Handle)

"""Elementwise functions of one tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle._ops import elementwise as ops
from paddle.tensor._results import deliver

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "abs",
    "ceil",
    "cos",
    "erf",
    "exp",
    "expm1",
    "floor",
    "log",
    "log1p",
    "neg",
    "reciprocal",
    "round",
    "rsqrt",
    "sign",
    "sin",
    "sqrt",
    "square",
    "tanh",
    "trunc",
]


def abs(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The absolute value of each element."""
    return deliver(ops.absolute(x), out)


def ceil(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Each element rounded up."""
    return deliver(ops.ceil(x), out)


def floor(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Each element rounded down."""
    return deliver(ops.floor(x), out)


def trunc(input: Tensor, name: str | None = None) -> Tensor:
    """Each element rounded towards zero."""
    return ops.trunc(input)


def round(
    x: Tensor, decimals: int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Each element rounded to `decimals` places. Halves go to the even neighbour."""
    return deliver(ops.round_to(x, decimals), out)


def cos(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The cosine of each element, in radians."""
    return deliver(ops.cos(x), out)


def sin(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The sine of each element, in radians."""
    return deliver(ops.sin(x), out)


def erf(x: Tensor, name: str | None = None) -> Tensor:
    """The error function of each element."""
    return ops.erf(x)


def exp(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """e to the power of each element."""
    return deliver(ops.exp(x), out)


def expm1(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """`exp(x) - 1`, accurate also near zero."""
    return deliver(ops.expm1(x), out)


def log(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The natural logarithm of each element."""
    return deliver(ops.log(x), out)


def log1p(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """`log(1 + x)`, accurate also near zero."""
    return deliver(ops.log1p(x), out)


def neg(x: Tensor, name: str | None = None) -> Tensor:
    """`-x`."""
    return ops.neg(x)


def reciprocal(x: Tensor, name: str | None = None) -> Tensor:
    """`1 / x`."""
    return ops.reciprocal(x)


def rsqrt(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """`1 / sqrt(x)`."""
    return deliver(ops.rsqrt(x), out)


def sqrt(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The square root of each element."""
    return deliver(ops.sqrt(x), out)


def sigmoid(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    return deliver(ops.sigmoid(x), out)


def sign(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """-1, 0 or 1 by the sign of each element. NaN stays NaN."""
    return deliver(ops.sign(x), out)


def square(x: Tensor, name: str | None = None) -> Tensor:
    """`x * x`."""
    return ops.square(x)


def tanh(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The hyperbolic tangent of each element."""
    return deliver(ops.tanh(x), out)

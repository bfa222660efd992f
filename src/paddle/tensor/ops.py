"""The common functions of one tensor that keep its shape."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle._core.aliases import input_alias
from paddle._core.dtype import DTypeLike, to_engine
from paddle._core.handle import unwrap
from paddle._ops import elementwise as ops, neural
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
    "sigmoid",
    "sign",
    "sin",
    "softmax",
    "sqrt",
    "square",
    "tanh",
    "trunc",
]


@input_alias
def abs(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The absolute value of each element."""
    return deliver(ops.absolute(x), out)


@input_alias
def ceil(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Each element rounded up."""
    return deliver(ops.ceil(x), out)


@input_alias
def floor(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Each element rounded down."""
    return deliver(ops.floor(x), out)


def trunc(input: Tensor, name: str | None = None) -> Tensor:
    """Each element rounded towards zero."""
    return ops.trunc(input)


@input_alias
def round(
    x: Tensor, decimals: int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Each element rounded to `decimals` places. Halves go to the even neighbour."""
    return deliver(ops.round_to(x, decimals), out)


@input_alias
def cos(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The cosine of each element, in radians."""
    return deliver(ops.cos(x), out)


@input_alias
def sin(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The sine of each element, in radians."""
    return deliver(ops.sin(x), out)


@input_alias
def erf(x: Tensor, name: str | None = None) -> Tensor:
    """The error function of each element."""
    return ops.erf(x)


@input_alias
def exp(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """e to the power of each element."""
    return deliver(ops.exp(x), out)


@input_alias
def expm1(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """`exp(x) - 1`, accurate also near zero."""
    return deliver(ops.expm1(x), out)


@input_alias
def log(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The natural logarithm of each element."""
    return deliver(ops.log(x), out)


@input_alias
def log1p(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """`log(1 + x)`, accurate also near zero."""
    return deliver(ops.log1p(x), out)


@input_alias
def neg(x: Tensor, name: str | None = None) -> Tensor:
    """`-x`."""
    return ops.neg(x)


@input_alias
def reciprocal(x: Tensor, name: str | None = None) -> Tensor:
    """`1 / x`."""
    return ops.reciprocal(x)


@input_alias
def rsqrt(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """`1 / sqrt(x)`."""
    return deliver(ops.rsqrt(x), out)


@input_alias
def sqrt(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The square root of each element."""
    return deliver(ops.sqrt(x), out)


@input_alias
def sigmoid(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    return deliver(ops.sigmoid(x), out)


@input_alias
def sign(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """-1, 0 or 1 by the sign of each element. NaN stays NaN."""
    return deliver(ops.sign(x), out)


@input_alias
def square(x: Tensor, name: str | None = None) -> Tensor:
    """`x * x`."""
    return ops.square(x)


@input_alias
def tanh(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The hyperbolic tangent of each element."""
    return deliver(ops.tanh(x), out)


def softmax(
    input: Tensor,
    dim: int | None = None,
    dtype: DTypeLike | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """PyTorch's softmax. Without `dim`, it is along axis 0 of a rank of 0, 1 or 3, and else 1."""
    dim = int(unwrap(input, "softmax").ndim not in (0, 1, 3)) if dim is None else dim
    return deliver(
        neural.softmax(input if dtype is None else ops.cast(input, to_engine(dtype)), dim), out
    )

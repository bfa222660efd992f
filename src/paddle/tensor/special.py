"""Special functions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle._core.aliases import input_alias, input_and_other
from paddle._ops import special

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "digamma",
    "erfinv",
    "gammainc",
    "gammaincc",
    "gammaln",
    "i0",
    "i0e",
    "i1",
    "i1e",
    "lgamma",
    "logit",
    "multigammaln",
    "polygamma",
    "sinc",
]


@input_alias
def erfinv(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse of `erf`."""
    return special.erfinv(x)


@input_alias
def lgamma(x: Tensor, name: str | None = None) -> Tensor:
    """The logarithm of the absolute value of the gamma function."""
    return special.lgamma(x)


@input_alias
def digamma(x: Tensor, name: str | None = None) -> Tensor:
    """The derivative of `lgamma`."""
    return special.digamma(x)


@input_alias
def i0(x: Tensor, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind and order 0."""
    return special.i0(x)


@input_alias
def i0e(x: Tensor, name: str | None = None) -> Tensor:
    """`i0(x) * exp(-abs(x))`."""
    return special.i0e(x)


@input_alias
def i1(x: Tensor, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind and order 1."""
    return special.i1(x)


@input_alias
def i1e(x: Tensor, name: str | None = None) -> Tensor:
    """`i1(x) * exp(-abs(x))`."""
    return special.i1e(x)


@input_alias
def sinc(x: Tensor, name: str | None = None) -> Tensor:
    """`sin(pi * x) / (pi * x)`, which is 1 at zero."""
    return special.sinc(x)


@input_alias
def gammaln(x: Tensor, name: str | None = None) -> Tensor:
    """The same as `lgamma`."""
    return special.lgamma(x)


@input_and_other
def gammainc(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The regularised lower incomplete gamma function of shape `x`, at `y`."""
    return special.gammainc(x, y)


@input_and_other
def gammaincc(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`1 - gammainc(x, y)`."""
    return special.gammaincc(x, y)


def polygamma(x: Tensor, n: int, name: str | None = None) -> Tensor:
    """Derivative number `n` of `digamma`."""
    return special.polygamma(x, n)


def multigammaln(x: Tensor, p: int, name: str | None = None) -> Tensor:
    """The logarithm of the gamma function of `p` dimensions."""
    return special.multigammaln(x, p)


@input_alias
def logit(x: Tensor, eps: float | None = None, name: str | None = None) -> Tensor:
    """`log(x / (1 - x))`, with `x` first kept `eps` away from 0 and 1."""
    return special.logit(x, eps)

"""The less common elementwise functions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from oarlock.base import dtypes
from paddle._core.aliases import aliased, input_alias, input_and_other
from paddle._core.handle import unwrap
from paddle._ops import elementwise, pointwise
from paddle.tensor._results import deliver

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "copysign",
    "fmax",
    "fmin",
    "frac",
    "frexp",
    "gcd",
    "heaviside",
    "isneginf",
    "isposinf",
    "isreal",
    "lcm",
    "ldexp",
    "lerp",
    "log2",
    "log10",
    "logaddexp",
    "nan_to_num",
    "negative",
    "nextafter",
    "positive",
    "sgn",
    "signbit",
    "stanh",
]


@input_alias
def log2(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The logarithm to base 2."""
    return deliver(elementwise.log2(x), out)


@input_alias
def log10(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The logarithm to base 10."""
    return deliver(elementwise.log10(x), out)


@input_alias
def negative(x: Tensor, name: str | None = None) -> Tensor:
    """`-x`."""
    return elementwise.neg(x)


@input_alias
def sgn(x: Tensor, name: str | None = None) -> Tensor:
    """`sign`, and for a complex number its direction."""
    return elementwise.sign(x)


@input_alias
def frac(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """`x - trunc(x)`."""
    return deliver(pointwise.frac(x), out)


@input_alias
def signbit(x: Tensor, name: str | None = None) -> Tensor:
    """Whether the sign of each element is negative, as that of -0.0 is."""
    return pointwise.signbit(x)


@input_alias
def isposinf(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is infinity."""
    return pointwise.isposinf(x)


@input_alias
def isneginf(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is minus infinity."""
    return pointwise.isneginf(x)


@input_alias
def isreal(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element has no imaginary part."""
    return pointwise.isreal(x)


@input_and_other
def fmax(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`maximum`, in which NaN loses."""
    return pointwise.fmax(x, y)


@input_and_other
def fmin(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`minimum`, in which NaN loses."""
    return pointwise.fmin(x, y)


@input_and_other
def heaviside(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """0 where `x` is negative, `y` where it is zero, and 1 where it is positive."""
    return pointwise.heaviside(x, y)


@input_and_other
def logaddexp(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`log(exp(x) + exp(y))`, without overflow."""
    return pointwise.logaddexp(x, y)


@input_and_other
def nextafter(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The float next to `x` in the direction of `y`."""
    return pointwise.nextafter(x, y)


@input_and_other
def ldexp(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`x * 2 ** y`."""
    return pointwise.ldexp(x, y)


@input_and_other
def gcd(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The greatest common divisor."""
    return pointwise.gcd(x, y)


@input_and_other
def lcm(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The least common multiple."""
    return pointwise.lcm(x, y)


def positive(x: Tensor, name: str | None = None) -> Tensor:
    """`+x`, which is `x` itself."""
    if unwrap(x, "positive").dtype == dtypes.bool_:
        raise TypeError("positive: x must hold numbers, but is bool.")
    return x


@input_and_other
def copysign(x: Tensor, y: Tensor | float, name: str | None = None) -> Tensor:
    """The size of `x` with the sign of `y`."""
    return pointwise.copysign(x, y)


def frexp(x: Tensor, name: str | None = None) -> tuple[Tensor, Tensor]:
    """A fraction whose size is from 0.5 up to 1, and the power of two that makes it `x`."""
    fraction, exponent = pointwise.frexp(x)
    return fraction, exponent


def stanh(
    x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159, name: str | None = None
) -> Tensor:
    """`scale_b * tanh(scale_a * x)`."""
    return pointwise.stanh(x, scale_a, scale_b)


@aliased(input="x", end="y")
def lerp(x: Tensor, y: Tensor, weight: Tensor | float, name: str | None = None) -> Tensor:
    """`x + weight * (y - x)`."""
    return pointwise.lerp(x, y, weight)


@input_alias
def nan_to_num(
    x: Tensor,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    name: str | None = None,
) -> Tensor:
    """`x` with NaN and the infinities replaced, the latter by default with the extreme floats."""
    return pointwise.nan_to_num(x, nan, posinf, neginf)

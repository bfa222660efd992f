"""The tangent, the hyperbolic functions, their inverses, and angles."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle._core.aliases import input_alias, input_and_other
from paddle._ops import elementwise, pointwise
from paddle.tensor._results import deliver

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cosh",
    "deg2rad",
    "hypot",
    "rad2deg",
    "sinh",
    "tan",
]


@input_alias
def tan(x: Tensor, name: str | None = None) -> Tensor:
    """The tangent of each element, in radians."""
    return elementwise.tan(x)


@input_alias
def asin(x: Tensor, name: str | None = None) -> Tensor:
    """The angle from -pi/2 to pi/2 whose sine each element is."""
    return elementwise.asin(x)


@input_alias
def acos(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The angle from 0 to pi whose cosine each element is."""
    return deliver(elementwise.acos(x), out)


@input_alias
def atan(x: Tensor, name: str | None = None) -> Tensor:
    """The angle from -pi/2 to pi/2 whose tangent each element is."""
    return elementwise.atan(x)


@input_alias
def sinh(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The hyperbolic sine of each element."""
    return deliver(elementwise.sinh(x), out)


@input_alias
def cosh(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The hyperbolic cosine of each element."""
    return deliver(elementwise.cosh(x), out)


@input_alias
def asinh(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse of `sinh`."""
    return elementwise.asinh(x)


@input_alias
def acosh(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `cosh`."""
    return deliver(elementwise.acosh(x), out)


@input_alias
def atanh(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `tanh`."""
    return deliver(elementwise.atanh(x), out)


@input_alias
def deg2rad(x: Tensor, name: str | None = None) -> Tensor:
    """Degrees as radians."""
    return pointwise.deg2rad(x)


@input_alias
def rad2deg(x: Tensor, name: str | None = None) -> Tensor:
    """Radians as degrees."""
    return pointwise.rad2deg(x)


@input_and_other
def atan2(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The angle from -pi to pi whose tangent is `x / y`, in the quadrant of their signs."""
    return pointwise.atan2(x, y)


@input_and_other
def hypot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`sqrt(x * x + y * y)`, without overflow."""
    return pointwise.hypot(x, y)

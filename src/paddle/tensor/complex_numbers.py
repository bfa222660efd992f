"""Complex tensors and their parts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle._ops import complex_numbers as ops
from paddle._ops.elementwise import multiply
from paddle.tensor._results import deliver
from paddle.tensor.ops import cos, sin

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "angle",
    "as_complex",
    "as_real",
    "complex",
    "conj",
    "imag",
    "polar",
    "real",
    "view_as_complex",
    "view_as_real",
]


def real(x: Tensor, name: str | None = None) -> Tensor:
    """A view of the real parts of a complex tensor."""
    return ops.real(x)


def imag(x: Tensor, name: str | None = None) -> Tensor:
    """A view of the imaginary parts of a complex tensor."""
    return ops.imag(x)


def conj(x: Tensor, name: str | None = None) -> Tensor:
    """The complex conjugate. A real tensor is copied."""
    return ops.conj(x)


def angle(x: Tensor, name: str | None = None) -> Tensor:
    """Each element's angle from the positive real axis, from -pi to pi."""
    return ops.angle(x)


def complex(
    real: Tensor, imag: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`real + imag * 1j`, of two float32 or two float64 tensors that broadcast."""
    return deliver(ops.from_parts(real, imag), out)


def polar(
    abs: Tensor, angle: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The complex numbers with the given magnitudes and angles."""
    return complex(multiply(cos(angle), abs), multiply(sin(angle), abs), out=out)


def as_real(x: Tensor, name: str | None = None) -> Tensor:
    """A view of a complex tensor with each element's two parts along a new last axis."""
    return ops.as_real(x)


def as_complex(x: Tensor, name: str | None = None) -> Tensor:
    """The pairs along the last axis as complex numbers. It is a view if `x` is contiguous."""
    return ops.as_complex(x)


def view_as_real(input: Tensor) -> Tensor:
    """See `as_real`."""
    return ops.as_real(input)


def view_as_complex(input: Tensor) -> Tensor:
    """See `as_complex`."""
    return ops.as_complex(input)

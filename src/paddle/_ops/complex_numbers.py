"""Ops that take complex numbers apart and put them together."""

import math

from oarlock.base import dtypes
from oarlock.core.tensor import Tensor
from oarlock.primitives import arithmetic, complex_parts
from oarlock.primitives.conversion import copy
from oarlock.primitives.logic import select
from oarlock.primitives.movement import broadcast, common_shape
from oarlock.trace.contiguity import is_contiguous
from paddle._core.promotion import to_inexact
from paddle._ops.table import op

real = op("real")(lambda x: complex_parts.real_part(x) if x.dtype in dtypes.COMPLEX else copy(x))
imag = op("imag")(complex_parts.imaginary_part)
as_real = op("as_real")(complex_parts.as_pairs)


@op("as_complex")
def as_complex(x: Tensor) -> Tensor:
    return complex_parts.from_pairs(x if is_contiguous(x) else copy(x))


@op("conj")
def conj(x: Tensor) -> Tensor:
    return complex_parts.conjugate(x) if x.dtype in dtypes.COMPLEX else copy(x)


@op("complex", tensors=2)
def from_parts(real: Tensor, imaginary: Tensor) -> Tensor:
    shape = common_shape(real.shape, imaginary.shape)
    return complex_parts.from_parts(broadcast(real, shape), broadcast(imaginary, shape))


@op("angle")
def angle(x: Tensor) -> Tensor:
    if x.dtype in dtypes.COMPLEX:
        return complex_parts.phase(x)
    x = to_inexact(x)
    # The sign keeps NaN.
    return select(x < 0, math.pi, arithmetic.sign(x) * 0)

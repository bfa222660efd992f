"""Real numbers from complex ones. A cast gives the real part."""

import numpy as np

from oarlock.base import dtypes
from oarlock.core.primitive import Primitive
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.primitives.conversion import cast
from oarlock.primitives.logic import equal, select


def _part_type(x: TensorType) -> TensorType:
    assert x.dtype in dtypes.COMPLEX
    return TensorType(x.shape, np.finfo(x.dtype).dtype)


def real_part(x: Tensor) -> Tensor:
    return cast(x, _part_type(x.type).dtype)


imaginary_part = Primitive(
    "imaginary_part",
    infer=_part_type,
    numpy=lambda x: x.imag.copy(),
    gradients={"x": lambda grad, like: cast(grad, like.dtype) * 1j},
)

magnitude = Primitive(
    "magnitude",
    infer=_part_type,
    numpy=np.abs,
    gradients={"x": lambda grad, x: cast(grad, x.dtype) * direction(x)},
)


def direction(x: Tensor) -> Tensor:
    """`x` scaled to magnitude 1. Zero stays zero."""
    length = magnitude(x)
    return x / cast(select(equal(length, 0), 1, length), x.dtype)

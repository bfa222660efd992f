"""Dropout. The mask is drawn apart from its use, so that the gradient need not draw it again."""

from collections.abc import Sequence

from oarlock.base import dtypes
from oarlock.base.dims import Shape
from oarlock.composites import random
from oarlock.composites.composite import Composite
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.logic import select

#: What SELU tends to for very negative inputs.
_SATURATION = -1.7580993408473766


@Composite
def kept(key: Tensor, *, shape: Shape, rate: float) -> Tensor:
    """True, but for a fraction `rate` of the elements."""
    return random.uniform(key, shape=shape, dtype=dtypes.float32) >= rate


@Composite
def dropout(x: Tensor, mask: Tensor, *, factor: float) -> Tensor:
    return select(mask, cast(widened(x) * factor, x.dtype), 0)


@dropout.define_gradient
def _dropout_gradient(
    grads: Sequence[Tensor], operands: Sequence[Tensor], results: Sequence[Tensor], *, factor: float
) -> Sequence[Tensor | None]:
    return [dropout(grads[0], operands[1], factor=factor), None]


@Composite
def alpha_dropout(x: Tensor, mask: Tensor, *, rate: float) -> Tensor:
    """Dropped elements saturate, and then a mean of 0 and a variance of 1 are restored."""
    factor = ((1 - rate) * (1 + rate * _SATURATION**2)) ** -0.5
    return cast((select(mask, widened(x), _SATURATION) - _SATURATION * rate) * factor, x.dtype)

"""The ops of neural networks."""

from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.errors import ArgumentError
from oarlock.composites import activations, normalization, random
from oarlock.core.tensor import Tensor
from oarlock.primitives import sources
from oarlock.primitives.conversion import cast, copy
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.logic import select
from oarlock.primitives.movement import reshape
from paddle._ops.arguments import to_axes, to_axis, to_dims, to_number
from paddle._ops.creation import generator
from paddle._ops.reduction import matrix_product
from paddle._ops.table import Op, op


def _floats(x: Tensor) -> Tensor:
    require_dtype(x.dtype, dtypes.FLOATS)
    return x


def _along_axis(name: str, composite: Any) -> Op:
    @op(name)
    def apply(x: Tensor, axis: Any) -> Tensor:
        along = to_axis(axis, _floats(x).ndim)
        if x.ndim == 0:
            return reshape(composite(reshape(x, (1,)), axis=0), ())
        return composite(x, axis=along)

    return apply


softmax = _along_axis("softmax", activations.softmax)
log_softmax = _along_axis("log_softmax", activations.log_softmax)
relu = op("relu")(activations.relu)
silu = op("silu")(lambda x: activations.silu(_floats(x)))
gelu = op("gelu")(lambda x, approximate: activations.gelu(_floats(x), approximate=approximate))


@op("linear", tensors=2)
def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = matrix_product(x, weight)
    return product if bias is None else product + bias


@op("layer_norm")
def layer_norm(x: Tensor, scale: Any, bias: Any, shape: Any, epsilon: float) -> list[Tensor]:
    """The result, and the mean and variance of each row."""
    shape = to_dims(shape)
    first_axis = _floats(x).ndim - len(shape)
    if not shape or first_axis < 0 or x.shape[first_axis:] != shape:
        raise ArgumentError(
            f"x must end with normalized_shape, {dims.show(shape)}, but is {dims.show(x.shape)}."
        )

    def fitted(name: str, given: Any, default: int) -> Tensor:
        if given is None:
            return sources.full(shape, default, x.dtype)
        if type(given) is not Tensor or dims.product(given.shape) != dims.product(shape):
            found = dims.show(given.shape) if type(given) is Tensor else type(given).__name__
            raise ArgumentError(f"the {name} must be a {dims.show(shape)} tensor, but is {found}.")
        return reshape(_floats(given), shape)

    out, *moments = normalization.layer_norm(
        *(x, fitted("weight", scale, 1), fitted("bias", bias, 0)),
        first_axis=first_axis,
        epsilon=float(epsilon),
    )
    return [out, *(reshape(moment, x.shape[:first_axis]) for moment in moments)]


@op("dropout")
def dropout(x: Tensor, p: Any, axis: Any, training: bool, upscale: bool) -> Tensor:
    p = float(to_number(p))
    if not 0 <= p <= 1:
        raise ArgumentError(f"p must be from 0 to 1, but is {p}.")
    if not training or p == 0:
        return copy(x) if upscale else x * (1 - p)
    axes = to_axes(axis, _floats(x).ndim)
    shape = tuple(size if number in axes else 1 for number, size in enumerate(x.shape))
    kept = random.uniform(generator.next_key(), shape=shape, dtype=dtypes.float32) >= p
    wide = cast(x, dtypes.computed_in(x.dtype))
    return select(kept, cast(wide * (1 / (1 - p)), x.dtype) if upscale and p < 1 else x, 0)

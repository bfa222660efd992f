"""The ops of neural networks."""

from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.errors import ArgumentError, PromotionError
from oarlock.composites import activations, dropping
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import cast, copy, stop_gradient, widened
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.movement import reshape, transpose
from paddle._ops.arguments import to_axes, to_axis, to_number
from paddle._ops.reduction import matrix_product
from paddle._ops.sampling import generator
from paddle._ops.table import Op, op


def floats(x: Tensor) -> Tensor:
    """`x`, which must hold real floats."""
    require_dtype(x.dtype, dtypes.FLOATS)
    return x


def scaled_gradient(x: Tensor, factor: Any) -> Tensor:
    """`x`, whose gradient is multiplied by `factor`."""
    return stop_gradient(x) + (x - stop_gradient(x)) * factor


def _along_axis(name: str, composite: Any) -> Op:
    @op(name)
    def apply(x: Tensor, axis: Any) -> Tensor:
        along = to_axis(axis, floats(x).ndim)
        if x.ndim == 0:
            return reshape(composite(reshape(x, (1,)), axis=0), ())
        return composite(x, axis=along)

    return apply


softmax = _along_axis("softmax", activations.softmax)
log_softmax = _along_axis("log_softmax", activations.log_softmax)
relu = op("relu")(activations.relu)
silu = op("silu")(lambda x: activations.silu(floats(x)))
gelu = op("gelu")(lambda x, approximate: activations.gelu(floats(x), approximate=approximate))


@op("linear", tensors=2)
def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = matrix_product(x, weight)
    return product if bias is None else product + bias


def _rate(p: Any) -> float:
    p = to_number(p)
    if not isinstance(p, int | float):
        raise PromotionError(f"p must be a number, but is {type(p).__name__}.")
    if not 0 <= p <= 1:
        raise ArgumentError(f"p must be from 0 to 1, but is {p}.")
    return float(p)


def _mask_shape(x: Tensor, axis: Any) -> dims.Shape:
    axes = to_axes(axis, floats(x).ndim)
    return tuple(size if number in axes else 1 for number, size in enumerate(x.shape))


@op("dropout")
def dropout(x: Tensor, p: Any, axis: Any, training: bool, upscale: bool) -> Tensor:
    p = _rate(p)
    if not training or p == 0:
        return copy(x) if upscale else x * (1 - p)
    kept = dropping.kept(generator.next_key(), shape=_mask_shape(x, axis), rate=p)
    return dropping.dropout(x, kept, factor=1 / (1 - p) if upscale and p < 1 else 1.0)


@op("alpha_dropout")
def alpha_dropout(x: Tensor, p: Any, axis: Any, training: bool) -> Tensor:
    p, shape = _rate(p), _mask_shape(x, axis)
    if not training or p == 0:
        return copy(x)
    if p == 1:
        return x * 0
    return dropping.alpha_dropout(
        x, dropping.kept(generator.next_key(), shape=shape, rate=p), rate=p
    )


@op("bilinear", tensors=3)
def bilinear(x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if (
        (x1.ndim, x2.ndim, weight.ndim) != (2, 2, 3)
        or x1.shape[0] != x2.shape[0]
        or weight.shape[1:] != (x1.shape[1], x2.shape[1])
    ):
        found = ", ".join(dims.show(tensor.shape) for tensor in (x1, x2, weight))
        raise ArgumentError(f"the shapes must be [n, i], [n, j] and [out, i, j], but are {found}.")
    (count, _), (outputs, first, second) = x1.shape, weight.shape
    table = reshape(transpose(widened(weight), (1, 0, 2)), (first, outputs * second))
    partial = reshape(matrix_product(widened(floats(x1)), table), (count, outputs, second))
    product = matrix_product(partial, reshape(widened(x2), (count, second, 1)))
    result = reshape(product, (count, outputs))
    return cast(result if bias is None else result + widened(bias), x1.dtype)

"""Normalisation. Scales and biases have the rank of `x`, and broadcast to it."""

from collections.abc import Sequence

from oarlock.base import dims
from oarlock.composites.composite import Composite, rounded_once
from oarlock.core.tensor import Tensor
from oarlock.primitives.arithmetic import sqrt
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.reduction import count_along, mean, total

Tensors = Sequence[Tensor]


def _summed_as(terms: Tensor, like: Tensor) -> Tensor:
    axes = [axis for axis, size in enumerate(like.shape) if dims.same(size, 1)]
    return cast(total(terms, axes), like.dtype)


@Composite
def standardize(
    x: Tensor, scale: Tensor, bias: Tensor, *, axes: tuple[int, ...], epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The result, and the mean and variance with size one on the normalised axes."""
    wide = widened(x)
    centre = mean(wide, axes)
    variance = mean((wide - centre) * (wide - centre), axes)
    normal = (wide - centre) * (1 / sqrt(variance + epsilon))
    out = normal * cast(scale, wide.dtype) + cast(bias, wide.dtype)
    return cast(out, x.dtype), centre, variance


@standardize.define_gradient
def _standardize_gradient(
    grads: Sequence[Tensor | None],
    operands: Tensors,
    results: Tensors,
    *,
    axes: tuple[int, ...],
    epsilon: float,
) -> Sequence[Tensor | None]:
    x, scale, bias = operands
    grad, centre_grad, variance_grad = grads
    centred = widened(x) - results[1]
    x_grad = centred * 0 if grad is None else None
    scale_grad = bias_grad = None
    if grad is not None:
        grad = widened(grad)
        inverse_deviation = 1 / sqrt(results[2] + epsilon)
        normal = centred * inverse_deviation
        scaled = grad * cast(scale, grad.dtype)
        x_grad = (scaled - mean(scaled, axes) - normal * mean(scaled * normal, axes)) * (
            inverse_deviation
        )
        scale_grad, bias_grad = _summed_as(grad * normal, scale), _summed_as(grad, bias)
    assert x_grad is not None
    if centre_grad is not None:
        x_grad = x_grad + centre_grad / count_along(x, axes)
    if variance_grad is not None:
        x_grad = x_grad + centred * (variance_grad * 2 / count_along(x, axes))
    return cast(x_grad, x.dtype), scale_grad, bias_grad


@rounded_once
def standardize_by(
    x: Tensor, scale: Tensor, bias: Tensor, centre: Tensor, variance: Tensor, *, epsilon: float
) -> Tensor:
    """With a given mean and variance."""
    return (x - centre) * (scale / sqrt(variance + epsilon)) + bias


@Composite
def rms_norm(x: Tensor, scale: Tensor, *, axes: tuple[int, ...], epsilon: float) -> Tensors:
    """The result, and the reciprocal of the root mean square."""
    wide = widened(x)
    inverse = 1 / sqrt(mean(wide * wide, axes) + epsilon)
    return cast(wide * inverse * cast(scale, wide.dtype), x.dtype), inverse

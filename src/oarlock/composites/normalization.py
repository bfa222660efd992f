"""Normalisation over the trailing axes."""

from collections.abc import Sequence

from oarlock.composites.composite import Composite
from oarlock.core.tensor import Tensor
from oarlock.primitives.arithmetic import sqrt
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.movement import reshape
from oarlock.primitives.reduction import count_along, mean, total

Tensors = Sequence[Tensor]


@Composite
def layer_norm(
    x: Tensor, scale: Tensor, bias: Tensor, *, first_axis: int, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The result, and the mean and variance with size one on the normalised axes."""
    axes = tuple(range(first_axis, x.ndim))
    wide = widened(x)
    centre = mean(wide, axes)
    variance = mean((wide - centre) * (wide - centre), axes)
    normal = (wide - centre) * (1 / sqrt(variance + epsilon))
    out = normal * cast(scale, wide.dtype) + cast(bias, wide.dtype)
    return cast(out, x.dtype), centre, variance


@layer_norm.define_gradient
def _layer_norm_gradient(
    grads: Sequence[Tensor | None],
    operands: Tensors,
    results: Tensors,
    *,
    first_axis: int,
    epsilon: float,
) -> Sequence[Tensor | None]:
    x, scale, bias = operands
    grad, centre_grad, variance_grad = grads
    rows, axes = tuple(range(first_axis)), tuple(range(first_axis, x.ndim))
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
        scale_grad = cast(reshape(total(grad * normal, rows), scale.shape), scale.dtype)
        bias_grad = cast(reshape(total(grad, rows), bias.shape), bias.dtype)
    assert x_grad is not None
    if centre_grad is not None:
        x_grad = x_grad + centre_grad / count_along(x, axes)
    if variance_grad is not None:
        x_grad = x_grad + centred * (variance_grad * 2 / count_along(x, axes))
    return cast(x_grad, x.dtype), scale_grad, bias_grad

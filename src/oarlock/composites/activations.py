"""Activation functions."""

import math
from collections.abc import Sequence

from oarlock.composites.composite import Composite
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import cast, stop_gradient, widened
from oarlock.primitives.logic import select
from oarlock.primitives.reduction import greatest, total
from oarlock.primitives.transcendental import erf, exp, log, logistic, tanh

Tensors = Sequence[Tensor]


def _shifted(x: Tensor, axis: int) -> Tensor:
    """`x` less its maximum, which keeps `exp` finite and changes neither softmax nor its slope."""
    wide = widened(x)
    return wide if x.shape[axis] == 0 else wide - stop_gradient(greatest(wide, [axis]))


@Composite
def softmax(x: Tensor, *, axis: int) -> Tensor:
    weights = exp(_shifted(x, axis))
    return cast(weights * (1 / total(weights, [axis])), x.dtype)


@softmax.define_gradient
def _softmax_gradient(grads: Tensors, operands: Tensors, results: Tensors, *, axis: int) -> Tensors:
    grad, out = widened(grads[0]), widened(results[0])
    return [cast(out * (grad - total(grad * out, [axis])), grads[0].dtype)]


@Composite
def log_softmax(x: Tensor, *, axis: int) -> Tensor:
    shifted = _shifted(x, axis)
    return cast(shifted - log(total(exp(shifted), [axis])), x.dtype)


@log_softmax.define_gradient
def _log_softmax_gradient(
    grads: Tensors, operands: Tensors, results: Tensors, *, axis: int
) -> Tensors:
    grad, out = widened(grads[0]), widened(results[0])
    return [cast(grad - exp(out) * total(grad, [axis]), grads[0].dtype)]


@Composite
def gelu(x: Tensor, *, approximate: bool) -> Tensor:
    wide = widened(x)
    if approximate:
        odd_part = tanh((wide + wide * wide * wide * 0.044715) * math.sqrt(2 / math.pi))
    else:
        odd_part = erf(wide * math.sqrt(0.5))
    return cast(wide * 0.5 * (odd_part + 1), x.dtype)


@Composite
def silu(x: Tensor) -> Tensor:
    wide = widened(x)
    return cast(wide * logistic(wide), x.dtype)


@Composite
def relu(x: Tensor) -> Tensor:
    return select(x > 0, x, 0)


@relu.define_gradient
def _relu_gradient(grads: Tensors, operands: Tensors, results: Tensors) -> Tensors:
    return [select(results[0] > 0, grads[0], 0)]

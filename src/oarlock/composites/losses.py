"""The loss of each element, or of each row of class scores."""

from collections.abc import Sequence

from oarlock.composites.activations import log_softmax, softmax
from oarlock.composites.composite import Composite, rounded_once
from oarlock.composites.rectifiers import soft_positive
from oarlock.core.tensor import Tensor
from oarlock.primitives.arithmetic import absolute, maximum
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.indexing import coordinates, take_along_p
from oarlock.primitives.logic import equal, select
from oarlock.primitives.transcendental import exp, log

Tensors = Sequence[Tensor]

#: The least that the logarithm of a probability counts as, in binary cross entropy.
_LEAST_LOG = -100


@rounded_once
def squared_error(x: Tensor, target: Tensor) -> Tensor:
    gap = x - target
    return gap * gap


@rounded_once
def absolute_error(x: Tensor, target: Tensor) -> Tensor:
    return absolute(x - target)


@rounded_once
def huber(x: Tensor, target: Tensor, *, delta: float) -> Tensor:
    gap = x - target
    return select(absolute(gap) <= delta, gap * gap * 0.5, (absolute(gap) - delta * 0.5) * delta)


def _bounded_log(x: Tensor) -> Tensor:
    is_zero = equal(x, 0)
    return maximum(select(is_zero, _LEAST_LOG, log(select(is_zero, 1, x))), _LEAST_LOG)


@rounded_once
def binary_cross_entropy(p: Tensor, target: Tensor) -> Tensor:
    return (target - 1) * _bounded_log(1 - p) - target * _bounded_log(p)


@rounded_once
def logistic_loss(logit: Tensor, target: Tensor, positive_weight: Tensor) -> Tensor:
    return (1 - target) * logit + (target * (positive_weight - 1) + 1) * soft_positive(-logit)


@rounded_once
def kl_divergence(log_p: Tensor, target: Tensor, *, is_log: bool) -> Tensor:
    if is_log:
        return exp(target) * (target - log_p)
    is_absent = target <= 0
    return select(is_absent, 0, target * (log(select(is_absent, 1, target)) - log_p))


@Composite
def cross_entropy(logits: Tensor, labels: Tensor, *, axis: int) -> Tensor:
    """`labels` are valid int64 classes, and have size one on the axis."""
    return cast(
        -take_along_p(log_softmax.body(widened(logits), axis=axis), labels, axis=axis), logits.dtype
    )


@cross_entropy.define_gradient
def _cross_entropy_gradient(
    grads: Tensors, operands: Tensors, results: Tensors, *, axis: int
) -> Sequence[Tensor | None]:
    logits, labels = operands
    shares = softmax.body(widened(logits), axis=axis)
    slopes = select(equal(coordinates(logits.shape, axis), labels), shares - 1, shares)
    return cast(slopes * widened(grads[0]), logits.dtype), None

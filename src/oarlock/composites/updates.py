"""The update rules of optimizers. Each maps a weight and its state to their next values.

A rule's operands are the weight, its gradient, the state, and then the hyperparameters, which are
0-d tensors so that a new value needs no new kernel. It gives the weight and the state, in order.
"""

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.base import dtypes
from oarlock.base.dtypes import DType
from oarlock.composites.portable import (
    Portable,
    absolute,
    cast,
    copy,
    maximum,
    minimum,
    nonzero_rows,
    power,
    select,
    sign,
    single,
    sqrt,
    summed,
)
from oarlock.core.tensor import Tensor

Tensors = Sequence[Tensor]


def _update(rule: Callable[..., Tensors]) -> Portable:
    """The composite of a rule, which sees all its operands in float32 or float64.

    Every one takes these attributes. The gradient is multiplied by `rescale`. A `penalty` of "l1"
    or "l2" is then added, with one more operand for its coefficient. With `lazy`, rows that have
    no gradient stay as they are. With `narrow`, a last result is the weight in that dtype.
    """

    def body(
        weight: Tensor,
        grad: Tensor,
        *operands: Tensor,
        rescale: float = 1.0,
        penalty: str = "",
        lazy: bool = False,
        narrow: DType | None = None,
        **attributes: Any,
    ) -> Tensors:
        dtype, given = dtypes.computed_in(weight.dtype), (weight, grad, *operands)
        wide, slope, *rest = [x if x.dtype is dtype else cast(x, dtype) for x in given]
        if rescale != 1:
            slope = slope * rescale
        if penalty:
            slope = slope + rest.pop() * (sign(wide) if penalty == "l1" else wide)
        pairs = zip(rule(wide, slope, *rest, **attributes), (weight, *operands), strict=False)
        results = []
        for new, old in pairs:
            new = cast(new, old.dtype)
            if lazy and old.ndim == 2:
                new = select(nonzero_rows(grad), new, old)
            results.append(new)
        return results if narrow is None else [*results, cast(results[0], narrow)]

    body.__name__ = rule.__name__
    return Portable(body)


def _average(old: Tensor, new: Tensor, keep: Tensor) -> Tensor:
    return keep * old + (1 - keep) * new


def _norm(x: Tensor) -> Tensor:
    return sqrt(summed(x * x))


@_update
def sgd(weight: Tensor, grad: Tensor, rate: Tensor) -> Tensors:
    return (weight - rate * grad,)


@_update
def momentum(
    weight: Tensor, grad: Tensor, velocity: Tensor, rate: Tensor, keep: Tensor, *, nesterov: bool
) -> Tensors:
    velocity = keep * velocity + grad
    return weight - rate * (grad + keep * velocity if nesterov else velocity), velocity


@_update
def averaged_sgd(
    weight: Tensor, grad: Tensor, recent: Tensor, oldest: Tensor, rate: Tensor, count: Tensor
) -> Tensors:
    """`recent` is the sum of the last `count` gradients, in which `grad` replaces `oldest`."""
    recent = recent - oldest + grad
    return weight - rate / count * recent, recent, copy(grad)


@_update
def rprop(weight: Tensor, grad: Tensor, previous: Tensor, steps: Tensor, *rest: Tensor) -> Tensors:
    least, most, shrink, grow = rest
    agreement = grad * previous
    steps = select(agreement > 0, steps * grow, select(agreement < 0, steps * shrink, steps))
    steps = minimum(maximum(steps, least), most)
    grad = select(agreement < 0, 0, grad)
    return weight - sign(grad) * steps, grad, steps


@_update
def adagrad(
    weight: Tensor, grad: Tensor, squares: Tensor, rate: Tensor, epsilon: Tensor
) -> Tensors:
    squares = squares + grad * grad
    return weight - rate * grad / (sqrt(squares) + epsilon), squares


@_update
def adadelta(weight: Tensor, grad: Tensor, second: Tensor, moves: Tensor, *rest: Tensor) -> Tensors:
    rate, rho, epsilon = rest
    second = _average(second, grad * grad, rho)
    move = sqrt((moves + epsilon) / (second + epsilon)) * grad
    return weight - rate * move, second, _average(moves, move * move, rho)


@_update
def rmsprop(
    weight: Tensor, grad: Tensor, velocity: Tensor, second: Tensor, *rest: Tensor
) -> Tensors:
    """The centred form has one more state, the mean gradient."""
    *means, rate, rho, epsilon, keep = rest
    second = _average(second, grad * grad, rho)
    means = [_average(mean, grad, rho) for mean in means]
    variance = second - means[0] * means[0] if means else second
    velocity = keep * velocity + rate * grad / sqrt(variance + epsilon)
    return weight - velocity, velocity, second, *means


@_update
def adam(
    weight: Tensor, grad: Tensor, first: Tensor, second: Tensor, *rest: Tensor, decays: bool = False
) -> Tensors:
    """AMSGrad has one more state, the greatest second moment. The powers are this step's.

    With `decays`, the weight first shrinks by the rate times one more operand.
    """
    *peaks, power1, power2, rate, beta1, beta2, epsilon = rest[:-1] if decays else rest
    if decays:
        weight = weight * (1 - rate * rest[-1])
    first, second = _average(first, grad, beta1), _average(second, grad * grad, beta2)
    peaks = [maximum(peak, second) for peak in peaks]
    correction = sqrt(1 - single(power2))
    direction = first / (sqrt(peaks[0] if peaks else second) + epsilon * correction)
    weight = weight - rate * correction / (1 - single(power1)) * direction
    return weight, first, second, *peaks, power1 * beta1, power2 * beta2


@_update
def adamax(weight: Tensor, grad: Tensor, first: Tensor, peak: Tensor, *rest: Tensor) -> Tensors:
    power1, rate, beta1, beta2, epsilon = rest
    first, peak = _average(first, grad, beta1), maximum(beta2 * peak + epsilon, absolute(grad))
    return weight - rate / (1 - single(power1)) * (first / peak), first, peak, power1 * beta1


@_update
def lamb(
    weight: Tensor, grad: Tensor, first: Tensor, second: Tensor, *rest: Tensor, adapts: bool
) -> Tensors:
    power1, power2, rate, beta1, beta2, epsilon, decay = rest
    first, second = _average(first, grad, beta1), _average(second, grad * grad, beta2)
    spread = sqrt(second / (1 - single(power2))) + epsilon
    direction = first / (1 - single(power1)) / spread + decay * weight
    if adapts:
        size, length = _norm(weight), _norm(direction)
        rate = rate * select((size > 0) & (length > 0), size / length, 1)
    return weight - rate * direction, first, second, power1 * beta1, power2 * beta2


@_update
def nadam(weight: Tensor, grad: Tensor, *rest: Tensor) -> Tensors:
    """`fading` is 0.96 to the number of steps, and `product` that of every step's momentum."""
    fading, power2, product, first, second, rate, beta1, beta2, epsilon, decay = rest
    fading, power2 = fading * 0.96, power2 * beta2
    half = 0.5 * power(fading, decay)
    keep, next_keep = beta1 * (1 - half), beta1 * (1 - half * power(0.96, decay))
    product = product * keep
    first, second = _average(first, grad, beta1), _average(second, grad * grad, beta2)
    ahead = next_keep * first / (1 - product * next_keep) + (1 - keep) * grad / (1 - product)
    weight = weight - rate * ahead / (sqrt(second / (1 - power2)) + epsilon)
    return weight, fading, power2, product, first, second


@_update
def radam(weight: Tensor, grad: Tensor, *rest: Tensor) -> Tensors:
    """After t steps `shortfall` is `t * power2 / (1 - power2)`, so t itself is not needed."""
    power1, power2, shortfall, first, second, rate, beta1, beta2, epsilon = rest
    power1, power2 = power1 * beta1, power2 * beta2
    shortfall = (shortfall * (beta2 - power2) + power2) / (1 - power2)
    first, second = _average(first, grad, beta1), _average(second, grad * grad, beta2)
    longest = 2 / (1 - beta2) - 1
    length = longest - 2 * shortfall
    ratio = (length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length)
    factor = select(length > 5, sqrt(ratio) * sqrt(1 - power2) / (sqrt(second) + epsilon), 1)
    return weight - rate * first / (1 - power1) * factor, power1, power2, shortfall, first, second

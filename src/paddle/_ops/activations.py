"""Activation ops other than the most common."""

from typing import Any

from oarlock.base import dims
from oarlock.base.errors import ArgumentError, AssertedError
from oarlock.composites import activations, random, rectifiers
from oarlock.composites.composite import Composite
from oarlock.core.tensor import Tensor
from oarlock.primitives.arithmetic import maximum
from oarlock.primitives.conversion import cast, stop_gradient, widened
from oarlock.primitives.indexing import coordinates
from oarlock.primitives.logic import equal, select
from oarlock.primitives.movement import flattened, narrow, replaced, reshape
from oarlock.primitives.reduction import greatest, least
from oarlock.primitives.transcendental import log
from paddle._ops.arguments import to_axis, to_number
from paddle._ops.neural import floats
from paddle._ops.sampling import generator
from paddle._ops.table import Op, op


def _activation(name: str, composite: Composite, *attributes: str) -> Op:
    @op(name)
    def apply(x: Tensor, *values: Any) -> Tensor:
        numbers = (float(to_number(value)) for value in values)
        return composite(floats(x), **dict(zip(attributes, numbers, strict=True)))

    return apply


leaky_relu = _activation("leaky_relu", rectifiers.leaky_relu, "slope")
elu = _activation("elu", rectifiers.elu, "alpha")
celu = _activation("celu", rectifiers.elu, "alpha", "width")
selu = _activation("selu", rectifiers.elu, "alpha", "scale")
hardtanh = _activation("hardtanh", rectifiers.hardtanh, "low", "high")
relu6 = _activation("relu6", rectifiers.hardtanh, "low", "high")
hardsigmoid = _activation("hardsigmoid", rectifiers.hardsigmoid, "slope", "offset")
hardswish = _activation("hardswish", rectifiers.hardswish)
hardshrink = _activation("hardshrink", rectifiers.hardshrink, "threshold")
softshrink = _activation("softshrink", rectifiers.softshrink, "threshold")
thresholded_relu = _activation(
    "thresholded_relu", rectifiers.thresholded_relu, "threshold", "value"
)
tanhshrink = _activation("tanh_shrink", rectifiers.tanhshrink)
softsign = _activation("softsign", rectifiers.softsign)
softplus = _activation("softplus", rectifiers.softplus, "beta", "threshold")
log_sigmoid = _activation("logsigmoid", rectifiers.log_sigmoid)
mish = _activation("mish", rectifiers.mish)


@op("prelu", tensors=2)
def prelu(x: Tensor, slopes: Tensor, channels_last: bool) -> Tensor:
    count, axis = dims.product(slopes.shape), x.ndim - 1 if channels_last else 1
    if slopes.ndim > 1 or not (count == 1 or (x.ndim > 1 and x.shape[axis] == count)):
        raise AssertedError(
            "the weight must have one slope, or one for each channel, but it is "
            f"{dims.show(slopes.shape)} and x is {dims.show(x.shape)}."
        )
    shape = () if count == 1 else replaced((1,) * x.ndim, axis, count)
    return rectifiers.prelu(floats(x), reshape(slopes, shape))


@op("rrelu")
def rrelu(x: Tensor, lower: float, upper: float, training: bool) -> Tensor:
    if not 0 <= lower <= upper <= 1:
        raise ArgumentError(
            f"0 <= lower <= upper <= 1 must hold, but they are {lower} and {upper}."
        )
    if not training:
        return rectifiers.leaky_relu(floats(x), slope=(lower + upper) / 2)
    draws = random.uniform(generator.next_key(), shape=x.shape, dtype=widened(floats(x)).dtype)
    return rectifiers.prelu(x, draws * (upper - lower) + lower)


def _halves(x: Tensor, axis: Any) -> tuple[Tensor, Tensor]:
    along = to_axis(axis, floats(x).ndim)
    if x.ndim == 0 or x.shape[along] % 2 != 0:
        raise ArgumentError(f"axis {axis} must have an even size, but x is {dims.show(x.shape)}.")
    half = x.shape[along] // 2
    return narrow(x, along, 0, half), narrow(x, along, half, half)


glu = op("glu")(lambda x, axis: rectifiers.gated(*_halves(x, axis)))


@op("swiglu")
def swiglu(x: Tensor, y: Tensor | None) -> Tensor:
    return rectifiers.swiglu(*(_halves(x, -1) if y is None else (floats(x), y)))


@op("maxout")
def maxout(x: Tensor, groups: int, axis: Any) -> Tensor:
    along = to_axis(axis, floats(x).ndim)
    if x.ndim == 0 or groups < 1 or x.shape[along] % groups != 0:
        raise ArgumentError(f"{groups} must divide axis {axis} of x, {dims.show(x.shape)}.")
    count = x.shape[along] // groups
    grouped = reshape(x, replaced(x.shape, along, count, groups))
    return reshape(greatest(grouped, [along + 1]), replaced(x.shape, along, count))


@op("gumbel_softmax")
def gumbel_softmax(x: Tensor, temperature: float, hard: bool, axis: Any) -> Tensor:
    if not temperature > 0:
        raise ArgumentError(f"the temperature must be positive, but is {temperature}.")
    along, wide = to_axis(axis, x.ndim), widened(floats(x if x.ndim else flattened(x)))
    draws = random.uniform(generator.next_key(), shape=wide.shape, dtype=wide.dtype)
    noisy = wide - log(-log(maximum(draws, 2.0**-100)))
    shares = activations.softmax(noisy / temperature, axis=along)
    if hard:
        places = coordinates(wide.shape, along)
        first = least(select(equal(noisy, greatest(noisy, [along])), places, 2**62), [along])
        shares = cast(equal(places, first), wide.dtype) + (shares - stop_gradient(shares))
    return reshape(cast(shares, x.dtype), x.shape)

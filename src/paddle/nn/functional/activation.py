"""Activation functions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle._core.aliases import aliased, input_alias, input_and_dim
from paddle._core.dtype import DTypeLike, to_engine
from paddle._ops import activations, elementwise, neural
from paddle.tensor._results import deliver, in_place, in_place_form

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "celu",
    "elu",
    "elu_",
    "gelu",
    "glu",
    "gumbel_softmax",
    "hardshrink",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "hardtanh_",
    "leaky_relu",
    "leaky_relu_",
    "log_sigmoid",
    "log_softmax",
    "logsigmoid",
    "maxout",
    "mish",
    "prelu",
    "relu",
    "relu6",
    "relu_",
    "rrelu",
    "selu",
    "silu",
    "softmax",
    "softmax_",
    "softplus",
    "softshrink",
    "softsign",
    "swiglu",
    "swish",
    "tanhshrink",
    "thresholded_relu",
    "thresholded_relu_",
]


@input_alias
def relu(x: Tensor, name: str | None = None) -> Tensor:
    """`x` where it is positive, and 0 elsewhere."""
    return neural.relu(x)


@input_alias
def gelu(x: Tensor, approximate: bool | str = False, name: str | None = None) -> Tensor:
    """`x` times the normal distribution function of `x`, or its approximation by tanh."""
    if approximate not in (True, False, "tanh", "none"):
        raise ValueError(
            f"gelu: approximate must be a bool, 'tanh' or 'none', but is {approximate!r}."
        )
    return neural.gelu(x, approximate in (True, "tanh"))


@input_alias
def silu(x: Tensor, inplace: bool = False, name: str | None = None) -> Tensor:
    """`x * sigmoid(x)`."""
    return in_place("silu", neural.silu, x) if inplace else neural.silu(x)


def swish(x: Tensor, name: str | None = None) -> Tensor:
    """The same as `silu`."""
    return neural.silu(x)


@input_and_dim
def softmax(
    x: Tensor,
    axis: int = -1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`exp(x)`, scaled to sum to 1 along `axis`."""
    return deliver(neural.softmax(_in_dtype(x, dtype), axis), out)


@input_and_dim
def log_softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    return neural.log_softmax(_in_dtype(x, dtype), axis)


def _in_dtype(x: Tensor, dtype: DTypeLike | None) -> Tensor:
    return x if dtype is None else elementwise.cast(x, to_engine(dtype))


@input_alias
def relu6(x: Tensor, name: str | None = None) -> Tensor:
    """`relu`, up to 6."""
    return activations.relu6(x, 0, 6)


@input_alias
def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """`x` where it is positive, and `negative_slope * x` elsewhere."""
    return activations.leaky_relu(x, negative_slope)


@input_alias
def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    return activations.elu(x, alpha)


@input_alias
def celu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x / alpha) - 1)` elsewhere."""
    if alpha == 0:
        raise ZeroDivisionError("celu: alpha must not be 0.")
    return activations.celu(x, alpha, alpha)


@input_alias
def selu(
    x: Tensor,
    scale: float = 1.0507009873554805,
    alpha: float = 1.6732632423543772,
    name: str | None = None,
) -> Tensor:
    """`scale * elu(x, alpha)`."""
    if scale <= 1 or alpha < 0:
        raise ValueError(
            f"selu: scale must exceed 1 and alpha not be negative, not {scale}, {alpha}."
        )
    return activations.selu(x, alpha, scale)


@input_alias
def hardtanh(x: Tensor, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Tensor:
    """`clip`, whose slope at a bound is zero."""
    return activations.hardtanh(x, min, max)


@input_alias
def hardsigmoid(
    x: Tensor, slope: float = 0.1666667, offset: float = 0.5, name: str | None = None
) -> Tensor:
    """`slope * x + offset`, kept from 0 to 1."""
    return activations.hardsigmoid(x, slope, offset)


@input_alias
def hardswish(x: Tensor, name: str | None = None) -> Tensor:
    """`x * relu6(x + 3) / 6`."""
    return activations.hardswish(x)


@aliased(input="x", lambd="threshold")
def hardshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """`x` where its size exceeds `threshold`, and 0 elsewhere."""
    return activations.hardshrink(x, threshold)


@aliased(input="x", lambd="threshold")
def softshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """`x` moved towards zero by `threshold`, but not past it."""
    if threshold < 0:
        raise ValueError(f"softshrink: threshold must not be negative, but is {threshold}.")
    return activations.softshrink(x, threshold)


@input_alias
def thresholded_relu(
    x: Tensor, threshold: float = 1.0, value: float = 0.0, name: str | None = None
) -> Tensor:
    """`x` where it exceeds `threshold`, and `value` elsewhere."""
    return activations.thresholded_relu(x, threshold, value)


@input_alias
def tanhshrink(x: Tensor, name: str | None = None) -> Tensor:
    """`x - tanh(x)`."""
    return activations.tanhshrink(x)


@input_alias
def softsign(x: Tensor, name: str | None = None) -> Tensor:
    """`x / (1 + abs(x))`."""
    return activations.softsign(x)


@input_alias
def softplus(x: Tensor, beta: float = 1, threshold: float = 20, name: str | None = None) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` exceeds `threshold`."""
    return activations.softplus(x, beta, threshold)


@input_alias
def log_sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """The logarithm of `sigmoid`, without its underflow."""
    return activations.log_sigmoid(x)


@input_alias
def mish(x: Tensor, name: str | None = None) -> Tensor:
    """`x * tanh(softplus(x))`."""
    return activations.mish(x)


@input_alias
def prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """`leaky_relu` with a tensor of one slope, or of one for each channel."""
    return activations.prelu(x, weight, data_format[1:2] not in ("C", "c"))


@input_alias
def rrelu(
    x: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = True,
    name: str | None = None,
) -> Tensor:
    """`leaky_relu` with random slopes between two bounds, or outside training their mean."""
    return activations.rrelu(x, lower, upper, training)


@input_and_dim
def glu(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """The first half along `axis`, times the sigmoid of the second."""
    return activations.glu(x, axis)


@input_alias
def swiglu(x: Tensor, y: Tensor | None = None, name: str | None = None) -> Tensor:
    """`silu(x) * y`. Without `y`, they are the halves of `x` along its last axis."""
    return activations.swiglu(x, y)


@input_alias
def maxout(x: Tensor, groups: int, axis: int = 1, name: str | None = None) -> Tensor:
    """The maximum of each run of `groups` channels."""
    return activations.maxout(x, groups, axis)


@input_alias
def gumbel_softmax(
    x: Tensor, temperature: float = 1.0, hard: bool = False, axis: int = -1, name: str | None = None
) -> Tensor:
    """The softmax of `x` plus Gumbel noise. If `hard` it is one-hot, with the soft gradient."""
    return activations.gumbel_softmax(x, temperature, hard, axis)


logsigmoid = log_sigmoid
elu_ = in_place_form(elu)
hardtanh_ = in_place_form(hardtanh)
leaky_relu_ = in_place_form(leaky_relu)
relu_ = in_place_form(relu)
softmax_ = in_place_form(softmax)
thresholded_relu_ = in_place_form(thresholded_relu)

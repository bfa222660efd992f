"""Arithmetic, and reductions along axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from paddle._core.aliases import (
    aliased,
    input_alias,
    input_and_dim,
    input_and_other,
    only_in_compat,
)
from paddle._core.dtype import DTypeLike, optional_dtype
from paddle._core.handle import require_tensors
from paddle._core.static_mode import one_op
from paddle._ops import elementwise as ops, reduction
from paddle._ops.arguments import Axes
from paddle._ops.table import OPS
from paddle.tensor._calling import or_in_order
from paddle.tensor._results import deliver, in_place, in_place_form

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "add",
    "add_n",
    "all",
    "amax",
    "amin",
    "any",
    "clamp",
    "clip",
    "count_nonzero",
    "div",
    "divide",
    "floor_divide",
    "floor_mod",
    "increment",
    "isfinite",
    "isinf",
    "isnan",
    "logsumexp",
    "max",
    "maximum",
    "min",
    "minimum",
    "mod",
    "mul",
    "multiply",
    "multiply_",
    "nansum",
    "pow",
    "prod",
    "reduce_as",
    "remainder",
    "scale",
    "sub",
    "sub_",
    "subtract",
    "subtract_",
    "sum",
    "true_divide",
]


@input_and_other
def add(
    x: Tensor, y: Tensor, name: str | None = None, *, alpha: float = 1, out: Tensor | None = None
) -> Tensor:
    """`x + alpha * y`."""
    require_tensors("add", x, y)
    return deliver(ops.add(x, y if alpha == 1 else ops.multiply(y, alpha)), out)


@input_and_other
def subtract(
    x: Tensor, y: Tensor, name: str | None = None, *, alpha: float = 1, out: Tensor | None = None
) -> Tensor:
    """`x - alpha * y`."""
    require_tensors("subtract", x, y)
    return deliver(ops.subtract(x, y if alpha == 1 else ops.multiply(y, alpha)), out)


@input_and_other
def multiply(x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """`x * y`."""
    require_tensors("multiply", x, y)
    return deliver(ops.multiply(x, y), out)


@input_and_other
def divide(
    x: Tensor,
    y: Tensor,
    name: str | None = None,
    *,
    rounding_mode: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`x / y`, which `rounding_mode` may round: "floor" or "trunc"."""
    require_tensors("divide", x, y)
    modes = {None: ops.divide, "floor": ops.floor_divide, "trunc": ops.trunc_divide}
    if rounding_mode not in modes:
        raise ValueError(
            f"divide: rounding_mode must be None, 'floor' or 'trunc', but is {rounding_mode!r}."
        )
    return deliver(modes[rounding_mode](x, y), out)


@input_and_other
def floor_divide(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x / y`, rounded down."""
    require_tensors("floor_divide", x)
    return deliver(ops.floor_divide(x, y), out)


@input_and_other
def remainder(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x % y`, which has the sign of `y`. That may be a number."""
    require_tensors("remainder", x)
    return deliver(ops.remainder(x, y), out)


def true_divide(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`input / other`."""
    return divide(input, other, out=out)


@input_and_other
def mul(
    x: Tensor, y: Tensor | float, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x * y`, where `y` may be a number."""
    require_tensors("mul", x)
    return deliver(ops.multiply(x, y), out)


sub = subtract
div = divide
floor_mod = mod = remainder


@aliased(input="x", exponent="y")
def pow(
    x: Tensor, y: Tensor | float, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x` to the power of `y`."""
    require_tensors("pow", x)
    return deliver(ops.power(x, y), out)


@input_and_other
def maximum(x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The greater of each pair of elements. NaN wins."""
    require_tensors("maximum", x, y)
    return deliver(ops.maximum(x, y), out)


@input_and_other
def minimum(x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The lesser of each pair of elements. NaN wins."""
    require_tensors("minimum", x, y)
    return deliver(ops.minimum(x, y), out)


def add_n(inputs: Tensor | Sequence[Tensor], name: str | None = None) -> Tensor:
    """The sum of tensors that have one shape and dtype."""
    return ops.add_n(inputs)


def scale(
    x: Tensor,
    scale: float | Tensor = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`x * scale + bias` or `(x + bias) * scale`, and then the activation named `act`."""
    if act not in (None, "relu", "sigmoid", "tanh"):
        raise ValueError(f"scale: act must be 'relu', 'sigmoid' or 'tanh', but is {act!r}.")
    result = ops.scale(x, scale, bias, bias_after_scale)
    return result if act is None else OPS[act](result)


@input_alias
def clip(
    x: Tensor,
    min: Any = None,
    max: Any = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`x`, with elements outside the bounds moved to them."""
    return deliver(ops.clip(x, min, max), out)


@input_alias
def isnan(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is NaN."""
    return ops.isnan(x)


@input_alias
def isinf(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is infinite."""
    return ops.isinf(x)


@input_alias
def isfinite(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is neither NaN nor infinite."""
    return ops.isfinite(x)


@input_and_other
def add_(x: Tensor, y: Tensor, name: str | None = None, *, alpha: float = 1) -> Tensor:
    """`add`, in place."""
    return in_place("add_", lambda a, b: add(a, b, alpha=alpha), x, y)


@input_and_other
def subtract_(x: Tensor, y: Tensor, name: str | None = None, *, alpha: float = 1) -> Tensor:
    """`subtract`, in place."""
    return in_place("subtract_", lambda a, b: subtract(a, b, alpha=alpha), x, y)


@input_and_other
def multiply_(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`multiply`, in place."""
    return in_place("multiply_", multiply, x, y)


def scale_(
    x: Tensor,
    scale: float | Tensor = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`scale`, in place."""
    return in_place("scale_", _scale, x, scale, bias, bias_after_scale, act)


_scale = scale
clamp = clip
sub_ = subtract_
mul_ = in_place_form(mul)


@one_op
def increment(x: Tensor, value: float = 1.0, name: str | None = None) -> Tensor:
    """Add `value` to a tensor of one element, in place."""
    require_tensors("increment", x)
    if x.size != 1:
        raise ValueError(f"increment: x must have one element, but is {list(x.shape)}.")
    return in_place("increment", _scale, x, 1, value)


@input_and_dim
@or_in_order(bool, "keepdim", "dtype", "name")
def sum(
    x: Tensor,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The sum along `axis`, or of all. int32 and bool are summed as int64.

    As in PyTorch, `keepdim` may come before `dtype`: `sum(x, 0, True)`.
    """
    return deliver(reduction.total(x, axis, keepdim, optional_dtype(dtype)), out)


@input_and_dim
def prod(
    x: Tensor,
    axis: Axes = None,
    keepdim: bool = False,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The product along `axis`, or of all."""
    return deliver(reduction.product(x, axis, keepdim, optional_dtype(dtype)), out)


@only_in_compat("input", "dim", "other")
def max(x: Tensor, axis: Axes = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    """The greatest element along `axis`, or of all. Ties share the gradient."""
    return reduction.greatest(x, axis, keepdim)


@only_in_compat("input", "dim", "other")
def min(x: Tensor, axis: Axes = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    """The least element along `axis`, or of all. Ties share the gradient."""
    return reduction.least(x, axis, keepdim)


@input_and_dim
def amax(
    x: Tensor,
    axis: Axes = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The same as `max`."""
    return deliver(reduction.greatest(x, axis, keepdim), out)


@input_and_dim
def amin(
    x: Tensor,
    axis: Axes = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The same as `min`."""
    return deliver(reduction.least(x, axis, keepdim), out)


@input_and_dim
def all(
    x: Tensor,
    axis: Axes = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Whether every element along `axis` is true."""
    return deliver(reduction.all_true(x, axis, keepdim), out)


@input_and_dim
def any(
    x: Tensor,
    axis: Axes = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Whether some element along `axis` is true."""
    return deliver(reduction.any_true(x, axis, keepdim), out)


@input_and_dim
def logsumexp(
    x: Tensor,
    axis: Axes = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`log(sum(exp(x)))`, without overflow."""
    return deliver(reduction.logsumexp(x, axis, keepdim), out)


def nansum(
    x: Tensor,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """`sum`, with NaN taken as zero."""
    return sum(reduction.without_nan(x), axis, dtype, keepdim)


@input_and_dim
def count_nonzero(
    x: Tensor, axis: Axes = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """How many elements along `axis`, or of all, are not zero."""
    require_tensors("count_nonzero", x)
    return sum(ops.not_equal(x, 0), axis, keepdim=keepdim)


def reduce_as(x: Tensor, target: Tensor, name: str | None = None) -> Tensor:
    """`x` summed to the shape of `target`, which must broadcast to that of `x`."""
    return reduction.reduce_as(x, target)

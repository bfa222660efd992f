"""Arithmetic, and reductions along axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from paddle._core.dtype import DTypeLike, optional_dtype
from paddle._core.handle import require_tensors
from paddle._ops import elementwise as ops, reduction
from paddle._ops.arguments import Axes
from paddle._ops.table import OPS
from paddle.tensor._results import deliver, in_place

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "add",
    "add_n",
    "all",
    "amax",
    "amin",
    "any",
    "clip",
    "divide",
    "floor_divide",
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
    "multiply",
    "multiply_",
    "pow",
    "prod",
    "remainder",
    "scale",
    "subtract",
    "subtract_",
    "sum",
]


def add(
    x: Tensor, y: Tensor, name: str | None = None, *, alpha: float = 1, out: Tensor | None = None
) -> Tensor:
    """`x + alpha * y`."""
    require_tensors("add", x, y)
    return deliver(ops.add(x, y if alpha == 1 else ops.multiply(y, alpha)), out)


def subtract(
    x: Tensor, y: Tensor, name: str | None = None, *, alpha: float = 1, out: Tensor | None = None
) -> Tensor:
    """`x - alpha * y`."""
    require_tensors("subtract", x, y)
    return deliver(ops.subtract(x, y if alpha == 1 else ops.multiply(y, alpha)), out)


def multiply(x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """`x * y`."""
    require_tensors("multiply", x, y)
    return deliver(ops.multiply(x, y), out)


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


def floor_divide(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x / y`, rounded down."""
    require_tensors("floor_divide", x, y)
    return deliver(ops.floor_divide(x, y), out)


def remainder(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x % y`, which has the sign of `y`."""
    require_tensors("remainder", x, y)
    return deliver(ops.remainder(x, y), out)


mod = remainder


def pow(
    x: Tensor, y: Tensor | float, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x` to the power of `y`."""
    require_tensors("pow", x)
    return deliver(ops.power(x, y), out)


def maximum(x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The greater of each pair of elements. NaN wins."""
    require_tensors("maximum", x, y)
    return deliver(ops.maximum(x, y), out)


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


def isnan(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is NaN."""
    return ops.isnan(x)


def isinf(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is infinite."""
    return ops.isinf(x)


def isfinite(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is neither NaN nor infinite."""
    return ops.isfinite(x)


def add_(x: Tensor, y: Tensor, name: str | None = None, *, alpha: float = 1) -> Tensor:
    """`add`, in place."""
    return in_place("add_", lambda a, b: add(a, b, alpha=alpha), x, y)


def subtract_(x: Tensor, y: Tensor, name: str | None = None, *, alpha: float = 1) -> Tensor:
    """`subtract`, in place."""
    return in_place("subtract_", lambda a, b: subtract(a, b, alpha=alpha), x, y)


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


def increment(x: Tensor, value: float = 1.0, name: str | None = None) -> Tensor:
    """Add `value` to a tensor of one element, in place."""
    require_tensors("increment", x)
    if x.size != 1:
        raise ValueError(f"increment: x must have one element, but is {list(x.shape)}.")
    return in_place("increment", _scale, x, 1, value)


def sum(
    x: Tensor,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The sum along `axis`, or of all. int32 and bool are summed as int64."""
    return deliver(reduction.total(x, axis, keepdim, optional_dtype(dtype)), out)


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


def max(x: Tensor, axis: Axes = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    """The greatest element along `axis`, or of all. Ties share the gradient."""
    return reduction.greatest(x, axis, keepdim)


def min(x: Tensor, axis: Axes = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    """The least element along `axis`, or of all. Ties share the gradient."""
    return reduction.least(x, axis, keepdim)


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

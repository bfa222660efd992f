"""Medians and quantiles."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from paddle._core.aliases import input_and_dim
from paddle._ops import order_statistics as ops
from paddle._ops.arguments import Axes
from paddle.tensor._results import deliver

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = ["median", "nanmedian", "nanquantile", "quantile"]


def _lower_by_alias(function: Callable[..., Any]) -> Callable[..., Any]:
    """A caller who uses PyTorch's names expects PyTorch's median."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) < 4 and kwargs.keys() & {"input", "dim"}:
            kwargs.setdefault("mode", "min")
        return function(*args, **kwargs)

    return call


@_lower_by_alias
@input_and_dim
def median(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The middle element along `axis`, or of all. Of two, "avg" takes the mean and "min" the lower.

    With "min" and an axis it also gives the positions. Any NaN makes the median NaN.
    """
    results = ops.median(x, axis, keepdim, mode, False)
    if axis is None or mode == "avg":
        return deliver(results[0], out)
    return tuple(map(deliver, results, out or (None, None)))


def nanmedian(
    x: Tensor, axis: Axes = None, keepdim: bool = False, mode: str = "avg", name: str | None = None
) -> Any:
    """`median` of the elements that are not NaN, along any axes."""
    results = ops.median(x, axis, keepdim, mode, True)
    is_one_axis = isinstance(axis, int) or getattr(axis, "ndim", None) == 0
    return tuple(results) if mode == "min" and is_one_axis else results[0]


@input_and_dim
def quantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: Axes = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The value that a share `q` of the elements lie below. Several shares make a first axis.

    Between two elements it is "linear", their "midpoint", or the "lower", "higher" or "nearest".
    """
    return deliver(ops.quantile(x, q, axis, keepdim, interpolation, False), out)


def nanquantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: Axes = None,
    keepdim: bool = False,
    interpolation: str = "linear",
) -> Tensor:
    """`quantile` of the elements that are not NaN."""
    return ops.quantile(x, q, axis, keepdim, interpolation, True)

"""Means and spreads."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle._core.aliases import input_and_dim
from paddle._core.dtype import DTypeLike, optional_dtype
from paddle._ops import creation, reduction
from paddle._ops.arguments import Axes
from paddle.tensor._results import deliver

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = ["mean", "nanmean", "numel", "std", "var"]


@input_and_dim
def mean(
    x: Tensor,
    axis: Axes = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The mean along `axis`, or of all. That of integers is truncated."""
    return deliver(reduction.mean(x, axis, keepdim, optional_dtype(dtype)), out)


@input_and_dim
def var(
    x: Tensor,
    axis: Axes = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    correction: float = 1,
    out: Tensor | None = None,
) -> Tensor:
    """The variance. Its divisor is the count less `correction`, or less 1 or 0 by `unbiased`."""
    if unbiased is not None and correction != 1:
        raise ValueError("var: give either unbiased or correction, not both.")
    correction = correction if unbiased is None else int(unbiased)
    return deliver(reduction.variance(x, axis, keepdim, correction, False), out)


@input_and_dim
def std(
    x: Tensor,
    axis: Axes = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The square root of the variance."""
    return reduction.variance(x, axis, keepdim, int(unbiased), True)


def numel(x: Tensor, name: str | None = None) -> Tensor:
    """The number of elements, as a 0-d int64 tensor."""
    return creation.numel(x)


def nanmean(x: Tensor, axis: Axes = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    """The mean of the elements that are not NaN."""
    return reduction.nanmean(x, axis, keepdim)

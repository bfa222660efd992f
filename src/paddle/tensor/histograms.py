"""Counting elements into bins."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from paddle._ops import histograms as ops

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = ["bincount", "histogram", "histogram_bin_edges", "histogramdd"]


def bincount(
    x: Tensor, weights: Tensor | None = None, minlength: int = 0, name: str | None = None
) -> Tensor:
    """How often each integer from 0 up is in a vector, or the sum of its `weights`."""
    return ops.bincount(x, weights, minlength)


def histogram(
    input: Tensor,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    weight: Tensor | None = None,
    density: bool = False,
    name: str | None = None,
) -> Tensor:
    """The count in each of some equal bins from `min` to `max`, by default the data's range."""
    return ops.histogram(input, weight, bins, min, max, density)


def histogram_bin_edges(
    input: Tensor, bins: int = 100, min: float = 0.0, max: float = 0.0, name: str | None = None
) -> Tensor:
    """The edges of the bins of `histogram`."""
    return ops.bin_edges(input, bins, min, max)


def histogramdd(
    x: Tensor,
    bins: Any = 10,
    ranges: Sequence[float] | None = None,
    density: bool = False,
    weights: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """The count of points, which are rows, in each cell of a grid, and the grid's edges.

    `bins` is a count, or for each coordinate a count or a vector of edges.
    """
    counts, *edges = ops.histogramdd(x, weights, bins, ranges, density)
    return counts, edges

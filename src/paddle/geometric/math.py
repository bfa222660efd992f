"""Reductions over runs of rows.

`segment_ids` has the sorted number of each row's run. A number that it skips gives a row of zeros.
"""

from __future__ import annotations

from paddle.geometric._pooling import segment_pool
from paddle.tensor.tensor import Tensor


def segment_sum(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """The sum of each run of rows."""
    return segment_pool(data, segment_ids, "sum")


def segment_mean(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """The mean of each run of rows."""
    return segment_pool(data, segment_ids, "mean")


def segment_min(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """The least elements of each run of rows. Ties share the gradient."""
    return segment_pool(data, segment_ids, "min")


def segment_max(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """The greatest elements of each run of rows. Ties share the gradient."""
    return segment_pool(data, segment_ids, "max")

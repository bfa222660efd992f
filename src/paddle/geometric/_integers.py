"""Reads the vectors that describe a graph."""

from __future__ import annotations

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from oarlock.core.tensor import read
from paddle._core.handle import unwrap
from paddle.tensor.tensor import Tensor


def integers(x: Tensor, name: str) -> Array:
    impl = unwrap(x, name)
    if impl.dtype not in dtypes.INTEGERS or (impl.ndim != 1 and impl.shape[1:] != (1,)):
        raise ValueError(f"{name} must be a vector of integers, but is {impl.type}.")
    return read(impl, "the structure of a graph is read").ravel()


def places_in_runs(counts: Array) -> Array:
    """0 up to the first count, then 0 up to the second, and so on."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)

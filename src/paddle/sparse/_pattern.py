"""Where the entries of a sparse tensor lie. That is worked out on the host, in NumPy."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from oarlock.base.dtypes import Array
from oarlock.base.state import state
from paddle.tensor.creation import to_tensor
from paddle.tensor.tensor import Tensor


def grouped(coordinates: Array) -> tuple[Array, Array]:
    """The distinct columns in order, and for each column which of those it is."""
    order = np.lexsort(coordinates[::-1]) if len(coordinates) else np.arange(coordinates.shape[1])
    ordered, is_new = coordinates[:, order], np.ones(len(order), bool)
    is_new[1:] = (ordered[:, 1:] != ordered[:, :-1]).any(0)
    groups = np.empty(len(order), np.int64)
    groups[order] = np.cumsum(is_new) - 1
    return ordered[:, is_new], groups


def beside(array: Array, other: Tensor) -> Tensor:
    """`array` where `other` is. A graph takes it as an input, so it is not compiled in."""
    with state.using(trace=None):
        return to_tensor(array, place=other.place)


@dataclasses.dataclass(frozen=True, eq=False)
class Pattern:
    """`coordinates` has a row for each of the leading axes of `shape`, and a column for each entry.

    A CSR tensor is held in the same way, with its entries in the order of their rows.
    """

    coordinates: Array
    shape: tuple[int, ...]
    is_csr: bool = False
    index_dtype: Any = np.int64
    #: Whether the entries are known to be distinct and in order.
    is_coalesced: bool = False

    @property
    def rank(self) -> int:
        return len(self.coordinates)

    @property
    def count(self) -> int:
        return int(self.coordinates.shape[1])

    @functools.cached_property
    def has_repeats(self) -> bool:
        return not self.is_coalesced and grouped(self.coordinates)[0].shape[1] < self.count

    def moved(self, coordinates: Array, shape: Any = None, is_coalesced: bool = False) -> Pattern:
        shape = self.shape if shape is None else tuple(map(int, shape))
        fits = max(shape[: len(coordinates)], default=0) - 1 <= np.iinfo(self.index_dtype).max
        dtype = self.index_dtype if fits else np.int64
        return Pattern(coordinates, shape, self.is_csr, dtype, is_coalesced)

    def offsets(self, axes: Any) -> Array:
        """Each entry's place if only these axes were there, and were flattened."""
        if math.prod(self.shape[axis] for axis in axes) >= 2**63:
            raise ValueError(f"The elements of {list(self.shape)} are too many to be numbered.")
        found = np.zeros(self.count, np.int64)
        for axis in axes:
            found = found * self.shape[axis] + self.coordinates[axis]
        return found

    @functools.cached_property
    def _kept(self) -> dict[Hashable, Tensor]:
        return {}

    def positions(self, axes: Any, other: Tensor) -> Tensor:
        """`offsets`, as a tensor that is kept for the next op on this pattern."""
        if (key := (tuple(axes), other._impl.device)) not in self._kept:
            self._kept[key] = beside(self.offsets(axes), other)
        return self._kept[key]

    def row_bounds(self) -> Array:
        """For each matrix in turn, where its rows begin and where the last one ends."""
        matrices, rows = math.prod(self.shape[:-2]), self.shape[-2]
        counts = np.bincount(self.offsets(range(self.rank - 1)), minlength=matrices * rows)
        return np.pad(counts.reshape(matrices, rows).cumsum(1), ((0, 0), (1, 0))).ravel()

    def __getstate__(self) -> dict[str, Any]:
        return {key: x for key, x in vars(self).items() if key != "_kept"}

"""Sparse tensors from their indices and values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.base.dtypes import Array
from paddle._core.accidents import explained
from paddle._core.dtype import DTypeLike
from paddle._core.place import PlaceLike
from paddle.sparse._pattern import Pattern
from paddle.sparse._tensor import SparseTensor
from paddle.tensor.creation import to_tensor
from paddle.tensor.tensor import Tensor


def _integers(given: Any, name: str, rank: int) -> Array:
    array = np.array(given)
    if array.ndim != rank:
        raise ValueError(f"{name} must be {rank}-D, but its shape is {list(array.shape)}.")
    if array.dtype.kind != "i" and array.size:
        raise TypeError(f"{name} must be signed integers, but is {array.dtype}.")
    if array.min(initial=0) < 0:
        raise ValueError(f"{name} must not be negative, but has {array.min()}.")
    return array if array.dtype.kind == "i" else array.astype(np.int64)


def _values(given: Any, dtype: DTypeLike | None, place: PlaceLike | None, stops: bool) -> Tensor:
    if not isinstance(given, Tensor):
        return to_tensor(given, dtype, place, stops)
    values = (given.detach() if stops else given).to(device=place, dtype=dtype)
    if not stops:
        values.stop_gradient = False
        if not values.is_leaf:
            values.retain_grads()
    return values


def _shape(given: Sequence[int] | None, coordinates: Array, values: Tensor) -> tuple[int, ...]:
    rank, count = coordinates.shape
    if values.shape[:1] != [count]:
        raise ValueError(f"There are {count} entries, but the values are {list(values.shape)}.")
    least = (*(coordinates.max(1, initial=-1) + 1).tolist(), *map(int, values.shape[1:]))
    shape = least if given is None else tuple(map(int, given))
    fits = len(shape) == len(least) and shape[rank:] == least[rank:]
    if not fits or any(size < needed for size, needed in zip(shape, least, strict=True)):
        raise ValueError(f"The entries need a shape of {list(least)}, but it is {list(shape)}.")
    return shape


@explained
def sparse_coo_tensor(
    indices: Any,
    values: Any,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool = True,
) -> Tensor:
    """A tensor with `values[n]` at `indices[:, n]`. By default `shape` is the least that fits.

    With `stop_gradient=False`, gradients reach a tensor that is given as `values`.
    """
    given, values = _integers(indices, "indices", 2), _values(values, dtype, place, stop_gradient)
    if not len(given):
        raise ValueError("indices must have a row for at least one axis.")
    coordinates = given.astype(np.int64, copy=False)
    pattern = Pattern(coordinates, _shape(shape, coordinates, values), False, given.dtype)
    return SparseTensor(pattern, values)


@explained
def sparse_csr_tensor(
    crows: Any,
    cols: Any,
    values: Any,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool = True,
) -> Tensor:
    """A matrix whose row `n` has the entries from `crows[n]` up to `crows[n + 1]`, or a batch.

    The three vectors of a batch are those of its matrices, one after another.
    """
    bounds, columns = _integers(crows, "crows", 1), _integers(cols, "cols", 1)
    values = _values(values, dtype, place, stop_gradient)
    if values.ndim != 1 or (shape is not None and len(shape) not in (2, 3)):
        raise ValueError("A CSR tensor has two or three axes, and a vector of values.")
    *batch, rows = [max(len(bounds) - 1, 0)] if shape is None else map(int, shape[:-1])
    if len(bounds) != (needed := math.prod(batch) * (rows + 1)):
        raise ValueError(f"crows must have {needed} elements, but has {len(bounds)}.")
    table = bounds.reshape(math.prod(batch), rows + 1).astype(np.int64)
    counts = np.diff(table)
    if table[:, 0].any() or (counts < 0).any() or counts.sum() != len(columns):
        raise ValueError(f"crows must rise from 0, and count {len(columns)} entries in all.")
    lines = np.repeat(np.arange(counts.size), counts.ravel())
    coordinates = np.array([*np.divmod(lines, max(rows, 1))[-1 - len(batch) :], columns], np.int64)
    shape = (rows, columns.max(initial=-1) + 1) if shape is None else shape
    pattern = Pattern(coordinates, _shape(shape, coordinates, values), True, bounds.dtype)
    return SparseTensor(pattern, values)

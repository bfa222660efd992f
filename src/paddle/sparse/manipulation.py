"""Functions that move entries, select them or add them up."""

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle._core.accidents import explained
from paddle._core.dtype import DTypeLike
from paddle._ops.arguments import to_axes, to_axis
from paddle.sparse._tensor import SparseTensor, merged, rearranged, sparse, taken
from paddle.tensor.tensor import Tensor


def coalesce(x: Tensor, name: str | None = None) -> Tensor:
    """`x` with its entries in order, and those that are repeated added up."""
    return sparse(x, "coalesce").coalesce()


@explained
def transpose(x: Tensor, perm: Sequence[int], name: str | None = None) -> Tensor:
    """`x` with its axes in the order of `perm`, in which the sparse ones must stay in front."""
    pattern = sparse(x, "transpose")._pattern
    order, rank = [to_axis(axis, x.ndim) for axis in perm], pattern.rank
    if sorted(order) != list(range(x.ndim)) or max(order[:rank]) >= rank:
        raise ValueError(
            f"transpose: {list(perm)} must order the {x.ndim} axes, with the {rank} sparse first."
        )
    values = x.values().transpose([0, *(axis - rank + 1 for axis in order[rank:])])
    moved = pattern.moved(pattern.coordinates[order[:rank]], [x.shape[axis] for axis in order])
    return rearranged(moved, values, "transpose")


@explained
def reshape(x: Tensor, shape: Sequence[int], name: str | None = None) -> Tensor:
    """A size of 0 keeps that of `x`, and one of -1 is worked out. Dense axes must stay."""
    pattern = sparse(x, "reshape")._pattern
    given, rest = list(map(int, shape)), list(pattern.shape[pattern.rank :])
    sizes = [x.shape[n] if size == 0 and n < x.ndim else size for n, size in enumerate(given)]
    if sizes.count(-1) == 1 and (others := -math.prod(sizes)):
        sizes[sizes.index(-1)] = x.size // others
    rank = len(sizes) - len(rest)
    if rank < 1 or min(sizes) < 0 or math.prod(sizes) != x.size or sizes[rank:] != rest:
        raise ValueError(
            f"reshape: {list(x.shape)}, of which {pattern.rank} axes are sparse, cannot be {given}."
        )
    offsets = pattern.offsets(range(pattern.rank))
    coordinates = np.array(np.unravel_index(offsets, [max(size, 1) for size in sizes[:rank]]))
    moved = pattern.moved(coordinates, sizes, pattern.is_coalesced)
    return rearranged(moved, x.values(), "reshape")


@explained
def slice(x: Tensor, axes: Any, starts: Any, ends: Any, name: str | None = None) -> Tensor:
    """The part from `starts` up to `ends` along `axes`. Bounds are as in Python."""
    pattern = sparse(x, "slice")._pattern
    if not len(axes) == len(starts) == len(ends):
        raise ValueError("slice: axes, starts and ends must have the same length.")
    spans = [range(size) for size in pattern.shape]
    for axis, start, end in zip(axes, starts, ends, strict=True):
        along = to_axis(int(axis), x.ndim)
        spans[along] = range(x.shape[along])[int(start) : int(end)]
    firsts, sizes = np.array([(x.start, len(x)) for x in spans[: pattern.rank]]).T[..., None]
    coordinates = pattern.coordinates - firsts
    kept = np.flatnonzero(((coordinates >= 0) & (coordinates < sizes)).all(0))
    rest = (builtins.slice(x.start, x.stop) for x in spans[pattern.rank :])
    moved = pattern.moved(coordinates[:, kept], [*map(len, spans)], pattern.is_coalesced)
    return SparseTensor(moved, taken(x.values()[(builtins.slice(None), *rest)], kept))


def sum(
    x: Tensor,
    axis: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The sparse sum along `axis`, or of all. COO keeps at least one sparse axis, and CSR two."""
    pattern = sparse(x, "sum")._pattern
    rank = pattern.rank
    axes = sorted(to_axes(axis, x.ndim))
    inner = [n - rank + 1 for n in axes if n >= rank]
    values = x.values().unsqueeze(-1).sum([*inner, -1], dtype, keepdim=True).squeeze(-1)
    coordinates, outer = pattern.coordinates.copy(), [n for n in axes if n < rank]
    coordinates[outer] = 0
    shape = [1 if n in axes else size for n, size in enumerate(pattern.shape)]
    if not keepdim:
        dropped = outer[: rank - 1 - pattern.is_csr]
        coordinates = np.delete(coordinates, dropped, 0)
        shape = [
            size for n, size in enumerate(shape) if n not in axes or n in outer[len(dropped) :]
        ]
        values = values.squeeze(inner) if inner else values
    return merged(pattern.moved(coordinates, shape), values)

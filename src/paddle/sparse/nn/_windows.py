"""Convolutions and pooling, as pairs of an entry and a window that holds it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.base.dtypes import Array
from paddle._core.handle import require_tensors
from paddle._ops.images import to_steps
from paddle.sparse._pattern import Pattern, beside, grouped
from paddle.sparse._tensor import SparseTensor, distinct, pooled, taken
from paddle.tensor.creation import zeros
from paddle.tensor.tensor import Tensor

#: For one place in the window, the entries that some window has there, and those windows.
_Pairs = tuple[Array, Array]


def with_channels(x: Tensor, name: str) -> SparseTensor:
    x = distinct(x, name)
    if x.dense_dim() != 1:
        raise ValueError(f"{name}: the last axis alone must be dense, but {x.dense_dim()} are.")
    return x


def _image(x: Tensor, rank: int, layout: str, name: str) -> SparseTensor:
    x, wanted = with_channels(x, name), f"N{'DHW'[-rank:]}C"
    if layout != wanted or x.ndim != rank + 2:
        raise ValueError(f"{name}: x must be {wanted}, but is {layout} of {list(x.shape)}.")
    return x


def _margins(padding: Any, sizes: Array, spans: Array, steps: Array) -> Array:
    """A row for each axis, with what is added before and after it."""
    rank = len(sizes)
    if isinstance(padding, str) and padding.upper() in ("SAME", "VALID"):
        total = np.maximum((sizes - 1) // steps * steps + spans - sizes, 0)
        return np.stack([total // 2, total - total // 2], 1) * (padding.upper() == "SAME")
    given = np.array(padding)
    if given.dtype.kind == "i" and given.min(initial=0) >= 0:
        if given.shape in ((), (1,), (rank,)):
            return np.broadcast_to(given.reshape(-1, 1), (rank, 2))
        if given.size == 2 * rank:
            return given.reshape(rank, 2)
        if given.shape == (rank + 2, 2) and not given[[0, -1]].any():
            return given[1:-1]
    raise ValueError(f"The padding of {rank} axes cannot be {padding!r}.")


def _pairs(
    pattern: Pattern, window: Sequence[int], gaps: Array, steps: Array, before: Array, sizes: Array
) -> list[_Pairs]:
    """The windows are given by their coordinates in the result."""
    found = []
    for place in np.ndindex(*window):
        shifted = pattern.coordinates[1:].T + (before - np.array(place) * gaps)
        windows, rest = np.divmod(shifted, steps)
        entries = np.flatnonzero(((rest == 0) & (windows >= 0) & (windows < sizes)).all(1))
        found.append((entries, np.vstack([pattern.coordinates[0, entries], windows[entries].T])))
    return found


def _spread(
    pattern: Pattern, window: Any, stride: Any, padding: Any, dilation: Any, rounds_up: bool
) -> tuple[Pattern, list[_Pairs]]:
    """The windows that hold an entry."""
    rank, sizes = len(window), np.array(pattern.shape[1:-1])
    steps = np.array(to_steps("stride", stride, rank))
    gaps = np.array(to_steps("dilation", dilation, rank))
    spans = (np.array(window) - 1) * gaps + 1
    margins = _margins(padding, sizes, spans, steps)
    room = sizes + margins.sum(1) - spans
    if 0 in window:
        raise ValueError(f"A window needs at least one tap along each axis, not {list(window)}.")
    if (room < 0).any():
        raise ValueError(f"A window of {spans.tolist()} does not fit in {sizes.tolist()}.")
    counts = (room + (steps - 1) * rounds_up) // steps + 1
    pairs = _pairs(pattern, window, gaps, steps, margins[:, 0], counts)
    coordinates, groups = grouped(np.hstack([windows for _, windows in pairs]))
    parts = np.split(groups, np.cumsum([len(entries) for entries, _ in pairs])[:-1])
    result = pattern.moved(coordinates, (pattern.shape[0], *counts, pattern.shape[-1]), True)
    return result, [(entries, part) for (entries, _), part in zip(pairs, parts, strict=True)]


def _centred(pattern: Pattern, window: Any, dilation: Any) -> list[_Pairs]:
    """The windows around the entries themselves."""
    gaps, sizes = np.array(to_steps("dilation", dilation, len(window))), pattern.shape[1:-1]
    own, before = pattern.offsets(range(pattern.rank)), np.array(window) // 2 * gaps
    order, found = np.argsort(own), []
    ordered = own[order]
    for entries, windows in _pairs(pattern, window, gaps, gaps * 0 + 1, before, np.array(sizes)):
        wanted = pattern.moved(windows).offsets(range(pattern.rank))
        places = np.minimum(np.searchsorted(ordered, wanted), len(own) - 1)
        is_there = ordered[places] == wanted
        found.append((entries[is_there], order[places[is_there]]))
    return found


def convolved(
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
    layout: str,
    keeps_pattern: bool,
) -> Tensor:
    name = f"conv{rank}d"
    x = _image(x, rank, layout, name)
    require_tensors(name, weight)
    if groups != 1:
        raise AssertionError(f"{name}: a sparse convolution needs groups=1, not {groups}.")
    if weight.ndim != rank + 2 or weight.shape[-2] != x.shape[-1]:
        raise ValueError(f"{name}: a weight of {list(weight.shape)} does not fit {list(x.shape)}.")
    pattern, (*window, _, channels) = x._pattern, weight.shape
    if keeps_pattern:
        pairs = _centred(pattern, window, dilation)
    else:
        pattern, pairs = _spread(pattern, window, stride, padding, dilation, False)
    total = zeros([pattern.count, channels], x.dtype, device=x.place)
    for (entries, windows), matrix in zip(pairs, weight.flatten(0, rank - 1).unbind(), strict=True):
        terms = (taken(x._values, entries) @ matrix).astype(total.dtype)
        total = total.index_add(beside(windows, total), 0, terms)
    pattern = pattern.moved(
        pattern.coordinates, (*pattern.shape[:-1], channels), pattern.is_coalesced
    )
    return SparseTensor(pattern, total if bias is None else total + bias)


def greatest_in_windows(
    x: Tensor, size: Any, stride: Any, padding: Any, rounds_up: bool, layout: str
) -> Tensor:
    x, window = _image(x, 3, layout, "max_pool3d"), to_steps("kernel_size", size, 3)
    pattern, pairs = _spread(x._pattern, window, stride, padding, 1, rounds_up)
    entries, windows = map(np.concatenate, zip(*pairs, strict=True))
    return SparseTensor(pattern, pooled(taken(x._values, entries), windows, pattern.count, "max"))

"""Changing shapes and dtypes, and joining and splitting tensors."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from paddle._core.dtype import DTypeLike, to_engine
from paddle._core.handle import unwrap
from paddle._ops import elementwise, indexing, manipulation as ops
from paddle._ops.arguments import Axes, ShapeLike, to_axis
from paddle.tensor._results import deliver

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "broadcast_to",
    "cast",
    "chunk",
    "concat",
    "expand",
    "flatten",
    "flip",
    "gather",
    "reshape",
    "slice",
    "split",
    "squeeze",
    "stack",
    "tile",
    "transpose",
    "unsqueeze",
]


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """A copy of `x` in another dtype."""
    return elementwise.cast(x, to_engine(dtype))


def reshape(x: Tensor, shape: ShapeLike, name: str | None = None) -> Tensor:
    """`x` in another shape, as a view if it is contiguous. -1 is inferred, and 0 keeps a size."""
    return ops.reshape(x, shape)


def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> Tensor:
    """`x` with the axes from `start_axis` to `stop_axis`, inclusive, made into one."""
    return ops.flatten(x, start_axis, stop_axis)


def squeeze(x: Tensor, axis: Axes = None, name: str | None = None) -> Tensor:
    """A view without those of the given axes, or of all, that have size 1."""
    return ops.squeeze(x, axis)


def unsqueeze(x: Tensor, axis: Axes, name: str | None = None) -> Tensor:
    """A view with a new axis of size 1 at each given place."""
    return ops.unsqueeze(x, axis)


def transpose(x: Tensor, perm: Sequence[int], name: str | None = None) -> Tensor:
    """A view whose axis `i` is axis `perm[i]` of `x`."""
    return ops.transpose(x, perm)


def expand(x: Tensor, shape: ShapeLike, name: str | None = None) -> Tensor:
    """A copy of `x` broadcast to `shape`, in which -1 keeps a size."""
    return ops.expand(x, shape)


def broadcast_to(x: Tensor, shape: ShapeLike, name: str | None = None) -> Tensor:
    """The same as `expand`."""
    return ops.expand(x, shape)


def tile(x: Tensor, repeat_times: ShapeLike, name: str | None = None) -> Tensor:
    """`x` repeated whole along each axis."""
    return ops.tile(x, repeat_times)


def flip(x: Tensor, axis: Axes, name: str | None = None) -> Tensor:
    """A copy of `x` with the given axes reversed."""
    return ops.flip(x, axis)


def concat(
    x: Sequence[Tensor],
    axis: int | Tensor = 0,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The tensors joined along an axis that they have."""
    return deliver(ops.concat(x, axis), out)


def stack(
    x: Sequence[Tensor], axis: int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The tensors joined along a new axis."""
    return deliver(ops.stack(x, axis), out)


def split(
    x: Tensor, num_or_sections: int | Sequence[int], axis: int | Tensor = 0, name: str | None = None
) -> list[Tensor]:
    """Copies of a number of equal pieces, or of pieces of given sizes, of which one may be -1."""
    return ops.split(x, num_or_sections, axis)


def chunk(x: Tensor, chunks: int, axis: int | Tensor = 0, name: str | None = None) -> list[Tensor]:
    """`split` into `chunks` equal pieces."""
    return ops.split(x, chunks, axis)


def gather(
    x: Tensor,
    index: Tensor,
    axis: int | Tensor | None = None,
    name: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The slices of `x` along `axis` that `index` names."""
    return deliver(ops.gather(x, index, 0 if axis is None else axis), out)


def slice(input: Tensor, axes: Sequence[int], starts: Any, ends: Any) -> Tensor:
    """A view from `starts` up to `ends` on each of `axes`."""
    rank = unwrap(input, "slice").ndim
    if not len(axes) == len(starts) == len(ends):
        raise ValueError("slice: axes, starts and ends must have the same length.")
    key = [builtins.slice(None)] * rank
    for axis, start, end in zip(axes, starts, ends, strict=True):
        key[to_axis(axis, rank)] = builtins.slice(start, end)
    return indexing.get_item(input, tuple(key))

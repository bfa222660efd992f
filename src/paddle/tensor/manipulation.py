"""Changing shapes and dtypes, and joining, splitting and repeating tensors."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from paddle._core.aliases import aliased, input_and_dim, only_in_compat
from paddle._core.dtype import DTypeLike, to_engine
from paddle._core.handle import unwrap
from paddle._core.static_mode import one_op
from paddle._ops import elementwise, gathering, indexing, manipulation as ops
from paddle._ops.arguments import Axes, ShapeLike, to_axis
from paddle.tensor._calling import one_by_one, or_axis_first
from paddle.tensor._results import deliver

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "broadcast_tensors",
    "broadcast_to",
    "cast",
    "cat",
    "chunk",
    "concat",
    "concatenate",
    "crop",
    "expand",
    "expand_as",
    "flatten",
    "flip",
    "gather",
    "matrix_transpose",
    "moveaxis",
    "permute",
    "ravel",
    "reshape",
    "reverse",
    "roll",
    "rot90",
    "slice",
    "slice_scatter",
    "split",
    "squeeze",
    "stack",
    "strided_slice",
    "swapaxes",
    "swapdims",
    "t",
    "tile",
    "transpose",
    "unflatten",
    "unsqueeze",
]


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """A copy of `x` in another dtype."""
    return elementwise.cast(x, to_engine(dtype))


@one_by_one(1)
@aliased(input="x")
def reshape(x: Tensor, shape: ShapeLike, name: str | None = None) -> Tensor:
    """`x` in another shape, as a view if it is contiguous. -1 is inferred, and 0 keeps a size."""
    return ops.reshape(x, shape)


@aliased(input="x", start_dim="start_axis", end_dim="stop_axis")
def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> Tensor:
    """`x` with the axes from `start_axis` to `stop_axis`, inclusive, made into one."""
    return ops.flatten(x, start_axis, stop_axis)


def ravel(input: Tensor) -> Tensor:
    """The elements as a vector, which is a view if `input` is contiguous."""
    return ops.flatten(input, 0, -1)


@aliased(input="x", dim="axis", sizes="shape")
def unflatten(x: Tensor, axis: int, shape: ShapeLike, name: str | None = None) -> Tensor:
    """`x` with one axis made into several, of which one may have the size -1."""
    return ops.unflatten(x, axis, shape)


@input_and_dim
def squeeze(x: Tensor, axis: Axes = None, name: str | None = None) -> Tensor:
    """A view without those of the given axes, or of all, that have size 1."""
    return ops.squeeze(x, axis)


@input_and_dim
def unsqueeze(x: Tensor, axis: Axes, name: str | None = None) -> Tensor:
    """A view with a new axis of size 1 at each given place."""
    return ops.unsqueeze(x, axis)


@aliased(input="x", axis0="dim0", axis1="dim1")
def _swapped(x: Tensor, dim0: int, dim1: int) -> Tensor:
    return ops.swap_axes(x, dim0, dim1)


@or_axis_first(_swapped, "dim0", "axis0")
@aliased(input="x")
def transpose(x: Tensor, perm: Sequence[int], name: str | None = None) -> Tensor:
    """A view whose axis `i` is axis `perm[i]` of `x`. Given two axes instead, it swaps them."""
    return ops.transpose(x, perm)


swapaxes = transpose
swapdims = transpose


@one_by_one(1)
def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    """A view whose axis `i` is axis `dims[i]` of `input`."""
    return ops.transpose(input, dims)


def t(input: Tensor, name: str | None = None) -> Tensor:
    """A view of a matrix with its axes swapped. A vector or a scalar stays as it is."""
    rank = unwrap(input, "t").ndim
    if rank > 2:
        raise ValueError(f"t: the input has at most two axes, but is {list(input.shape)}.")
    return ops.transpose(input, range(rank)[::-1])


def matrix_transpose(x: Tensor, name: str | None = None) -> Tensor:
    """A view with the last two axes swapped."""
    return ops.swap_axes(x, -2, -1)


def moveaxis(x: Tensor, source: Axes, destination: Axes, name: str | None = None) -> Tensor:
    """A view with some axes in new places, and the others in their old order."""
    return ops.moveaxis(x, source, destination)


@one_by_one(1)
@aliased(input="x", size="shape")
def expand(x: Tensor, shape: ShapeLike, name: str | None = None) -> Tensor:
    """A copy of `x` broadcast to `shape`, in which -1 keeps a size."""
    return ops.expand(x, shape)


@aliased(input="x", size="shape")
def broadcast_to(x: Tensor, shape: ShapeLike, name: str | None = None) -> Tensor:
    """The same as `expand`."""
    return ops.expand(x, shape)


@aliased(input="x", other="y")
@one_op
def expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """A copy of `x` broadcast to the shape of `y`."""
    return ops.expand(x, unwrap(y, "expand_as").shape)


def broadcast_tensors(input: Sequence[Tensor], name: str | None = None) -> list[Tensor]:
    """Copies of the tensors, broadcast to the shape that they have in common."""
    return ops.broadcast_tensors(input)


@aliased(input="x", dims="repeat_times")
def tile(x: Tensor, repeat_times: ShapeLike, name: str | None = None) -> Tensor:
    """`x` repeated whole along each axis."""
    return ops.tile(x, repeat_times)


@one_by_one(1)
def repeat(input: Tensor, repeats: ShapeLike) -> Tensor:
    """The same as `tile`, but the counts may also be given one by one."""
    return ops.tile(input, repeats)


def flip(x: Tensor, axis: Axes, name: str | None = None) -> Tensor:
    """A copy of `x` with the given axes reversed."""
    return ops.flip(x, axis)


reverse = flip


def rot90(x: Tensor, k: int = 1, axes: Sequence[int] = (0, 1), name: str | None = None) -> Tensor:
    """`x` turned `k` quarter turns, each from the first of `axes` towards the second."""
    rank = unwrap(x, "rot90").ndim
    if len(axes) != 2 or to_axis(axes[0], rank) == to_axis(axes[1], rank):
        raise ValueError(f"rot90: two different axes are needed, but got {list(axes)}.")
    turned = ops.swap_axes(x, *axes) if k % 2 else x
    return ops.flip(turned, [[], axes[:1], axes, axes[1:]][k % 4])


@aliased(input="x", dim="axis", dims="axis")
def roll(x: Tensor, shifts: ShapeLike, axis: Axes = None, name: str | None = None) -> Tensor:
    """`x` shifted along each axis, or as if flattened. What leaves one end enters at the other."""
    return ops.roll(x, shifts, axis)


@aliased(tensors="x", dim="axis")
def concat(
    x: Sequence[Tensor],
    axis: int | Tensor = 0,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The tensors joined along an axis that they have."""
    return deliver(ops.concat(x, axis), out)


cat = concat
concatenate = concat


@aliased(tensors="x", dim="axis")
def stack(
    x: Sequence[Tensor], axis: int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The tensors joined along a new axis."""
    return deliver(ops.stack(x, axis), out)


@only_in_compat("tensor", "split_size_or_sections", "dim")
def split(
    x: Tensor, num_or_sections: int | Sequence[int], axis: int | Tensor = 0, name: str | None = None
) -> list[Tensor]:
    """Copies of a number of equal pieces, or of pieces of given sizes, of which one may be -1."""
    return ops.split(x, num_or_sections, axis)


@input_and_dim
def chunk(x: Tensor, chunks: int, axis: int | Tensor = 0, name: str | None = None) -> list[Tensor]:
    """`split` into `chunks` equal pieces."""
    return ops.split(x, chunks, axis)


def _gather_elements(input: Tensor, dim: int, index: Tensor, out: Tensor | None = None) -> Tensor:
    return deliver(gathering.take_along_axis(input, index, dim, False), out)


@or_axis_first(_gather_elements, "dim")
def gather(
    x: Tensor,
    index: Tensor,
    axis: int | Tensor | None = None,
    name: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The slices of `x` along `axis` that `index` names.

    `gather(input, dim, index)` is instead `take_along_axis` without broadcasting.
    """
    return deliver(ops.gather(x, index, 0 if axis is None else axis), out)


def _key_for(name: str, x: Tensor, axes: Any, *bounds: Any) -> tuple[builtins.slice, ...]:
    """The index that slices each of `axes` by its entry in each of the lists of `bounds`."""
    rank = unwrap(x, name).ndim
    if any(len(bound) != len(axes) for bound in bounds):
        raise ValueError(f"{name}: each list of bounds must be as long as axes, {len(axes)}.")
    key = [builtins.slice(None)] * max(rank, min(len(axes), 1))
    for axis, *bound in zip(axes, *bounds, strict=True):
        key[to_axis(axis, rank)] = builtins.slice(*bound)
    return tuple(key)


@one_op
def slice(input: Tensor, axes: Sequence[int], starts: Any, ends: Any) -> Tensor:
    """A view from `starts` up to `ends` on each of `axes`."""
    return indexing.get_item(input, _key_for("slice", input, axes, starts, ends))


@one_op
def strided_slice(
    x: Tensor, axes: Sequence[int], starts: Any, ends: Any, strides: Any, name: str | None = None
) -> Tensor:
    """A view from `starts` up to `ends`, in steps of `strides`, on each of `axes`."""
    return indexing.get_item(x, _key_for("strided_slice", x, axes, starts, ends, strides))


@one_op
def slice_scatter(
    x: Tensor,
    value: Tensor,
    axes: Sequence[int],
    starts: Any,
    ends: Any,
    strides: Any,
    name: str | None = None,
) -> Tensor:
    """A copy of `x` with `value` in the part that `strided_slice` gives."""
    key = _key_for("slice_scatter", x, axes, starts, ends, strides)
    return indexing.with_item(x, key, value, False)


@one_op
def crop(
    x: Tensor, shape: ShapeLike = None, offsets: ShapeLike = None, name: str | None = None
) -> Tensor:
    """A copy of the box of `shape` that begins at `offsets`. A size of -1 reaches to the end."""
    return ops.crop(x, shape, offsets)

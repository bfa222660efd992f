"""The arguments that ops on images share: layouts, sizes for each axis of space, and padding."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from oarlock.base import dims
from oarlock.base.dims import Dim, Shape
from oarlock.base.errors import ArgumentError
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import copy
from oarlock.primitives.movement import transpose
from paddle._ops.arguments import to_dims

Padding = tuple[tuple[Dim, Dim], ...]
#: Any of the forms that `to_padding` takes.
PaddingLike: TypeAlias = Any

#: For each number of axes of space, the formats with the channels first and with them last.
_FORMATS = {
    1: (("NCL", "NCW"), ("NLC", "NWC")),
    2: (("NCHW",), ("NHWC",)),
    3: (("NCDHW",), ("NDHWC",)),
}
#: A step is multiplied by a stride in bytes, which must not overflow.
_LARGEST = 2**48


@dataclass(frozen=True)
class Layout:
    """Where a batch of images with `rank` axes of space has its channels."""

    rank: int
    channels_last: bool

    @property
    def axes(self) -> tuple[int, ...]:
        """The axes of space."""
        first = 1 if self.channels_last else 2
        return tuple(range(first, first + self.rank))

    @property
    def channel_axis(self) -> int:
        return self.rank + 1 if self.channels_last else 1

    def space(self, x: Tensor) -> Shape:
        return tuple(x.shape[axis] for axis in self.axes)

    def channels_first(self, x: Tensor) -> Tensor:
        """A view of `x` as [batch, channels, *space]."""
        return transpose(x, (0, self.channel_axis, *self.axes)) if self.channels_last else x

    def restored(self, x: Tensor) -> Tensor:
        """[batch, channels, *space] in this layout."""
        return copy(transpose(x, (0, *range(2, x.ndim), 1))) if self.channels_last else x


def to_layout(x: Tensor, data_format: Any, rank: int | None = None) -> Layout:
    """The layout of `x`, which must have `rank` axes of space, or else from one to three."""
    if x.ndim - 2 not in (_FORMATS if rank is None else (rank,)):
        needed = "3-D, 4-D or 5-D" if rank is None else f"{rank + 2}-D"
        raise ArgumentError(f"x must be {needed}, but is {dims.show(x.shape)}.")
    first, last = _FORMATS[x.ndim - 2]
    name = first[0] if data_format is None else str(data_format).upper()
    if name not in first + last:
        raise ArgumentError(
            f"data_format must be {first[0]} or {last[0]} for a {x.ndim}-D tensor, "
            f"but is {data_format!r}."
        )
    return Layout(x.ndim - 2, name in last)


def to_sizes(name: str, given: Any, rank: int, least: int = 1) -> Shape:
    """One integer for all `rank` axes, or one for each."""
    sizes = to_dims(given)
    if len(sizes) == 1 and not isinstance(given, list | tuple):
        sizes *= rank
    if len(sizes) != rank or any(size < least for size in sizes):
        raise ArgumentError(
            f"{name} must be an integer, or a list of {rank}, of at least {least}, "
            f"but is {dims.show(sizes)}."
        )
    if any(type(size) is int and size > _LARGEST for size in sizes):
        raise ArgumentError(f"{name} must be at most 2**48, but is {dims.show(sizes)}.")
    return sizes


def to_steps(name: str, given: Any, rank: int, least: int = 1) -> tuple[int, ...]:
    """As `to_sizes`, for numbers that must be known while tracing."""
    return tuple(map(int, to_sizes(name, given, rank, least)))


def is_named(padding: Any, name: str) -> bool:
    return isinstance(padding, str) and padding.upper() == name


def to_padding(given: Any, layout: Layout, space: Shape, spans: Shape, strides: Shape) -> Padding:
    """A (before, after) pair for each axis of space.

    `given` is "valid", "same", one width, a width or a flattened pair for each axis of space, or a
    pair for every axis of the tensor.
    """
    if is_named(given, "SAME"):
        totals = [
            dims.maximum((size + step - 1) // step * step - step + span - size, 0)
            for size, span, step in zip(space, spans, strides, strict=True)
        ]
        return tuple((total // 2, total - total // 2) for total in totals)
    if isinstance(given, str) and not is_named(given, "VALID"):
        raise ArgumentError(f"padding must be 'same', 'valid' or integers, but is {given!r}.")
    widths = 0 if isinstance(given, str) else given
    if isinstance(widths, list | tuple) and any(isinstance(one, list | tuple) for one in widths):
        pairs = [to_dims(pair) for pair in widths]
        others = [pair for axis, pair in enumerate(pairs) if axis not in layout.axes]
        if [len(pair) for pair in pairs] != [2] * (layout.rank + 2) or others != [(0, 0)] * 2:
            raise ArgumentError(
                "padding by pairs needs one for each axis, with zeros for the batch and the "
                f"channels, but is {given}."
            )
        widths = [width for axis in layout.axes for width in pairs[axis]]
    if isinstance(widths, list | tuple) and len(widths) == 2 * layout.rank:
        flat = to_sizes("padding", widths, 2 * layout.rank, least=0)
        return tuple(zip(flat[::2], flat[1::2], strict=True))
    return tuple((width, width) for width in to_sizes("padding", widths, layout.rank, least=0))

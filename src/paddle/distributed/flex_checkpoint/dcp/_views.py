"""Tensors that are described in terms of others, and of which any window can be read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from oarlock.base.dtypes import Array
from paddle._core.dtype import to_engine
from paddle.distributed.flex_checkpoint.dcp._boxes import whole_of
from paddle.distributed.flex_checkpoint.dcp.metadata import LocalTensorMetadata as Part

Window = tuple[slice, ...]
#: Reading recurses through the steps that made a view.
MAX_STEPS = 200


@dataclass(frozen=True, eq=False)
class View:
    shape: tuple[int, ...]
    dtype: str
    #: The elements in a window. They may be strided, and may be those of a file or a parameter.
    read: Callable[[Window], Array]
    #: The keys of the stored tensors that it is made of.
    origins: frozenset[str]
    #: Into how many parts the ranks have cut each axis, for the axes that are cut.
    cuts: dict[int, int] = field(default_factory=dict)
    steps: int = 0

    def __post_init__(self) -> None:
        if self.steps > MAX_STEPS:
            raise ValueError(f"a tensor goes through more than {MAX_STEPS} steps")

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"

    def whole(self) -> Part:
        return whole_of(self.shape, self.dtype)

    def copy_of(self, part: Part) -> Array:
        """The elements of a part, in its dtype, in memory of their own."""
        found = self.read(window_of(part))
        if part.flattened_range is not None:
            found = found.reshape(-1)[slice(*part.flattened_range)]
        return np.array(found, to_engine(part.dtype), order="C")


#: The elements of a view from one index to another, along some axis.
Piece = tuple[View, int, int]


def window_of(part: Part) -> Window:
    return tuple(slice(x, x + n) for x, n in zip(part.global_offset, part.local_shape, strict=True))


def cuts_of(part: Part) -> dict[int, int]:
    sizes = enumerate(zip(part.local_shape, part.global_shape, strict=True))
    return {axis: whole // own for axis, (own, whole) in sizes if 0 < own < whole}


def stored(key: str, parts: Iterable[Part], read: Callable[[str], Array]) -> View:
    """The tensor that `parts` make up. `read` gives all of it, by its key."""

    def window(spans: Window) -> Array:
        return read(key)[spans] if spans else read(key)

    part = next(iter(parts))
    return View(part.global_shape, part.dtype, window, frozenset([key]), cuts_of(part))


def permuted(view: View, order: Sequence[int] = ()) -> View:
    """With no `order`, the axes are reversed."""
    axes = range(len(view.shape))
    order = list(order or reversed(axes))
    if sorted(order) != list(axes):
        raise ValueError(f"{order} is no order of the axes of {view}")

    def read(window: Window) -> Array:
        return view.read(tuple(window[order.index(axis)] for axis in axes)).transpose(order)

    shape = tuple(view.shape[axis] for axis in order)
    cuts = {order.index(axis): count for axis, count in view.cuts.items()}
    return View(shape, view.dtype, read, view.origins, cuts, view.steps + 1)


def converted(view: View, dtype: str) -> View:
    def read(window: Window) -> Array:
        return view.read(window).astype(to_engine(dtype))

    if dtype == view.dtype:
        return view
    return View(view.shape, dtype, read, view.origins, view.cuts, view.steps + 1)


def divided(piece: Piece, shares: Sequence[int]) -> list[Piece]:
    """Pieces with lengths in the ratio of `shares`."""
    view, start, stop = piece
    unit, rest = divmod(stop - start, sum(shares))
    if rest:
        raise ValueError(f"a length of {stop - start} in {view} is no multiple of {sum(shares)}")
    return [(view, start, start := start + unit * share) for share in shares]


def joined(pieces: Sequence[Piece], axis: int) -> View:
    views = [view for view, _, _ in pieces]
    before, after, dtype = views[0].shape[:axis], views[0].shape[axis + 1 :], views[0].dtype
    for view in views:
        if (view.shape[:axis], view.shape[axis + 1 :], view.dtype) != (before, after, dtype):
            raise ValueError(f"{views[0]} and {view} cannot be joined along axis {axis}")

    def read(window: Window) -> Array:
        found = np.empty([span.stop - span.start for span in window], to_engine(dtype))
        # Where the piece begins, counted from the start of the window.
        place = -window[axis].start
        for view, start, stop in pieces:
            low, high = max(place, 0), min(place + stop - start, found.shape[axis])
            if low < high:
                span = slice(start + low - place, start + high - place)
                inner = (*window[:axis], span, *window[axis + 1 :])
                found[(*[slice(None)] * axis, slice(low, high))] = view.read(inner)
            place += stop - start
        return found

    shape = (*before, sum(stop - start for _, start, stop in pieces), *after)
    origins = frozenset[str]().union(*(view.origins for view in views))
    return View(shape, dtype, read, origins, {}, max(view.steps for view in views) + 1)

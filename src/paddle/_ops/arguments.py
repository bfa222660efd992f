"""Axes, shapes and numbers, from the many forms in which users give them."""

import operator
from typing import Any, TypeAlias

import numpy as np

from oarlock.base.dims import Dim, Shape, Symbolic
from oarlock.base.dtypes import Array
from oarlock.base.errors import ArgumentError, BadIndexError, NotATensorError, PromotionError
from oarlock.base.state import state
from oarlock.core.tensor import Tensor, read
from oarlock.trace.folding import as_sizes
from paddle._core.blame import blamed
from paddle._core.static_mode import is_exporting

#: Both also take tensors, and lists with tensors in them.
ShapeLike: TypeAlias = Any
Axes: TypeAlias = Any

_NEEDED = "a tensor's value is used as a size, an axis or a number"
_MOST_LISTED = 2**26


def _elements(tensor: Tensor) -> Array:
    """The elements, of which those that come from `paddle.shape` stay unknown in a trace."""
    sizes = None if state.trace is None else as_sizes(tensor)
    if sizes is None and is_exporting():
        sizes = state.trace.interceptor.sizes_in(tensor)
    return read(tensor, _NEEDED) if sizes is None else sizes


def to_number(value: Any) -> Any:
    """A Python number, read from a one-element tensor if need be."""
    if type(value) is not Tensor:
        return value
    array = _elements(value)
    if array.size != 1:
        raise ArgumentError(f"a single number is needed, but got a {value.type} tensor.")
    return array.item()


def to_dim(value: Any) -> Dim:
    value = to_number(value)
    try:
        return value if isinstance(value, Symbolic) else operator.index(value)
    except TypeError:
        raise PromotionError(f"an integer is needed, but got {value!r}.") from None


def to_dims(values: Any) -> Shape:
    """One integer or several, as a tuple."""
    if type(values) is Tensor:
        values = _elements(values)
    if isinstance(values, np.ndarray):
        if values.size > _MOST_LISTED:
            raise ArgumentError(f"{values.size} sizes or axes are too many.")
        values = values.tolist()
    return tuple(map(to_dim, values if isinstance(values, list | tuple | range) else [values]))


def to_axis(axis: Any, rank: int) -> int:
    """An axis counted from the front. A 0-d tensor is taken to have one."""
    axis, count = int(to_dim(axis)), max(rank, 1)
    if not -count <= axis < count:
        message = f"the axis must be from {-count} to {count - 1}, but is {axis}"
        raise blamed(BadIndexError(f"{message} (the rank is {rank})."))
    return axis % count


def to_axes(axes: Any, rank: int) -> tuple[int, ...]:
    """The axes to reduce, in order. None and an empty list mean all."""
    if axes is None:
        return tuple(range(rank))
    given = [to_axis(axis, rank) for axis in to_dims(axes)]
    if len(set(given)) < len(given):
        raise ArgumentError(f"an axis must not be named twice, but the axes are {given}.")
    return tuple(axis for axis in range(rank) if not given or axis in given)


def to_tensors(values: Any) -> list[Tensor]:
    """A list of one or more tensors."""
    if not isinstance(values, list | tuple) or not all(type(value) is Tensor for value in values):
        raise NotATensorError("a list of Tensors is needed, but got something else.")
    if not values:
        raise ArgumentError("at least one Tensor is needed, but the list is empty.")
    return list(values)

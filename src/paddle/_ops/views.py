"""Ops that give views: of each slice, of windows, with free strides, and in another dtype."""

from typing import Any

from oarlock.base import dims
from oarlock.base.dtypes import DType
from oarlock.base.errors import ArgumentError, BadIndexError
from oarlock.core.tensor import Tensor, current
from oarlock.primitives.movement import flattened, move_axis, narrow, replaced, reshape
from oarlock.primitives.strided import reinterpret_p, restride_p
from oarlock.trace.contiguity import can_be_viewed, is_contiguous
from paddle._ops.arguments import to_dim, to_dims
from paddle._ops.manipulation import axis_of, inferred_shape, pieces_of
from paddle._ops.table import op


@op("unbind")
def unbind(x: Tensor, axis: Any) -> list[Tensor]:
    along = axis_of(x, axis)
    shape = replaced(x.shape, along)
    return [reshape(narrow(x, along, i, 1), shape) for i in range(x.shape[along])]


split_views = op("split_with_sizes")(pieces_of)


@op("narrow")
def narrow_along(x: Tensor, axis: Any, start: Any, length: Any) -> Tensor:
    along, first, length = axis_of(x, axis), to_dim(start), to_dim(length)
    size = x.shape[along]
    position = first + size if first < 0 else first
    if not 0 <= position <= position + length <= size:
        raise BadIndexError(
            f"{length} elements from position {first} do not lie on an axis of size {size}."
        )
    return narrow(x, along, position, length)


@op("tensor_unfold")
def unfold(x: Tensor, axis: Any, size: Any, step: Any) -> Tensor:
    along, size, step = axis_of(x, axis), to_dim(size), int(to_dim(step))
    if not 0 <= size <= x.shape[along] or step < 1:
        raise ArgumentError(
            f"the size must be from 0 to that of the axis, {x.shape[along]}, and the step "
            f"positive, but they are {size} and {step}."
        )
    count = dims.floor_divide(x.shape[along] - size, step) + 1
    steps = 0 if dims.same(count, 1) else step, 1
    windows = restride_p(x, axis=along, start=0, sizes=(count, size), steps=steps)
    return move_axis(windows, along + 1, x.ndim)


def _whole_memory(x: Tensor) -> Tensor:
    """A contiguous tensor of all the memory that `x` is a view of."""
    x = current(x)
    storage = x.own_storage()
    choices = [x, x.base or x]
    if not x.requires_grad:
        choices.append(root := x.twin())
        root.value, root.step = storage.value, None
    for choice in choices:
        has_all = choice.dtype == storage.value.dtype and (
            dims.product(choice.shape) == dims.product(storage.value.shape)
        )
        if has_all and choice.dtype == x.dtype and is_contiguous(choice):
            return choice
    raise ArgumentError(
        "x is a view of memory that has another dtype or another gradient history than its own. "
        "Give a clone of it."
    )


@op("as_strided")
def as_strided(x: Tensor, shape: Any, strides: Any, offset: Any) -> Tensor:
    sizes, steps, memory = to_dims(shape), to_dims(strides), flattened(_whole_memory(x))
    if len(sizes) != len(steps) or any(number < 0 for number in (*sizes, *steps)):
        raise ArgumentError(
            f"the shape and the stride must be equally long and not negative, but they are "
            f"{dims.show(sizes)} and {dims.show(steps)}."
        )
    start, misalignment = divmod(int(to_dim(offset)), x.dtype.itemsize)
    if start < 0 or misalignment:
        raise ArgumentError(
            f"the offset counts bytes, so it must be 0 or a positive multiple of "
            f"{x.dtype.itemsize}, but is {offset}."
        )
    if dims.product(sizes) == 0:
        return restride_p(memory, axis=0, start=0, sizes=sizes, steps=(0,) * len(sizes))
    steps = tuple(0 if dims.same(n, 1) else step for n, step in zip(sizes, steps, strict=True))
    last = start + sum((size - 1) * step for size, step in zip(sizes, steps, strict=True))
    if last >= memory.shape[0]:
        raise BadIndexError(
            f"the view reaches element {last}, but the memory of x has only {memory.shape[0]}."
        )
    return restride_p(memory, axis=0, start=start, sizes=sizes, steps=steps)


@op("view_shape")
def view_shape(x: Tensor, shape: Any) -> Tensor:
    result = reshape(x, inferred_shape(to_dims(shape), x.shape))
    if not can_be_viewed(x, result.shape):
        raise ArgumentError(
            f"x is not contiguous, and no strides give it the shape {dims.show(result.shape)}. "
            "Use reshape, which copies."
        )
    return result


@op("view_dtype")
def view_dtype(x: Tensor, dtype: DType) -> Tensor:
    if dtype == x.dtype:
        return reshape(x, x.shape)
    result = reinterpret_p(x, dtype=dtype)
    if dtype.itemsize != x.dtype.itemsize and dims.product(x.shape) != 0:
        row = x
        for axis in range(x.ndim - 1):
            row = narrow(row, axis, 0, 1)
        if not is_contiguous(row):
            raise ArgumentError("for a dtype of another width, the last axis must be contiguous.")
    return result

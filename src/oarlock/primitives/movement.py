"""Primitives that rearrange elements without computing on them."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Shape
from oarlock.base.dtypes import Array
from oarlock.base.errors import ArgumentError, MixedDTypesError, SizeOfOneError
from oarlock.base.state import state
from oarlock.core.primitive import Kind, Primitive
from oarlock.core.tensor import OPERATORS, Tensor
from oarlock.ir.graph import TensorType
from oarlock.loops import expressions
from oarlock.loops.expressions import Expr
from oarlock.loops.reader import Reader
from oarlock.primitives.sources import checked_type, zeros
from oarlock.runtime import buffers


def _reshape_type(x: TensorType, *, shape: Shape) -> TensorType:
    if dims.product(x.shape) != dims.product(shape):
        raise ArgumentError(
            f"the number of elements must not change, but x is {dims.show(x.shape)} "
            f"and the new shape is {dims.show(shape)}."
        )
    return checked_type(shape, x.dtype)


def _reshape_loop(index: Shape, x: Reader, *, shape: Shape) -> Expr:
    # Axes that both shapes begin or end with keep their index, which spares a division.
    new = [(i, size) for i, size in zip(index, shape, strict=True) if size != 1]
    old = [axis for axis, size in enumerate(x.shape) if size != 1]
    source: list[Dim] = [0] * len(x.shape)
    for end in (0, -1):
        while new and old and new[end][1] == x.shape[old[end]]:
            source[old.pop(end)] = new.pop(end)[0]
    offset = dims.ravel([i for i, _ in new], [size for _, size in new])
    for axis, i in zip(old, dims.unravel(offset, tuple(x.shape[a] for a in old)), strict=True):
        source[axis] = i
    return x(tuple(source))


def reshape_copies(x: Array, *, shape: Any) -> bool:
    try:
        x.reshape(shape, copy=False)
    except ValueError:
        return True
    return False


reshape_p = Primitive(
    "reshape",
    infer=_reshape_type,
    numpy=lambda x, *, shape: x.reshape(shape),
    gradients={"x": lambda grad, like: reshape(grad, like.shape)},
    kind=Kind.INDEXED,
    loop=_reshape_loop,
    is_view=True,
    write_back=lambda x, new, *, shape: reshape(new, x.shape),
    must_copy=reshape_copies,
)


def reshape(x: Tensor, shape: Sequence[Dim]) -> Tensor:
    """A view if `x` is contiguous or only axes of size one change. Otherwise not to be written."""
    return reshape_p(x, shape=tuple(shape))


def flattened(x: Tensor) -> Tensor:
    """`x` as a vector, which is `x` itself if it is one."""
    return x if x.ndim == 1 else reshape_p(x, shape=(dims.product(x.shape),))


def _transpose_type(x: TensorType, *, order: tuple[int, ...]) -> TensorType:
    if sorted(order) != list(range(len(x.shape))):
        raise ArgumentError(
            f"the permutation must name each axis once, but it is {list(order)} "
            f"and x is {dims.show(x.shape)}."
        )
    return TensorType(tuple(x.shape[axis] for axis in order), x.dtype)


def inverse(order: Sequence[int]) -> tuple[int, ...]:
    """The permutation that undoes `order`."""
    return tuple(sorted(range(len(order)), key=order.__getitem__))


transpose_p = Primitive(
    "transpose",
    infer=_transpose_type,
    numpy=lambda x, *, order: x.transpose(order),
    gradients={"x": lambda grad, order: transpose(grad, inverse(order))},
    kind=Kind.INDEXED,
    loop=lambda index, x, *, order: x(tuple(index[axis] for axis in inverse(order))),
    is_view=True,
    write_back=lambda x, new, *, order: transpose(new, inverse(order)),
)


def transpose(x: Tensor, order: Sequence[int]) -> Tensor:
    return transpose_p(x, order=tuple(order))


def move_axis(x: Tensor, source: int, destination: int) -> Tensor:
    """`x` with one axis in another place. Both are counted from the front."""
    order = [axis for axis in range(x.ndim) if axis != source]
    order.insert(destination, source)
    return x if source == destination else transpose(x, order)


def _broadcast_type(x: TensorType, *, shape: Shape) -> TensorType:
    if len(x.shape) != len(shape) or not all(
        dims.same(old, 1) or old == new or old == 1 for old, new in zip(x.shape, shape, strict=True)
    ):
        raise _broadcast_error(x.shape, shape)
    return checked_type(shape, x.dtype)


def _broadcast_error(old: Shape, new: Shape) -> Exception:
    return ArgumentError(
        f"only axes of size 1 can be broadcast, but {dims.show(old)} is to be {dims.show(new)}."
    )


def _broadcast_numpy(x: Array, *, shape: tuple[int, ...]) -> Array:
    if not (x.flags.c_contiguous and x.size):
        return np.broadcast_to(x, shape)
    # This is the same, in a quarter of the time.
    strides = [0 if size == 1 else stride for size, stride in zip(x.shape, x.strides, strict=True)]
    repeated: Array = np.ndarray(shape, x.dtype, x, 0, strides)
    repeated.flags.writeable = False
    return repeated


def _broadcast_gradient(grad: Tensor, like: TensorType) -> Tensor:
    sizes = zip(like.shape, grad.shape, strict=True)
    axes = [axis for axis, (old, new) in enumerate(sizes) if old != new]
    return OPERATORS["total"](grad, axes) if axes else grad


broadcast_p = Primitive(
    "broadcast",
    infer=_broadcast_type,
    numpy=_broadcast_numpy,
    gradients={"x": _broadcast_gradient},
    kind=Kind.INDEXED,
    loop=lambda index, x, *, shape: x(
        tuple(0 if size == 1 else i for i, size in zip(index, x.shape, strict=True))
    ),
    is_view=True,
)


def check_late_broadcast(old: Shape, new: Shape) -> None:
    if any(after == 1 != before for before, after in zip(old, new, strict=True)):
        raise SizeOfOneError(
            f"{_broadcast_error(old, new)} A whole graph takes a size that data decides not "
            "to be 1 where it meets another. Use full_graph=False."
        )
    _broadcast_type(TensorType(old, dtypes.bool_), shape=new)


def _late_broadcast_numpy(x: Array, *, shape: tuple[int, ...]) -> Array:
    check_late_broadcast(x.shape, shape)
    return buffers.copy_of(np.broadcast_to(x, shape))


def _late_sum_numpy(x: Array, *, shape: tuple[int, ...]) -> Array:
    axes = tuple(axis for axis, size in enumerate(shape) if size != x.shape[axis])
    return x.sum(axes, dtypes.computed_in(x.dtype), keepdims=True).astype(x.dtype)


#: A broadcast to or from a size that data decides, which can be checked only when it runs.
late_broadcast_p: Primitive = Primitive(
    "late_broadcast",
    infer=lambda x, *, shape: TensorType(shape, x.dtype),
    numpy=_late_broadcast_numpy,
    gradients={"x": lambda grad, like: late_sum_p(grad, shape=like.shape)},
    may_fail=True,
)

late_sum_p: Primitive = Primitive(
    "late_sum",
    infer=lambda x, *, shape: TensorType(shape, x.dtype),
    numpy=_late_sum_numpy,
    gradients={"x": lambda grad, like: late_broadcast_p(grad, shape=like.shape)},
)


def _late_reshape_numpy(x: Array, *, shape: tuple[int, ...]) -> Array:
    return x.reshape(_reshape_type(TensorType(x.shape, x.dtype), shape=shape).shape)


#: Likewise for a reshape of a contiguous tensor.
late_reshape_p: Primitive = Primitive(
    "late_reshape",
    infer=lambda x, *, shape: checked_type(shape, x.dtype),
    numpy=_late_reshape_numpy,
    gradients={"x": lambda grad, like: late_reshape_p(grad, shape=like.shape)},
    is_view=True,
    write_back=lambda x, new, *, shape: late_reshape_p(new, shape=x.shape),
    must_copy=lambda x, *, shape: x.size == dims.product(shape) and reshape_copies(x, shape=shape),
    may_fail=True,
)


def _not_one_numpy(x: Array, *, axis: int) -> Array:
    if x.shape[axis] == 1:
        raise SizeOfOneError(
            "a whole graph takes a size that data decides not to be 1. Use full_graph=False."
        )
    return x


#: `x`, if a size that data decides is not 1.
not_one_p = Primitive(
    "not_one",
    infer=lambda x, *, axis: TensorType(x.shape, x.dtype),
    numpy=_not_one_numpy,
    gradients={"x": lambda grad: grad},
    is_view=True,
    write_back=lambda x, new, *, axis: new,
    may_fail=True,
)


def assumed_not_one(x: Tensor, axes: Iterable[int]) -> Tensor:
    """`x`, for an op that treats a size of 1 apart. A run checks those that data decides."""
    for axis in axes if state.guards else ():
        if axis < x.ndim and may_be_equal_later(x.shape[axis], 1):
            x = not_one_p(x, axis=axis)
    return x


def may_be_equal_later(a: Dim, b: Dim) -> bool:
    """Whether only a run can tell that two sizes are equal."""
    return (
        state.guards is not None
        and state.guards.checks_late
        and dims.depends_on_data(a - b)
        and a != b
    )


def broadcast(x: Tensor, shape: Shape) -> Tensor:
    """`x` repeated to `shape` by NumPy's rule. The result is not to be written."""
    old = x.value.shape
    if state.guards is None and old == shape:
        return x
    if len(old) > len(shape):
        raise _broadcast_error(old, shape)
    if len(old) < len(shape):
        x = reshape(x, (1,) * (len(shape) - len(old)) + old)
    if all(map(dims.same, x.shape, shape)):
        return x
    is_late = state.guards is not None and any(
        dims.depends_on_data(new - old) and old != 1
        for old, new in zip(x.shape, shape, strict=True)
    )
    return (late_broadcast_p if is_late else broadcast_p)(x, shape=tuple(shape))


def _broadcast_size(a: Dim, b: Dim) -> Dim:
    """Data decides one or both. Unless a known size settles it, the first such is taken."""
    found, other = (a, b) if dims.depends_on_data(a) else (b, a)
    if dims.depends_on_data(other) or other == 1 or not state.guards.prefers_known:
        return found
    state.guards.has_preferred_known = True
    return other


def common_shape(*shapes: Shape) -> Shape:
    """The shape that `shapes` broadcast to."""
    if state.guards is None and shapes and shapes.count(shapes[0]) == len(shapes):
        return tuple(shapes[0])
    common: list[Dim] = []
    for sizes in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        chosen: Dim = 1
        for size in sizes:
            if dims.same(chosen, 1):
                chosen = size
            elif not (dims.same(size, 1) or size == chosen or size == 1):
                if dims.depends_on_data(chosen) or dims.depends_on_data(size):
                    chosen = _broadcast_size(chosen, size)
                    continue
                if chosen != 1:
                    raise ArgumentError(
                        "sizes must match or be 1, counting from the last axis, but the shapes "
                        f"are {' and '.join(map(dims.show, shapes))}."
                    )
                chosen = size
        common.append(chosen)
    return tuple(reversed(common))


def _window(starts: Any, sizes: Any, steps: Any) -> tuple[Any, ...]:
    """The NumPy index of `sizes` elements from `starts`, `steps` apart."""
    window = []
    for start, size, step in zip(starts, sizes, steps, strict=True):
        stop = start + size * step
        window.append(slice(start, stop if stop >= 0 else None, step) if size else slice(0, 0))
    return (*window, ...)


#: A strided window, which the caller has checked to lie inside the operand.
slice_p = Primitive(
    "slice",
    infer=lambda x, *, starts, sizes, steps: TensorType(sizes, x.dtype),
    numpy=lambda x, *, starts, sizes, steps: x[_window(starts, sizes, steps)],
    gradients={
        "x": lambda grad, like, starts, steps: update_p(
            zeros(like), grad, starts=starts, steps=steps
        )
    },
    kind=Kind.INDEXED,
    loop=lambda index, x, *, starts, sizes, steps: x(
        tuple(start + i * step for i, start, step in zip(index, starts, steps, strict=True))
    ),
    is_view=True,
    write_back=lambda x, new, *, starts, sizes, steps: update_p(x, new, starts=starts, steps=steps),
)


def narrow(x: Tensor, axis: int, start: Dim, size: Dim, step: int = 1) -> Tensor:
    """A view of `size` positions along one axis."""
    return slice_p(
        x,
        starts=replaced((0,) * x.ndim, axis, start),
        sizes=replaced(x.shape, axis, size),
        steps=replaced((1,) * x.ndim, axis, step),
    )


def along(axis: int, index: Any) -> Any:
    """The NumPy key that applies `index` to one axis."""
    return (*[slice(None)] * axis, index)


def replaced(items: tuple[Any, ...], position: int, *new: Any) -> tuple[Any, ...]:
    """`items` with the one at `position` replaced by any number of others."""
    return (*items[:position], *new, *items[position + 1 :])


def _update_numpy(x: Array, new: Array, *, starts: Any, steps: Any) -> Array:
    result = buffers.copy_of(x)
    result[_window(starts, new.shape, steps)] = new
    return result


def _update_loop(
    index: Shape, x: Reader, new: Reader, *, starts: Shape, steps: tuple[int, ...]
) -> Expr:
    inside, source = expressions.ALWAYS, []
    for i, start, step, size in zip(index, starts, steps, new.shape, strict=True):
        distance = i - start if step > 0 else start - i
        source.append(dims.floor_divide(distance, abs(step)))
        inside = expressions.both(inside, expressions.within(distance, size * abs(step)))
        if abs(step) > 1:
            on_grid = expressions.index(distance - source[-1] * abs(step)).equals(0)
            inside = expressions.both(inside, on_grid)
    return expressions.select(inside, new(tuple(source), inside), x(index))


#: `x` with a window, as for `slice_p`, replaced by `new`.
update_p: Primitive = Primitive(
    "update",
    infer=lambda x, new, *, starts, steps: TensorType(x.shape, x.dtype),
    numpy=_update_numpy,
    gradients={
        "x": lambda grad, types, starts, steps: update_p(
            grad, zeros(types[1]), starts=starts, steps=steps
        ),
        "new": lambda grad, like, starts, steps: slice_p(
            grad, starts=starts, sizes=like.shape, steps=steps
        ),
    },
    kind=Kind.INDEXED,
    loop=_update_loop,
)


def _concat_type(*parts: TensorType, axis: int) -> TensorType:
    first = parts[0]
    for part in parts[1:]:
        if part.dtype != first.dtype:
            raise MixedDTypesError(
                f"the dtypes must match, but got {first.dtype} and {part.dtype}."
            )
        other_sizes = replaced(part.shape, axis, 0)
        if len(part.shape) != len(first.shape) or other_sizes != replaced(first.shape, axis, 0):
            raise ArgumentError(
                f"the shapes must match but for axis {axis}, "
                f"but got {dims.show(first.shape)} and {dims.show(part.shape)}."
            )
    total = sum(part.shape[axis] for part in parts)
    return TensorType(replaced(first.shape, axis, total), first.dtype)


def _concat_loop(index: Shape, *parts: Reader, axis: int) -> Expr:
    result, position = expressions.constant(0, parts[0].dtype), index[axis]
    for part in parts:
        inside = expressions.within(position, part.shape[axis])
        result = expressions.select(inside, part(replaced(index, axis, position), inside), result)
        position -= part.shape[axis]
    return result


def _concat_gradient(grad: Tensor, types: list[TensorType], position: int, axis: int) -> Tensor:
    start = sum(part.shape[axis] for part in types[:position])
    return narrow(grad, axis, start, types[position].shape[axis])


concat_p = Primitive(
    "concat",
    infer=_concat_type,
    numpy=lambda *parts, axis: np.concatenate(parts, axis),
    gradients={"parts": _concat_gradient},
    kind=Kind.INDEXED,
    loop=_concat_loop,
)


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    return concat_p(*parts, axis=axis)

"""Primitives whose positions come from a tensor. A negative position counts from the end."""

from typing import Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Shape
from oarlock.base.dtypes import Array
from oarlock.base.errors import ArgumentError, BadIndexError
from oarlock.base.state import state
from oarlock.core.primitive import Kind, Primitive
from oarlock.core.tensor import Tensor, read
from oarlock.ir.graph import TensorType
from oarlock.loops import expressions
from oarlock.loops.expressions import Expr, Fault
from oarlock.loops.reader import Reader
from oarlock.primitives.logic import equal, select
from oarlock.primitives.movement import replaced, reshape
from oarlock.primitives.sources import full, iota, zeros
from oarlock.runtime import buffers


def index_error(index: Any = "an index", size: Any = "") -> Exception:
    axis = f"an axis of size {size}" if size != "" else "its axis"
    return BadIndexError(f"{index} is out of range for {axis}.")


def _normalize_numpy(positions: Array, *, size: int) -> Array:
    outside = (positions < -size) | (positions >= size)
    if outside.any():
        raise index_error(f"the index {positions[outside].flat[0]}", size)
    return np.where(positions < 0, positions + size, positions)


def _normalize_loop(position: Expr, *, size: Dim) -> tuple[Expr, Expr]:
    """The position counted from the start, and whether it is in range."""
    limit = expressions.index(size)
    position = expressions.select(position < 0, position + limit, position)
    valid = (position >= 0) & (position < limit)
    return expressions.checked(position, valid, Fault.BAD_INDEX), valid


#: Checks int64 positions on an axis of `size`, and counts them all from the start.
normalize_p = Primitive(
    "normalize_index",
    infer=lambda positions, *, size: positions,
    numpy=_normalize_numpy,
    kind=Kind.ELEMENTWISE,
    loop=lambda position, *, size: _normalize_loop(position, size=size)[0],
    may_fail=True,
)


def _gather_type(x: TensorType, positions: TensorType, *, axis: int) -> TensorType:
    assert positions.dtype == dtypes.int64
    (count,) = positions.shape
    return TensorType(replaced(x.shape, axis, count), x.dtype)


def _gather_loop(index: Shape, x: Reader, positions: Reader, *, axis: int) -> Expr:
    position, valid = _normalize_loop(positions((index[axis],)), size=x.shape[axis])
    return x.shifted(replaced(index, axis, 0), axis, position, valid)


#: The slices of `x` along `axis` that a vector of positions names.
gather_p = Primitive(
    "gather",
    infer=_gather_type,
    numpy=lambda x, positions, *, axis: x.take(
        _normalize_numpy(positions, size=x.shape[axis]), axis
    ),
    gradients={
        "x": lambda grad, positions, like, axis: scatter_add_p(
            zeros(like), positions, grad, axis=axis
        ),
        "positions": None,
    },
    kind=Kind.INDEXED,
    loop=_gather_loop,
    may_fail=True,
)


def _scatter_type(
    x: TensorType, positions: TensorType, new: TensorType, *, axis: int
) -> TensorType:
    expected = _gather_type(x, positions, axis=axis)
    if (new.shape, new.dtype) != expected:
        raise ArgumentError(f"the new values must be {expected}, but are {dims.show(new.shape)}.")
    return TensorType(x.shape, x.dtype)


def _along(x: Array, positions: Array, axis: int) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, _normalize_numpy(positions, size=x.shape[axis]))


def _scatter_add_numpy(x: Array, positions: Array, new: Array, *, axis: int) -> Array:
    result = x.astype(dtypes.computed_in(x.dtype), order="C")
    np.add.at(result, _along(x, positions, axis), new.astype(result.dtype, copy=False))
    return result.astype(x.dtype, copy=False)


scatter_add_p: Primitive = Primitive(
    "scatter_add",
    infer=_scatter_type,
    numpy=_scatter_add_numpy,
    gradients={
        "x": lambda grad: grad,
        "positions": None,
        "new": lambda grad, positions, axis: gather_p(grad, positions, axis=axis),
    },
    may_fail=True,
)


def _scatter_numpy(x: Array, positions: Array, new: Array, *, axis: int) -> Array:
    result = buffers.copy_of(x)
    result[_along(x, positions, axis)] = new
    return result


def _scatter_new_gradient(grad: Tensor, positions: Tensor, axis: int) -> Tensor:
    """Of several writes to one position, only the last has any effect."""
    order = iota(positions.shape[0])
    writers = scatter_p(full((grad.shape[axis],), 0, dtypes.int64), positions, order, axis=0)
    is_last = equal(gather_p(writers, positions, axis=0), order)
    is_last = reshape(is_last, replaced((1,) * grad.ndim, axis, positions.shape[0]))
    return select(is_last, gather_p(grad, positions, axis=axis), 0)


#: `x` with the slices that `gather_p` would read replaced by `new`.
scatter_p: Primitive = Primitive(
    "scatter",
    infer=_scatter_type,
    numpy=_scatter_numpy,
    gradients={
        "x": lambda grad, positions, types, axis: scatter_p(
            grad, positions, zeros(types[2]), axis=axis
        ),
        "positions": None,
        "new": _scatter_new_gradient,
    },
    may_fail=True,
)

#: The positions of the true elements of a vector. The node defines the size `count`.
nonzero_p = Primitive(
    "nonzero",
    infer=lambda mask, *, count: TensorType((count,), dtypes.int64),
    numpy=lambda mask, *, count: np.flatnonzero(mask).astype(np.int64, copy=False),
)


def nonzero(mask: Tensor) -> Tensor:
    """The row-major positions of the true elements of `mask`."""
    mask = reshape(mask, (dims.product(mask.shape),))
    reason = "the size of a result depends on a tensor's values"
    if state.trace is not None and not state.trace.try_interrupt(reason):
        return nonzero_p(mask, count=state.guards.new_size())
    return Tensor(nonzero_p.compute([read(mask, reason)], {"count": None}))

"""Primitives that make a tensor from nothing but a shape."""

import functools
from typing import Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Shape, Symbolic
from oarlock.base.dtypes import Array, DType
from oarlock.base.errors import ArgumentError
from oarlock.base.state import state
from oarlock.core.primitive import Kind, Primitive
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.loops import expressions
from oarlock.loops.expressions import Expr

MAX_RANK = 32
#: Beyond this, offsets in bytes overflow, and `np.arange` may give an empty array without a word.
MAX_ELEMENTS = 2**59


def checked_type(shape: Shape, dtype: DType) -> TensorType:
    """The type of a tensor whose shape a user gave."""
    if len(shape) > MAX_RANK:
        raise ArgumentError(f"a tensor has at most {MAX_RANK} axes, but this has {len(shape)}.")
    count = 1
    for size in shape:
        if type(size) is int:
            count *= size or 1
            if size < 0:
                found = dims.show(shape)
                raise ArgumentError(f"sizes cannot be negative, but the shape is {found}.")
    if count > MAX_ELEMENTS:
        raise ArgumentError(f"the shape {dims.show(shape)} has more than 2**59 elements.")
    return TensorType(shape, dtype)


def _repeated(*, shape: Any, value: Any, dtype: DType) -> Array:
    element = dtypes.scalar(value, dtype)
    repeated: Array = np.ndarray(shape, dtype, element, 0, (0,) * len(shape))
    repeated.flags.writeable = False
    return repeated


def _full_loop(index: Shape, *, shape: Shape, value: Any, dtype: DType) -> Expr:
    if isinstance(value, Symbolic):
        return expressions.index(value).cast(dtype)
    return expressions.constant(value, dtype)


#: One number, or one unknown size, everywhere. The array takes no memory until it is copied.
full_p = Primitive(
    "full",
    infer=lambda *, shape, value, dtype: checked_type(shape, dtype),
    numpy=_repeated,
    kind=Kind.INDEXED,
    loop=_full_loop,
)

iota_p = Primitive(
    "iota",
    infer=lambda *, size: checked_type((size,), dtypes.int64),
    numpy=lambda *, size: np.arange(size, dtype=np.int64),
    kind=Kind.INDEXED,
    loop=lambda index, *, size: expressions.index(index[0]),
)


def full(shape: Shape, value: Any, dtype: DType) -> Tensor:
    if type(value) in (list, tuple) and len(value) != 1:
        raise ArgumentError(f"a single number is needed, but got {len(value)}.")
    if state.trace is None:
        checked_type(shape, dtype)
        array = _repeated(shape=shape, value=value, dtype=dtype)
        return Tensor(array if state.device is None else state.device.bring(array))
    return full_p(shape=shape, value=value, dtype=dtype)


def _full_like(like: TensorType | Tensor, value: int) -> Tensor:
    if not (state.has_devices and isinstance(like, Tensor)):
        return full(like.shape, value, like.dtype)
    with state.using(device=like.device):
        return full(like.shape, value, like.dtype)


def zeros(like: TensorType | Tensor) -> Tensor:
    return _full_like(like, 0)


@functools.cache
def _one(dtype: DType) -> Array:
    return _repeated(shape=(), value=1, dtype=dtype)


def ones(like: TensorType | Tensor) -> Tensor:
    if state.trace is None and not (like.shape or state.has_devices):
        # The seed of nearly every backward pass. It is read-only, so a write makes a copy.
        return Tensor(_one(like.dtype))
    return _full_like(like, 1)


def iota(size: Dim) -> Tensor:
    """The int64 vector 0, 1, ..., size - 1."""
    return iota_p(size=size)

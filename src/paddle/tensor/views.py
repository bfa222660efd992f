"""Tensors that share the memory of another, so that a write to either changes both."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from paddle._core.aliases import aliased
from paddle._core.dtype import DataType, VarType, to_engine
from paddle._core.handle import unwrap
from paddle._core.static_mode import one_op
from paddle._ops import views as ops
from paddle.tensor._calling import one_by_one

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = ["as_strided", "narrow", "unbind", "unfold", "view", "view_as"]

_DTYPES = (DataType, VarType, str, np.dtype, type)


@one_by_one(1)
@aliased(size="shape_or_dtype", dtype="shape_or_dtype")
def view(x: Tensor, shape_or_dtype: Any, name: str | None = None) -> Tensor:
    """`x` in another shape, or its bytes as another dtype. Unlike `reshape`, it never copies."""
    if isinstance(shape_or_dtype, _DTYPES):
        return ops.view_dtype(x, to_engine(shape_or_dtype))
    return ops.view_shape(x, shape_or_dtype)


@one_op
def view_as(x: Tensor, other: Tensor, name: str | None = None) -> Tensor:
    """`view` in the shape of `other`."""
    return ops.view_shape(x, unwrap(other, "view_as").shape)


@aliased(dim="axis")
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    """A view of each slice along `axis`."""
    return ops.unbind(input, axis)


def narrow(input: Tensor, dim: int, start: int | Tensor, length: int) -> Tensor:
    """A view of `length` slices along `dim`, from `start` on."""
    return ops.narrow_along(input, dim, start, length)


def split_with_sizes(self: Tensor, split_sizes: Sequence[int], dim: int = 0) -> list[Tensor]:
    """Views of consecutive pieces of the given sizes, which must make up the axis."""
    return ops.split_views(self, split_sizes, dim)


@aliased(dimension="axis")
def unfold(x: Tensor, axis: int, size: int, step: int, name: str | None = None) -> Tensor:
    """A view of windows of `size`, `step` apart along `axis`. Each lies along a new last axis."""
    return ops.unfold(x, axis, size, step)


def as_strided(
    x: Tensor, shape: Sequence[int], stride: Sequence[int], offset: int = 0, name: str | None = None
) -> Tensor:
    """A view of the memory behind `x`, with strides in elements, from `offset` bytes into it."""
    return ops.as_strided(x, shape, stride, offset)

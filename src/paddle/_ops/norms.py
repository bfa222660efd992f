"""Norms of vectors, and distances."""

from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.errors import ArgumentError, AssertedError
from oarlock.composites import vector_norms
from oarlock.core.tensor import Tensor
from oarlock.primitives import linear, reduction
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.indexing import gather_p
from oarlock.primitives.logic import select
from oarlock.primitives.movement import common_shape, flattened, replaced, reshape
from paddle._ops.arguments import to_axes, to_axis, to_number
from paddle._ops.creation import from_data
from paddle._ops.products import require_one_dtype, shapes_error
from paddle._ops.reduction import matrix_product
from paddle._ops.table import op

#: For each `compute_mode`, the most points of a side whose distances are found from differences.
_MOST_POINTS = {
    "use_mm_for_euclid_dist_if_necessary": 25,
    "use_mm_for_euclid_dist": 0,
    "donot_use_mm_for_euclid_dist": None,
}


def _to_order(p: Any) -> float:
    p = to_number(p)
    if not hasattr(p, "__float__"):
        raise ArgumentError(f"the order of a vector norm must be a number, but is {p!r}.")
    return float(p)


@op("p_norm")
def p_norm(x: Tensor, p: Any, axis: Any, keepdim: bool) -> Tensor:
    require_dtype(x.dtype, dtypes.INEXACT)
    axes = to_axes(axis, x.ndim)
    result = vector_norms.p_norm(x, axes=axes, p=_to_order(p))
    kept = [size for number, size in enumerate(x.shape) if number not in axes]
    return result if keepdim else reshape(result, kept)


@op("dist", tensors=2)
def dist(x: Tensor, y: Tensor, p: Any) -> Tensor:
    require_one_dtype(x, y)
    require_dtype(x.dtype, dtypes.INEXACT)
    axes = tuple(range(len(common_shape(x.shape, y.shape))))
    return reshape(vector_norms.p_distance(x, y, axes=axes, p=_to_order(p)), ())


@op("pdist")
def pdist(x: Tensor, p: Any) -> Tensor:
    require_dtype(x.dtype, dtypes.FLOATS)
    if x.ndim != 2:
        raise shapes_error("a matrix is needed", x, kind=AssertedError)
    count = x.shape[0]
    rows, columns = np.triu_indices(int(count), 1)
    first, second = (gather_p(x, from_data(side), axis=0) for side in (rows, columns))
    return flattened(vector_norms.p_distance(first, second, axes=(1,), p=_to_order(p)))


@op("renorm")
def renorm(x: Tensor, p: Any, axis: Any, limit: float) -> Tensor:
    require_dtype(x.dtype, dtypes.FLOATS)
    others = replaced(tuple(range(x.ndim)), to_axis(axis, x.ndim))
    sizes = vector_norms.p_norm(widened(x), axes=others, p=_to_order(p))
    is_long = sizes > limit
    return cast(widened(x) * select(is_long, limit / select(is_long, sizes, 1), 1), x.dtype)


def _distances_by_product(x: Tensor, y: Tensor) -> Tensor:
    y = linear.swap_last_axes(y)
    lengths = reduction.total(x * x, [x.ndim - 1]) + reduction.total(y * y, [y.ndim - 2])
    squares = lengths + matrix_product(x * -2, y)
    # Rounding can take a square below zero.
    return vector_norms.power_of_size(select(squares < 0, 0, squares), 0.5)


@op("cdist", tensors=2)
def cdist(x: Tensor, y: Tensor, p: Any, mode: str) -> Tensor:
    require_one_dtype(x, y)
    require_dtype(x.dtype, dtypes.FLOATS)
    if mode not in _MOST_POINTS:
        raise ArgumentError(f"compute_mode must be one of {list(_MOST_POINTS)}, but is {mode!r}.")
    if min(x.ndim, y.ndim) < 2 or x.shape[-1] != y.shape[-1]:
        raise shapes_error("matrices with rows of one length are needed", x, y, kind=AssertedError)
    p, most = _to_order(p), _MOST_POINTS[mode]
    if not p >= 0:
        raise AssertedError(f"p must not be negative, but is {p}.")
    if p == 2 and most is not None and (x.shape[-2] > most or y.shape[-2] > most):
        return cast(_distances_by_product(widened(x), widened(y)), x.dtype)
    x, y = linear.as_row(x), reshape(y, replaced(y.shape, y.ndim - 2, 1, y.shape[-2]))
    result = vector_norms.p_distance(x, y, axes=(max(x.ndim, y.ndim) - 1,), p=p)
    return reshape(result, result.shape[:-1])

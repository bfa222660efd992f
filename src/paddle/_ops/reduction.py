"""Reductions, and the matrix product."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dtypes import DType
from oarlock.base.errors import ArgumentError
from oarlock.base.state import state
from oarlock.core.tensor import Tensor, current
from oarlock.primitives import arithmetic, linear, logic, reduction, shortcuts, sources
from oarlock.primitives.conversion import cast, stop_gradient, widened
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.extern import checked
from oarlock.primitives.movement import broadcast, common_shape, concat, replaced, reshape
from oarlock.primitives.transcendental import exp, log
from paddle._core.promotion import to_inexact
from paddle._core.static_mode import is_exporting
from paddle._ops.arguments import to_axes, to_axis
from paddle._ops.table import Op, op

Axes = tuple[int, ...]


def _reduction(
    name: str, shortcut: Callable[[Tensor, Axes, bool], Tensor | None] | None = None
) -> Callable[[Callable[..., Tensor]], Op]:
    """Register `function(x, axes, ...)`, which keeps the axes, as `(x, axis, keepdim, ...)`.

    A `shortcut` is tried first, unless a dtype is asked for.
    """

    def register(function: Callable[..., Tensor]) -> Op:
        @op(name)
        def reduce(x: Tensor, axis: Any, keepdim: bool, *others: Any) -> Tensor:
            axes = to_axes(axis, x.ndim)
            if shortcut and others[0] is None:
                result = shortcut(x, axes, keepdim)
                if result is not None:
                    return result
            result = function(x, axes, *others)
            kept = [size for number, size in enumerate(x.shape) if number not in axes]
            return result if keepdim else reshape(result, kept)

        return reduce

    return register


def _summed_in(dtype: DType) -> DType:
    return dtypes.int64 if dtype in (dtypes.bool_, dtypes.int32) else dtype


@_reduction("sum", functools.partial(shortcuts.summed, is_mean=False))
def total(x: Tensor, axes: Axes, dtype: DType | None) -> Tensor:
    if dtype == dtypes.bool_:
        return reduction.greatest(cast(x, dtype), axes)
    return reduction.total(cast(x, dtype or _summed_in(x.dtype)), axes)


@_reduction("mean", functools.partial(shortcuts.summed, is_mean=True))
def mean(x: Tensor, axes: Axes, dtype: DType | None) -> Tensor:
    x = cast(x, dtype or x.dtype)
    wide = cast(x, dtypes.float64) if x.dtype in dtypes.BITS else widened(x)
    return cast(reduction.mean(wide, axes), x.dtype)


@op("without_nan")
def without_nan(x: Tensor) -> Tensor:
    return logic.select(logic.equal(x, x), x, 0)


@_reduction("nanmean")
def nanmean(x: Tensor, axes: Axes) -> Tensor:
    x = to_inexact(x)
    wide, counts = widened(x), logic.equal(x, x)
    count = reduction.total(cast(counts, wide.dtype), axes)
    return cast(reduction.total(logic.select(counts, wide, 0), axes) / count, x.dtype)


@op("reduce_as", tensors=2)
def reduce_as(x: Tensor, target: Tensor) -> Tensor:
    sizes = (1,) * (x.ndim - target.ndim) + target.shape
    if common_shape(x.shape, sizes) != x.shape:
        raise ArgumentError(
            f"the target must broadcast to x, but they are {dims.show(target.shape)} "
            f"and {dims.show(x.shape)}."
        )
    axes = [axis for axis, size in enumerate(sizes) if size != x.shape[axis]]
    return reshape(reduction.total(cast(x, _summed_in(x.dtype)), axes), target.shape)


@_reduction("prod")
def product(x: Tensor, axes: Axes, dtype: DType | None) -> Tensor:
    return reduction.product(cast(x, dtype or x.dtype), axes)


def _unless_empty(result: Tensor, x: Tensor, axes: Sequence[int]) -> Tensor:
    """A kernel finds an extreme of nothing, so a graph checks a size that data decides."""
    if not dims.depends_on_data(count := reduction.count_along(x, axes)):
        return result
    message = f"a reduced axis must not be empty, but one of the axes {list(axes)} is."
    return checked(result, sources.full((), count, dtypes.int64) > 0, message=message)


@_reduction("max")
def greatest(x: Tensor, axes: Axes) -> Tensor:
    return _unless_empty(reduction.greatest(x, axes), x, axes)


@_reduction("min")
def least(x: Tensor, axes: Axes) -> Tensor:
    return _unless_empty(reduction.least(x, axes), x, axes)


def _greatest_or(lowest: float, x: Tensor, axes: Axes) -> Tensor:
    """Where data leaves no element, a kernel gives `lowest`. An exported file needs one added."""
    for axis in axes if is_exporting() else ():
        if dims.depends_on_data(x.shape[axis]):
            x = concat([x, sources.full(replaced(x.shape, axis, 1), lowest, x.dtype)], axis)
    return reduction.greatest(x, axes)


def _any_true(x: Tensor, axes: Axes) -> Tensor:
    if reduction.count_along(x, axes) == 0:
        return reduction.total(cast(x, dtypes.int32), axes) > 0
    return _greatest_or(False, cast(x, dtypes.bool_), axes)


any_true = _reduction("any")(_any_true)


@_reduction("all")
def all_true(x: Tensor, axes: Axes) -> Tensor:
    return logic.bit_not(_any_true(logic.bit_not(cast(x, dtypes.bool_)), axes))


@_reduction("var")
def variance(x: Tensor, axes: Axes, correction: float, take_root: bool) -> Tensor:
    require_dtype(x.dtype, dtypes.FLOATS)
    deviation = widened(x) - reduction.mean(widened(x), axes)
    count = reduction.count_along(x, axes)
    if dims.depends_on_data(count):
        freedom: Any = arithmetic.maximum(sources.full((), count, deviation.dtype) - correction, 0)
    else:
        freedom = max(count - correction, 0)
    result = reduction.total(deviation * deviation, axes) / freedom
    return cast(arithmetic.sqrt(result) if take_root else result, x.dtype)


@_reduction("logsumexp")
def logsumexp(x: Tensor, axes: Axes) -> Tensor:
    x = to_inexact(x)
    wide = widened(x)
    if reduction.count_along(x, axes) == 0:
        return cast(log(reduction.total(wide, axes)), x.dtype)
    top = stop_gradient(_greatest_or(-math.inf, wide, axes))
    shift = logic.select(arithmetic.absolute(top) < float("inf"), top, 0)
    return cast(log(reduction.total(exp(wide - shift), axes)) + shift, x.dtype)


#: The dtypes on which NumPy's own search is quick. It serves eager calls that have no NaN.
_NUMPY_ORDERS = dtypes.ORDERED - dtypes.HALVES


def _position_of(name: str, extreme: Callable[..., Tensor], worst: int) -> Op:
    @op(name)
    def find(x: Tensor, axis: Any, keepdim: bool, dtype: DType) -> Tensor:
        """The first position of the extreme value. NaN is passed over, as in Paddle."""
        require_dtype(dtype, frozenset({dtypes.int32, dtypes.int64}))
        rank, along = x.ndim, 0 if axis is None else to_axis(axis, x.ndim)
        is_on_host = state.trace is None and x.device is None
        if is_on_host and rank and x.dtype in _NUMPY_ORDERS and 0 not in x.shape:
            array = current(x).value
            if x.dtype not in dtypes.FLOATS or not math.isnan(array.min()):
                found = getattr(array, name)(None if axis is None else along, keepdims=keepdim)
                return Tensor(np.array(found, dtype, order="C"))
        x = stop_gradient(x)
        if axis is None or rank == 0:
            x, shape = reshape(x, (dims.product(x.shape),)), (1,) * rank * keepdim
        else:
            shape = replaced(x.shape, along, *[1] * keepdim)
        ordered = logic.select(logic.equal(x, x), x, dtypes.extremes(x.dtype)[worst])
        size = x.shape[along]
        positions = reshape(sources.iota(size), replaced((1,) * x.ndim, along, size))
        is_extreme = logic.equal(x, extreme(ordered, [along]))
        first = reduction.least(logic.select(is_extreme, positions, size), [along])
        first = _unless_empty(first, x, [along])
        return cast(reshape(logic.select(first < size, first, 0), shape), dtype)

    return find


argmax = _position_of("argmax", reduction.greatest, worst=0)
argmin = _position_of("argmin", reduction.least, worst=1)


def matrix_product(x: Tensor, y: Tensor) -> Tensor:
    """NumPy's `matmul`: a vector is a matrix of one row or column, and batches broadcast."""
    if (found := shortcuts.product(x, y)) is not None:
        return found
    if x.ndim == y.ndim == 2:
        return linear.matmul(x, y)
    if x.ndim == 0 or y.ndim == 0:
        raise ArgumentError(
            f"both operands need an axis, but x is {dims.show(x.shape)} "
            f"and y is {dims.show(y.shape)}."
        )
    depth = x.shape[-1]
    if depth != y.shape[-min(y.ndim, 2)]:
        raise linear.inner_size_error(x.shape, y.shape)
    columns = y.shape[-1:] if y.ndim > 1 else ()
    if y.ndim <= 2:
        # With one right matrix, the whole batch is one product.
        left = reshape(x, (dims.product(x.shape[:-1]), depth))
        right = y if y.ndim == 2 else reshape(y, (depth, 1))
        return reshape(linear.matmul(left, right), x.shape[:-1] + columns)
    batch, rows = common_shape(x.shape[:-2], y.shape[:-2]), x.shape[-2:-1]
    left = broadcast(x, (*batch, dims.product(rows), depth))
    return reshape(linear.matmul(left, broadcast(y, batch + y.shape[-2:])), batch + rows + columns)


@op("matmul", tensors=2)
def matmul(x: Tensor, y: Tensor, transpose_x: bool, transpose_y: bool) -> Tensor:
    x = linear.swap_last_axes(x) if transpose_x and x.ndim > 1 else x
    return matrix_product(x, linear.swap_last_axes(y) if transpose_y and y.ndim > 1 else y)

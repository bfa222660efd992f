"""Ops on neighbours along an axis: running results, differences and trapezoids."""

from collections.abc import Callable
from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dtypes import DType
from oarlock.base.errors import ArgumentError, BadIndexError, PromotionError
from oarlock.core.tensor import Tensor
from oarlock.primitives import logic, reduction, scan
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.elementwise import lift, require_dtype
from oarlock.primitives.indexing import coordinates
from oarlock.primitives.movement import concat, flattened, narrow, replaced, reshape
from oarlock.primitives.sources import iota
from oarlock.primitives.transcendental import power
from paddle._core.promotion import promote, to_inexact
from paddle._ops.arguments import to_axis, to_dim, to_tensors
from paddle._ops.table import Op, op


def _scanned(function: Callable[[Tensor, int], Tensor], x: Tensor, axis: Any) -> Tensor:
    """Without an axis, the scan is of the flattened tensor."""
    if axis is None:
        return function(flattened(x), 0)
    along = to_axis(axis, x.ndim)
    return function(x, along) if x.ndim else reshape(function(flattened(x), 0), ())


@op("cumsum")
def cumsum(x: Tensor, axis: Any, dtype: DType | None) -> Tensor:
    natural = dtypes.int64 if x.dtype in dtypes.BITS else x.dtype
    return _scanned(scan.running_sum, cast(x, dtype or natural), axis)


@op("cumprod")
def cumprod(x: Tensor, axis: Any, dtype: DType | None) -> Tensor:
    return _scanned(scan.running_product, cast(x, dtype or x.dtype), axis)


@op("logcumsumexp")
def logcumsumexp(x: Tensor, axis: Any, dtype: DType | None) -> Tensor:
    return _scanned(scan.running_logsumexp, to_inexact(cast(x, dtype or x.dtype)), axis)


def _running_extreme(name: str, running: scan.Scan) -> Op:
    @op(name)
    def apply(x: Tensor, axis: Any, dtype: DType) -> list[Tensor]:
        """The extremes, and where each comes from."""
        if dtype not in (dtypes.int32, dtypes.int64):
            raise PromotionError(f"the positions' dtype must be int32 or int64, but is {dtype}.")
        extremes = _scanned(running, x, axis)
        leads = scan.takes_the_lead(reshape(x, extremes.shape), extremes)
        return [extremes, cast(_scanned(_latest_true, leads, axis), dtype)]

    return apply


def _latest_true(flags: Tensor, axis: int) -> Tensor:
    return scan.running_max(logic.select(flags, coordinates(flags.shape, axis), 0), axis)


cummax = _running_extreme("cummax", scan.running_max)
cummin = _running_extreme("cummin", scan.running_min)


def _existing_axis(axis: Any, x: Tensor) -> int:
    if x.ndim == 0:
        raise BadIndexError("the tensor must have an axis, but is 0-d.")
    return to_axis(axis, x.ndim)


def _neighbours(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """All but the last position along the axis, and all but the first."""
    if x.shape[axis] == 0:
        return x, x
    size = x.shape[axis]
    first = dims.minimum(size, 1) if dims.depends_on_data(size) else 1
    return narrow(x, axis, 0, size - first), narrow(x, axis, first, size - first)


def _steps(x: Tensor, axis: int) -> Tensor:
    earlier, later = _neighbours(x, axis)
    return logic.bit_xor(later, earlier) if x.dtype == dtypes.bool_ else later - earlier


@op("diff")
def diff(x: Tensor, n: Any, axis: Any, before: Tensor | None, after: Tensor | None) -> Tensor:
    along, order = _existing_axis(axis, x), int(to_dim(n))
    if order < 1:
        raise ArgumentError(f"n must be at least 1, but is {order}.")
    parts = to_tensors([part for part in (before, x, after) if part is not None])
    x = concat(parts, along) if len(parts) > 1 else x
    result = widened(x)
    for _ in range(order):
        result = _steps(result, along)
        if result.shape[along] == 0:
            break
    return cast(result, x.dtype)


def _widths(y: Tensor, x: Any, dx: Any, axis: int) -> Tensor:
    """The distances between the sample points, which broadcast with the trapezoids."""
    wide = dtypes.computed_in(y.dtype)
    if x is None:
        return cast(dx, wide) if type(dx) is Tensor else lift(1 if dx is None else dx, (), wide)
    if dx is not None:
        raise ArgumentError("give either x or dx, not both.")
    (x,) = to_tensors([x])
    points = reshape(x, replaced((1,) * y.ndim, axis, *x.shape)) if x.ndim == 1 else x
    if points.ndim != y.ndim or points.shape[axis] != y.shape[axis]:
        raise ArgumentError(
            f"x must have a point for each value of y along axis {axis}, "
            f"but x is {dims.show(x.shape)} and y is {dims.show(y.shape)}."
        )
    return _steps(cast(points, wide), axis)


@op("trapezoid")
def trapezoid(y: Tensor, x: Any, dx: Any, axis: Any, is_cumulative: bool) -> Tensor:
    if y.dtype not in dtypes.FLOATS:
        raise PromotionError(f"y must hold real floats, but is {y.dtype}.")
    if type(x) is Tensor and x.dtype in dtypes.FLOATS:
        y, x = promote(y, x)
    along = _existing_axis(axis, y)
    earlier, later = _neighbours(widened(y), along)
    areas = (earlier + later) * _widths(y, x, dx, along) * 0.5
    if is_cumulative:
        return cast(scan.running_sum(areas, along), y.dtype)
    return cast(reshape(reduction.total(areas, [along]), replaced(areas.shape, along)), y.dtype)


@op("vander")
def vander(x: Tensor, n: Any, increasing: bool) -> Tensor:
    require_dtype(x.dtype, dtypes.NUMBERS)
    if x.ndim != 1:
        raise ArgumentError(f"x must be a vector, but is {dims.show(x.shape)}.")
    count = x.shape[0] if n is None else to_dim(n)
    if count < 0:
        raise ArgumentError(f"n must not be negative, but is {count}.")
    exponents = iota(count) if increasing else -iota(count) + (count - 1)
    column = reshape(widened(x), (*x.shape, 1))
    return cast(power(column, cast(exponents, column.dtype)), x.dtype)

"""How variables vary together."""

from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.errors import ArgumentError
from oarlock.core.tensor import Tensor
from oarlock.primitives import arithmetic, linear, reduction, strided
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.extern import checked
from oarlock.primitives.logic import equal, select
from oarlock.primitives.movement import assumed_not_one, reshape
from oarlock.primitives.sources import full
from paddle._ops.products import shapes_error
from paddle._ops.table import op


def _weights(given: Any, rows: Tensor, whole: bool) -> Tensor:
    if given is None:
        return full(rows.shape[1:], 1, rows.dtype)
    if type(given) is not Tensor or given.shape != rows.shape[1:]:
        found = dims.show(given.shape) if type(given) is Tensor else type(given).__name__
        raise ArgumentError(f"weights must be a {dims.show(rows.shape[1:])} Tensor, not {found}.")
    weights = cast(given, rows.dtype)
    if whole:
        is_count = (weights >= 0) & equal(arithmetic.rint(weights), weights)
        return checked(weights, is_count, message="fweights must be counts, but one is not.")
    return checked(weights, weights >= 0, message="aweights must not be negative, but one is.")


def _covariance(x: Tensor, by_rows: bool, ddof: int, counts: Any, trust: Any) -> Tensor:
    require_dtype(x.dtype, dtypes.FLOATS)
    if x.ndim not in (1, 2):
        raise shapes_error("a vector or a matrix is needed", x)
    rows = linear.as_row(widened(x)) if x.ndim == 1 else widened(x)
    rows = assumed_not_one(rows, [0] if by_rows else [0, 1])
    if not by_rows and rows.shape[0] != 1:
        rows = linear.swap_last_axes(rows)
    trust = _weights(trust, rows, whole=False)
    weights = _weights(counts, rows, whole=True) * trust
    total = reduction.total(weights, [0])
    deviations = rows - reduction.total(rows * weights, [1]) / total
    freedom = total - reduction.total(weights * trust, [0]) / total * ddof
    products = linear.matmul(deviations * weights, linear.swap_last_axes(deviations))
    return products / select(freedom < 0, 0, freedom)


def _finished(matrix: Tensor, x: Tensor) -> Tensor:
    return cast(reshape(matrix, ()) if matrix.shape[0] == 1 else matrix, x.dtype)


@op("cov")
def cov(x: Tensor, by_rows: bool, ddof: bool, counts: Any, trust: Any) -> Tensor:
    return _finished(_covariance(x, by_rows, int(ddof), counts, trust), x)


@op("corrcoef")
def corrcoef(x: Tensor, by_rows: bool) -> Tensor:
    matrix = _covariance(x, by_rows, 0, None, None)
    spread = arithmetic.sqrt(strided.diagonal(matrix))
    ratios = matrix / linear.as_column(spread) / spread
    return _finished(select(ratios > 1, 1, select(ratios < -1, -1, ratios)), x)

"""Linear systems, and the triangular factorizations that solve them.

Each takes stacks of float32, float64 or complex matrices, with one batch shape.
"""

import importlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim
from oarlock.base.dtypes import Array
from oarlock.base.errors import ArgumentError, BadIndexError
from oarlock.core.tape import Gradients
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.primitives.extern import extern
from oarlock.primitives.indexing import gather_p
from oarlock.primitives.linear import (
    adjoint,
    as_column,
    columns_of,
    lower_part,
    matmul,
    rows_of,
    upper_part,
    with_diagonal,
)
from oarlock.primitives.movement import concat, reshape
from oarlock.primitives.sources import iota


def scipy_linalg() -> Any:
    # Importing it takes longer than importing the whole of Oarlock.
    return importlib.import_module("scipy.linalg")


def on_finite(routine: Callable[[Array], Any], a: Array) -> Any:
    """`routine(a)`, with NaN for each matrix that is not finite, on which LAPACK may never end."""
    is_finite = np.asarray(np.isfinite(a).all((-2, -1)))
    if is_finite.all():
        return routine(a)
    found = routine(np.where(is_finite[..., None, None], a, np.eye(*a.shape[-2:], dtype=a.dtype)))
    for result in found if isinstance(found, tuple) else [found]:
        result[~is_finite] = np.nan
    return found


def _requiring(quality: str, routine: Callable[..., Array], *arrays: Array) -> Array:
    try:
        return routine(*arrays)
    except np.linalg.LinAlgError:
        raise ArgumentError(f"each matrix must be {quality}, but one is not.") from None


@extern(lambda a: {"out": a})
def inverse(a: Array) -> Array:
    return _requiring("invertible", np.linalg.inv, a)


@inverse.define_gradient
def _inverse_gradient(grads: Sequence[Tensor], out: Tensor) -> Gradients:
    out = adjoint(out)
    return [-matmul(matmul(out, grads[0]), out)]


@extern(lambda a, b: {"x": b})
def solve(a: Array, b: Array) -> Array:
    return _requiring("invertible", np.linalg.solve, a, b)


@solve.define_gradient
def _solve_gradient(grads: Sequence[Tensor], a: Tensor, x: Tensor) -> Gradients:
    b_grad = solve(adjoint(a), grads[0])
    return -matmul(b_grad, adjoint(x)), b_grad


@extern(lambda a, b, *, lower, unit: {"x": b})
def solve_triangular(a: Array, b: Array, *, lower: bool, unit: bool) -> Array:
    """Reads one triangle of `a`, without its diagonal if `unit`. A zero there gives infinity."""
    x = np.array(b, order="C")
    *batch, size, _ = a.shape
    if size < math.prod(batch):
        # Many small systems are quicker to solve all at once, a row at a time.
        for row in range(size) if lower else reversed(range(size)):
            known = slice(row) if lower else slice(row + 1, size)
            x[..., row, None, :] -= a[..., row, None, known] @ x[..., known, :]
            x[..., row, :] /= 1 if unit else a[..., row, row, None]
    elif x.size:
        trsm = scipy_linalg().get_blas_funcs("trsm", [x])
        for index in np.ndindex(*batch):
            x[index] = trsm(1, a[index], x[index], lower=lower, diag=unit)
    return x


@solve_triangular.define_gradient
def _solve_triangular_gradient(
    grads: Sequence[Tensor], a: Tensor, x: Tensor, lower: bool, unit: bool
) -> Gradients:
    b_grad = solve_triangular(adjoint(a), grads[0], lower=not lower, unit=unit)
    return (lower_part if lower else upper_part)(-matmul(b_grad, adjoint(x)), unit), b_grad


def over_adjoint(b: Tensor, upper: Tensor) -> Tensor:
    """`b` times the inverse of the adjoint of an upper triangle."""
    return adjoint(solve_triangular(upper, adjoint(b), lower=False, unit=False))


def lower_half(x: Tensor) -> Tensor:
    """The lower triangle with its diagonal halved, which with its adjoint makes up a Hermitian."""
    return (lower_part(x) + lower_part(x, strict=True)) * 0.5


@extern(lambda a: {"factor": a})
def cholesky(a: Array) -> Array:
    """The lower factor, from the lower triangle. The gradient is that for a Hermitian `a`."""
    return on_finite(lambda a: _requiring("positive definite", np.linalg.cholesky, a), np.tril(a))


@cholesky.define_gradient
def _cholesky_gradient(grads: Sequence[Tensor], factor: Tensor) -> Gradients:
    upper = adjoint(factor)
    middle = lower_half(matmul(upper, grads[0]))
    half = solve_triangular(upper, over_adjoint(middle, upper), lower=False, unit=False) * 0.5
    return [half + adjoint(half)]


@extern(lambda pivots, *, size, undo: {"out": TensorType((*pivots.shape[:-1], size), dtypes.int64)})
def row_order(pivots: Array, *, size: int, undo: bool) -> Array:
    """Where each of `size` rows comes from, after LAPACK's swaps or with them undone."""
    *batch, swaps = pivots.shape
    if (wrong := pivots[(pivots < 1) | (pivots > size)]).size:
        raise BadIndexError(f"a pivot must be from 1 to {size}, but one is {wrong[0]}.")
    stack = np.arange(math.prod(batch))
    order, partners = np.tile(np.arange(size), (len(stack), 1)), pivots.reshape(len(stack), swaps)
    for row in reversed(range(swaps)) if undo else range(swaps):
        other = partners[:, row] - 1
        order[:, row], order[stack, other] = order[stack, other], order[:, row].copy()
    return order.reshape(*batch, size)


def swap_rows(x: Tensor, pivots: Tensor, undo: bool = False) -> Tensor:
    *batch, rows, columns = x.shape
    count = dims.product(batch)
    order = reshape(row_order(pivots, size=rows, undo=undo), (count, rows))
    positions = reshape(order + as_column(iota(count) * rows), (count * rows,))
    return reshape(gather_p(reshape(x, (count * rows, columns)), positions, axis=0), x.shape)


def shorter_side(x: Tensor | TensorType) -> Dim:
    return dims.minimum(*x.shape[-2:])


def _lu_types(a: TensorType) -> dict[str, TensorType]:
    return {
        "packed": a,
        "pivots": TensorType((*a.shape[:-2], shorter_side(a)), dtypes.int32),
        "info": TensorType(a.shape[:-2], dtypes.int32),
    }


@extern(_lu_types)
def lu(a: Array) -> tuple[Array, ...]:
    """Both factors in one matrix, the pivots from 1, and where the first zero pivot is, or 0."""
    packed, info = np.empty(a.shape, a.dtype), np.zeros(a.shape[:-2], int)
    pivots = np.empty((*a.shape[:-2], min(a.shape[-2:])), int)
    getrf = scipy_linalg().get_lapack_funcs("getrf", [packed])
    for index in np.ndindex(a.shape[:-2]) if a.size else ():
        packed[index], pivots[index], info[index] = getrf(a[index])
    return packed, pivots + 1, info


@lu.define_gradient
def _lu_gradient(grads: Sequence[Tensor], packed: Tensor, pivots: Tensor) -> Gradients:
    (rows, columns), size = packed.shape[-2:], shorter_side(packed)
    square, grad = (rows_of(columns_of(x, 0, size), 0, size) for x in (packed, grads[0]))
    lower, upper = adjoint(with_diagonal(lower_part(square), 1)), upper_part(square)
    # What lies beside or below the square is the solution of a system with one of its factors.
    beside = below = None
    if columns > rows:
        extra, extra_grad = (columns_of(x, size, columns - size) for x in (packed, grads[0]))
        beside = solve_triangular(lower, extra_grad, lower=False, unit=True)
        grad = grad - lower_part(matmul(beside, adjoint(extra)), strict=True)
    elif rows > columns:
        extra, extra_grad = (rows_of(x, size, rows - size) for x in (packed, grads[0]))
        below = over_adjoint(extra_grad, upper)
        grad = grad - upper_part(matmul(adjoint(extra), below))
    middle = lower_part(matmul(lower, grad), strict=True) + upper_part(matmul(grad, adjoint(upper)))
    grad = solve_triangular(lower, over_adjoint(middle, upper), lower=False, unit=True)
    if beside is not None:
        grad = concat([grad, beside], grad.ndim - 1)
    if below is not None:
        grad = concat([grad, below], grad.ndim - 2)
    return [swap_rows(grad, pivots, undo=True)]

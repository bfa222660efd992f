"""Systems, factorizations and functions of stacks of matrices."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.errors import ArgumentError, AssertedError
from oarlock.core.tensor import Tensor, read
from oarlock.primitives import (
    arithmetic,
    factorizations,
    linear,
    matrix_functions,
    reduction,
    solvers,
)
from oarlock.primitives.complex_parts import conjugate, real_dtype
from oarlock.primitives.conversion import cast, copy, stop_gradient, widened
from oarlock.primitives.elementwise import lift, require_dtype
from oarlock.primitives.linear import adjoint, as_column, as_row, swap_last_axes
from oarlock.primitives.logic import equal
from oarlock.primitives.movement import broadcast, common_shape, concat, reshape
from oarlock.primitives.sources import full, iota
from paddle._ops.arguments import to_dim
from paddle._ops.products import require_one_dtype, shapes_error
from paddle._ops.table import Op, op

Function = Callable[..., Any]

_DRIVERS = ("gels", "gelsy", "gelsd", "gelss")


def _matrix_op(name: str, tensors: int = 1, square: bool = False) -> Callable[[Function], Op]:
    """Register a function of a stack of matrices, and of more tensors of its dtype.

    It sees 16-bit floats as float32, and its results are rounded back.
    """

    def register(function: Function) -> Op:
        @op(name, tensors)
        def apply(x: Tensor, *others: Any) -> Any:
            require_dtype(x.dtype, dtypes.INEXACT)
            require_one_dtype(x, *others[: tensors - 1])
            if x.ndim < 2 or (square and x.shape[-1] != x.shape[-2]):
                raise shapes_error(
                    f"{'square ' * square}matrices are needed", x, kind=AssertedError
                )
            found = function(*map(widened, (x, *others[: tensors - 1])), *others[tensors - 1 :])

            def rounded(result: Tensor) -> Tensor:
                is_widened = x.dtype in dtypes.HALVES and result.dtype == dtypes.float32
                return cast(result, x.dtype) if is_widened else result

            return rounded(found) if type(found) is Tensor else [*map(rounded, found)]

        return apply

    return register


def _nothing(dtype: dtypes.DType) -> Tensor:
    """What stands for a result that was not asked for."""
    return copy(full((0,), 0, dtype))


def _system(a: Tensor, b: Tensor) -> list[Tensor]:
    """Matrices and their right-hand sides, with one batch shape."""
    if b.ndim < 2 or a.shape[-2] != b.shape[-2]:
        raise shapes_error("the two sides must be matrices that fit each other", a, b)
    batch = common_shape(a.shape[:-2], b.shape[:-2])
    return [broadcast(x, batch + x.shape[-2:]) for x in (a, b)]


def _to_pivots(pivots: Any, packed: Tensor) -> Tensor:
    if type(pivots) is not Tensor or pivots.dtype not in dtypes.INTEGERS:
        raise ArgumentError("the pivots must be a Tensor of integers, but are something else.")
    if pivots.shape != (*packed.shape[:-2], solvers.shorter_side(packed)):
        raise shapes_error("there must be a pivot for each diagonal element", packed, pivots)
    return pivots


def _is_lower(triangle: str) -> bool:
    if triangle not in ("L", "U"):
        raise ArgumentError(f"UPLO must be 'L' or 'U', but is {triangle!r}.")
    return triangle == "L"


inverse = _matrix_op("inverse", square=True)(solvers.inverse)
det = _matrix_op("det", square=True)(matrix_functions.determinant)
matrix_exp = _matrix_op("matrix_exp", square=True)(matrix_functions.exponential)
lu = _matrix_op("lu")(solvers.lu)
eig = _matrix_op("eig", square=True)(factorizations.eig)
eigvals = _matrix_op("eigvals", square=True)(lambda x: factorizations.eig(x)[0])
svdvals = _matrix_op("svdvals")(factorizations.singular_values)
svd = _matrix_op("svd")(lambda x, complete: factorizations.svd(x, complete=bool(complete)))


@_matrix_op("qr")
def qr(x: Tensor, mode: str) -> list[Tensor]:
    if mode not in ("reduced", "complete", "r"):
        raise ArgumentError(f"mode must be 'reduced', 'complete' or 'r', but is {mode!r}.")
    return factorizations.qr(x, complete=mode == "complete")


@_matrix_op("eigh", square=True)
def eigh(x: Tensor, triangle: str) -> list[Tensor]:
    return factorizations.eigh(x, lower=_is_lower(triangle))


@_matrix_op("eigvalsh", square=True)
def eigvalsh(x: Tensor, triangle: str) -> Tensor:
    return factorizations.eigvalsh(x, lower=_is_lower(triangle))


@_matrix_op("cholesky", square=True)
def cholesky(x: Tensor, upper: bool) -> Tensor:
    return copy(adjoint(solvers.cholesky(adjoint(x)))) if upper else solvers.cholesky(x)


@_matrix_op("slogdet", square=True)
def slogdet(x: Tensor) -> Tensor:
    parts = matrix_functions.log_determinant(x)
    return concat([reshape(cast(part, x.dtype), (1, *part.shape)) for part in parts], 0)


@_matrix_op("matrix_power", square=True)
def matrix_power(x: Tensor, exponent: Any) -> Tensor:
    exponent = int(to_dim(exponent))
    if exponent == 0:
        return copy(broadcast(linear.identity(x.shape[-2], x.shape[-1], x.dtype), x.shape))
    result = base = solvers.inverse(x) if exponent < 0 else x
    for bit in f"{abs(exponent):b}"[1:]:
        result = linear.matmul(result, result)
        result = linear.matmul(result, base) if bit == "1" else result
    return copy(x) if exponent == 1 else result


@_matrix_op("solve", tensors=2, square=True)
def solve(a: Tensor, b: Tensor, left: bool) -> Tensor:
    if not left:
        if b.ndim < 2 or b.shape[-1] != a.shape[-1]:
            raise shapes_error("y must be matrices with as many columns as x", a, b)
        return copy(swap_last_axes(solvers.solve(*_system(swap_last_axes(a), swap_last_axes(b)))))
    if b.ndim == 1 or b.shape == a.shape[:-1]:
        column = solvers.solve(*_system(a, as_column(b)))
        return reshape(column, column.shape[:-1])
    return solvers.solve(*_system(a, b))


@_matrix_op("triangular_solve", tensors=2, square=True)
def triangular_solve(a: Tensor, b: Tensor, upper: bool, transpose: bool, unit: bool) -> Tensor:
    system = _system(swap_last_axes(a) if transpose else a, b)
    return solvers.solve_triangular(*system, lower=bool(upper) == bool(transpose), unit=bool(unit))


@_matrix_op("cholesky_solve", tensors=2)
def cholesky_solve(b: Tensor, factor: Tensor, upper: bool) -> Tensor:
    if factor.ndim < 2 or factor.shape[-1] != factor.shape[-2]:
        raise shapes_error("the factor must be square matrices", factor)
    lower, b = _system(adjoint(factor) if upper else factor, b)
    halfway = solvers.solve_triangular(lower, b, lower=True, unit=False)
    return solvers.solve_triangular(adjoint(lower), halfway, lower=False, unit=False)


@_matrix_op("cholesky_inverse", square=True)
def cholesky_inverse(factor: Tensor, upper: bool) -> Tensor:
    undone = solvers.inverse(adjoint(factor) if upper else factor)
    return linear.matmul(adjoint(undone), undone)


@_matrix_op("lu_solve", tensors=2, square=True)
def lu_solve(packed: Tensor, b: Tensor, pivots: Any, form: str) -> Tensor:
    if form not in ("N", "T", "C"):
        raise ArgumentError(f"trans must be 'N', 'T' or 'C', but is {form!r}.")
    pivots = _to_pivots(pivots, packed)
    packed, b = _system(packed, b)
    pivots = broadcast(pivots, packed.shape[:-1])
    is_plain = form == "N"
    if is_plain:
        b = solvers.swap_rows(b, pivots)
    else:
        packed = adjoint(packed) if form == "C" else swap_last_axes(packed)
    halfway = solvers.solve_triangular(packed, b, lower=True, unit=is_plain)
    x = solvers.solve_triangular(packed, halfway, lower=False, unit=not is_plain)
    return x if is_plain else solvers.swap_rows(x, pivots, undo=True)


@_matrix_op("lu_unpack")
def lu_unpack(packed: Tensor, pivots: Any, wants_factors: bool, wants_order: bool) -> list[Tensor]:
    rows, size = packed.shape[-2], solvers.shorter_side(packed)
    permutation, lower, upper = (_nothing(packed.dtype) for _ in range(3))
    if wants_order:
        order = solvers.row_order(_to_pivots(pivots, packed), size=rows, undo=False)
        permutation = cast(equal(as_column(iota(rows)), as_row(order)), packed.dtype)
    if wants_factors:
        lower = linear.with_diagonal(linear.lower_part(linear.columns_of(packed, 0, size)), 1)
        upper = linear.upper_part(linear.rows_of(packed, 0, size))
    return [permutation, lower, upper]


def _reflected(x: Tensor, scales: Tensor, y: Tensor, undo: bool) -> Tensor:
    """`Q @ y`, or with `undo` the same for the adjoint, for the Q of some Householder reflections.

    With the reflections' vectors as the columns of V, Q is `I - V T V^H`, where T solves
    `(I + diag(scales) * strict upper part of V^H V) T = diag(scales)`.
    """
    if scales.ndim == 0 or scales.shape[:-1] != x.shape[:-2]:
        raise shapes_error(
            "tau must have a vector for each matrix of x", x, scales, kind=AssertedError
        )
    if scales.shape[-1] > solvers.shorter_side(x):
        raise shapes_error("tau must not be longer than a side of x", x, scales, kind=AssertedError)
    vectors = linear.columns_of(x, 0, scales.shape[-1])
    vectors, y = _system(linear.with_diagonal(linear.lower_part(vectors), 1), y)
    back, scales = adjoint(vectors), as_column(conjugate(scales) if undo else scales)
    overlaps, along = (linear.matmul(back, other) * scales for other in (vectors, y))
    amounts = solvers.solve_triangular(overlaps, along, lower=undo, unit=True)
    return y - linear.matmul(vectors, amounts)


@_matrix_op("householder_product", tensors=2)
def householder_product(x: Tensor, scales: Tensor) -> Tensor:
    if x.shape[-2] < x.shape[-1]:
        raise shapes_error("x must not have more columns than rows", x, kind=AssertedError)
    return _reflected(x, scales, linear.identity(x.shape[-2], x.shape[-1], x.dtype), undo=False)


@_matrix_op("ormqr", tensors=3)
def ormqr(x: Tensor, scales: Tensor, y: Tensor, left: bool, transpose: bool) -> Tensor:
    if left or y.ndim < 2:
        return _reflected(x, scales, y, undo=bool(transpose))
    return copy(adjoint(_reflected(x, scales, adjoint(y), undo=not transpose)))


def _to_tolerance(value: Any, x: Tensor) -> Tensor:
    dtype = real_dtype(x.dtype)
    return stop_gradient(cast(value, dtype)) if type(value) is Tensor else lift(value, (), dtype)


def _usual_tolerance(x: Tensor) -> Tensor:
    """The share of the greatest singular value that rounding can account for."""
    return _to_tolerance(dims.maximum(*x.shape[-2:]), x) * float(np.finfo(x.dtype).eps)


def _rank(sizes: Tensor, absolute: Tensor, relative: Tensor) -> Tensor:
    sizes, last = stop_gradient(sizes), [sizes.ndim - 1]
    greatest = (reduction.total if sizes.shape[-1] == 0 else reduction.greatest)(sizes, last)
    counts = sizes > arithmetic.maximum(as_column(absolute), greatest * as_column(relative))
    return reshape(
        reduction.total(cast(counts, dtypes.int64), [counts.ndim - 1]), counts.shape[:-1]
    )


@_matrix_op("matrix_rank")
def matrix_rank(x: Tensor, hermitian: bool, tol: Any, atol: Any, rtol: Any) -> Tensor:
    if tol is not None:
        if atol is not None or rtol is not None:
            raise ArgumentError("tol must not be given together with atol or rtol, but it is.")
        atol, rtol = tol, 0
    if hermitian and x.shape[-1] != x.shape[-2]:
        raise shapes_error("Hermitian matrices must be square", x)
    if hermitian:
        sizes = arithmetic.absolute(factorizations.eigvalsh(x, lower=True))
    else:
        sizes = factorizations.singular_values(x)
    absolute = _to_tolerance(0 if atol is None else atol, x)
    if rtol is None:
        rtol = _usual_tolerance(x) * cast(absolute <= 0, absolute.dtype)
    return _rank(sizes, absolute, _to_tolerance(rtol, x))


@_matrix_op("pinv")
def pinv(x: Tensor, cutoff: Any, hermitian: bool) -> Tensor:
    if hermitian and x.shape[-1] != x.shape[-2]:
        raise shapes_error("Hermitian matrices must be square", x)
    cutoff = _to_tolerance(cutoff, x)
    cutoff = reshape(cutoff, ()) if dims.product(cutoff.shape) == 1 else cutoff
    cutoffs = broadcast(cutoff, x.shape[:-2])
    return matrix_functions.pseudoinverse(x, cutoffs, hermitian=bool(hermitian))


@_matrix_op("lstsq", tensors=2)
def lstsq(a: Tensor, b: Tensor, cutoff: Any, driver: str) -> list[Tensor]:
    """The solution, residuals, rank and singular values. `driver` decides which are given."""
    if driver not in _DRIVERS:
        raise ArgumentError(f"driver must be one of {list(_DRIVERS)}, but is {driver!r}.")
    a, b = _system(a, b)
    (rows, columns), dtype = a.shape[-2:], real_dtype(a.dtype)
    zero = _to_tolerance(0, a)
    cutoff = _usual_tolerance(a) if cutoff is None else _to_tolerance(cutoff, a)
    cutoff = broadcast(zero if driver == "gels" else cutoff, a.shape[:-2])
    x = linear.matmul(matrix_functions.pseudoinverse(a, cutoff, hermitian=False), b)
    residuals, rank, sizes = _nothing(dtype), _nothing(dtypes.int64), _nothing(dtype)
    has_residuals = driver != "gelsy" and rows > columns
    if driver != "gels":
        found = factorizations.singular_values(a)
        rank = cast(_rank(found, zero, cutoff), dtypes.int32)
        sizes = sizes if driver == "gelsy" else found
        reason = "lstsq gives residuals only for matrices of full rank"
        has_residuals = has_residuals and bool(read(equal(rank, columns), reason).all())
    if has_residuals:
        error = linear.matmul(a, x) - b
        squares = reduction.total(cast(error * conjugate(error), dtype), [error.ndim - 2])
        residuals = reshape(squares, (*b.shape[:-2], b.shape[-1]))
    return [x, residuals, rank, sizes]

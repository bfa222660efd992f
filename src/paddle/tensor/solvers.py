"""Linear systems, inverses and functions of matrices. Leading axes are a batch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle._core.aliases import aliased
from paddle._core.handle import unwrap
from paddle._ops import matrices
from paddle.tensor._results import deliver
from paddle.tensor.ops import exp

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = ["inverse"]


def inverse(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse of each matrix. A singular one raises ValueError."""
    return matrices.inverse(x)


def pinv(
    x: Tensor, rcond: float | Tensor = 1e-15, hermitian: bool = False, name: str | None = None
) -> Tensor:
    """The pseudoinverse. Singular values up to `rcond` times the greatest count as zero."""
    return matrices.pinv(x, rcond, hermitian)


@aliased(A="x", B="y")
def solve(
    x: Tensor, y: Tensor, left: bool = True, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The `z` for which `x @ z` is `y`, or without `left` the one for which `z @ x` is.

    `y` is taken as vectors if it has one axis, or the shape of `x` without the last axis.
    """
    return deliver(matrices.solve(x, y, left), out)


def triangular_solve(
    x: Tensor,
    y: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
    name: str | None = None,
) -> Tensor:
    """`solve` for one triangle of `x`, whose diagonal `unitriangular` takes to be ones."""
    return matrices.triangular_solve(x, y, upper, transpose, unitriangular)


def cholesky_solve(x: Tensor, y: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """The `z` for which `a @ z` is `x`, given the Cholesky factor `y` of `a`."""
    return matrices.cholesky_solve(x, y, upper)


def cholesky_inverse(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """The inverse of the matrix whose Cholesky factor is `x`."""
    return matrices.cholesky_inverse(x, upper)


def lu_solve(
    b: Tensor, lu: Tensor, pivots: Tensor, trans: str = "N", name: str | None = None
) -> Tensor:
    """The `z` for which `a @ z` is `b`, given `lu(a)`.

    With `trans="T"` the transpose of `a` takes its place, and with `"C"` its conjugate transpose.
    """
    return matrices.lu_solve(lu, b, pivots, trans)


def lstsq(
    x: Tensor,
    y: Tensor,
    rcond: float | None = None,
    driver: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """The least `z` that brings `x @ z` nearest to `y`, with residuals, rank and singular values.

    All drivers solve alike, but each leaves some results empty. "gelsy", the default, gives only
    the rank. "gels" takes the rank to be full, and gives only the squared residuals. "gelsd" and
    "gelss" give all. There are residuals only if `x` has full rank and more rows than columns.
    """
    return tuple(matrices.lstsq(x, y, rcond, "gelsy" if driver is None else driver))


def det(x: Tensor, name: str | None = None) -> Tensor:
    """The determinant of each matrix."""
    return matrices.det(x)


def slogdet(x: Tensor, name: str | None = None) -> Tensor:
    """The signs of the determinants, stacked on the logarithms of their magnitudes."""
    return matrices.slogdet(x)


def matrix_power(x: Tensor, n: int, name: str | None = None) -> Tensor:
    """The product of `n` copies of each matrix, or for a negative `n` of its inverse."""
    return matrices.matrix_power(x, n)


def matrix_exp(x: Tensor, name: str | None = None) -> Tensor:
    """The sum of `matrix_power(x, k) / k!` over all `k`. A 0-d tensor counts as a matrix."""
    return exp(x) if unwrap(x, "matrix_exp").ndim == 0 else matrices.matrix_exp(x)


def matrix_rank(
    x: Tensor,
    tol: float | Tensor | None = None,
    hermitian: bool = False,
    atol: float | Tensor | None = None,
    rtol: float | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """How many singular values exceed `tol`, or both `atol` and `rtol` times the greatest.

    Unless `atol` is positive, `rtol` defaults to the longer side times the dtype's epsilon.
    """
    return matrices.matrix_rank(x, hermitian, tol, atol, rtol)

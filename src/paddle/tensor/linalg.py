"""Products of vectors, matrices and tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from oarlock.primitives.movement import assumed_not_one
from paddle._core.aliases import aliased, input_alias, input_and_other
from paddle._core.handle import require_tensors, wrap
from paddle._core.static_mode import one_op
from paddle._ops import complex_numbers, contraction, covariance, elementwise, products, reduction
from paddle.tensor._derived import rounded_once
from paddle.tensor._results import deliver, in_place_form
from paddle.tensor.manipulation import flatten, reshape
from paddle.tensor.math import sum as total

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "addmm",
    "addmm_",
    "baddbmm",
    "baddbmm_",
    "bmm",
    "cross",
    "dot",
    "einsum",
    "ger",
    "inner",
    "kron",
    "matmul",
    "mm",
    "mv",
    "outer",
    "tensordot",
    "trace",
    "vecdot",
]

#: The `axis` by which Paddle's `cross` means the first of size 3.
_FIRST_FITTING_AXIS = 9


@input_and_other
def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The matrix product over the last two axes. The others broadcast."""
    return deliver(reduction.matmul(x, y, transpose_x, transpose_y), out)


def mm(input: Tensor, mat2: Tensor, name: str | None = None) -> Tensor:
    """See `matmul`."""
    return reduction.matmul(input, mat2, False, False)


@aliased(input="x", mat2="y")
def bmm(x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The products of `[b, m, k]` and `[b, k, n]` matrices. Nothing broadcasts."""
    return deliver(products.bmm(x, y), out)


def mv(x: Tensor, vec: Tensor, name: str | None = None) -> Tensor:
    """The product of a matrix and a vector."""
    return products.mv(x, vec)


@input_and_other
def dot(x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The dot product of two vectors, or of each row of two matrices. Nothing is conjugated."""
    return deliver(products.dot(x, y), out)


@rounded_once
def vecdot(x: Tensor, y: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """The sum along `axis` of `conj(x) * y`."""
    require_tensors("vecdot", x, y)
    conjugate = complex_numbers.conj(x) if x._impl.dtype.kind == "c" else x
    return total(elementwise.multiply(conjugate, y), axis)


@one_op
def inner(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The sums of products along both last axes. A tensor of one element scales the other."""
    require_tensors("inner", x, y)
    if x.size == 1 or y.size == 1:
        return elementwise.multiply(x, y)
    x, y = (wrap(assumed_not_one(t._impl, range(t.ndim))) for t in (x, y))
    if x.shape[-1] != y.shape[-1]:
        raise ValueError(
            f"inner: the last sizes must match, but x is {list(x.shape)} and y is {list(y.shape)}."
        )
    return contraction.tensordot(x, y, [-1])


@aliased(input="x", vec2="y")
def outer(x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The matrix of each element of `x` times each element of `y`."""
    require_tensors("outer", x, y)
    return deliver(elementwise.multiply(reshape(x, [x.size, 1]), flatten(y)), out)


ger = outer


def kron(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The Kronecker product: `x` with each element replaced by its multiple of `y`."""
    return products.kron(x, y)


@aliased(dim="axis")
def cross(x: Tensor, y: Tensor, axis: int | None = 9, name: str | None = None) -> Tensor:
    """The cross products along `axis`, which by default is the first of size 3."""
    return products.cross(x, y, None if axis == _FIRST_FITTING_AXIS else axis)


@input_alias
def trace(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """The sum along the diagonal of two axes, or along the one `offset` above it."""
    return products.trace(x, offset, axis1, axis2)


def addmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """`beta * input + alpha * (x @ y)`, for matrices `x` and `y`."""
    return products.addmm(input, x, y, beta, alpha)


def baddbmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """`beta * input + alpha * bmm(x, y)`."""
    return products.baddbmm(input, x, y, beta, alpha)


addmm_ = in_place_form(addmm)
baddbmm_ = in_place_form(baddbmm)


def multi_dot(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """The product of a chain of matrices, in the cheapest order. The ends may be vectors."""
    return products.multi_dot(x)


def tensordot(x: Tensor, y: Tensor, axes: Any = 2, name: str | None = None) -> Tensor:
    """The sum of products over pairs of axes, where a size of one broadcasts.

    A number pairs that many last axes of `x` with the first of `y`. One list names the same axes
    of both. Two lists name those of each, and the shorter goes on as the longer does.
    """
    return contraction.tensordot(x, y, axes)


def einsum(equation: str, *operands: Tensor) -> Tensor:
    """A sum of products in Einstein's notation, such as `"bij,bjk->bik"`.

    Case does not matter, `...` stands for further axes, and a size of one broadcasts. Without `->`
    the result has the letters that occur once, in alphabetical order. More than two operands are
    multiplied in an order that keeps the work small.
    """
    return contraction.einsum(equation, operands)


def cov(
    x: Tensor,
    rowvar: bool = True,
    ddof: bool = True,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The covariances of the rows of `x`, or without `rowvar` of its columns.

    `ddof` makes the estimate unbiased. `fweights` says how often each observation was made, and
    `aweights` how much it counts.
    """
    return covariance.cov(x, rowvar, ddof, fweights, aweights)


def corrcoef(x: Tensor, rowvar: bool = True, name: str | None = None) -> Tensor:
    """Pearson's correlations of the rows of `x`, or without `rowvar` of its columns."""
    return covariance.corrcoef(x, rowvar)

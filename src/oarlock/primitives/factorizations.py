"""The QR, singular value and eigenvalue decompositions, of stacks of matrices.

Singular vectors and eigenvectors are fixed only up to sign or phase, and the columns that complete
a basis only up to a rotation. Gradients are those of a loss that does not depend on the choice.
"""

from collections.abc import Sequence

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dims import Dim
from oarlock.base.dtypes import Array, DType
from oarlock.core.tape import Gradients
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.primitives.complex_parts import complex_dtype, conjugate, real_dtype, real_part
from oarlock.primitives.conversion import cast
from oarlock.primitives.extern import extern
from oarlock.primitives.linear import (
    adjoint,
    as_column,
    as_row,
    columns_of,
    matmul,
    rows_of,
    with_diagonal,
)
from oarlock.primitives.logic import equal, select
from oarlock.primitives.movement import concat
from oarlock.primitives.solvers import lower_half, on_finite, over_adjoint, shorter_side, solve
from oarlock.primitives.sources import zeros
from oarlock.primitives.strided import diagonal, embed_diagonal


def _stack(a: TensorType, *shape: Dim, dtype: DType | None = None) -> TensorType:
    """The type of a result that has `shape` for each matrix of `a`."""
    return TensorType((*a.shape[:-2], *shape), dtype or a.dtype)


def _spectrum(a: TensorType) -> TensorType:
    return _stack(a, shorter_side(a), dtype=real_dtype(a.dtype))


def _ratio(top: Tensor, bottom: Tensor) -> Tensor:
    """Zero over zero is zero, so that equal values matter only if the loss tells them apart."""
    bottom = cast(bottom, top.dtype)
    return top / select(equal(bottom, 0) & equal(top, 0), 1, bottom)


def _over_gaps(x: Tensor, values: Tensor) -> Tensor:
    """`x[i, j] / (values[j] - values[i])`, and zero on the diagonal."""
    return _ratio(with_diagonal(x, 0), as_row(values) - as_column(values))


def _plus_diagonal(x: Tensor, added: Tensor | None) -> Tensor:
    return x if added is None else x + embed_diagonal(cast(added, x.dtype))


def _recomposed(left: Tensor, values: Tensor, right: Tensor) -> Tensor:
    return matmul(left * as_row(cast(values, left.dtype)), right)


def _leading(basis: Tensor, grad: Tensor | None, size: Dim) -> tuple[Tensor, Tensor]:
    """The first columns, and their gradient. The others move just to stay orthogonal to them."""
    rest = basis.shape[-1] - size
    first = columns_of(basis, 0, size)
    if grad is None or rest == 0:
        return first, grad or zeros(first)
    turn = matmul(adjoint(columns_of(grad, size, rest)), first)
    return first, columns_of(grad, 0, size) - matmul(columns_of(basis, size, rest), turn)


def _qr_types(a: TensorType, *, complete: bool) -> dict[str, TensorType]:
    rows, columns = a.shape[-2:]
    inner = rows if complete else shorter_side(a)
    return {"q": _stack(a, rows, inner), "r": _stack(a, inner, columns)}


@extern(_qr_types)
def qr(a: Array, *, complete: bool) -> tuple[Array, Array]:
    return np.linalg.qr(a, "complete" if complete else "reduced")


@qr.define_gradient
def _qr_gradient(grads: Gradients, q: Tensor, r: Tensor) -> Gradients:
    size = shorter_side(r)
    rest = r.shape[-1] - size
    q, q_grad = _leading(q, grads[0], size)
    r, r_grad = (rows_of(x, 0, size) for x in (r, grads[1] or zeros(r)))
    extra, extra_grad = (columns_of(x, size, rest) for x in (r, r_grad))
    r, r_grad = (columns_of(x, 0, size) for x in (r, r_grad))
    if rest != 0:
        q_grad = q_grad + matmul(q, matmul(extra, adjoint(extra_grad)))
    half = lower_half(matmul(r, adjoint(r_grad)) - matmul(adjoint(q_grad), q))
    grad = over_adjoint(q_grad + matmul(q, half + adjoint(half)), r)
    return [concat([grad, matmul(q, extra_grad)], grad.ndim - 1) if rest != 0 else grad]


def _svd_types(a: TensorType, *, complete: bool) -> dict[str, TensorType]:
    rows, columns = a.shape[-2:]
    left, right = (rows, columns) if complete else (shorter_side(a),) * 2
    return {"u": _stack(a, rows, left), "s": _spectrum(a), "vh": _stack(a, right, columns)}


@extern(_svd_types)
def svd(a: Array, *, complete: bool) -> tuple[Array, Array, Array]:
    return on_finite(lambda a: np.linalg.svd(a, complete), a)


@svd.define_gradient
def _svd_gradient(grads: Gradients, u: Tensor, s: Tensor, vh: Tensor) -> Gradients:
    u_grad, s_grad, vh_grad = grads
    size = s.shape[-1]
    if u_grad is None and vh_grad is None:
        return [_recomposed(columns_of(u, 0, size), s_grad or zeros(s), rows_of(vh, 0, size))]
    u, u_grad = _leading(u, u_grad, size)
    v, v_grad = _leading(adjoint(vh), vh_grad and adjoint(vh_grad), size)
    u_part, v_part = matmul(adjoint(u), u_grad), matmul(adjoint(v), v_grad)
    u_turn, v_turn = u_part - adjoint(u_part), v_part - adjoint(v_part)
    values = cast(s, u.dtype)
    middle = _over_gaps(u_turn * as_row(values) + as_column(values) * v_turn, s * s)
    if u.dtype in dtypes.COMPLEX:
        middle = _plus_diagonal(middle, _ratio(diagonal(u_turn), s * 2))
    left = matmul(u, _plus_diagonal(middle, s_grad))
    if u.shape[-2] != size:
        left = left + _ratio(u_grad - matmul(u, u_part), as_row(s))
    grad = matmul(left, adjoint(v))
    if v.shape[-2] != size:
        grad = grad + matmul(u, adjoint(_ratio(v_grad - matmul(v, v_part), as_row(s))))
    return [grad]


@extern(lambda a: {"s": _spectrum(a)})
def singular_values(a: Array) -> Array:
    return on_finite(np.linalg.svdvals, a)


@singular_values.define_gradient
def _singular_values_gradient(grads: Sequence[Tensor], a: Tensor) -> Gradients:
    u, _, vh = svd(a, complete=False)
    return [_recomposed(u, grads[0], vh)]


def _triangle(a: Array, lower: bool) -> Array:
    return np.tril(a) if lower else np.triu(a)


@extern(lambda a, *, lower: {"values": _spectrum(a), "vectors": a})
def eigh(a: Array, *, lower: bool) -> tuple[Array, Array]:
    """Of the Hermitian matrices that one triangle of `a` stands for."""
    return on_finite(lambda a: np.linalg.eigh(a, "L" if lower else "U"), _triangle(a, lower))


@eigh.define_gradient
def _eigh_gradient(grads: Gradients, values: Tensor, vectors: Tensor) -> Gradients:
    back = adjoint(vectors)
    if grads[1] is None:
        return [_recomposed(vectors, grads[0] or zeros(values), back)]
    middle = _plus_diagonal(_over_gaps(matmul(back, grads[1]), values), grads[0])
    return [matmul(matmul(vectors, middle), back)]


@extern(lambda a, *, lower: {"values": _spectrum(a)})
def eigvalsh(a: Array, *, lower: bool) -> Array:
    return on_finite(lambda a: np.linalg.eigvalsh(a, "L" if lower else "U"), _triangle(a, lower))


@eigvalsh.define_gradient
def _eigvalsh_gradient(grads: Sequence[Tensor], a: Tensor, lower: bool) -> Gradients:
    _, vectors = eigh(a, lower=lower)
    return [_recomposed(vectors, grads[0], adjoint(vectors))]


def _eig_types(a: TensorType) -> dict[str, TensorType]:
    dtype = complex_dtype(a.dtype)
    return {"values": TensorType(a.shape[:-1], dtype), "vectors": TensorType(a.shape, dtype)}


@extern(_eig_types)
def eig(a: Array) -> tuple[Array, Array]:
    """The vectors have length one."""
    return on_finite(np.linalg.eig, a)


@eig.define_gradient
def _eig_gradient(grads: Gradients, a: Tensor, values: Tensor, vectors: Tensor) -> Gradients:
    back, middle = adjoint(vectors), zeros(vectors)
    if grads[1] is not None:
        part = matmul(back, grads[1])
        stretch = as_row(cast(real_part(diagonal(part)), part.dtype))
        middle = _over_gaps(part - matmul(back, vectors * stretch), conjugate(values))
    return [cast(solve(back, matmul(_plus_diagonal(middle, grads[0]), back)), a.dtype)]

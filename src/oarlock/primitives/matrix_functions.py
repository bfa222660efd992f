"""The determinant, the pseudoinverse and the exponential, of stacks of matrices."""

import math
from collections.abc import Sequence

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from oarlock.core.tape import Gradients
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.primitives.complex_parts import conjugate, from_parts, imaginary_part, real_dtype
from oarlock.primitives.extern import extern
from oarlock.primitives.linear import (
    adjoint,
    columns_of,
    identity,
    matmul,
    rows_of,
    swap_last_axes,
)
from oarlock.primitives.logic import equal, not_equal, select
from oarlock.primitives.movement import concat, reshape
from oarlock.primitives.reduction import total
from oarlock.primitives.solvers import inverse, on_finite, scipy_linalg
from oarlock.primitives.sources import zeros


def _per_matrix(x: Tensor) -> Tensor:
    return reshape(x, (*x.shape, 1, 1))


@extern(lambda a: {"out": TensorType(a.shape[:-2], a.dtype)})
def determinant(a: Array) -> Array:
    return np.linalg.det(a)


@determinant.define_gradient
def _determinant_gradient(grads: Sequence[Tensor], a: Tensor) -> Gradients:
    return [_per_matrix(grads[0]) * conjugate(cofactors(a))]


def _cofactors_without_inverse(a: Array) -> Array:
    u, s, vh = np.linalg.svd(a)
    others = np.where(np.eye(s.shape[-1], dtype=bool), 1, s[..., None, :]).prod(-1)
    return ((u * others[..., None, :]) @ vh).conj() * np.linalg.det(u @ vh)[..., None, None]


@extern(lambda a: {"out": a})
def cofactors(a: Array) -> Array:
    """Defined for a singular matrix too, though their own gradient is not."""
    wide = a.astype(np.result_type(a, np.float64))
    scale = np.linalg.det(wide)[..., None, None]
    result = scale * np.linalg.inv(np.where(scale == 0, np.eye(a.shape[-1]), wide)).mT
    is_singular = scale[..., 0, 0] == 0
    result[is_singular] = on_finite(_cofactors_without_inverse, wide[is_singular])
    return result


@cofactors.define_gradient
def _cofactors_gradient(grads: Sequence[Tensor], a: Tensor, out: Tensor) -> Gradients:
    back, out = adjoint(inverse(a)), conjugate(out)
    overlap = total(grads[0] * out, [a.ndim - 2, a.ndim - 1])
    return [overlap * back - matmul(matmul(back, swap_last_axes(grads[0])), out)]


def _log_determinant_types(a: TensorType) -> dict[str, TensorType]:
    batch = a.shape[:-2]
    return {"sign": TensorType(batch, a.dtype), "size": TensorType(batch, real_dtype(a.dtype))}


@extern(_log_determinant_types)
def log_determinant(a: Array) -> tuple[Array, Array]:
    """The determinant's sign or direction, and the logarithm of its magnitude."""
    return np.linalg.slogdet(a)


@log_determinant.define_gradient
def _log_determinant_gradient(grads: Gradients, a: Tensor, sign: Tensor) -> Gradients:
    weight = grads[1] or zeros(TensorType(sign.shape, real_dtype(a.dtype)))
    if a.dtype in dtypes.COMPLEX:
        weight = from_parts(weight, imaginary_part((grads[0] or zeros(sign)) * conjugate(sign)))
    # A singular matrix has no gradient, which matters only if its result is used.
    is_singular = equal(sign, 0)
    weight = select(is_singular & not_equal(weight, 0), math.nan, weight)
    regular = select(_per_matrix(is_singular), identity(a.shape[-2], a.shape[-1], a.dtype), a)
    return [_per_matrix(weight) * adjoint(inverse(regular))]


def _pseudoinverse_types(a: TensorType, *_: TensorType, hermitian: bool) -> dict[str, TensorType]:
    return {"out": TensorType((*a.shape[:-2], a.shape[-1], a.shape[-2]), a.dtype)}


@extern(_pseudoinverse_types)
def pseudoinverse(a: Array, cutoff: Array, *, hermitian: bool) -> Array:
    """Singular values up to `cutoff` times the greatest count as zero, in the gradient too."""
    return on_finite(lambda a: np.linalg.pinv(a, cutoff, hermitian), a)


@pseudoinverse.define_gradient
def _pseudoinverse_gradient(grads: Sequence[Tensor], a: Tensor, out: Tensor) -> Gradients:
    # Unlike a way through singular vectors, this holds where singular values are equal.
    is_wide = a.shape[-2] < a.shape[-1]
    # With the longer side first, each product of two factors is a small square.
    grad, a, out = (swap_last_axes(x) if is_wide else x for x in (grads[0], a, out))
    back, grad_back = adjoint(out), adjoint(grad)
    left = matmul(grad_back, matmul(out, back))
    right = matmul(back, matmul(out, grad_back))
    outside = left - matmul(a, matmul(out, left)) + right - matmul(right, matmul(out, a))
    result = outside - matmul(back, matmul(grad, back))
    return swap_last_axes(result) if is_wide else result, None


@extern(lambda a: {"out": a})
def exponential(a: Array) -> Array:
    wide = a.astype(np.result_type(a, np.float64))
    return on_finite(scipy_linalg().expm, wide) if a.size else wide


@exponential.define_gradient
def _exponential_gradient(grads: Sequence[Tensor], a: Tensor) -> Gradients:
    # The exponential of [[A, E], [0, A]] has the derivative in the direction E at its top right.
    back, size, last = adjoint(a), a.shape[-1], a.ndim - 1
    blocks = concat([concat([back, grads[0]], last), concat([zeros(a), back], last)], last - 1)
    return [columns_of(rows_of(exponential(blocks), 0, size), size, size)]

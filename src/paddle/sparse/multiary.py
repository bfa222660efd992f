"""Products of matrices, of which one at least is sparse. Leading axes are a batch."""

from __future__ import annotations

import math

import numpy as np

from paddle._core.accidents import explained
from paddle._core.handle import require_tensors
from paddle.geometric._integers import places_in_runs
from paddle.linalg import svd
from paddle.sparse import _products
from paddle.sparse._pattern import Pattern
from paddle.sparse._tensor import SparseTensor, distinct, merged, sparse, taken
from paddle.sparse.binary import add, multiply
from paddle.sparse.manipulation import sum as total, transpose
from paddle.tensor.random import randn
from paddle.tensor.tensor import Tensor


def _require_product(name: str, x: Tensor, y: Tensor) -> None:
    fits = min(x.ndim, y.ndim) >= 2 and x.shape[-1] == y.shape[-2]
    if not fits or (x.shape[:-2] != y.shape[:-2] and (y.ndim > 2 or y.is_sparse())):
        raise ValueError(f"{name}: {list(x.shape)} cannot be multiplied by {list(y.shape)}.")
    if x.dense_dim() * x.is_sparse() or y.dense_dim() * y.is_sparse():
        raise ValueError(f"{name}: all the axes of a sparse matrix must be sparse.")


def _lines(pattern: Pattern, axis: int) -> list[int]:
    """The batch's axes and one more, so that its matrices lie along the diagonal of a large one."""
    return [*range(pattern.rank - 2), pattern.rank + axis]


def _as_matrix(x: Tensor) -> Tensor:
    return x.flatten(0, -2)


def _of_two_sparse(x: SparseTensor, y: SparseTensor) -> Tensor:
    left, right = x._pattern, y._pattern
    wanted, offered = left.offsets(_lines(left, -1)), right.offsets(_lines(right, -2))
    order = np.argsort(offered, kind="stable")
    starts, ends = (np.searchsorted(offered[order], wanted, side) for side in ("left", "right"))
    firsts = np.repeat(np.arange(left.count), ends - starts)
    seconds = order[starts[firsts] + places_in_runs(ends - starts)]
    coordinates = np.vstack([left.coordinates[:-1, firsts], right.coordinates[-1, seconds]])
    pattern = left.moved(coordinates, (*left.shape[:-1], right.shape[-1]))
    return merged(pattern, taken(x._values, firsts) * taken(y._values, seconds))


def _swapped(x: Tensor) -> Tensor:
    return transpose(x.to_sparse_coo(x.ndim), [*range(x.ndim - 2), -1, -2])


def matmul(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`x @ y`. The result is sparse if both are, and otherwise dense."""
    if isinstance(y, SparseTensor) and not isinstance(x, SparseTensor):
        require_tensors("matmul", x)
        _require_product("matmul", x, y)
        return matmul(_swapped(y), x.mT).mT
    x = sparse(x, "matmul")
    if isinstance(y, SparseTensor):
        _require_product("matmul", x, y)
        return _of_two_sparse(x, y)
    require_tensors("matmul", y)
    _require_product("matmul", x, y)
    pattern = x._pattern
    rows = pattern.positions(_lines(pattern, -2), y)
    columns = pattern.positions(_lines(pattern, -1)[1 - y.ndim :], y)
    count = math.prod(pattern.shape[:-1])
    found = _products.multiplied(x._values, _as_matrix(y), rows, columns, count)
    return found.reshape([*pattern.shape[:-1], y.shape[-1]]) if x.ndim > 2 else found


def mv(x: Tensor, vec: Tensor, name: str | None = None) -> Tensor:
    """The sparse matrix `x` times the dense vector `vec`."""
    require_tensors("mv", vec)
    if sparse(x, "mv").ndim != 2 or vec.shape != x.shape[1:]:
        raise ValueError(f"mv: {list(x.shape)} cannot be multiplied by {list(vec.shape)}.")
    return matmul(x, vec.unsqueeze(1)).squeeze(1)


def masked_matmul(x: Tensor, y: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """The elements of the dense `x @ y` at the entries of `mask`. No others are computed."""
    require_tensors("masked_matmul", x, y)
    _require_product("masked_matmul", x, y)
    mask = distinct(mask, "masked_matmul")
    pattern, shape = mask._pattern, [*x.shape[:-1], y.shape[-1]]
    if mask.shape != shape or mask.dense_dim():
        raise ValueError(f"masked_matmul: the mask must be {shape}, with all its axes sparse.")
    rows = pattern.positions(_lines(pattern, -2), x)
    columns = pattern.positions(_lines(pattern, -1)[1 - y.ndim :], x)
    return mask._with(_products.sampled(_as_matrix(x), _as_matrix(y.mT), rows, columns))


@explained
def addmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """`beta * input + alpha * matmul(x, y)`. `input` is sparse just if the product is."""
    if (product := matmul(x, y)).is_sparse():
        return add(multiply(sparse(input, "addmm"), beta), multiply(product, alpha))
    return beta * input + alpha * product


@explained
def pca_lowrank(
    x: Tensor, q: int | None = None, center: bool = True, niter: int = 2, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """U, S and V of a random approximation of rank `q` to `x`, less its columns' means."""
    if sparse(x, "pca_lowrank").ndim != 2:
        raise ValueError(f"pca_lowrank: a matrix is needed, but x is {list(x.shape)}.")
    q = min(6, *x.shape) if q is None else q
    if not 0 <= q <= min(x.shape) or niter < 0:
        raise ValueError(f"pca_lowrank: q must be from 0 to {min(x.shape)}, and niter at least 0.")
    turned = _swapped(x)
    means = total(turned, 1, keepdim=True).to_dense() * (center / x.shape[0])

    def times(y: Tensor) -> Tensor:
        return matmul(x, y) - means.T @ y

    def turned_times(y: Tensor) -> Tensor:
        return matmul(turned, y) - means * y.sum(0)

    basis = times(randn([x.shape[1], q], x.dtype).to(x.place)).qr()[0]
    for _ in range(niter):
        basis = times(turned_times(basis).qr()[0]).qr()[0]
    u, s, vh = svd(turned_times(basis).T)
    return basis @ u, s, vh.T

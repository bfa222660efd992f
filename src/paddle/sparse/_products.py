"""The two products from which the others, and all their gradients, are made. They run on the host.

Entry `n` of the sparse matrix is at `rows[n]`, `columns[n]`.
The engine's `sparse_product` will not do here: its entries are real constants, while these may be
complex and need gradients.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse  # type: ignore[import-untyped]

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from oarlock.base.errors import ArgumentError
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.primitives.complex_parts import conjugate
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.extern import extern
from oarlock.primitives.sources import full
from paddle._ops.table import op

#: The most elements that are gathered at once.
_CHUNK = 1 << 16


@extern(
    lambda values, rows, columns, y, like: {"out": TensorType((like.shape[0], y.shape[1]), y.dtype)}
)
def sparse_product(values: Array, rows: Array, columns: Array, y: Array, like: Array) -> Array:
    """The sparse matrix, which has as many rows as `like`, times `y`."""
    matrix = scipy.sparse.coo_array((values, (rows, columns)), (len(like), len(y)))
    return np.reshape(matrix.tocsr() @ y, (len(like), y.shape[1]))


@extern(lambda x, y, rows, columns: {"out": TensorType(rows.shape, x.dtype)})
def sampled_product(x: Array, y: Array, rows: Array, columns: Array) -> Array:
    """The entries of `x @ y.T`."""
    result, step = np.empty(len(rows), x.dtype), max(_CHUNK // max(x.shape[1], 1), 1)
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        result[part] = np.einsum("ij,ij->i", x[rows[part]], y[columns[part]])
    return result


def _rows_of(x: Tensor) -> Tensor:
    """A tensor with no elements, which only says how many rows there are."""
    return full((x.shape[0], 0), 0, dtypes.uint8)


@sparse_product.define_gradient
def _(grads: Any, needed: Any, values: Tensor, rows: Tensor, columns: Tensor, y: Tensor) -> Any:
    grad, of_values, of_y = conjugate(grads[0]), None, None
    if needed[0]:
        of_values = conjugate(sampled_product(grad, y, rows, columns))
    if needed[3]:
        of_y = conjugate(sparse_product(values, columns, rows, grad, _rows_of(y)))
    return of_values, None, None, of_y, None


@sampled_product.define_gradient
def _(grads: Any, x: Tensor, y: Tensor, rows: Tensor, columns: Tensor) -> Any:
    grad = conjugate(grads[0])
    of_x = sparse_product(grad, rows, columns, y, _rows_of(x))
    of_y = sparse_product(grad, columns, rows, x, _rows_of(y))
    return conjugate(of_x), conjugate(of_y), None, None


def _wide(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    if x.dtype != y.dtype:
        raise ArgumentError(f"the dtypes must be the same, but are {x.dtype} and {y.dtype}.")
    return widened(x), widened(y)


@op("sparse_matmul", tensors=4)
def multiplied(values: Tensor, y: Tensor, rows: Tensor, columns: Tensor, count: int) -> Tensor:
    first, second = _wide(values, y)
    like = full((count, 0), 0, dtypes.uint8)
    return cast(sparse_product(first, rows, columns, second, like), y.dtype)


@op("sparse_masked_matmul", tensors=4)
def sampled(x: Tensor, y: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return cast(sampled_product(*_wide(x, y), rows, columns), x.dtype)

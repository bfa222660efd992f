"""The matrix product, and the parts of a stack of matrices."""

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Shape
from oarlock.base.dtypes import Array, DType
from oarlock.base.errors import ArgumentError
from oarlock.core.primitive import Primitive
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.primitives.complex_parts import conjugate
from oarlock.primitives.conversion import cast
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.logic import equal, select
from oarlock.primitives.movement import narrow, reshape, transpose
from oarlock.primitives.sources import iota

#: BLAS does about this many multiplications in the time that NumPy takes to add two elements.
_PRODUCTS_PER_ELEMENT = 32


def _matmul_type(x: TensorType, y: TensorType) -> TensorType:
    if x.dtype != y.dtype:
        raise ArgumentError(f"the dtypes must match, but x is {x.dtype} and y is {y.dtype}.")
    require_dtype(x.dtype, dtypes.NUMBERS)
    if x.shape[-1] != y.shape[-2] or x.shape[:-2] != y.shape[:-2]:
        raise inner_size_error(x.shape, y.shape)
    return TensorType((*x.shape[:-1], y.shape[-1]), x.dtype)


def inner_size_error(x: Shape, y: Shape) -> Exception:
    return ArgumentError(
        f"the inner sizes must match, but x is {dims.show(x)} and y is {dims.show(y)}."
    )


def _matmul_numpy(x: Array, y: Array) -> Array:
    # BLAS takes transposed operands as they are, but not repeated ones.
    if x.dtype not in dtypes.HALVES and 0 not in x.strides and 0 not in y.strides:
        # `dot` is quicker to call, but takes a lone 0 times infinity or NaN to be 0.
        is_plain = x.ndim == 2 and x.flags.forc and y.flags.forc and x.size != 1 != y.size
        return x.dot(y) if is_plain else x @ y
    wide = dtypes.computed_in(x.dtype)
    operands = [a.astype(wide, order="K", copy=0 in a.strides[-2:]) for a in (x, y)]
    return np.matmul(*operands).astype(x.dtype, copy=False)


def matmul_work(x: Array, y: Array) -> int:
    return max(x.size, y.size, x.size * y.shape[-1] // _PRODUCTS_PER_ELEMENT)


def swap_last_axes(x: Tensor) -> Tensor:
    rank = len(x.value.shape)
    return transpose(x, (*range(rank - 2), rank - 1, rank - 2))


#: Of two stacks of matrices with the same batch shape.
matmul: Primitive = Primitive(
    "matmul",
    infer=_matmul_type,
    numpy=_matmul_numpy,
    gradients={
        "x": lambda grad, y: matmul(grad, swap_last_axes(y)),
        "y": lambda grad, x: matmul(swap_last_axes(x), grad),
    },
    work=matmul_work,
)


def adjoint(x: Tensor) -> Tensor:
    """The conjugate transpose."""
    return conjugate(swap_last_axes(x))


def rows_of(x: Tensor, start: Dim, size: Dim) -> Tensor:
    return narrow(x, x.ndim - 2, start, size)


def columns_of(x: Tensor, start: Dim, size: Dim) -> Tensor:
    return narrow(x, x.ndim - 1, start, size)


def as_row(x: Tensor) -> Tensor:
    """Vectors as matrices of one row."""
    return reshape(x, (*x.shape[:-1], 1, x.shape[-1]))


def as_column(x: Tensor) -> Tensor:
    return reshape(x, (*x.shape, 1))


def _offsets(rows: Dim, columns: Dim) -> Tensor:
    """For each element of a matrix, how far it is above the main diagonal."""
    return iota(columns) - as_column(iota(rows))


def identity(rows: Dim, columns: Dim, dtype: DType) -> Tensor:
    return cast(equal(_offsets(rows, columns), 0), dtype)


def lower_part(x: Tensor, strict: bool = False) -> Tensor:
    """`x` with zeros above its diagonal, and with `strict` on it too."""
    return select(_offsets(*x.shape[-2:]) <= -int(strict), x, 0)


def upper_part(x: Tensor, strict: bool = False) -> Tensor:
    return select(_offsets(*x.shape[-2:]) >= int(strict), x, 0)


def with_diagonal(x: Tensor, number: float) -> Tensor:
    return select(equal(_offsets(*x.shape[-2:]), 0), number, x)

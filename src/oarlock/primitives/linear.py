"""The matrix product."""

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dims import Shape
from oarlock.base.dtypes import Array
from oarlock.base.errors import ArgumentError
from oarlock.core.primitive import Kind, Primitive
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.loops.expressions import Expr
from oarlock.loops.reader import Reader
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.movement import transpose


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
    wide = dtypes.computed_in(x.dtype)
    # BLAS takes transposed operands as they are, but not repeated ones.
    operands = [a.astype(wide, order="K", copy=0 in a.strides[-2:]) for a in (x, y)]
    return np.matmul(*operands).astype(x.dtype, copy=False)


def _matmul_loop(index: Shape, x: Reader, y: Reader) -> Expr:
    *batch, row, inner, column = index
    wide = dtypes.computed_in(x.dtype)
    return x((*batch, row, inner)).cast(wide) * y((*batch, inner, column)).cast(wide)


def swap_last_axes(x: Tensor) -> Tensor:
    return transpose(x, (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2))


#: Of two stacks of matrices with the same batch shape.
matmul: Primitive = Primitive(
    "matmul",
    infer=_matmul_type,
    numpy=_matmul_numpy,
    gradients={
        "x": lambda grad, y: matmul(grad, swap_last_axes(y)),
        "y": lambda grad, x: matmul(swap_last_axes(x), grad),
    },
    kind=Kind.CONTRACTION,
    loop=_matmul_loop,
    reducer="add",
)

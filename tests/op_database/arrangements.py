"""More ways to rearrange, join and split tensors, views, and evenly spaced numbers."""

import warnings

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from op_database import (
    ALL,
    DTYPE,
    FAILS,
    NO_GRADIENT,
    UNCHECKED,
    WIDE,
    Case,
    Refused,
    each,
    real,
    values,
)

OVERLAP = "Where a view has an element twice, Paddle counts only one of its gradients."


def unbind(x, axis=0):
    return list(np.moveaxis(x, axis, 0))


def unfold(x, axis, size, step):
    windows = sliding_window_view(x, size, axis)
    return windows.take(range(0, windows.shape[axis % x.ndim], step), axis % x.ndim)


def strided(x, shape, strides, offset=0):
    return as_strided(x.ravel()[offset // 8 :], shape, [stride * x.itemsize for stride in strides])


def deprecated(op, *arguments):
    with warnings.catch_warnings(action="ignore"):
        return op(*arguments)


def from_array(op, elements):
    return op(np.array(elements))


CASES = [
    Case("reshape view", lambda x: x.reshape(-1, 2), real(2, 3), via=lambda op, x: op(x, -1, 2),
         view=True, strided=False),
    Case("view", np.reshape, real(2, 3), each([3, 2], [-1], 6), dtypes=ALL, view=True,
         strided=False),
    Case("view", np.reshape, real(4, 3), [2, 2, 1, 3], view=True),
    Case("view_as", lambda x, other: x.reshape(other.shape), real(4), real(2, 2, grad=False),
         view=True),
    Case("view", lambda x, dtype: x.astype(np.float32).view(dtype), real(2, 4),
         each("int32", "uint8", "int64"), dtypes="float32", view=True, strided=False,
         derivatives=0),
    Refused("view", ValueError, real(2, 3), each([4], "float64")),
    Case("ravel", np.ravel, real(2, 3), edges=True, view=True),
    Case("unflatten", lambda x, axis, shape: x.reshape(2, 3, 2), real(2, 6), each(1, -1),
         each([3, 2], (-1, 2)), view=True),
    Refused("unflatten", ValueError, real(2, 6), 1, each([4, -1], [2, 2])),
    Case("transpose", lambda x, axis: x.swapaxes(axis, -1), real(2, 3, 4), each(0, 2),
         via=lambda op, x, axis: op(x, axis, -1), view=True),
    Case("permute", np.ndarray.transpose, real(2, 3, 4), 2, 0, 1, view=True),
    Case("permute", np.transpose, real(2, 3), [1, 0], view=True),
    Case("t", np.transpose, each(real(2, 3), real(3), real()), view=True),
    Refused("t", ValueError, real(2, 3, 4)),
    Case("matrix_transpose", np.matrix_transpose, real(2, 3, 4), view=True),
    Refused("matrix_transpose", ValueError, real(3)),
    Case("moveaxis", np.moveaxis, real(2, 3, 4), each(0, -1), each(1, 2), view=True),
    Case("moveaxis", np.moveaxis, real(2, 3, 4), [0, 1], each([-1, 0], [1, 2]), view=True),
    Refused("moveaxis", ValueError, real(2, 3), [0, 1], each([0], [1, 1]), differs=UNCHECKED),
    Case("expand", lambda x, *shape: np.broadcast_to(x, shape), real(3), 2, 3),
    Case("expand_as", lambda x, y: np.broadcast_to(x, y.shape), real(3, 1),
         real(2, 3, 4, grad=False), dtypes=ALL),
    Case("broadcast_tensors", lambda parts: np.broadcast_arrays(*parts),
         [real(3, 1), real(4), real()]),
    Refused("broadcast_tensors", ValueError, [real(3), real(4)], differs=UNCHECKED),
    Case("Tensor.repeat", lambda x, *counts: np.tile(x, counts), real(3), 2, 2),
    Case("rot90", np.rot90, real(2, 3, 4), each(1, 2, -1), each([0, 1], [-1, 0])),
    Refused("rot90", ValueError, real(2, 3), 1, each([0], [0, 0], [0, 2])),
    Case("roll", np.roll, real(2, 3), each(0, 1, -7), each(None, 0, -1), dtypes=ALL, edges="empty"),
    Case("roll", np.roll, real(2, 3), [1, 2], each([0, 1], [1, 1])),
    Refused("roll", ValueError, real(2, 3), each(1, [1, 1, 1]), [0, 1]),
    Case("strided_slice", lambda x, *window: x[1::2, 4:0:-3], real(4, 5), [0, 1], [1, -1], [9, 0],
         [2, -3], view=True),
    Case("crop", lambda x, shape, offsets: x[1:3, 2:], real(4, 5), each([2, 3], [2, -1]), [1, 2]),
    Case("crop", np.copy, real(2, 3)),
    Refused("crop", ValueError, real(4), [3], each([2], [-1], [0, 0]), differs=UNCHECKED),
    Case("narrow", lambda x, axis, start, length: x[:, 1:3], real(2, 4), each(1, -1), each(1, -3),
         2, view=True),
    Refused("narrow", IndexError, real(4), 0, each(3, -5), 2, differs=UNCHECKED),
    Case("unbind", unbind, real(2, 3), each(0, -1), dtypes=ALL, view=True),
    Case("unstack", unbind, real(2, 3), each(0, -1)),
    Refused("unstack", ValueError, real(2, 3), 0, 3),
    Case("Tensor.split_with_sizes", lambda x, sizes, axis: np.split(x, [1], axis), real(2, 4),
         [1, 3], 1, view=True),
    Case("unfold", unfold, real(5, 4), each(0, -1), 2, each(2, 3), dtypes=ALL, view=True),
    Case("unfold", unfold, real(5, 4), each(0, -1), 3, 1, view=True, differs=OVERLAP),
    Refused("unfold", ValueError, real(3), 0, each(4, -1), each(1, 0), differs=UNCHECKED),
    Case("as_strided", strided, real(2, 6), [3, 2], each([1, 3], [4, 1]), dtypes=ALL, view=True,
         strided=False),
    Case("as_strided", strided, real(6), [2, 2], [2, 1], 16, dtypes="float64", view=True,
         strided=False),
    Case("as_strided", strided, real(4), [3, 2], each([1, 1], [0, 1]), view=True, strided=False,
         differs=OVERLAP),
    Refused("as_strided", ValueError, real(4), [2, 2], each([3, 1], [10**9, 1], [-1, 1], [1]),
            differs=UNCHECKED),
    Refused("as_strided", ValueError, real(4), [2], [1], each(12, 1, -4), differs=UNCHECKED),

    Case("atleast_1d", np.atleast_1d, each(real(), real(2)), view=True),
    Case("atleast_2d", np.atleast_2d, real(), real(2), real(2, 3), view=True, differs=NO_GRADIENT),
    Case("atleast_3d", np.atleast_3d, real(), real(2), real(2, 3), real(1, 2, 3), view=True,
         differs=NO_GRADIENT),
    Case("hstack", np.hstack, each([real(), real(2)], [real(2, 1), real(2, 3)])),
    Case("vstack row_stack", np.vstack, each([real(), real(1)], [real(3), real(2, 3)])),
    Case("dstack", np.dstack, each([real(2), real(2)], [real(2, 3), real(2, 3, 2)])),
    Case("column_stack", np.column_stack, each([real(), real()], [real(2), real(2, 3)])),
    Case("tensor_split", np.array_split, real(5, 2), each(1, 3, 6), each(0, -1)),
    Case("tensor_split", np.array_split, real(5, 2), each([2], [3, 1, -1, 9]), view=True),
    Refused("tensor_split", ValueError, real(5), 0, differs=UNCHECKED),
    Case("hsplit", np.hsplit, each(real(4), real(2, 4)), 2),
    Case("vsplit", np.vsplit, real(4, 2), 2),
    Case("dsplit", np.dsplit, real(1, 2, 4), 2),
    Refused("vsplit dsplit", ValueError, real(4), 2),

    Case("meshgrid", lambda *vectors: np.meshgrid(*vectors, indexing="ij"), real(2), real(3),
         real()),
    Case("meshgrid", lambda vectors, indexing: np.meshgrid(*vectors, indexing=indexing),
         each([real(2)], [real(2), real(3), real(4)]), indexing=each("ij", "xy")),
    Refused("meshgrid", ValueError, real(2, 2), real(2)),
    Case("linspace", lambda *arguments, dtype: np.linspace(*arguments), -1, 2.5, each(0, 1, 2, 8),
         dtype=DTYPE),
    Case("linspace", lambda *arguments, dtype: np.trunc(np.linspace(*arguments)), -10, 1, 4,
         dtype=DTYPE, dtypes=("int32", "int64")),
    Case("linspace", lambda *arguments, dtype: np.linspace(*arguments), real(grad=False),
         real(grad=False), 5, dtype=DTYPE, dtypes=WIDE),
    Refused("linspace logspace", ValueError, 0, 1, -1),
    Case("logspace",
         lambda start, stop, count, base, dtype: np.logspace(start, stop, count, base=base), -1, 3,
         each(1, 5), each(10.0, 2), dtype=DTYPE, dtypes=WIDE),
    Case("range", lambda start, end, step: np.arange(start, end + step / 2, step), 1, 4,
         each(1, 0.5, -1), via=deprecated, dtypes="float32", differs=FAILS),
    Case("arange", lambda start, end, step: start + step * np.arange(3), 1, 1.3, 0.1,
         dtypes="float32"),
    Case("arange", lambda *bounds: np.arange(-1, 3), -1.5, 3.2, 1, "int64", dtypes="int64"),
    Case("zeros", lambda *shape: np.zeros(shape), 2, 3, dtypes="float32"),
    Case("ones", lambda size: np.ones(size), size=[2, 3], dtypes="float32"),
    Case("as_tensor asarray", np.array, each([1, 2], [[1.5]], real(2, grad=False)),
         dtypes="float32"),
    Case("from_numpy", np.array, [[1, 2]], via=from_array, dtypes="int64"),
    Refused("from_numpy", TypeError, [1]),
    Case("to_tensor", np.array, each([real(), real()], [[real(2)], [real(2)]]), dtypes=ALL,
         derivatives=0, differs="Paddle changes the dtype or the values of a list of tensors."),
    Case("assign", np.atleast_1d, each(2.5, [1.5, 2]), dtypes="float64", gives="float64"),
    Case("where", lambda x: x, values([True, False], "bool"), dtypes="bool",
         via=lambda where, x: where(x, True, False)),
]  # fmt: skip

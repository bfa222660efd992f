"""Changing shapes, joining, splitting and selecting."""

import numpy as np

from op_database import ALL, UNCHECKED, Case, Refused, each, index, mask, real, values


def reshape(x, shape):
    return x.reshape([x.shape[axis] if size == 0 else size for axis, size in enumerate(shape)])


def flatten(x, start=0, stop=-1):
    return x.reshape(*x.shape[:start], -1, *x.shape[stop:][1:])


def squeeze(x, axis):
    axes = range(x.ndim) if axis is None else np.atleast_1d(axis)
    return x.squeeze(tuple(axis for axis in axes if x.shape[axis] == 1))


def expand(x, shape):
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, np.abs(shape)))


def window(x, axes, starts, ends):
    pieces = dict(zip(np.mod(axes, x.ndim), map(slice, starts, ends), strict=True))
    return x[tuple(pieces.get(axis, slice(None)) for axis in range(x.ndim))]


def integers(elements):
    return values(elements, "int64")


CASES = [
    Case("reshape", reshape, real(2, 3, 4), each([4, 6], [-1], [0, -1], (2, 0, 2, 2)), view=True),
    Case("reshape", reshape, real(1), each([], [1, 1]), dtypes=ALL, view=True),
    Case("reshape", np.reshape, real(0, 3), each([3, 0], [-1, 3]), view=True),
    Case("reshape", reshape, real(2, 3), each(integers([3, 2]), [integers(3), -1]), view=True,
         reads=True),
    Refused("reshape", ValueError, real(2, 3), each([4], [-1, -1], [4, -1], [-2, -3], [6, 1, 0])),
    Case("flatten", flatten, real(2, 3, 4), each(0, 1), each(1, -1), view=True),
    Case("flatten", np.ravel, real(3, 4), dtypes=ALL, edges=True, view=True),
    Refused("flatten", ValueError, real(2, 3), each(1, 2), 0),
    Case("squeeze", squeeze, real(1, 3, 1), each(None, 0, 1, -1, [0, 2]), dtypes=ALL, view=True),
    Case("squeeze", np.squeeze, real(3, 1), edges=True, view=True),
    Case("unsqueeze", np.expand_dims, real(2, 3), each(0, -1, [0, 2]), dtypes=ALL, view=True),
    Case("unsqueeze", np.expand_dims, real(2, 3), 0, edges=True, view=True),
    Refused("squeeze unsqueeze flip", ValueError, real(2, 3), 3),
    Case("transpose", np.transpose, real(2, 3, 4), each([2, 0, 1], [0, -1, 1]), dtypes=ALL,
         edges="empty", view=True),
    Case("transpose", np.transpose, real(), [], view=True),
    Case("Tensor.transpose", np.swapaxes, real(2, 3, 4), 0, -1, view=True),
    Refused("transpose", ValueError, real(2, 3), each([0], [0, 0], [0, 2]), differs=UNCHECKED),
    Case("expand broadcast_to", expand, real(3, 1), each([3, 1], [3, 4], [2, -1, 4]), dtypes=ALL),
    Case("expand", expand, each(real(), real(1)), each([2, 3], [0])),
    Refused("expand broadcast_to", ValueError, real(3, 2), each([3, 4], [2], [-1, 3, 2])),
    Case("tile", np.tile, real(2, 3), each([1], [2], [2, 3], [2, 1, 2]), dtypes=ALL, edges=True),
    Refused("tile", ValueError, real(2), [-1]),
    Case("flip", np.flip, real(2, 3, 4), each(0, -1, [0, 2]), dtypes=ALL, edges="empty"),
    Case("concat", np.concatenate, [real(2, 3), real(1, 3), real(0, 3)], dtypes=ALL, edges="empty"),
    Case("concat", np.concatenate, each([real(2, 3)], (real(2, 3), real(2, 1))), each(1, -1)),
    Refused("concat stack", ValueError, each([], [real(2, 3), real(2, 4)], [real(2), mask(2)])),
    Refused("concat", ValueError, [real(), real()]),
    Case("stack", np.stack, [real(2, 3), real(2, 3)], each(0, -1), dtypes=ALL, edges=True),
    Case("split chunk", np.split, real(4, 6), each(1, 2), each(0, -1), dtypes=ALL, edges="empty"),
    Case("split", lambda x, sizes, axis: np.split(x, [1, 4], axis), real(2, 6),
         each([1, 3, 2], [1, -1, 2]), 1),
    Refused("split chunk", ValueError, real(5), each(2, 0)),
    Refused("split", ValueError, real(5), each([2, 2], [-1, -1], [6, -1])),
    Case("gather index_select", np.take, real(5, 4), index(4, 6), each(0, -1), dtypes=ALL),
    Case("gather index_select", np.take, real(5, 2), each(index(5, 0), index(5, 3, dtype="int32")),
         0),
    Case("gather index_select", np.take, real(5, 2), integers([-1, -5]), 0,
         differs="The gradient of Paddle's index_select misplaces negative positions."),
    Case("gather", lambda x, index: x[index], real(5, 2), index(5)),
    Case("gather", lambda x, index: x[index[:, 0]], real(5, 2), index(5, 3, 1)),
    Refused("gather", IndexError, real(3), each(integers([3]), integers([-4]), integers([10**12]))),
    Refused("index_select", ValueError, real(3), each(integers([3]), real(2), index(3, 2, 2))),
    Case("slice", window, real(4, 5), each([0, 1], [-1, 0]), [1, -3], each([3, 99], [-1, -4]),
         dtypes=ALL, view=True),
    Case("slice", window, real(4, 5), [1], integers([1]), [integers(3)], view=True, reads=True),
    Refused("slice", ValueError, real(4), each([0, 1], [1]), [0], [1], differs=UNCHECKED),
    Case("nonzero", np.argwhere, mask(3, 4), dtypes="bool", edges="empty"),
    Refused("nonzero", ValueError, real()),
    Case("nonzero", np.argwhere, values([[0, 1], [2, 0]]), dtypes=ALL, derivatives=0),
    Case("nonzero", lambda x, as_tuple: x.nonzero(), mask(2, 3, 4), True, dtypes="bool"),
    Case("shape", lambda x: np.array(x.shape, np.int64), real(2, 3), edges=True),
]  # fmt: skip

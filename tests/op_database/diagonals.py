"""Diagonals and triangles."""

import numpy as np
import scipy.linalg

from op_database import ALL, DTYPE, NO_GRADIENT, NUMBERS, UNCHECKED, Case, Refused, each, real

OFFSETS = each(0, 1, -2)


def with_diagonal(x, new, offset=0, first=0, second=1):
    x = x.copy()
    view = x.diagonal(offset, first, second)
    view.flags.writeable = True
    view[...] = new
    return x


def diag(x, offset, padding):
    size = len(x) + abs(offset)
    return with_diagonal(np.full((size, size), padding, x.dtype), x, offset)


def diag_embed(x, offset=0, first=-2, second=-1):
    size = x.shape[-1] + abs(offset)
    matrices = with_diagonal(np.zeros((*x.shape[:-1], size, size), x.dtype), x, offset, -2, -1)
    return np.moveaxis(matrices, (-2, -1), (first, second))


def fill_diagonal(x, value, wrap=False):
    np.fill_diagonal(x, value, wrap)
    return x


CASES = [
    Case("eye", lambda *sizes, dtype: np.eye(*sizes), each(3, 0), each(None, 2, 4), dtype=DTYPE,
         dtypes=NUMBERS),
    Refused("eye", ValueError, -1, differs="Paddle raises TypeError for a negative size in eye."),
    Case("diagonal", np.diagonal, real(3, 4), each(0, 1, -2, 5), dtypes=ALL, view=True),
    Case("diagonal", np.diagonal, real(3, 2, 4), OFFSETS, each(0, 1), -1, view=True),
    Case("diagonal", np.diagonal, real(3, 2, 4), 1, 2, 0, view=True, edges="empty"),
    Refused("diagonal", ValueError, each(real(3), real(3, 3)), 0, 0, 0),
    Case("diag", np.diag, each(real(3), real(3, 4)), OFFSETS, dtypes=NUMBERS),
    Case("diag", diag, real(3), OFFSETS, 2),
    Refused("diag", ValueError, real(2, 2, 2)),
    Case("diagflat", np.diagflat, each(real(2, 2), real()), OFFSETS),
    Case("diag_embed", diag_embed, each(real(3), real(2, 3)), OFFSETS, dtypes=NUMBERS,
         differs=NO_GRADIENT),
    Case("diag_embed", diag_embed, real(2, 3), OFFSETS, each(0, 2), 1, differs=NO_GRADIENT),
    Refused("diag_embed", ValueError, real(3), 0, 1, -1, differs=UNCHECKED),
    Case("block_diag", lambda blocks: scipy.linalg.block_diag(*blocks),
         [real(2, 3), real(), real(2), real(2, 1)], dtypes=ALL),
    Refused("block_diag", ValueError, [real(2, 2, 2)]),
    Case("diagonal_scatter Tensor.fill_diagonal_tensor", with_diagonal, real(3, 4), real(3),
         each(0, 1), dtypes=ALL, differs=NO_GRADIENT),
    Case("diagonal_scatter Tensor.fill_diagonal_tensor", with_diagonal, real(3, 2, 3), real(2, 2),
         each(1, -1), 2, 0, differs=NO_GRADIENT),
    Refused("diagonal_scatter", ValueError, real(3, 3), real(2),
            differs="Paddle raises AssertionError for a diagonal of the wrong length."),
    Case("Tensor.fill_diagonal_", fill_diagonal, each(real(5, 2), real(2, 3)), 1,
         wrap=each(False, True), dtypes=ALL),
    Case("Tensor.fill_diagonal_", fill_diagonal, real(2, 2, 2), 1),
    Case("Tensor.fill_diagonal_", with_diagonal, real(4, 4), 1, OFFSETS),
    Case("Tensor.fill_diagonal_", with_diagonal, real(4, 2), 1, -1,
         differs="Paddle's fill_diagonal_ ends a lower diagonal of a tall matrix too early."),
    Refused("Tensor.fill_diagonal_", ValueError, each(real(3), real(2, 2, 3)), 1.0,
            differs=UNCHECKED),
    Case("tril", np.tril, real(2, 3, 4), OFFSETS, dtypes=ALL, edges="empty nonfinite"),
    Case("triu", np.triu, real(2, 3, 4), OFFSETS, dtypes=ALL, edges="empty nonfinite"),
    Refused("tril triu", ValueError, real(3)),
    Case("tril_indices",
         lambda rows, columns, offset: np.array(np.tril_indices(rows, offset, columns)), 3,
         each(2, 4), each(0, 1, -2, -5), dtypes="int64"),
    Case("triu_indices",
         lambda rows, columns, offset: np.array(np.triu_indices(rows, offset, columns)), 3,
         each(None, 4), OFFSETS, dtypes="int64"),
    Case("triu_indices", lambda rows, dtype: np.array(np.triu_indices(rows)), 2, dtype="int32",
         dtypes="int32"),
]  # fmt: skip

"""Norms of vectors and matrices, distances and covariances."""

import numpy as np

from op_database import COMPLEX, FLOATS, Case, Refused, each, nonzero, positive, real, values

INEXACT = FLOATS + COMPLEX
ORDERS = each(2, 1, 0, 3, 0.5, -1, np.inf, -np.inf)
MATRIX_ORDERS = each("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)
MODES = each("use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist")


def vector_norm(x, p=2, axis=None, keepdim=False):
    axis = tuple(axis) if isinstance(axis, list) else axis
    return np.linalg.vector_norm(x, axis=axis, keepdims=keepdim, ord=p)


def matrix_norm(x, p="fro", axis=(-2, -1), keepdim=False):
    return np.linalg.norm(x, p, tuple(axis), keepdim)


def cdist(x, y, p=2, compute_mode=None):
    return vector_norm(x[..., None, :] - y[..., None, :, :], p, -1)


CASES = [
    Case("linalg.vector_norm norm", vector_norm, nonzero(3, 4), ORDERS, each(None, 0),
         dtypes=INEXACT),
    Case("linalg.vector_norm norm", vector_norm, real(3, 4), edges=True),
    Case("linalg.vector_norm norm", vector_norm, real(2, 3, 4), 3, each([1], [0, 1, 2]), True),
    Case("linalg.vector_norm", vector_norm, real(2, 3, 4), 1, [0, 2]),
    Case("linalg.vector_norm", vector_norm, values([[0, 0], [3, 4]]), each(2, 1, 3, np.inf), 1,
         derivatives=1),
    Case("linalg.vector_norm", lambda x, p: 0.0, real(0), each(np.inf, -np.inf, -1)),
    Case("linalg.vector_norm", vector_norm, values([np.nan, 0, 2]), ORDERS, derivatives=0,
         differs="Paddle passes over NaN."),
    Case("linalg.vector_norm norm", lambda x, ord, dim, dtype: vector_norm(x, ord, dim), real(3, 4),
         ord=1, dim=1, dtype="float64"),
    Refused("linalg.vector_norm", ValueError, real(3), each("fro", None)),
    Refused("linalg.vector_norm norm", RuntimeError, real(3), dtypes="int64"),
    Case("linalg.matrix_norm", matrix_norm, nonzero(2, 3, 4), MATRIX_ORDERS),
    Case("linalg.matrix_norm", matrix_norm, nonzero(3, 2), MATRIX_ORDERS, dtypes=COMPLEX,
         differs="Paddle gives a complex number for some norms of a complex matrix."),
    Case("linalg.matrix_norm norm", matrix_norm, nonzero(2, 3, 4), MATRIX_ORDERS, [2, 0], True,
         dtypes="float64"),
    Case("norm", lambda x, p: vector_norm(x), each(real(3), real(2, 3, 2)), "fro"),
    Case("norm", matrix_norm, real(3, 2), "nuc"),
    Refused("linalg.matrix_norm norm", ValueError, real(2, 2), each(0, 3, "max"), [0, 1]),
    Refused("linalg.matrix_norm norm", ValueError, real(3), "nuc"),
    Case("linalg.cond", np.linalg.cond, real(2, 3, 3).then(lambda a: a + 5 * np.eye(3)),
         each(None, *MATRIX_ORDERS)),
    Case("linalg.cond", np.linalg.cond, real(4, 2), each(2, -2)),
    Refused("linalg.cond", ValueError, each(real(3, 2), values([[1, 1], [1, 1]])), 1),
    Case("dist", lambda x, y, p: vector_norm(x - y, p), positive(3, 1), real(4, high=0), ORDERS),
    Case("dist", lambda x, y: vector_norm(x - y), real(3, 4), real(3, 4), edges=True),
    Refused("dist", ValueError, real(3), each(real(2), real(3, dtype="float64"))),
    Case("cdist", cdist, positive(2, 3, 4), real(5, 4, high=0), each(2.0, 1.0, 0.0, 1.5, np.inf)),
    Case("cdist", cdist, real(3, 4), real(2, 5, 4), 2.0, MODES, edges="empty",
         differs="Paddle drops the batch of an empty result."),
    Case("cdist", cdist, positive(26, 2), real(2, 2, high=0)),
    Case("cdist", cdist, values([[1, 2], [3, 5]]), values([[1, 2]], grad=False), 2.0,
         "donot_use_mm_for_euclid_dist", derivatives=1),
    Refused("cdist", AssertionError, each(real(2), real(2, 3)), real(2, 2)),
    Refused("cdist", AssertionError, real(2, 2), real(2, 2), -1.0),
    Refused("cdist", ValueError, real(2, 2), real(2, 2), 2.0, "fast"),
    Case("linalg.cov", lambda x, rowvar, ddof: np.cov(x, rowvar=rowvar, ddof=int(ddof)),
         each(real(5), real(3, 5)), each(True, False), each(True, False)),
    Case("linalg.cov", np.cov, real(3, 4), fweights=each(None, values([1, 3, 0, 2], "int64")),
         aweights=each(None, positive(4))),
    Refused("linalg.cov", ValueError, real(2, 3),
            fweights=each(values([1, -1, 1]), values([1, 0.5, 1]), values([1, 1]))),
    Refused("linalg.cov", ValueError, real(2, 3), aweights=values([1, -1, 1])),
    Case("linalg.corrcoef", np.corrcoef, each(real(5), real(3, 5)), rowvar=each(True, False)),
    Refused("linalg.cov linalg.corrcoef", ValueError, real(2, 2, 2)),
]  # fmt: skip

"""Reductions, and the matrix product."""

import numpy as np
import scipy.special

from op_database import (
    ALL,
    COMPLEX,
    DTYPE,
    FLOATS,
    INTEGERS,
    NUMBERS,
    REALS,
    UNCHECKED,
    Case,
    Refused,
    each,
    nonzero,
    real,
    values,
)

AXES = each(None, 0, -1, [0, 2], [])
BOTH = each(False, True)


def along(function):
    """A NumPy reduction with Paddle's arguments."""

    def reference(x, axis=None, keepdim=False, **options):
        axis = (tuple(axis) or None) if isinstance(axis, list) else axis
        return function(x, axis=axis if x.ndim else None, keepdims=keepdim, **options)

    return reference


def spread(function):
    return lambda x, axis=None, unbiased=True, keepdim=False: along(function)(
        x, axis, keepdim, ddof=unbiased
    )


def logsumexp(x, **options):
    return np.log(np.exp(x).sum(**options))


def matmul(x, y, transpose_x, transpose_y):
    return (x.mT if transpose_x else x) @ (y.mT if transpose_y else y)


def reduction(name, function, x, edges=True, **options):
    return [
        Case(name, along(function), x(2, 3, 4), axis=AXES, keepdim=BOTH),
        Case(name, along(function), x(3, 4), axis=each(None, 0, -1), edges=edges, **options),
    ]


CASES = [
    *reduction("sum", np.sum, real, dtypes=FLOATS + COMPLEX),
    *reduction("mean", np.mean, real, dtypes=FLOATS + COMPLEX),
    *reduction("prod", np.prod, nonzero, dtypes=(*FLOATS, *COMPLEX, "int64")),
    *reduction("max amax", np.max, real, "scalar nonfinite", dtypes=REALS),
    *reduction("min amin", np.min, real, "scalar nonfinite", dtypes=REALS),
    *reduction("all", np.all, real, dtypes=ALL),
    *reduction("any", np.any, real, dtypes=ALL),
    *reduction("logsumexp", logsumexp, real, differs="Paddle gives NaN at infinity."),
    Case("sum", along(np.sum), real(3, 40), axis=1, dtypes=("bool", "int32", "int64")),
    Case("sum", along(np.sum), real(3, 40), axis=1, dtypes=("int16", "uint8"), gives=DTYPE),
    Case("sum", along(np.sum), real(3, 4), dtype="float64"),
    Case("sum", along(np.sum), real(70, 130), axis=each(None, 0, 1), loosen=4),
    Case("sum", lambda x, axis: x.sum(1), real(2, 3), axis=values([1], "int64"), reads=True,
         differs="Paddle fails on a tensor of axes."),
    Case("mean", along(np.mean), real(3, 4), axis=1, dtypes=("int32", "int64"), gives=DTYPE),
    Case("prod", along(np.prod), real(3, 4), axis=1, dtypes="int32", gives="int32"),
    Case("prod", along(np.prod), values([[0, 2, 3], [0, 0, 3], [0, 0, 0]]), axis=1,
         differs="Paddle's gradient at a zero is NaN."),
    Case("max", along(np.max), real(0, 3), axis=1),
    Case("max", along(np.max), values([1, 3, 3]), derivatives=0),
    Case("logsumexp", along(scipy.special.logsumexp), values([[1e3, 1e3], [-1e3, 0]]), axis=1),
    Case("logsumexp", along(scipy.special.logsumexp), values([-np.inf, -np.inf]), derivatives=0,
         differs="Paddle gives NaN."),
    Refused("sum mean prod max min amax amin all any logsumexp var std", ValueError, real(2, 3),
            axis=each(2, -3)),
    Refused("sum", ValueError, real(2, 3), axis=[0, 0]),
    Refused("max min", ValueError, real(0, 3), axis=0),
    Refused("amax amin argmax argmin", ValueError, real(0, 3), axis=0, differs=UNCHECKED),
    Case("var", spread(np.var), real(2, 3, 4), AXES, BOTH, BOTH),
    Case("std", spread(np.std), real(2, 3, 4), AXES, BOTH, BOTH),
    Case("var", spread(np.var), real(3, 4), axis=1, edges="empty nonfinite"),
    Case("var", spread(np.var), each(real(1), real(0)), derivatives=0),
    Case("var", lambda x, correction: x.var(ddof=correction), real(5), correction=2),
    Case("var", spread(np.var), real(50, low=999, high=1001), dtypes="float32", loosen=10),
    Refused("var std", RuntimeError, real(3), dtypes=INTEGERS, differs=UNCHECKED),
    Case("argmax", along(np.argmax), real(2, 3, 4), each(None, 0, -1), BOTH, dtypes=REALS),
    Case("argmin", along(np.argmin), real(2, 3, 4), each(None, 0, -1), BOTH, dtypes=REALS),
    Case("argmax", lambda x, dtype: x.argmax(), each(real(), values([1, 3, 3])), dtype="int32"),
    Case("argmax", np.nanargmax, values([1, np.nan, 3, 2]), derivatives=0),
    Case("argmin", np.nanargmin, values([1, np.nan, 0, 2]), derivatives=0),
    Case("numel", np.size, real(3, 4), dtypes=ALL, edges=True),
    Case("matmul", np.matmul, real(3, 4), real(4, 5), dtypes=NUMBERS, edges="empty nonfinite"),
    Case("matmul", np.matmul, each(real(4), real(3, 4), real(2, 1, 3, 4)),
         each(real(4), real(4, 2), real(5, 4, 2))),
    Case("matmul", matmul, real(2, 3, 3), real(3, 3), BOTH, BOTH),
    Case("matmul", np.matmul, real(3, 0), real(0, 2)),
    Case("matmul", np.matmul, real(19, 37), real(37, 70), loosen=2),
    Refused("matmul", ValueError, each(real(), real(3, 5), real(3, 2, 4)), real(2, 4, 2)),
    Refused("matmul", ValueError, real(2, 2), real(2, 2, dtype="float64")),
]  # fmt: skip

"""The functions of `paddle.compat`."""

import numpy as np

from op_database import WIDE, Case, each, real, values
from op_database.attention import attention
from op_database.patches import unfold
from op_database.statistics import lower_median

X = real(3, 4)


def extreme(name):
    return lambda x, dim, keep: [getattr(x, n)(dim, keepdims=keep) for n in (name, f"arg{name}")]


def by_head(*tensors):
    return attention(*(x.swapaxes(1, 2) for x in tensors)).swapaxes(1, 2)


NOT_OPS = ["compat.seed"]

CASES = [
    Case("compat.max", extreme("max"), X, each(0, -1), each(False, True)),
    Case("compat.min", extreme("min"), X, each(0, -1), each(False, True)),
    Case("compat.max", extreme("max"), values([[1, np.nan, 2]]), 1, False, derivatives=0,
         differs="Paddle passes over NaN."),
    Case("compat.max", np.max, X),
    Case("compat.min", np.minimum, X, real(4)),
    Case("compat.median compat.nanmedian", lambda x, dim: lower_median(x, dim, "min"), X, 1),
    Case("compat.sort", lambda x, dim: (np.sort(x, dim), np.argsort(x, dim)), X, each(0, 1)),
    Case("compat.split", lambda x, size, dim: np.split(x, [3], dim), X, each(3, [3, 1]), 1,
         view=True),
    Case("compat.unique", np.unique, values([2, 1, 2], grad=False), return_counts=True, reads=True),
    Case("compat.equal", np.array_equal, values([1, 2]), each(values([1, 2]), values([1, 3])),
         reads=True, derivatives=0),
    Case("compat.slogdet", np.linalg.slogdet, real(2, 3, 3), dtypes=WIDE, loosen=4),
    Case("compat.nn.functional.linear", lambda x, w, b: x @ w.T + b, X, real(2, 4), real(2),
         loosen=2),
    Case("compat.nn.functional.pad", lambda x, _: np.pad(x, [(0, 3), (1, 2)]), X, [1, 2, 0, 3]),
    Case("compat.nn.functional.unfold", lambda x, k, d, p, s: unfold(x, k, s, p * 2, d),
         real(1, 2, 4, 5), [2, 2], [1, 2], [1, 0], [2, 1]),
    Case("compat.nn.functional.scaled_dot_product_attention", by_head, real(2, 2, 3, 4),
         real(2, 2, 5, 4), real(2, 2, 5, 4), loosen=2),
]  # fmt: skip

"""Making tensors: from data, from a shape, and at random."""

import numpy as np

from op_database import ALL, DTYPE, REALS, UNCHECKED, Case, Refused, each, positive, real, values

NOT_OPS = ["seed"]
SHAPES = each([2, 3], (), [0, 2])


def shaped(shape, dtype=None, **options):
    return np.zeros(shape)


def typed(function):
    """`function` without the dtype, which NumPy may not know and the suite applies itself."""
    return lambda *args, dtype: function(*args)


CASES = [
    Case("to_tensor", typed(np.array), [[1, 2], [3, 0]], dtype=DTYPE, dtypes=ALL),
    Case("to_tensor", np.array, each(1, 1.5, True, 1j, [], [1, 2.5], [[True]]), dtypes="float32"),
    Case("to_tensor", np.array, real(2, 3), dtypes=ALL, edges=True, derivatives=0),
    Refused("to_tensor", ValueError, each([[1], [2, 3]], [2**70], ["a"])),
    Refused("to_tensor", TypeError, each(range(3), None)),
    Case("clone assign", np.copy, real(2, 3), dtypes=ALL, edges=True),
    Case("assign", np.array, [[1, 2]], dtypes="int64"),
    Case("is_tensor", lambda x: isinstance(x, np.ndarray), each(real(2), 1)),
    Case("zeros", typed(np.zeros), SHAPES, dtype=DTYPE, dtypes=ALL),
    Case("ones", typed(np.ones), SHAPES, dtype=DTYPE, dtypes=ALL),
    Case("empty", shaped, SHAPES, dtype=DTYPE, dtypes=ALL, random=True),
    Case("zeros", np.zeros, each(values([2, 3], "int64"), [2, values(3, "int32")]), reads=True,
         dtypes="float32"),
    Refused("zeros ones empty", ValueError, [2, -1]),
    Refused("rand randn", ValueError, [2, -1], differs=UNCHECKED),
    Refused("zeros", TypeError, [2.5]),
    Case("full", typed(np.full), SHAPES, each(3, 2.5), dtype=DTYPE, dtypes=ALL),
    Case("full", lambda shape, value: np.full(shape, value * 1.0), [2], each(1, np.inf, np.nan),
         dtypes="float32"),
    Case("full", np.full, [2], True, dtypes="bool"),
    Case("full", typed(np.full), [2], 2**62 + 1, dtype="int64", dtypes="int64"),
    Case("full", typed(np.full), [2, 3], real(1, grad=False), dtype=DTYPE),
    Case("zeros_like", np.zeros_like, real(2, 3), dtypes=ALL, edges=True),
    Case("ones_like", np.ones_like, real(2, 3), dtypes=ALL, edges=True),
    Case("empty_like", np.zeros_like, real(2, 3), dtypes=ALL, edges=True, random=True),
    Case("full_like", np.full_like, real(2, 3), 1, dtypes=ALL, edges=True),
    Case("ones_like", np.ones_like, real(2), dtype="int32"),
    Case("arange", np.arange, each(5, 0, 2.5), dtypes="float32"),
    Case("arange", np.arange, each(1, 9, 0.5), 7, each(2, -3, 0.75), dtypes="float32"),
    Case("arange", typed(np.arange), 1, 9, 2, dtype=DTYPE, dtypes=REALS),
    Case("arange", np.arange, values(1), values(7), values(2), dtypes=("int64", "float32"),
         reads=True, derivatives=0),
    Refused("arange", ValueError, 0, 5, 0),
    Refused("arange", ValueError, 0, np.inf),
    Case("rand randn uniform", shaped, SHAPES, dtype=DTYPE, random=True),
    Case("uniform", shaped, [5], min=-2.0, max=3.0, seed=each(0, 7), dtypes="float32", random=True),
    Case("normal", lambda mean, std, shape: np.zeros(shape), 1.0, 2.0, [2, 3], dtypes="float32",
         random=True),
    Case("normal", np.add, real(2, 3), each(positive(2, 3), 2.0), random=True),
    Case("randint", lambda low, high, shape, dtype: np.zeros(shape), -3, 9, SHAPES, dtype=DTYPE,
         dtypes=("int32", "int64"), random=True),
    Refused("rand randn", RuntimeError, [2], "int32"),
    Refused("randint", ValueError, 3, 3),
    Refused("normal", ValueError, 0.0, 1.0, differs=UNCHECKED),
    Case("Tensor.fill_", np.full_like, real(2, 3), 3, dtypes=ALL, edges=True),
    Case("Tensor.zero_", np.zeros_like, real(2, 3), dtypes=ALL, edges=True),
]  # fmt: skip

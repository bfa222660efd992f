"""The shapes and dtypes of random ops. tests/paddle/tensor/test_random.py has their laws."""

import numpy as np

from op_database import (
    DTYPE,
    FAILS,
    UNCHECKED,
    WIDE,
    Case,
    Refused,
    each,
    index,
    positive,
    real,
    unit,
)


def like(x, *args):
    return x


def shaped(shape, dtype="float32"):
    return np.zeros(shape, "float64" if "float" in dtype else dtype)


NOT_OPS = [
    "broadcast_shape", "broadcast_shapes", "check_shape", "is_complex", "is_floating_point",
    "is_integer", "tolist",
]  # fmt: skip

CASES = [
    Case("standard_normal", shaped, [2, 3], DTYPE, random=True),
    Case("log_normal", lambda shape: np.zeros(shape), shape=[2, 3], dtypes="float32", random=True),
    Case("rand_like randn_like bernoulli poisson standard_gamma", like, unit(3, 4, grad=False),
         random=True, edges="scalar empty"),
    Case("randint_like", like, real(3, 4, grad=False), 5, dtypes=(*WIDE, "int32"), random=True),
    Case("randperm", shaped, 7, DTYPE, dtypes=(*WIDE, "int32", "int64"), random=True),
    Case("binomial", like, index(9, 3, 4), unit(4, grad=False), random=True),
    Case("multinomial", lambda x, count, _: np.zeros((3, count), np.int64), positive(3, 4), 2,
         each(False, True), random=True, derivatives=0),
    Refused("multinomial", ValueError, positive(3), each(0, 4), differs=UNCHECKED),
    Case("normal_ log_normal_ bernoulli_ cauchy_ Tensor.uniform_ Tensor.exponential_", like,
         real(3, 4, grad=False), random=True),
    Case("geometric_", like, real(3, 4, grad=False), 0.3, random=True, differs=FAILS),
    Case("Tensor.random_", like, real(3, 4, grad=False), 2, 9, dtypes=(*WIDE, "int64"),
         random=True),
    Case("is_empty", lambda x: x.size == 0, real(2, 3), edges="scalar empty"),
    Case("rank", lambda x: np.int32(x.ndim), real(2, 3), edges="scalar"),
]  # fmt: skip

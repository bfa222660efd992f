"""The activations other than the most common."""

import numpy as np
from scipy.special import expit, log_expit

from op_database import UNCHECKED, Case, Refused, each, real, values

X = real(3, 5, low=-7, high=7.4)
FAR = values([-1e4, -100, 100, 1e4])
FINITE = "scalar empty"


def elu(x, alpha):
    return np.where(x > 0, x, alpha * np.expm1(x))


def softplus(x, beta=1, threshold=20):
    return np.where(x * beta > threshold, x, np.logaddexp(x * beta, 0) / beta)


def prelu(x, slopes, data_format="NCHW"):
    slopes = slopes[:, None, None] if data_format == "NCHW" else slopes
    return np.where(x > 0, x, x * slopes)


def glu(x, axis):
    first, second = np.split(x, 2, axis)
    return first * expit(second)


def swiglu(x, y=None):
    x, y = np.split(x, 2, -1) if y is None else (x, y)
    return x * expit(x) * y


CASES = [
    Case("F.relu6", lambda x: x.clip(0, 6), X, edges=FINITE),
    Case("F.leaky_relu", lambda x, slope: np.where(x > 0, x, x * slope), X, 0.25, edges=True),
    Case("F.elu", elu, each(X, FAR), 0.5, edges=FINITE),
    Case("F.celu", lambda x, alpha: elu(x / alpha, 1) * alpha, X, 1.5, edges=FINITE),
    Case("F.selu", lambda x, scale, alpha: scale * elu(x, alpha), X, 1.25, 1.5, edges=FINITE),
    Refused("F.selu", ValueError, X, 0.5),
    Case("F.hardtanh", np.clip, X, -2.0, 3.0, edges=FINITE),
    Case("F.hardsigmoid", lambda x, a, b: (x * a + b).clip(0, 1), X, 0.25, 0.5, edges=FINITE),
    Case("F.hardswish", lambda x: x * (x + 3).clip(0, 6) / 6, X, edges=FINITE),
    Case("F.hardshrink", lambda x, t: x * (abs(x) > t), X, 2.0, edges=FINITE),
    Case("F.softshrink", lambda x, t: x - x.clip(-t, t), X, 2.0, edges=FINITE),
    Refused("F.softshrink", ValueError, X, -1),
    Case("F.thresholded_relu", lambda x, t, v: np.where(x > t, x, v), X, 2.0, 0.5, edges=FINITE),
    Case("F.tanhshrink", lambda x: x - np.tanh(x), X, edges=True),
    Case("F.softsign", lambda x: x / (1 + abs(x)), X, edges=True),
    Case("F.softplus", softplus, X, 2, each(20, 5), edges=FINITE),
    Case("F.softplus", softplus, FAR),
    Case("F.log_sigmoid", log_expit, each(X, FAR), edges=FINITE),
    Case("F.mish", lambda x: x * np.tanh(softplus(x)), each(X, FAR), edges=FINITE),
    Refused("F.elu F.mish F.softplus", RuntimeError, X, dtypes="int64"),
    Case("F.prelu", prelu, real(2, 3, 2, 3), each(real(1), real(3)), each("NCHW", "NHWC")),
    Refused("F.prelu", AssertionError, real(2, 3), real(2)),
    Case("F.rrelu", lambda x, a, b, _: np.where(x > 0, x, x * (a + b) / 2), X, 0.25, 0.5, False),
    Case("F.rrelu F.gumbel_softmax", lambda x: x, X, random=True),
    Case("F.gumbel_softmax", lambda x, t, hard, axis: x, X, 0.5, True, 0, random=True,
         derivatives=0),
    Case("F.glu", glu, real(4, 6), each(0, -1)),
    Refused("F.glu", ValueError, real(3)),
    Case("F.swiglu", swiglu, real(3, 4), each(None, real(3, 4))),
    Case("F.maxout", lambda x, n: x.reshape(2, -1, n, 2, 2).max(2), real(2, 6, 2, 2), each(2, 3)),
    Refused("F.maxout", ValueError, real(1, 3, 1, 1), each(0, 2), differs=UNCHECKED),
]  # fmt: skip

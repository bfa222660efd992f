"""The less common elementwise functions, and special functions."""

import numpy as np
import scipy.special

from op_database import (
    BITS,
    FLOATS,
    INTEGERS,
    NUMBERS,
    REALS,
    UNCHECKED,
    WIDE,
    Case,
    Refused,
    each,
    nonzero,
    positive,
    real,
    unit,
    values,
)

INSIDE = real(3, 4, low=-0.9, high=0.9)
X, Y = real(3, 1, 4), real(2, 4).then(lambda a: a * 0.9)
EDGES = values([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.5, -2.0])
SHIFTS = values([0, 1, 3, 6])


def logical_shift(x, y, is_arithmetic):
    return (x.view(f"u{x.itemsize}") >> y.view(f"u{x.itemsize}")).view(x.dtype)


CASES = [
    Case("tan", np.tan, real(3, 4, low=-1.3, high=1.3), edges=True),
    Case("asin", np.arcsin, INSIDE, edges=True),
    Case("acos", np.arccos, INSIDE, edges=True),
    Case("atan", np.arctan, real(3, 4), edges=True),
    Case("sinh", np.sinh, real(3, 4), edges=True),
    Case("cosh", np.cosh, real(3, 4), edges=True),
    Case("asinh", np.arcsinh, real(3, 4), edges=True),
    Case("acosh", np.arccosh, real(3, 4, low=1.2, high=4), edges=True),
    Case("atanh", np.arctanh, INSIDE, edges=True),
    Case("log2", np.log2, positive(3, 4), edges=True),
    Case("log10", np.log10, positive(3, 4), edges=True),
    Case("deg2rad", np.deg2rad, real(3, 4), edges=True),
    Case("rad2deg", np.rad2deg, real(3, 4), edges=True),
    Case("atan2", np.arctan2, X, Y, edges=True),
    Case("hypot", np.hypot, X, Y, edges="scalar empty"),
    Case("logaddexp", np.logaddexp, X, Y, edges="scalar empty"),
    Case("negative", np.negative, real(3, 4), dtypes=NUMBERS),
    Case("positive", np.positive, real(3, 4), view=True),
    Case("sgn", np.sign, nonzero(3, 4), dtypes=(*FLOATS, "complex64")),
    Case("frac", lambda x: x - np.trunc(x), real(3, 4), edges="scalar empty"),
    Case("signbit", np.signbit, values([-0.0, 0.0, 1, -np.inf])),
    Case("isposinf", np.isposinf, EDGES),
    Case("isneginf", np.isneginf, EDGES),
    Case("isreal", np.isreal, each(real(3), values([1, 2])), dtypes=("float32", "complex64")),
    Case("fmax", np.fmax, X, Y, dtypes=REALS, edges=True),
    Case("fmin", np.fmin, X, Y, dtypes=REALS, edges=True),
    Case("heaviside", np.heaviside, values([-1, 0, 2], grad=False), real(2, 3)),
    Case("nextafter", np.nextafter, real(3), real(3), dtypes="float64", derivatives=0, loosen=0),
    Case("ldexp", np.ldexp, real(3, 4), values([-3, 0, 1, 5], "int32"), dtypes=WIDE),
    Case("frexp", lambda x: list(np.array(np.frexp(x), float)), nonzero(3, 4), derivatives=0),
    Case("gcd", np.gcd, real(3, 4), real(4), dtypes=("int32", "int64")),
    Case("lcm", np.lcm, real(3, 4), real(4), dtypes=("int32", "int64")),
    Case("copysign", np.copysign, nonzero(3, 4), each(nonzero(4), -0.0)),
    Case("stanh", lambda x, a, b: b * np.tanh(a * x), real(3, 4), 0.5, 2.0, edges=True),
    Case("lerp", lambda x, y, w: x + w * (y - x), X, Y, each(0.25, real(4)), loosen=2),
    Case("nan_to_num", np.nan_to_num, EDGES, nan=1.0, posinf=2.0, neginf=-3.0, derivatives=0),
    Case("nan_to_num", np.nan_to_num, EDGES, dtypes="float64", derivatives=0),
    Case("true_divide", np.divide, X, nonzero(4)),
    Case("mul", np.multiply, X, Y, dtypes=NUMBERS),
    Case("bitwise_left_shift", np.left_shift, real(3, 4), SHIFTS, dtypes=INTEGERS),
    Case("bitwise_right_shift", np.right_shift, real(3, 4), SHIFTS, dtypes=INTEGERS),
    Case("bitwise_right_shift", logical_shift, real(3, 4), SHIFTS, False, dtypes=INTEGERS),
    Refused("bitwise_left_shift gcd", RuntimeError, real(3), real(3), differs=UNCHECKED),
    Case("isclose", np.isclose, EDGES, values([np.nan, np.inf, np.inf, 0.001, 1, 1.6, -3]), 0.1,
         0.01, each(False, True)),
    Case("allclose", np.allclose, values([1, 2]), each(values([1, 2]), values([1, 2.5]))),
    Case("equal_all", np.array_equal, values([1, 0]), each(values([1, 0]), values([1, 1]),
         values([1])), dtypes=WIDE + BITS),
    Case("isin", np.isin, real(3, 4), real(5), invert=each(False, True), dtypes=("int32", "int64")),
    Case("erfinv", scipy.special.erfinv, INSIDE, edges=True),
    Case("lgamma gammaln", scipy.special.gammaln, positive(3, 4), edges="scalar empty"),
    Case("digamma", scipy.special.digamma, positive(3, 4), edges="scalar empty"),
    Case("polygamma", lambda x, n: scipy.special.polygamma(n, x), positive(3, 4), each(0, 1, 2)),
    Case("multigammaln", scipy.special.multigammaln, real(3, 4, low=1.5, high=4), 3),
    Case("gammainc", scipy.special.gammainc, positive(3, 4, grad=False), positive(3, 4)),
    Case("gammaincc", scipy.special.gammaincc, positive(3, 4, grad=False), positive(3, 4)),
    Case("i0", scipy.special.i0, real(3, 4), edges="scalar empty"),
    Case("i0e", scipy.special.i0e, real(3, 4), edges="scalar empty"),
    Case("i1", scipy.special.i1, real(3, 4), edges="scalar empty"),
    Case("i1e", scipy.special.i1e, real(3, 4), edges="scalar empty"),
    Case("sinc", np.sinc, each(real(3, 4), values([0, 0.001])), edges="scalar empty"),
    Case("logit", scipy.special.logit, unit(3, 4), edges="scalar empty"),
    Case("logit", lambda x, eps: scipy.special.logit(x.clip(eps, 1 - eps)), unit(3, 4), 0.25),
    Case("softmax", lambda x, dim=1: scipy.special.softmax(x, dim), real(3, 4), each(0, -1)),
    Case("softmax", lambda x: scipy.special.softmax(x, 0), real(2, 3, 4)),
]  # fmt: skip

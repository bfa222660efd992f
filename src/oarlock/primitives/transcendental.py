"""Functions that back ends approximate, each within a few units in the last place."""

import importlib
import math

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from oarlock.core.tensor import Tensor
from oarlock.loops import expressions
from oarlock.loops.expressions import Expr
from oarlock.primitives.arithmetic import absolute
from oarlock.primitives.elementwise import Elementwise
from oarlock.primitives.logic import equal, select

exp = Elementwise("exp", dtypes.INEXACT, np.exp, x=lambda grad, out: grad * out)
expm1 = Elementwise("expm1", dtypes.INEXACT, np.expm1, x=lambda grad, x: grad * exp(x))
log = Elementwise("log", dtypes.INEXACT, np.log, x=lambda grad, x: grad / x)
log1p = Elementwise("log1p", dtypes.INEXACT, np.log1p, x=lambda grad, x: grad / (x + 1))
log2 = Elementwise("log2", dtypes.INEXACT, np.log2, x=lambda grad, x: grad / (x * math.log(2)))
log10 = Elementwise("log10", dtypes.INEXACT, np.log10, x=lambda grad, x: grad / x / math.log(10))
sin = Elementwise("sin", dtypes.INEXACT, np.sin, x=lambda grad, x: grad * cos(x))
cos: Elementwise = Elementwise("cos", dtypes.INEXACT, np.cos, x=lambda grad, x: -grad * sin(x))
tanh = Elementwise("tanh", dtypes.INEXACT, np.tanh, x=lambda grad, out: grad * (1 - out * out))


def _logistic_numpy(x: Array) -> Array:
    small = np.exp(-np.abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


def _logistic_loop(x: Expr) -> Expr:
    small = expressions.apply("exp", -abs(x))
    return expressions.select(x < 0, small, 1) / (small + 1)


logistic = Elementwise(
    "logistic",
    dtypes.FLOATS,
    _logistic_numpy,
    loop=_logistic_loop,
    x=lambda grad, out: grad * (out * (1 - out)),
)


def _logaddexp_loop(x: Expr, y: Expr) -> Expr:
    gap = expressions.select(x.equals(y), 0, abs(x - y))
    return expressions.apply("max", x, y) + expressions.apply(
        "log1p", expressions.apply("exp", -gap)
    )


def _share_of_sum(x: Tensor, y: Tensor) -> Tensor:
    """`exp(x) / (exp(x) + exp(y))`, which is a half for two equal infinities."""
    return logistic(select(equal(x, y) & equal(absolute(x), math.inf), 0, x - y))


logaddexp = Elementwise(
    "logaddexp",
    dtypes.FLOATS,
    np.logaddexp,
    loop=_logaddexp_loop,
    x=lambda grad, x, y: grad * _share_of_sum(x, y),
    y=lambda grad, x, y: grad * _share_of_sum(y, x),
)

erf = Elementwise(
    "erf",
    dtypes.FLOATS,
    # Importing scipy.special takes longer than importing the whole of Oarlock.
    lambda x: importlib.import_module("scipy.special").erf(x),
    x=lambda grad, x: grad * (exp(-(x * x)) * (2 / math.sqrt(math.pi))),
)


def _power_numpy(x: Array, y: Array) -> Array:
    if x.dtype not in dtypes.INTEGERS:
        # NumPy takes a square root for one repeated exponent of 0.5, which differs at -inf.
        is_root = y.size > 0 and y.flat[0] == 0.5
        return np.power(x, np.array(y, ndmin=1) if is_root else y).reshape(x.shape)
    # The reciprocal of an integer truncates to 0, unless the integer is 1 or -1.
    reciprocal = np.where(np.abs(x) == 1, np.power(x, y & 1), 0)
    return np.where(y < 0, reciprocal, np.power(x, np.maximum(y, 0)))


def _power_loop(x: Expr, y: Expr) -> Expr:
    choose = expressions.select
    if x.dtype not in dtypes.INTEGERS:
        return expressions.apply("pow", x, y)
    result, square = expressions.constant(1, x.dtype), x
    for bit in range(x.dtype.itemsize * 8):
        result = choose(((y >> bit) & 1).equals(1), result * square, result)
        square = square * square
    return choose((y < 0) & abs(x).differs(1), 0, result)


def _power_exponent_gradient(grad: Tensor, x: Tensor, out: Tensor) -> Tensor:
    return grad * out * log(select(equal(x, 0), 1, x))


power: Elementwise = Elementwise(
    "pow",
    dtypes.NUMBERS,
    _power_numpy,
    loop=_power_loop,
    x=lambda grad, x, y: grad * y * power(x, select(equal(y, 0), 0, y - 1)),
    y=_power_exponent_gradient,
)

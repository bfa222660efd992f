"""Elementwise functions, arithmetic, comparisons and logic."""

import numpy as np
import scipy.special

from op_database import (
    ALL,
    BITS,
    BOOL,
    COMPLEX,
    DTYPE,
    FLOATS,
    INTEGERS,
    NUMBERS,
    ORDERED,
    REALS,
    WIDE,
    Case,
    Refused,
    each,
    mask,
    nonzero,
    positive,
    real,
    values,
)

LEAST = np.iinfo(np.int32).min
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -3.0]
#: These broadcast to every pair of special values.
COLUMN, ROW = values(np.reshape(SPECIAL, (-1, 1))), values(SPECIAL)


def of_floats(name, function, x, dtypes=NUMBERS, **options):
    """An op that takes integers as float32."""
    return Case(name, lambda x: function(x * 1.0), x, dtypes=dtypes, edges=True, **options)


def binary(name, function, dtypes, x=None, y=None, **options):
    x, y = x or real(3, 1, 4), y or real(2, 4)
    return Case(name, function, x, y, dtypes=dtypes, edges=True, **options)


def scale(x, scale, bias, bias_after_scale=True):
    return x * scale + bias if bias_after_scale else (x + bias) * scale


def divide(x, y, rounding_mode):
    return (np.floor if rounding_mode == "floor" else np.trunc)(x / y)


CASES = [
    of_floats("exp", np.exp, real(3, 4), REALS),
    of_floats("exp", np.exp, real(3, 4), COMPLEX, differs="Paddle has only single precision."),
    of_floats("expm1", np.expm1, real(3, 4)),
    of_floats("log", np.log, positive(3, 4)),
    of_floats("log1p", np.log1p, positive(3, 4)),
    of_floats("sin", np.sin, real(3, 4)),
    of_floats("cos", np.cos, real(3, 4)),
    of_floats("tanh", np.tanh, real(3, 4)),
    of_floats("erf", scipy.special.erf, real(3, 4), REALS),
    of_floats("sqrt", np.sqrt, positive(3, 4)),
    of_floats("rsqrt", lambda x: 1 / np.sqrt(x), positive(3, 4), REALS),
    of_floats("reciprocal", np.reciprocal, nonzero(3, 4)),
    Case("exp", np.exp, values([-1e4, -100, -20, 20, 88, 89, 710, 1e4]), derivatives=0),
    Case("sin", np.sin, values([-6e4, -100, 31.4159, 1000]), derivatives=0),
    Case("log", np.log, values([-1, 0, 1e-30, 1, 6e4]), derivatives=0),
    Case("abs", np.abs, nonzero(3, 4), dtypes=NUMBERS, edges=True),
    Case("neg", np.negative, real(3, 4), dtypes=NUMBERS, edges=True),
    Case("square", np.square, real(3, 4), dtypes=NUMBERS, edges=True),
    Case("sign", np.sign, nonzero(3, 4), dtypes=NUMBERS, edges=True),
    Case("floor", np.floor, real(3, 4), dtypes=REALS, gives=DTYPE, edges=True),
    Case("ceil", np.ceil, real(3, 4), dtypes=REALS, gives=DTYPE, edges=True),
    Case("trunc", np.trunc, real(3, 4), dtypes=REALS, gives=DTYPE, edges=True),
    Case("round", np.round, real(3, 4), dtypes=REALS, edges=True),
    Case("round", np.round, values([-2.5, -0.5, 0.5, 1.5, 2.5]), derivatives=0),
    Case("round", np.round, real(7, low=-90, high=90), each(1, -1), dtypes=WIDE),
    Case("round", np.round, real(7, low=-90, high=90), -1, dtypes="int64",
         differs="Paddle leaves integers alone."),
    Case("isnan", np.isnan, real(3, 4), dtypes=NUMBERS, edges=True),
    Case("isinf", np.isinf, real(3, 4), dtypes=NUMBERS, edges=True),
    Case("isfinite", np.isfinite, real(3, 4), dtypes=NUMBERS, edges=True),
    Case("isinf", np.isinf, values([complex(np.inf, np.nan), 3e38 + 3e38j]), dtypes=COMPLEX),
    Case("isfinite", np.isfinite, values([complex(1, np.nan), 3e38 + 3e38j]), dtypes=COMPLEX),
    Refused("exp", ValueError, 1.0),
    # Arithmetic
    binary("add", np.add, ALL),
    binary("subtract", np.subtract, NUMBERS),
    binary("multiply", np.multiply, ALL),
    binary("divide", np.divide, NUMBERS, y=nonzero(2, 4)),
    binary("floor_divide", np.floor_divide, REALS, y=nonzero(2, 4)),
    binary("remainder", np.remainder, REALS, y=nonzero(2, 4)),
    binary("pow", np.power, NUMBERS, positive(3, 1, 4), positive(2, 4)),
    binary("maximum", np.maximum, REALS),
    binary("minimum", np.minimum, REALS),
    Case("add", lambda x, y, alpha: x + alpha * y, real(3, 4), real(4), alpha=each(1, 2.5)),
    Case("subtract", lambda x, y, alpha: x - alpha * y, real(3, 4), real(3, 1), alpha=each(1, -2)),
    Case("multiply", np.multiply, real(3, 4), real(4)),
    Case("divide", divide, real(3, 4), nonzero(4), rounding_mode=each("floor", "trunc"),
         dtypes=(*WIDE, "int32", "int64"), gives=DTYPE, derivatives=0),
    Case("pow", np.power, positive(3, 4), each(0, 1, 2, 3, -1, -0.5, 2.5), edges="nonfinite",
         differs="Paddle loses the sign of an infinite result."),
    Case("pow", np.power, positive(3, 4), 0.5),
    Case("pow", np.power, real(3, 4), each(0, 2, 3), dtypes=("float64", "int32", "int64")),
    Case("pow", np.power, positive(4), 0.5, dtypes="int64", differs="Paddle truncates the root."),
    Case("pow", lambda x, y: np.array([0, 1, -1, 1]), values([2, 1, -1, -1]),
         values([-1, -2, -3, -2]), dtypes="int64"),
    Case("divide", np.divide, COLUMN, ROW, derivatives=0),
    Case("floor_divide", np.floor_divide, COLUMN, ROW, derivatives=0),
    Case("remainder", np.remainder, COLUMN, ROW, derivatives=0),
    Case("pow", np.power, COLUMN, ROW, derivatives=0),
    Case("maximum", np.maximum, COLUMN, ROW, derivatives=0),
    Case("floor_divide", np.floor_divide, values([LEAST, 7]), values([-1, -1]), dtypes="int32",
         differs="Paddle traps."),
    Case("remainder", np.remainder, values([LEAST, 7]), values([-1, -1]), dtypes="int32",
         differs="Paddle traps."),
    Refused("add subtract multiply divide maximum", ValueError, real(2, 3), real(4)),
    Refused("add maximum", ValueError, real(3), 1),
    Refused("add divide equal", TypeError, real(3), real(3, dtype="int64")),
    Refused("add", TypeError, real(3, dtype="int32"), real(3, dtype="int64")),
    Refused("subtract", RuntimeError, mask(3), mask(3)),
    Refused("floor_divide remainder", ZeroDivisionError, real(2), values([1, 0]), dtypes="int64",
            differs="Paddle raises its own EnforceNotMet."),
    Refused("divide", ValueError, real(3), real(3), rounding_mode="up"),
    Case("add_n", sum, [real(3, 4), real(3, 4), real(3, 4)], dtypes=NUMBERS, edges=True),
    Case("add_n", lambda x: x, real(3)),
    Case("add_n", sum, each([real(), real(1)], [real(1, 1), real(), real(1, 1)])),
    Refused("add_n", ValueError, each([], [real(2), real(3)], [real(), real(2)])),
    Case("scale", scale, real(3, 4), 2.5, 0.5, each(True, False), edges=True),
    Case("scale", scale, real(3, 4), each(2, 2.0), 1.0, dtypes=INTEGERS, gives=DTYPE),
    Case("scale", scale, real(3, 4), values([1.5], "float32", grad=False), 1.0),
    Case("scale", lambda x, scale, act: np.tanh(x * scale), real(3), 2.0, act="tanh"),
    Case("increment", np.add, real(1), 2.0, dtypes=REALS, gives=DTYPE, writes=True),
    Refused("increment", ValueError, real(2)),
    Case("clip", np.clip, real(3, 4), each(None, -0.5), each(None, 1.25), edges="scalar empty"),
    Case("clip", np.clip, ROW, each(None, -0.5), each(None, 1.25), derivatives=0,
         differs="Paddle takes a missing bound to be the greatest finite number."),
    Case("clip", np.clip, real(3, 4), -2, 5, dtypes=("int32", "int64")),
    Case("clip", np.clip, real(3, 4), -2.5, 5.5, dtypes="int64"),
    Case("clip", np.clip, real(3, 4), values([-0.6]), values(0.7),
         differs="Paddle gives the bounds no gradient."),
    Refused("clip", ValueError, real(3), 2.0, 1.0),
    # Comparisons and logic
    binary("equal", np.equal, ALL),
    binary("not_equal", np.not_equal, ALL),
    binary("less_than", np.less, ORDERED),
    binary("less_equal", np.less_equal, ORDERED),
    binary("greater_than", np.greater, ORDERED),
    binary("greater_equal", np.greater_equal, ORDERED),
    Case("equal", np.equal, COLUMN, ROW, derivatives=0),
    Case("not_equal", np.not_equal, COLUMN, ROW, derivatives=0),
    Case("less_equal", np.less_equal, COLUMN, ROW, derivatives=0),
    Case("greater_than", np.greater, COLUMN, ROW, derivatives=0),
    Case("equal", np.equal, values([1, 2]), 2, dtypes=("float32", "int64")),
    binary("logical_and", np.logical_and, ALL),
    binary("logical_or", np.logical_or, ALL),
    binary("logical_xor", np.logical_xor, ALL),
    Case("logical_not", np.logical_not, real(3, 4), dtypes=ALL, edges=True),
    binary("bitwise_and", np.bitwise_and, BITS),
    binary("bitwise_or", np.bitwise_or, BITS),
    binary("bitwise_xor", np.bitwise_xor, BITS),
    Case("bitwise_not", np.invert, real(3, 4), dtypes=BITS, edges=True),
    Refused("bitwise_and", RuntimeError, real(3), real(3)),
    Case("where", np.where, mask(3, 4), real(3, 1), real(4), dtypes=ALL, edges=True),
    Case("where", np.where, mask(3, 4), real(3, 4), 0.5,
         differs="Paddle widens a 16-bit x to float32, which no other op does for a number."),
    Case("where", np.where, mask(3, 4), 1.0, 0.0, dtypes="float32"),
    Case("where", np.where, mask(3, 4), dtypes=BOOL),
    Refused("where", ValueError, real(3), real(3), real(3)),
    Refused("where", ValueError, mask(3), real(3)),
    Case("cast", lambda x, dtype: x, positive(3, 4), dtype=each(*ALL), dtypes=ORDERED,
         derivatives=0),
    Case("cast", lambda x, dtype: x, real(3, 4), dtype=DTYPE, dtypes=ALL, edges=True),
    Case("cast", lambda x, dtype: x.real, real(3), dtype="float32", dtypes=COMPLEX,
         derivatives=0),
    Case("cast", lambda x, dtype: np.array([LEAST] * 3 + [-2]),
         values([np.nan, np.inf, -np.inf, -2.7]), dtype="int32", dtypes=FLOATS, derivatives=0),
    Refused("cast", TypeError, real(3), "float33", says="float33"),
]  # fmt: skip

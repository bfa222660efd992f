"""Elementwise ops, with Paddle's promotion."""

import functools
import math
from collections.abc import Callable
from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dtypes import DType
from oarlock.base.errors import ArgumentError, PromotionError
from oarlock.composites import sums
from oarlock.composites.pointwise import size_of
from oarlock.core.tensor import Tensor
from oarlock.primitives import arithmetic, complex_parts, logic, transcendental, trigonometric
from oarlock.primitives.conversion import (
    cast as cast_if_needed,
    cast_p,
    copy,
    stop_gradient,
    widened,
)
from oarlock.primitives.elementwise import Elementwise, lift
from oarlock.primitives.movement import reshape
from paddle._core.dtype import to_engine
from paddle._core.promotion import promote, to_inexact
from paddle._ops.arguments import to_tensors
from paddle._ops.table import Op, op, with_shortcut, with_shortcut_of_one

Function = Callable[..., Tensor]


def of_floats(name: str, function: Function) -> Op:
    """An op that takes integers as float32."""
    general = op(name)(lambda x: function(to_inexact(x)))
    return with_shortcut_of_one(general, function) if isinstance(function, Elementwise) else general


def in_steps(function: Function) -> Function:
    """A function of several primitives, which rounds a 16-bit float only once."""
    return lambda x: cast_if_needed(function(widened(x)), x.dtype)


def _rounding(name: str, function: Function) -> Op:
    return op(name)(lambda x: copy(x) if x.dtype in dtypes.INTEGERS else function(x))


def _binary(name: str, function: Function) -> Op:
    """An op of two tensors, or of a tensor and a number."""
    general = op(name, tensors=0)(lambda x, y: function(*promote(x, y)))
    return with_shortcut(general, function) if isinstance(function, Elementwise) else general


def _logical(name: str, function: Function) -> Op:
    return op(name, tensors=2)(lambda x, y: function(_is_true(x), _is_true(y)))


def _is_true(x: Tensor) -> Tensor:
    return cast_if_needed(x, dtypes.bool_)


def _root(x: Tensor) -> Tensor:
    """Unlike `sqrt`, `pow` takes -inf as inf and -0.0 as 0.0."""
    return arithmetic.sqrt(logic.select(logic.equal(x, -math.inf), math.inf, x) + 0.0)


#: Powers of a float that arithmetic gives several times sooner than `pow` does.
_SIMPLE_POWERS: dict[float, Function] = {
    1: copy,
    2: lambda x: x * x,
    3: in_steps(lambda x: x * x * x),
    0.5: _root,
    -0.5: in_steps(lambda x: 1 / _root(x)),
    -1: lambda x: 1 / x,
    -2: in_steps(lambda x: 1 / (x * x)),
}


def _power(x: Any, y: Any) -> Tensor:
    if type(y) in (int, float) and y in _SIMPLE_POWERS and (y == 2 or x.dtype in dtypes.FLOATS):
        return _SIMPLE_POWERS[y](x)
    return transcendental.power(x, y)


exp = of_floats("exp", transcendental.exp)
expm1 = of_floats("expm1", transcendental.expm1)
log = of_floats("log", transcendental.log)
log1p = of_floats("log1p", transcendental.log1p)
log2 = of_floats("log2", transcendental.log2)
log10 = of_floats("log10", transcendental.log10)
sin = of_floats("sin", transcendental.sin)
cos = of_floats("cos", transcendental.cos)
tanh = of_floats("tanh", transcendental.tanh)
tan = of_floats("tan", trigonometric.tan)
sinh = of_floats("sinh", trigonometric.sinh)
cosh = of_floats("cosh", trigonometric.cosh)
asin = of_floats("asin", trigonometric.asin)
acos = of_floats("acos", trigonometric.acos)
atan = of_floats("atan", trigonometric.atan)
asinh = of_floats("asinh", trigonometric.asinh)
acosh = of_floats("acosh", trigonometric.acosh)
atanh = of_floats("atanh", trigonometric.atanh)
erf = of_floats("erf", transcendental.erf)
sqrt = of_floats("sqrt", arithmetic.sqrt)
rsqrt = of_floats("rsqrt", in_steps(lambda x: 1 / arithmetic.sqrt(x)))
reciprocal = of_floats("reciprocal", lambda x: 1 / x)

floor = _rounding("floor", arithmetic.floor)
ceil = _rounding("ceil", arithmetic.ceil)
trunc = _rounding("trunc", arithmetic.trunc)

absolute = op("abs")(size_of)
neg = op("neg")(arithmetic.negate)
square = op("square")(lambda x: x * x)
assign = op("assign")(copy)

add = _binary("add", arithmetic.add)
subtract = _binary("subtract", arithmetic.subtract)
multiply = _binary("multiply", arithmetic.multiply)
divide = with_shortcut(
    _binary("divide", lambda x, y: arithmetic.divide(to_inexact(x), to_inexact(y))),
    arithmetic.divide,
)
floor_divide = _binary("floor_divide", arithmetic.floor_divide)
remainder = _binary("remainder", arithmetic.remainder)
power = _binary("pow", _power)
maximum = _binary("maximum", arithmetic.maximum)
minimum = _binary("minimum", arithmetic.minimum)

equal = _binary("equal", logic.equal)
not_equal = _binary("not_equal", logic.not_equal)
less_than = _binary("less_than", logic.less)
less_equal = _binary("less_equal", logic.less_equal)
greater_than = _binary("greater_than", lambda x, y: logic.less(y, x))
greater_equal = _binary("greater_equal", lambda x, y: logic.less_equal(y, x))

bitwise_and = _binary("bitwise_and", logic.bit_and)
bitwise_or = _binary("bitwise_or", logic.bit_or)
bitwise_xor = _binary("bitwise_xor", logic.bit_xor)
bitwise_not = op("bitwise_not")(logic.bit_not)
logical_and = _logical("logical_and", logic.bit_and)
logical_or = _logical("logical_or", logic.bit_or)
logical_xor = _logical("logical_xor", logic.bit_xor)
logical_not = op("logical_not")(lambda x: logic.bit_not(_is_true(x)))

isnan = op("isnan")(lambda x: logic.not_equal(x, x))


@op("sigmoid")
def sigmoid(x: Tensor) -> Tensor:
    if x.dtype in dtypes.COMPLEX:
        return 1 / (transcendental.exp(-x) + 1)
    return transcendental.logistic(to_inexact(x))


@op("sign")
def sign(x: Tensor) -> Tensor:
    return complex_parts.direction(x) if x.dtype in dtypes.COMPLEX else arithmetic.sign(x)


def _part_sizes(x: Tensor) -> list[Tensor]:
    """The absolute value of `x`, or those of its real and imaginary parts."""
    if x.dtype not in dtypes.COMPLEX:
        return [arithmetic.absolute(to_inexact(x))]
    return [*_part_sizes(complex_parts.real_part(x)), *_part_sizes(complex_parts.imaginary_part(x))]


@op("isinf")
def isinf(x: Tensor) -> Tensor:
    return functools.reduce(logic.bit_or, [logic.equal(n, math.inf) for n in _part_sizes(x)])


@op("isfinite")
def isfinite(x: Tensor) -> Tensor:
    return functools.reduce(logic.bit_and, [size < math.inf for size in _part_sizes(x)])


@op("trunc_divide", tensors=2)
def trunc_divide(x: Tensor, y: Tensor) -> Tensor:
    x, y = promote(x, y)
    if x.dtype in dtypes.FLOATS:
        return arithmetic.trunc(stop_gradient(x / y))
    quotient = arithmetic.floor_divide(x, y)
    return quotient + cast_if_needed((quotient < 0) & logic.not_equal(quotient * y, x), x.dtype)


@op("cast")
def cast(x: Tensor, dtype: DType) -> Tensor:
    return cast_p(x, dtype=dtype)


@op("round")
def round_to(x: Tensor, decimals: int) -> Tensor:
    if x.dtype in dtypes.INTEGERS and decimals >= 0:
        return copy(x)
    if decimals == 0:
        return arithmetic.rint(x)
    wide, unit = (
        cast_if_needed(x, dtypes.float64) if x.dtype in dtypes.INTEGERS else widened(x),
        10.0 ** abs(decimals),
    )
    rounded = (
        arithmetic.rint(wide * unit) / unit if decimals > 0 else arithmetic.rint(wide / unit) * unit
    )
    return cast_if_needed(rounded, x.dtype)


def _as_operand(value: Any, dtype: DType) -> Any:
    """A number as it is, and a one-element tensor as a 0-d one of `dtype`."""
    if type(value) is not Tensor:
        return value
    return cast_if_needed(reshape(value, ()) if dims.product(value.shape) == 1 else value, dtype)


@op("scale")
def scale(x: Tensor, factor: Any, bias: Any, bias_after_scale: bool) -> Tensor:
    wide = widened(x)
    if x.dtype in dtypes.BITS and any(isinstance(n, float) and n % 1 for n in (factor, bias)):
        wide = cast_if_needed(x, dtypes.float64)
    factor = _as_operand(factor, wide.dtype)
    return cast_if_needed(
        wide * factor + bias if bias_after_scale else (wide + bias) * factor, x.dtype
    )


@op("clip")
def clip(x: Tensor, low: Any, high: Any) -> Tensor:
    if isinstance(low, float) or isinstance(high, float):
        x = to_inexact(x)
    if type(low) in (int, float) and type(high) in (int, float) and low > high:
        raise ArgumentError(f"min must not exceed max, but they are {low} and {high}.")
    # Selections, unlike maximum and minimum, give the whole gradient to x at a bound.
    if low is not None:
        low = _as_operand(low, x.dtype)
        x = logic.select(x < low, low, x)
    if high is not None:
        high = _as_operand(high, x.dtype)
        x = logic.select(x > high, high, x)
    return copy(x) if low is None and high is None else x


@op("where")
def where(condition: Tensor, x: Any, y: Any) -> Tensor:
    if condition.dtype != dtypes.bool_:
        raise ArgumentError(f"the condition must be bool, but is {condition.dtype}.")
    if type(x) is not Tensor and type(y) is not Tensor:
        is_float = isinstance(x, float) or isinstance(y, float)
        if not isinstance(x, int | float):
            raise PromotionError(f"a Tensor or a number is needed, but got {type(x).__name__}.")
        whole = dtypes.bool_ if type(x) is type(y) is bool else dtypes.int64
        x = lift(x, (), to_engine(None) if is_float else whole)
    return logic.select(condition, *promote(x, y))


@op("add_n", tensors=0)
def add_n(inputs: Any) -> Tensor:
    terms = to_tensors([inputs] if type(inputs) is Tensor else inputs)
    shape = max((term.shape for term in terms), key=len)
    # Paddle adds 0-d tensors to others of one element, as losses often are.
    if any(term.ndim == 0 for term in terms) and all(size == 1 for size in shape):
        terms = [term if term.ndim else reshape(term, shape) for term in terms]
    first, *others = terms
    for other in others:
        if other.type != first.type:
            raise ArgumentError(f"all types must match, but got {first.type} and {other.type}.")
    return sums.add_n(first, *others)

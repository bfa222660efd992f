"""The less common elementwise ops: geometry, the parts of a float, shifts and closeness."""

import math
from typing import Any

import ml_dtypes
import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dtypes import DType
from oarlock.base.errors import ArgumentError, PreconditionError, PromotionError
from oarlock.composites import pointwise
from oarlock.core.tensor import Tensor
from oarlock.primitives import arithmetic, complex_parts, logic, transcendental, trigonometric
from oarlock.primitives.conversion import cast, copy, stop_gradient, widened
from oarlock.primitives.elementwise import lift, require_dtype
from oarlock.primitives.logic import equal, not_equal, select
from oarlock.primitives.movement import reshape
from oarlock.primitives.reduction import total
from oarlock.primitives.sources import full
from paddle._core.promotion import promote, to_inexact
from paddle._ops.arguments import to_number
from paddle._ops.elementwise import Function, in_steps, of_floats
from paddle._ops.table import Op, op


def _of_two(name: str, function: Function) -> Op:
    return op(name, tensors=2)(lambda x, y: function(*promote(x, y)))


def _of_two_floats(name: str, function: Function, for_integers: DType = dtypes.float32) -> Op:
    return _of_two(
        name, lambda *pair: function(*(cast(n, for_integers) if _is_whole(n) else n for n in pair))
    )


def _is_whole(x: Tensor) -> bool:
    return x.dtype in dtypes.BITS


atan2 = _of_two_floats("atan2", trigonometric.atan2, for_integers=dtypes.float64)
hypot = _of_two_floats("hypot", trigonometric.hypot)
logaddexp = _of_two_floats("logaddexp", transcendental.logaddexp)
nextafter = _of_two("nextafter", arithmetic.nextafter)
gcd = _of_two("gcd", arithmetic.gcd)
lcm = _of_two("lcm", arithmetic.lcm)
fmax = _of_two("fmax", lambda x, y: select((x >= y) | not_equal(y, y), x, y))
fmin = _of_two("fmin", lambda x, y: select((x <= y) | not_equal(y, y), x, y))
heaviside = _of_two("heaviside", lambda x, y: select(equal(x, 0), y, cast(x > 0, x.dtype)))

deg2rad = of_floats("deg2rad", in_steps(lambda x: x * (math.pi / 180)))
rad2deg = of_floats("rad2deg", in_steps(lambda x: x * (180 / math.pi)))
isposinf = of_floats("isposinf", lambda x: x >= math.inf)
isneginf = of_floats("isneginf", lambda x: x <= -math.inf)
signbit = of_floats("signbit", lambda x: arithmetic.copysign(1, stop_gradient(x)) < 0)


@op("isreal")
def isreal(x: Tensor) -> Tensor:
    if x.dtype in dtypes.COMPLEX:
        return equal(complex_parts.imaginary_part(x), 0)
    return copy(full(x.shape, True, dtypes.bool_))


@op("frac")
def frac(x: Tensor) -> Tensor:
    return x - (x if _is_whole(x) else arithmetic.trunc(stop_gradient(x)))


@op("stanh")
def stanh(x: Tensor, scale_a: float, scale_b: float) -> Tensor:
    x = to_inexact(x)
    return cast(transcendental.tanh(widened(x) * scale_a) * scale_b, x.dtype)


@op("copysign")
def copysign(x: Tensor, y: Any) -> Tensor:
    if type(y) is Tensor:
        x, y = promote(x, y)
    if not _is_whole(x):
        return arithmetic.copysign(x, y)
    size = arithmetic.absolute(cast(x, dtypes.int64))
    is_negative = (y if type(y) is Tensor else lift(y, (), dtypes.float64)) < 0
    return cast(select(is_negative, -size, size), x.dtype)


@op("ldexp", tensors=2)
def ldexp(x: Tensor, y: Tensor) -> Tensor:
    for operand in (x, y):
        require_dtype(operand.dtype, dtypes.ORDERED)
    is_double = dtypes.float64 in (x.dtype, y.dtype)
    return pointwise.times_power_of_two(cast(x, dtypes.float64) if is_double else to_inexact(x), y)


@op("frexp")
def frexp(x: Tensor) -> list[Tensor]:
    if x.dtype not in dtypes.FLOATS:
        raise PromotionError(f"x must hold real floats, but is {x.dtype}.")
    exponent = arithmetic.binary_exponent(x)
    return [pointwise.times_power_of_two(x, -exponent), exponent]


@op("lerp", tensors=2)
def lerp(x: Tensor, y: Tensor, weight: Any) -> Tensor:
    x, y = promote(x, y)
    require_dtype(x.dtype, dtypes.INEXACT)
    wide = dtypes.computed_in(x.dtype)
    return pointwise.lerp(
        x, y, cast(weight, wide) if type(weight) is Tensor else lift(weight, (), wide)
    )


@op("nan_to_num")
def nan_to_num(x: Tensor, nan: float, posinf: float | None, neginf: float | None) -> Tensor:
    require_dtype(x.dtype, dtypes.ORDERED)
    if _is_whole(x):
        return copy(x)
    greatest = float(ml_dtypes.finfo(x.dtype).max)
    result = select(not_equal(x, x), nan, x)
    result = select(equal(x, math.inf), greatest if posinf is None else posinf, result)
    return select(equal(x, -math.inf), -greatest if neginf is None else neginf, result)


def _shift(name: str, function: Function) -> Op:
    @op(name, tensors=0)
    def apply(x: Any, y: Any, is_arithmetic: bool = True) -> Tensor:
        """One operand may be an int. A shift that is not arithmetic fills with zeros."""
        if isinstance(x, float) or isinstance(y, float):
            raise PromotionError("a Tensor or an int is needed, but got float.")
        x, y = promote(x, y)
        dtype = (x if type(x) is Tensor else y).dtype
        require_dtype(dtype, dtypes.INTEGERS)
        if is_arithmetic:
            return function(x, y)
        unsigned = np.dtype(f"u{dtype.itemsize}")
        return cast(
            function(*(cast(n, unsigned) if type(n) is Tensor else n for n in (x, y))), dtype
        )

    return apply


bitwise_left_shift = _shift("bitwise_left_shift", logic.shift_left)
bitwise_right_shift = _shift("bitwise_right_shift", logic.shift_right)


@op("isclose", tensors=2)
def isclose(x: Tensor, y: Tensor, rtol: Any, atol: Any, equal_nan: bool) -> Tensor:
    if x.dtype != y.dtype:
        raise ArgumentError(f"the dtypes must match, but x is {x.dtype} and y is {y.dtype}.")
    if dims.product(x.shape) != dims.product(y.shape):
        raise PreconditionError(f"the sizes must match, but x is {x.type} and y is {y.type}.")
    return pointwise.is_close(
        *(stop_gradient(x), reshape(stop_gradient(y), x.shape)),
        rtol=float(to_number(rtol)),
        atol=float(to_number(atol)),
        equal_nan=bool(equal_nan),
    )


@op("equal_all", tensors=2)
def equal_all(x: Tensor, y: Tensor) -> Tensor:
    if x.shape != y.shape:
        return copy(full((), False, dtypes.bool_))
    differences = total(cast(not_equal(*promote(x, y)), dtypes.int64), range(x.ndim))
    return equal(reshape(differences, ()), 0)


@op("isin", tensors=2)
def isin(x: Tensor, members: Tensor, invert: bool) -> Tensor:
    found = logic.is_member(*promote(x, members))
    return logic.bit_not(found) if invert else found

"""Arithmetic that is exact or correctly rounded, so that every back end gives the same bits."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from oarlock.base.errors import IntegerDivisionError
from oarlock.core.tensor import Tensor
from oarlock.loops import expressions
from oarlock.loops.expressions import Expr, Fault, apply
from oarlock.primitives.elementwise import Elementwise
from oarlock.primitives.host_elementwise import HostElementwise
from oarlock.primitives.logic import equal, select
from oarlock.primitives.sources import zeros

negate = Elementwise("neg", dtypes.NUMBERS, np.negative, x=lambda grad: -grad)

add = Elementwise("add", dtypes.ALL, np.add, x=lambda grad: grad, y=lambda grad: grad)

subtract = Elementwise(
    "sub", dtypes.NUMBERS, np.subtract, x=lambda grad: grad, y=lambda grad: -grad
)

multiply = Elementwise(
    "mul", dtypes.ALL, np.multiply, x=lambda grad, y: grad * y, y=lambda grad, x: grad * x
)

divide = Elementwise(
    "div",
    dtypes.INEXACT,
    np.divide,
    x=lambda grad, y: grad / y,
    y=lambda grad, y, out: -(grad * out) / y,
)

sqrt = Elementwise("sqrt", dtypes.INEXACT, np.sqrt, x=lambda grad, out: grad * 0.5 / out)

absolute = Elementwise("abs", dtypes.REALS, np.abs, x=lambda grad, x: grad * sign(x))


def _sign_loop(x: Expr) -> Expr:
    positive, negative = (x > 0).cast(x.dtype), (x < 0).cast(x.dtype)
    return expressions.select(x.differs(x), x, positive - negative)


def _flat(like: Any) -> Tensor:
    return zeros(like)


sign: Elementwise = Elementwise("sign", dtypes.REALS, np.sign, loop=_sign_loop, x=_flat)
floor = Elementwise("floor", dtypes.FLOATS, np.floor, x=_flat)
ceil = Elementwise("ceil", dtypes.FLOATS, np.ceil, x=_flat)
trunc = Elementwise("trunc", dtypes.FLOATS, np.trunc, x=_flat)
#: Halves go to the even neighbour.
rint = Elementwise("rint", dtypes.INEXACT, np.rint, x=_flat)

copysign: Elementwise = Elementwise(
    "copysign",
    dtypes.FLOATS,
    np.copysign,
    x=lambda grad, x, out: grad * (sign(x) * sign(out)),
    y=_flat,
)

nextafter = HostElementwise("nextafter", dtypes.FLOATS, np.nextafter)


def _exponent_numpy(x: Array) -> Array:
    exponents: Array = np.frexp(x.astype(dtypes.computed_in(x.dtype), copy=False))[1]
    return exponents.astype(x.dtype)


#: The power of two that leaves a fraction from 0.5 up to 1. It is 0 for 0, infinity and NaN.
binary_exponent = HostElementwise("binary_exponent", dtypes.FLOATS, _exponent_numpy)

gcd = HostElementwise("gcd", dtypes.INTEGERS, np.gcd)
lcm = HostElementwise("lcm", dtypes.INTEGERS, np.lcm)


def _share(grad: Tensor, loses: Tensor, ties: Tensor) -> Tensor:
    """The gradient of one operand of a maximum or minimum. A tie splits it evenly."""
    return select(loses, 0, select(ties, grad * 0.5, grad))


#: NaN if either operand is.
maximum = Elementwise(
    "max",
    dtypes.ORDERED,
    np.maximum,
    x=lambda grad, x, y: _share(grad, x < y, equal(x, y)),
    y=lambda grad, x, y: _share(grad, y < x, equal(x, y)),
)

minimum = Elementwise(
    "min",
    dtypes.ORDERED,
    np.minimum,
    x=lambda grad, x, y: _share(grad, x > y, equal(x, y)),
    y=lambda grad, x, y: _share(grad, y > x, equal(x, y)),
)


def division_error() -> Exception:
    return IntegerDivisionError("an integer divisor must not be zero, but one is.")


def _refusing_zero(function: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    def rule(x: Array, y: Array) -> Array:
        if y.dtype in dtypes.INTEGERS and not y.all():
            raise division_error()
        return function(x, y)

    return rule


def _divmod_loop(x: Expr, y: Expr) -> tuple[Expr, Expr]:
    """Python's `divmod`, step for step as NumPy computes it."""
    choose = expressions.select
    if x.dtype in dtypes.INTEGERS:
        # The processor traps on a zero divisor, and on the least integer over -1.
        by_minus_one = y.equals(-1) & (y < 0)
        safe = expressions.checked(y, y.differs(0), Fault.DIVISION_BY_ZERO)
        safe = choose(y.equals(0) | by_minus_one, 1, safe)
        quotient = choose(by_minus_one, -x, x / safe)
        rest = x - quotient * y
    else:
        rest = apply("rem", x, y)
        quotient = (x - rest) / y
    wrong_sign = rest.differs(0) & ((rest < 0) ^ (y < 0))
    quotient, rest = choose(wrong_sign, quotient - 1, quotient), choose(wrong_sign, rest + y, rest)
    if x.dtype in dtypes.INTEGERS:
        return quotient, rest
    whole = apply("floor", quotient)
    whole = choose(quotient - whole > 0.5, whole + 1, whole)
    whole = choose(quotient.equals(0), apply("copysign", 0, x / y), whole)
    return choose(y.equals(0), x / y, whole), choose(rest.equals(0), apply("copysign", 0, y), rest)


#: Rounds towards minus infinity. No gradient flows through it.
floor_divide = Elementwise(
    "floor_divide",
    dtypes.REALS,
    _refusing_zero(np.floor_divide),
    loop=lambda x, y: _divmod_loop(x, y)[0],
    may_fail=True,
)

#: Has the sign of the divisor.
remainder = Elementwise(
    "remainder",
    dtypes.REALS,
    _refusing_zero(np.remainder),
    loop=lambda x, y: _divmod_loop(x, y)[1],
    may_fail=True,
    x=lambda grad: grad,
    y=lambda grad, x, y: -grad * floor_divide(x, y),
)

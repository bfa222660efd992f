"""Special functions, which SciPy computes."""

import importlib
import math
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from oarlock.core.tensor import Tensor
from oarlock.primitives.arithmetic import sign
from oarlock.primitives.host_elementwise import HostElementwise
from oarlock.primitives.logic import equal, select
from oarlock.primitives.transcendental import exp, log


def _special(
    name: str, rule: Callable[..., Any], **gradients: Callable[..., Tensor] | None
) -> HostElementwise:
    """`rule` gets the module `scipy.special`, and then the operands in float64."""

    def compute(*arrays: Array, **params: Any) -> Array:
        wide = [array.astype(np.float64, copy=False) for array in arrays]
        # Importing scipy.special takes longer than importing the whole of Oarlock.
        result = rule(importlib.import_module("scipy.special"), *wide, **params)
        return dtypes.convert(np.asarray(result), arrays[0].dtype)

    return HostElementwise(name, dtypes.FLOATS, compute, **gradients)


erfinv = _special(
    "erfinv",
    lambda scipy, x: scipy.erfinv(x),
    x=lambda grad, out: grad * (exp(out * out) * (math.sqrt(math.pi) / 2)),
)

#: The logarithm of the absolute value of the gamma function.
lgamma = _special(
    "lgamma",
    lambda scipy, x: scipy.gammaln(x),
    x=lambda grad, x: grad * polygamma(x, order=0),
)


def _polygamma(scipy: ModuleType, x: Array, *, order: int) -> Any:
    if order == 0:
        return scipy.digamma(x)
    return (1 if order % 2 else -1) * scipy.gamma(order + 1.0) * scipy.zeta(order + 1.0, x)


#: Derivative number `order + 1` of `lgamma`.
polygamma: HostElementwise = _special(
    "polygamma", _polygamma, x=lambda grad, x, order: grad * polygamma(x, order=order + 1)
)


def _gamma_density(shape: Tensor, x: Tensor) -> Tensor:
    # With a shape of 1 the power of x is 1, also where x is 0.
    base = select(equal(shape, 1) & equal(x, 0), 1, x)
    return exp((shape - 1) * log(base) - x - lgamma(shape))


#: The regularised incomplete gamma functions. No gradient flows to the `shape`.
lower_gamma = _special(
    "lower_gamma",
    lambda scipy, shape, x: scipy.gammainc(shape, x),
    shape=None,
    x=lambda grad, shape, x: grad * _gamma_density(shape, x),
)
upper_gamma = _special(
    "upper_gamma",
    lambda scipy, shape, x: scipy.gammaincc(shape, x),
    shape=None,
    x=lambda grad, shape, x: -grad * _gamma_density(shape, x),
)


def _bessel(scipy: ModuleType, x: Array, *, order: int, scaled: bool) -> Any:
    if order > 1:
        return (scipy.ive if scaled else scipy.iv)(order, x)
    if scaled:
        return (scipy.i0e, scipy.i1e)[order](x)
    # SciPy gives NaN at infinity, and overflows long before this bound.
    return (scipy.i0, scipy.i1)[order](np.clip(x, -1e4, 1e4))


def _bessel_gradient(grad: Tensor, x: Tensor, out: Tensor, order: int, scaled: bool) -> Tensor:
    slope = bessel(x, order=order + 1, scaled=scaled)
    if order > 0:
        slope = (slope + bessel(x, order=order - 1, scaled=scaled)) * 0.5
    return grad * (slope - sign(x) * out if scaled else slope)


#: The modified Bessel function of the first kind, times `exp(-abs(x))` if `scaled`.
bessel: HostElementwise = _special("bessel", _bessel, x=_bessel_gradient)

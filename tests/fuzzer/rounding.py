"""Eager code on the NumPy rules alone, as they are or with the rounding that a kernel may have.

docs/numerics.md lets kernels differ in elementary functions and in the order of sums and products.
A shaken run moves the result of each such primitive by that much, and of no other. How far its
outputs then move is what the program makes of rounding, through cancellation, comparisons,
branches and derivatives. What has no such primitive behind it does not move, and must be exact.
"""

import contextlib
from unittest import mock

import numpy as np

import paddle
from oarlock.base import dtypes
from oarlock.core import primitive as primitives
from oarlock.core.native import native

#: The error of an elementary function, in units in the last place.
_ULPS = 3
#: The most float32 terms that are added up before a sum moves on into float64.
_BLOCK = 256
#: Results may be this many times as far off as those of a shaken run.
MARGIN = 4

_HALF_UNITS = {"float16": 2.0**-10, "bfloat16": 2.0**-7}
_ELEMENTARY = {
    *("exp", "expm1", "log", "log1p", "log2", "log10", "logaddexp", "logistic", "pow", "erf"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "hypot", "magnitude", "phase"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erfinv", "lgamma", "polygamma"),
}
_OF_COMPLEX = {"mul", "div", "sqrt", "sign"}
#: Each is linear in every float operand, so it also gives the size and the number of its terms.
_SUMS = {
    *("sum", "late_sum", "cumsum", "scatter_add", "overlap_add", "deep_overlap_add"),
    *("matmul", "conv", "conv_transpose", "conv_weight_gradient"),
}
_PRODUCTS = {"prod", "cumprod"}
#: Of two zeros these may give either.
_CHOICES = {"max", "min", "reduce_max", "reduce_min"}
_SHAKEN = _ELEMENTARY | _SUMS | _PRODUCTS | _CHOICES | {"logcumsumexp"}

_compute, _grad = primitives.Primitive.compute, paddle.grad


@contextlib.contextmanager
def kernels_from(size):
    """Eager ops use kernels for operands of `size` elements or more."""
    before = native.primitive_size, native.composite_size
    native.primitive_size = native.composite_size = size
    try:
        yield
    finally:
        native.primitive_size, native.composite_size = before


def plain():
    return kernels_from(float("inf"))


@contextlib.contextmanager
def shaken(number):
    """Run 0 rounds everything up, run 1 down, and the others at random."""
    shaker = _Shaker(number)
    with (
        plain(),
        # With a size of 0 no op takes a shortcut past `compute`.
        mock.patch.object(native, "primitive_size", 0),
        mock.patch.object(primitives, "_is_large", lambda *_: False),
        mock.patch.object(primitives.Primitive, "compute", lambda *given: shaker.compute(*given)),
        mock.patch.object(paddle, "grad", shaker.grad),
    ):
        yield


class _Shaker:
    def __init__(self, number):
        self.number, self.random = number, np.random.default_rng(number)
        self.is_backward = self.is_second = False
        #: The unit in the last place of the 16-bit floats that have been widened, if any.
        self.half_unit = 0

    def grad(self, outputs, inputs, seeds=None, retain_graph=None, create_graph=False, **kwargs):
        self.is_backward = True
        try:
            return _grad(outputs, inputs, seeds, retain_graph, create_graph, **kwargs)
        finally:
            self.is_backward = False
            self.is_second |= create_graph

    def shares(self, shape):
        """Shares of an error, from -1 to 1."""
        if self.number < 2:
            return 1 - 2 * self.number
        return self.random.uniform(-1, 1, shape if self.number % 2 else ())

    def compute(self, primitive, arrays, params):
        if primitive.name == "copysign":
            # The sign of a NaN means nothing, and only this op shows it.
            x, y = arrays
            arrays = [
                x,
                np.where(np.isnan(y), self.shares(y.shape), y.astype(float)).astype(y.dtype),
            ]
        result, name = _compute(primitive, arrays, params), primitive.name
        dtype = result.dtype
        if name == "cast" and dtype == np.float32:
            self.half_unit = max(self.half_unit, _HALF_UNITS.get(arrays[0].dtype.name, 0))
        if dtype not in dtypes.INEXACT or result.size == 0:
            return result
        # The gradients that meet at a tensor are a sum too.
        is_gathering = name == "add" and self.is_backward
        if not (name in _SHAKEN or is_gathering or (dtype.kind == "c" and name in _OF_COMPLEX)):
            return result
        if dtype in dtypes.HALVES:
            arrays = [x.astype(np.float32) if x.dtype == dtype else x for x in arrays]
            result = _compute(primitive, arrays, params)
        with np.errstate(all="ignore"):
            if is_gathering:
                # What reaches a composite's operand from its result and from its gradient is added
                # inside it by eager code, and after rounding by a graph.
                unit = _HALF_UNITS.get(dtype.name) or self.half_unit * self.is_second
                error = (unit or np.finfo(dtype).eps) * sum(map(_finite_size, arrays))
            else:
                error = _error(primitive, arrays, params, result)
            moved = result + error * self.shares(result.shape)
            if dtype.kind == "c":
                moved = moved + 1j * error * self.shares(result.shape)
            moved = np.where(error == 0, result, moved)
            # No bound holds where the order decides whether something overflows on the way.
            anything = np.where(np.isnan(result), 0, np.nan)
            moved = np.where(np.isfinite(error), moved, anything)
            if name not in _ELEMENTARY and dtype.kind != "c":
                moved = np.where(moved == 0, np.copysign(0.0, self.shares(result.shape)), moved)
            return np.array(moved.astype(result.dtype).astype(dtype), order="C")


def _finite_size(array):
    return np.where(np.isfinite(array), np.abs(array), 0)


def _error(primitive, arrays, params, result):
    """How far one primitive's result is moved."""
    info, name, size = np.finfo(result.dtype), primitive.name, _finite_size(result)

    def of(change):
        given = [change(x).astype(x.dtype) if x.dtype in dtypes.INEXACT else x for x in arrays]
        return np.abs(_compute(primitive, given, params))

    if name in _CHOICES:
        return np.zeros(result.shape)
    if name in _SUMS:
        terms, count = of(_finite_size), of(np.ones_like)
        steps = count if info.bits == 64 else np.minimum(count, _BLOCK)
        if name.startswith("conv") and info.bits == 32 and result.size > 4096:
            # Winograd's error is in proportion to the largest element.
            terms = np.maximum(terms, terms.max())
        # With the margin, this is the classical bound of half a unit for each step.
        return (1 + steps / (2 * MARGIN)) * (info.eps * terms + (terms > 0) * info.tiny)
    if name in _PRODUCTS:
        most = of(lambda x: np.maximum(_finite_size(x), 1))
        least = of(lambda x: np.where(_finite_size(x) > 0, np.minimum(np.abs(x), 1), 1))
        count = arrays[0].size // result.size if name == "prod" else max(result.shape, default=1)
        is_safe = (most < info.max / 2) & (least > info.tiny * 2)
        return np.where(is_safe, (1 + count / MARGIN) * info.eps * size, np.inf)
    if name == "logaddexp":
        # The greater operand and a logarithm below one are added, and may cancel.
        return _ULPS * info.eps * (size + 1)
    if name == "logcumsumexp":
        return _ULPS * info.eps * (size + 1) * np.sqrt(max(result.shape, default=1))
    return _ULPS * (info.eps * size + (size > 0) * info.smallest_subnormal)

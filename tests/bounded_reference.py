"""Some of Paddle's functions in plain NumPy, with a bound on each element's rounding error.

Correctly rounded arithmetic on exact operands has the bound zero, and so must match exactly. An
infinite bound means that rounding decides the result, which may then be anything.
"""

import builtins
import itertools
import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import scipy.special

#: The error that a transcendental function is allowed, in units in the last place.
_ULPS = 8
#: The most float32 terms that are added up before a sum moves on into float64.
_BLOCK = 256


class UndefinedError(ValueError):
    """The call is an error, or the slightest change to an operand could change its result."""


def dtype_named(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def is_float(dtype):
    return dtype.kind not in "biu"


@dataclass
class Bounded:
    value: np.ndarray
    bound: np.ndarray

    def __post_init__(self):
        self.value = np.asarray(self.value)
        self.bound = np.broadcast_to(self.bound, self.value.shape)
        self.shape, self.dtype, self.ndim = self.value.shape, self.value.dtype, self.value.ndim

    def __getitem__(self, index):
        return Bounded(self.value[index], self.bound[index])

    @property
    def wide(self):
        return self.value.astype(np.float64)

    def mismatches(self, found):
        """Where `found` is out of bounds."""
        if not is_float(self.dtype):
            return found != self.value
        return _distance(found.astype(np.float64), self.wide) > self.bound


def _require(condition):
    if not condition:
        raise UndefinedError


def _distance(a, b):
    gap = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.abs(a - b))
    return np.where(np.isnan(gap), np.inf, gap)


def _computed_in(dtype):
    return np.dtype(np.float32) if is_float(dtype) and dtype.itemsize == 2 else dtype


def _rounded(array, dtype):
    return np.asarray(array).astype(_computed_in(dtype)).astype(dtype)


def _enclosing(value, candidates, unknown, dtype):
    """`value` in `dtype`, with a bound that reaches all of `candidates` once they are rounded."""
    value = _rounded(value, dtype)
    wide = value.astype(np.float64)
    gaps = [_distance(_rounded(c, dtype).astype(np.float64), wide) for c in candidates]
    return Bounded(value, np.where(unknown, np.inf, np.maximum.reduce(gaps)))


def _corners(*operands):
    return itertools.product(*[(x.wide - x.bound, x.wide + x.bound) for x in operands])


def _any_unknown(*operands):
    return np.isinf(builtins.sum(x.bound for x in operands))


def _exact(function):
    """A function that jumps, and so needs exact operands."""

    def apply(*operands, **options):
        _require(not builtins.any(x.bound.any() for x in operands))
        _require(len({x.dtype for x in operands}) == 1)
        dtype = operands[0].dtype
        result = function(*(x.value.astype(_computed_in(dtype)) for x in operands), **options)
        return Bounded(result.astype(dtype) if is_float(result.dtype) else result, 0.0)

    return apply


def _arithmetic(function):
    """A correctly rounded function whose extremes over a box are at the corners."""

    def apply(*operands):
        _require(len({x.dtype for x in operands}) == 1)
        dtype = operands[0].dtype
        if not is_float(dtype):
            return Bounded(function(*(x.value for x in operands)), 0.0)
        corners = [function(*corner) for corner in _corners(*operands)]
        value = function(*(x.wide for x in operands))
        return _enclosing(value, corners, _any_unknown(*operands), dtype)

    return apply


def _approximate(function, is_monotonic=True):
    """If `function` is not monotonic, its slope is at most one."""

    def apply(x):
        _require(is_float(x.dtype))
        info, value = np.finfo(_computed_in(x.dtype)), function(x.wide)
        ends = [function(*c) for c in _corners(x)]
        ends = ends if is_monotonic else [value - x.bound, value + x.bound]
        slack = [(_ULPS * float(info.eps) * sign, float(info.tiny) * sign) for sign in (-1, 1)]
        candidates = [
            end * (1 + a) + b * side for end in ends for a, b in slack for side in (-1, 1)
        ]
        return _enclosing(value, candidates, _any_unknown(x), x.dtype)

    return apply


add, subtract, multiply = map(_arithmetic, (np.add, np.subtract, np.multiply))
maximum, minimum, neg, sqrt = map(_arithmetic, (np.maximum, np.minimum, np.negative, np.sqrt))
exp, expm1, log, log1p, tanh = map(_approximate, (np.exp, np.expm1, np.log, np.log1p, np.tanh))
erf, sigmoid = map(_approximate, (scipy.special.erf, scipy.special.expit))
sin, cos = (_approximate(function, is_monotonic=False) for function in (np.sin, np.cos))
floor, ceil, trunc, round, sign = map(_exact, (np.floor, np.ceil, np.trunc, np.rint, np.sign))
isnan, equal, not_equal = map(_exact, (np.isnan, np.equal, np.not_equal))
less_than, greater_equal = map(_exact, (np.less, np.greater_equal))
bitwise_and, bitwise_or, bitwise_xor = map(_exact, (np.bitwise_and, np.bitwise_or, np.bitwise_xor))
bitwise_not, logical_and, logical_not = map(_exact, (np.invert, np.logical_and, np.logical_not))


def abs(x):
    return Bounded(np.abs(x.value), x.bound)


def square(x):
    result = multiply(x, x)
    return Bounded(result.value, result.bound + x.bound**2)


def divide(x, y):
    """The sign of a zero is not tracked, so dividing by one may give anything."""
    result = _arithmetic(np.divide)(x, y)
    return Bounded(result.value, np.where(np.abs(y.wide) <= y.bound, np.inf, result.bound))


def floor_divide(x, y):
    _require(y.value.all())
    return _exact(np.floor_divide)(x, y)


def remainder(x, y):
    _require(y.value.all())
    return _exact(np.remainder)(x, y)


def cast(x, dtype):
    dtype = dtype_named(dtype)
    if is_float(dtype) and is_float(x.dtype):
        return _enclosing(x.wide, [end for (end,) in _corners(x)], _any_unknown(x), dtype)
    _require(not x.bound.any())
    if is_float(x.dtype) and dtype.kind != "b":
        # As on x86: whatever does not fit becomes the least integer, and narrow ones wrap from it.
        word = np.iinfo(np.int64 if dtype.itemsize == 8 else np.int32)
        fitting = np.where(np.abs(x.wide) < -float(word.min), x.wide, word.min)
        return Bounded(fitting.astype(word.dtype).astype(dtype), 0.0)
    return Bounded(_rounded(x.value, dtype), 0.0)


def full_like(x, number):
    return Bounded(_rounded(np.full(x.shape, number), x.dtype), 0.0)


def where(condition, x, y):
    _require(x.dtype == y.dtype)
    return Bounded(*(np.where(condition.value, *pair) for pair in _both(x, y)))


def _both(*operands):
    return [x.value for x in operands], [x.bound for x in operands]


def _movement(function):
    return lambda x, *args: Bounded(function(x.value, *args), function(x.bound, *args))


reshape, transpose, flip, tile = map(_movement, (np.reshape, np.transpose, np.flip, np.tile))
broadcast_to, unsqueeze = map(_movement, (np.broadcast_to, np.expand_dims))


def concat(parts, axis):
    _require(len({x.dtype for x in parts}) == 1)
    return Bounded(*(np.concatenate(arrays, axis) for arrays in _both(*parts)))


def stack(parts, axis):
    return concat([unsqueeze(x, axis) for x in parts], axis)


def pad(x, widths, value):
    pairs = np.reshape(widths, (-1, 2))
    return Bounded(np.pad(x.value, pairs, constant_values=value), np.pad(x.bound, pairs))


def written(x, index, new):
    """A copy of `x` after `x[index] = new`."""
    _require(x.dtype == new.dtype and new.ndim <= x[index].ndim)
    value, bound = x.value.copy(), x.bound.copy()
    value[index], bound[index] = new.value, new.bound
    return Bounded(value, bound)


def gather(x, positions, axis):
    _require(((positions.value >= -x.shape[axis]) & (positions.value < x.shape[axis])).all())
    return _movement(np.take)(x, positions.value, axis)


def _finite_size(x):
    return np.where(np.isfinite(x.wide), np.abs(x.wide), 0)


def _summed(value, inherited, size, count, dtype):
    """A sum of `count` terms whose magnitudes add up to `size`, in any order."""
    info = np.finfo(_computed_in(dtype))
    steps = count if dtype == np.float64 else builtins.min(count, _BLOCK)
    error = inherited + (steps + 1) * (float(info.eps) * (size + inherited) + float(info.tiny))
    unknown = ~(size + error < float(info.max))
    return _enclosing(value, [value - error, value + error], unknown, dtype)


def _count(x, axis):
    return math.prod(x.shape[a] for a in axis)


def _reducer(axis, keepdim):
    return lambda function, array: function.reduce(array, tuple(axis), keepdims=keepdim)


def sum(x, axis, keepdim):
    over = _reducer(axis, keepdim)
    if not is_float(x.dtype):
        # Paddle widens only bool and int32. The narrower integers wrap around.
        dtype = np.int64 if x.dtype in (np.bool_, np.int32) else x.dtype
        return Bounded(over(np.add, x.value.astype(np.int64)).astype(dtype), 0.0)
    sums = [over(np.add, array) for array in (x.wide, x.bound, _finite_size(x))]
    return _summed(*sums, _count(x, axis), x.dtype)


def matmul(x, y):
    _require(x.dtype == y.dtype)
    if not is_float(x.dtype):
        return Bounded(x.value @ y.value, 0.0)
    a, b = _finite_size(x), _finite_size(y)
    inherited = x.bound @ (b + y.bound) + a @ y.bound
    # An infinity times a factor of uncertain sign may be anything.
    unsure = (np.isinf(x.wide) * 1.0) @ (y.bound > 0) + (x.bound > 0) @ (np.isinf(y.wide) * 1.0)
    inherited = np.where(unsure > 0, np.inf, inherited)
    return _summed(x.wide @ y.wide, inherited, a @ b, x.shape[-1], x.dtype)


def prod(x, axis, keepdim):
    over = _reducer(axis, keepdim)
    if not is_float(x.dtype):
        return Bounded(over(np.multiply, x.value).astype(x.dtype), 0.0)
    info, size = np.finfo(_computed_in(x.dtype)), _finite_size(x)
    value, most = over(np.multiply, x.wide), over(np.multiply, size + x.bound)
    error = most - over(np.multiply, size) + most * _count(x, axis) * float(info.eps)
    # Some order of the factors would overflow or underflow on the way.
    unknown = ~(over(np.multiply, np.maximum(size + x.bound, 1)) < float(info.max) / 2)
    unknown |= over(np.multiply, np.where(size > 0, np.minimum(size, 1), 1)) < float(info.tiny) * 2
    unknown |= ~np.isfinite(value) & over(np.logical_or, x.bound > 0)
    return _enclosing(value, [value - error, value + error], unknown, x.dtype)


def _extreme(function):
    def apply(x, axis, keepdim):
        over = _reducer(axis, keepdim)
        if not is_float(x.dtype):
            return Bounded(over(function, x.value), 0.0)
        ends = [over(function, end) for (end,) in _corners(x)]
        unknown = over(np.logical_or, _any_unknown(x))
        return _enclosing(over(function, x.wide), ends, unknown, x.dtype)

    return apply


max, min = _extreme(np.maximum), _extreme(np.minimum)
all = _exact(lambda x, axis, keepdim: np.all(x, tuple(axis), keepdims=keepdim))
any = _exact(lambda x, axis, keepdim: np.any(x, tuple(axis), keepdims=keepdim))


def argmax(x, axis, keepdim):
    _require(not x.bound.any() and not np.isnan(x.value).any())
    return Bounded(np.argmax(x.value, axis, keepdims=keepdim), 0.0)


def _rounding_once(function):
    """A function of several steps, which takes 16-bit floats through all of them in float32."""

    def apply(x, *args, **options):
        _require(is_float(x.dtype))
        wide = cast(x, _computed_in(x.dtype).name)
        return cast(function(wide, *args, **options), x.dtype.name)

    return apply


def _loosely(x):
    """`x`, allowing for a division done by a reciprocal, or a product fused into a sum."""
    return _approximate(np.positive)(x)


@_rounding_once
def mean(x, axis, keepdim):
    total = sum(x, axis, keepdim)
    return _loosely(divide(total, full_like(total, _count(x, axis))))


@_rounding_once
def var(x, axis, keepdim):
    total = sum(square(subtract(x, mean(x, axis, True))), axis, keepdim)
    return _loosely(divide(total, full_like(total, builtins.max(_count(x, axis) - 1, 0))))


@_rounding_once
def logsumexp(x, axis, keepdim):
    top = max(x, axis, True)
    _require(np.isfinite(top.wide).all())
    total = log(sum(exp(subtract(x, top)), axis, keepdim))
    return add(total, reshape(top, total.shape))


@_rounding_once
def softmax(x, axis):
    weights = exp(subtract(x, max(x, [axis], True))) if x.shape[axis] else x
    return _loosely(divide(weights, sum(weights, [axis], True)))


@_rounding_once
def log_softmax(x, axis):
    shifted = subtract(x, max(x, [axis], True)) if x.shape[axis] else x
    return subtract(shifted, log(sum(exp(shifted), [axis], True)))


@_rounding_once
def layer_norm(x, shape):
    axes = range(x.ndim - len(shape), x.ndim)
    centred = subtract(x, mean(x, axes, True))
    variance = mean(square(centred), axes, True)
    return _loosely(divide(centred, sqrt(add(variance, full_like(variance, 1e-5)))))


@_rounding_once
def gelu(x):
    odd_part = erf(multiply(x, full_like(x, math.sqrt(0.5))))
    return _loosely(multiply(multiply(x, full_like(x, 0.5)), add(odd_part, full_like(x, 1))))


@_rounding_once
def silu(x):
    return multiply(x, sigmoid(x))

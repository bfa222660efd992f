"""Pooling, against a loop over the windows."""

import itertools
import math

import numpy as np

from op_database import UNCHECKED, Case, Refused, each, permutation, real, values
from op_database.convolutions import in_any_layout, pairs_of, per_axis


def sliding(x, kernel, stride, padding, ceil_mode):
    """For each axis, each window's start and stop, which may lie in the padding."""
    sizes = per_axis(kernel, x.ndim - 2)
    steps = per_axis(stride or kernel, x.ndim - 2)
    pairs = pairs_of(padding, x.shape[2:], sizes, steps)
    axes = []
    for length, size, step, (before, after) in zip(x.shape[2:], sizes, steps, pairs, strict=True):
        count = (math.ceil if ceil_mode else math.floor)((length + before + after - size) / step)
        starts = np.arange(count + 1) * step - before
        axes.append([(start, min(start + size, length + after)) for start in starts])
    return axes


def adaptive(x, counts):
    counts = per_axis(counts, x.ndim - 2)
    return [
        [(i * n // (k or n), -(-(i + 1) * n // (k or n))) for i in range(k or n)]
        for n, k in zip(x.shape[2:], counts, strict=True)
    ]


def over(x, axes, function):
    """`function(elements, their offsets, the window's area)`, for each window."""
    offsets = np.arange(math.prod(x.shape[2:]), dtype=np.int32).reshape(x.shape[2:])
    found = []
    for window in itertools.product(*axes):
        key = (..., *(slice(max(start, 0), stop) for start, stop in window))
        area = math.prod(stop - start for start, stop in window)
        inside = offsets[key].ravel()
        found.append(function(x[key].reshape(*x.shape[:2], inside.size), inside, area))
    return np.stack(found, -1).reshape(*x.shape[:2], *map(len, axes))


def maxima(x, axes, return_mask):
    found = over(x, axes, lambda part, *_: part.max(-1))
    places = over(x, axes, lambda part, offsets, _: offsets[part.argmax(-1)])
    return [found, places] if return_mask else found


@in_any_layout
def max_pool(x, kernel, stride=None, padding=0, return_mask=False, ceil_mode=False):
    return maxima(x, sliding(x, kernel, stride, padding, ceil_mode), return_mask)


@in_any_layout
def avg_pool(
    x, kernel, stride=None, padding=0, exclusive=True, ceil_mode=False, divisor_override=0
):
    def mean(part, offsets, area):
        return part.sum(-1) / (divisor_override or (offsets.size if exclusive else area))

    return over(x, sliding(x, kernel, stride, padding, ceil_mode), mean)


def lp_pool(x, order, kernel, stride=None):
    windows = sliding(x, kernel, stride, 0, False)
    return over(x, windows, lambda part, *_: np.linalg.norm(part, order, -1))


@in_any_layout
def adaptive_avg_pool(x, counts):
    return over(x, adaptive(x, counts), lambda part, *_: part.mean(-1))


def adaptive_max_pool(x, counts, return_mask=False):
    return maxima(x, adaptive(x, counts), return_mask)


def fractional_max_pool(x, counts, size, u, return_mask):
    axes = []
    for length, count in zip(x.shape[2:], counts, strict=True):
        spacing = (length - size) / (count - 1)
        starts = [int((i + u) * spacing) - int(u * spacing) for i in range(count)]
        axes.append([(start, start + size) for start in starts])
    return maxima(x, axes, return_mask)


def max_unpool(x, offsets, kernel):
    result = np.zeros((*x.shape[:2], *np.multiply(x.shape[2:], kernel)))
    flat = [a.reshape(*x.shape[:2], -1) for a in (result, offsets, x)]
    np.put_along_axis(*flat, -1)
    return result


def places(*shape, kernel):
    count = math.prod(shape[2:])
    drawn = permutation(count * kernel ** (len(shape) - 2), *shape[:2], count, dtype="int32")
    return drawn.then(lambda a: a.reshape(shape))


CASES = [
    Case("F.max_pool1d", max_pool, real(2, 3, 8), 3, 2, 1, each(False, True)),
    Case("F.max_pool2d", max_pool, real(2, 3, 7, 6), each(2, [3, 2]), return_mask=each(False, True),
         edges="empty"),
    Case("F.max_pool2d", max_pool, real(1, 2, 8, 6), 3, 2, each(0, 1), ceil_mode=True),
    Case("F.max_pool2d", max_pool, real(2, 5, 6, 3), 3, 2, "same", data_format="NHWC"),
    Case("F.max_pool3d", max_pool, real(1, 2, 4, 5, 3), 2, 1, 0, each(False, True)),
    Refused("F.max_pool2d F.avg_pool2d", ValueError, real(1, 1, 2, 2), each(0, 5), 1,
            differs=UNCHECKED),
    Refused("F.max_pool2d F.avg_pool2d", ValueError, real(2, 2), 1),
    Case("F.avg_pool1d", avg_pool, real(2, 3, 8), 3, 2, 1, each(False, True)),
    # Paddle counts as much padding after an axis as there is before it.
    Case("F.avg_pool2d", lambda x, *_, **__: np.array([[[[x.mean(), x[..., 1].mean()]]]]),
         real(1, 1, 2, 2), 2, 1, [0, 0, 0, 1], exclusive=False),
    Case("F.avg_pool2d", avg_pool, real(1, 2, 8, 6), 3, 2, 1, exclusive=each(False, True),
         ceil_mode=each(False, True)),
    Case("F.avg_pool2d", avg_pool, real(2, 4, 6, 3), [2, 3], divisor_override=5,
         data_format="NHWC"),
    Case("F.avg_pool3d", avg_pool, real(1, 2, 4, 5, 3), 2, 1, [1, 0, 1]),
    Case("F.lp_pool1d", lp_pool, real(2, 2, 7), 2, 3, 2),
    Case("F.lp_pool2d", lp_pool, real(1, 2, 4, 6, low=0.5), each(1, 3, math.inf), 2),
    Case("F.adaptive_avg_pool1d", adaptive_avg_pool, real(2, 3, 8), each(1, 3, 4, 11)),
    Case("F.adaptive_avg_pool2d", adaptive_avg_pool, real(2, 3, 6, 5), each(1, [3, None], [4, 2])),
    Case("F.adaptive_avg_pool2d", adaptive_avg_pool, real(2, 6, 5, 3), 2, data_format="NHWC"),
    Case("F.adaptive_avg_pool3d", adaptive_avg_pool, real(1, 2, 4, 5, 3), [2, 3, 1]),
    Case("F.adaptive_max_pool1d", adaptive_max_pool, real(2, 3, 8), each(3, 4), True),
    Case("F.adaptive_max_pool2d", adaptive_max_pool, real(2, 2, 6, 5), [4, 2], each(False, True)),
    Case("F.adaptive_max_pool3d", adaptive_max_pool, real(1, 2, 4, 5, 3), 2, True),
    Case("F.fractional_max_pool2d", fractional_max_pool, real(1, 2, 9, 7), [4, 3], 2, 0.3, True),
    Case("F.fractional_max_pool3d", fractional_max_pool, real(1, 1, 5, 7, 6), [2, 3, 3], 2, 0.6,
         False),
    Case("F.max_unpool1d", max_unpool, real(2, 2, 3), places(2, 2, 3, kernel=2), 2),
    Case("F.max_unpool2d", max_unpool, real(1, 2, 2, 3), places(1, 2, 2, 3, kernel=2), 2),
    Case("F.max_unpool3d", max_unpool, real(1, 1, 2, 1, 2), places(1, 1, 2, 1, 2, kernel=2), 2),
    Refused("F.max_unpool1d", IndexError, real(1, 1, 1), values([[[9]]], "int32"), 2,
            differs="Paddle raises ValueError."),
]  # fmt: skip

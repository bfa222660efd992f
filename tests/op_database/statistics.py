"""Medians, quantiles, histograms, and reductions that pass over NaN."""

import numpy as np
import scipy.spatial

from op_database import FLOATS, UNCHECKED, WIDE, Case, Refused, each, index, real, unit, values

GAPS = values([[1, np.nan, 4, 2.5], [3, 7, 5, 0], [np.nan, np.nan, 6, np.nan]])
METHODS = each("linear", "lower", "higher", "midpoint", "nearest")


def like_numpy(function):
    return lambda x, axis=None, keepdim=False: function(x, axis, keepdims=keepdim)


def lower_median(x, axis, mode):
    places = np.take(np.argsort(x, axis), [(x.shape[axis] - 1) // 2], axis)
    return np.take_along_axis(x, places, axis).squeeze(axis), places.squeeze(axis)


def quantile(function):
    def reference(x, q, axis=None, keepdim=False, interpolation="linear"):
        return function(x, q, axis, keepdims=keepdim, method=interpolation)

    return reference


def histogram(x, bins, low=0, high=0, weight=None, density=False):
    return np.histogram(x, bins, (low, high) if low < high else None, density, weight)[0]


def histogramdd(x, bins, ranges=None, density=False, weights=None):
    ranges = ranges and np.reshape(ranges, (-1, 2))
    return np.histogramdd(x, bins, ranges, density, weights)


def renorm(x, p, axis, limit):
    others = tuple(set(range(x.ndim)) - {axis})
    return x * np.minimum(1, limit / (np.abs(x) ** p).sum(others, keepdims=True) ** (1 / p))


CASES = [
    Case("median", like_numpy(np.median), real(3, 4), each(None, 0, -1), each(False, True),
         dtypes=WIDE),
    Case("median", np.median, real(3, 4), dtypes=("float16", "bfloat16"), gives="float32"),
    Case("median", like_numpy(np.median), GAPS, 1, derivatives=0, dtypes=WIDE),
    Case("median", np.median, each(real(), values([1, np.inf, np.inf])), derivatives=0,
         dtypes=WIDE),
    Case("median", np.median, real(3, 4), dtypes=("int32", "int64")),
    Case("median", lower_median, real(3, 4), each(0, 1), mode="min"),
    Refused("median", ValueError, real(3), mode="mean"),
    Case("nanmedian", like_numpy(np.nanmedian), GAPS, each(None, 1, (0, 1)), each(False, True),
         derivatives=0),
    Case("nanmedian", np.nanmedian, real(3, 4), 1),
    Case("quantile", quantile(np.quantile), real(3, 5), each(0.3, [0, 0.6, 1]), each(None, 1),
         interpolation=METHODS),
    Case("quantile", quantile(np.quantile), real(2, 3, 4), 0.4, [0, 2], True),
    Case("quantile", quantile(np.quantile), GAPS, 0.5, 1, derivatives=0),
    Refused("quantile", ValueError, real(3), each(-0.1, [0.5, 2])),
    Case("nanquantile", quantile(np.nanquantile), GAPS, [0.2, 0.9], 1, derivatives=0),
    Case("nansum", np.nansum, each(GAPS, real(3, 4)), each(None, 1)),
    Case("nanmean", like_numpy(np.nanmean), each(GAPS, real(3, 4)), each(None, 1), True),
    Case("count_nonzero", lambda x, axis: np.count_nonzero(x, axis), values([[0, 1], [1, 1]]),
         each(None, 0), dtypes=(*FLOATS, "int32", "bool")),
    Case("reduce_as", lambda x, target: x.sum((0, 2))[:, None], real(2, 3, 4),
         real(3, 1, grad=False)),
    Refused("reduce_as", ValueError, real(3), real(2), differs=UNCHECKED),
    Case("pdist", lambda x, p: scipy.spatial.distance.pdist(x, "minkowski", p=p), real(4, 3),
         each(1, 2)),
    Case("renorm", renorm, real(3, 4), each(1, 2), each(0, 1), 2.2),
    Case("bincount", np.bincount, index(5, 9), minlength=each(0, 8), dtypes="int64", reads=True),
    Case("bincount", np.bincount, index(5, 9), real(9, grad=False), reads=True),
    Case("histogram", histogram, real(4, 5), 3, dtypes=WIDE, reads=True),
    Case("histogram", histogram, real(20), 4, -1, 1, each(None, unit(20, grad=False)),
         each(False, True), dtypes="float32"),
    Refused("histogram", ValueError, real(3), 2, 1, 0),
    Case("histogram_bin_edges", np.histogram_bin_edges, real(9), 4, dtypes="float32", reads=True),
    Case("histogramdd", histogramdd, real(20, 2, grad=False), each(3, [2, 4]),
         each(None, [-1, 1, -2, 1]), each(False, True), dtypes=WIDE, reads=True),
]  # fmt: skip

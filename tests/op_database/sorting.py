"""Sorting, searching what is sorted, and finding equal elements."""

import itertools

import numpy as np

from op_database import (
    ORDERED,
    REALS,
    UNCHECKED,
    WIDE,
    WRONG_GRADIENT,
    Case,
    Refused,
    each,
    real,
    values,
)

TIES = values([[2, 1, 1, 2, 3, 0], [5, 5, 4, 7, 4, 4]])
STABLE = "Of equal elements the first always comes first. In Paddle any of them may."
NAN = "Paddle's unique counts each NaN zero times."


def argsort(x, axis=-1, descending=False, stable=True):
    if x.ndim == 0:
        return np.int64(0)

    def order(line):
        keys = [(1, 0) if value != value else (0, value) for value in line.tolist()]
        return sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)

    return np.apply_along_axis(order, axis, x) if x.size else np.zeros(x.shape, np.int64)


def sort(x, axis=-1, descending=False):
    return np.take_along_axis(x, argsort(x, axis, descending), axis) if x.ndim else x


def ranked(x, ranks, axis, descending=False):
    return [function(x, axis, descending).take(ranks, axis) for function in (sort, argsort)]


def topk(x, k, axis=-1, largest=True):
    return ranked(x, range(k), axis, largest)


def kthvalue(x, k, axis=-1, keepdim=False):
    return ranked(x, [k - 1] if keepdim else k - 1, axis)


def mode(x, axis=-1, keepdim=False):
    def last_place(line):
        return np.flatnonzero(line == max(sorted(line), key=list(line).count))[-1:]

    places = np.apply_along_axis(last_place, axis, x)
    results = np.take_along_axis(x, places, axis), places
    return [result if keepdim else result.squeeze(axis) for result in results]


def searchsorted(ordered, sought, out_int32=False, right=False):
    before = np.less_equal if right else np.less
    rows = ordered[..., None, :] if ordered.ndim > 1 else ordered
    return before(rows, sought[..., None]).sum(-1, np.int32 if out_int32 else np.int64)


def unique(x, index=False, inverse=False, counts=False, axis=None, dtype="int64"):
    distinct, *extras = np.unique(x, True, True, True, axis, equal_nan=False)
    wanted = itertools.compress(extras, (index, inverse, counts))
    return [distinct, *(extra.ravel().astype(dtype) for extra in wanted)]


def unique_consecutive(x, inverse=False, counts=False, axis=None):
    slices = x.ravel() if axis is None else np.moveaxis(x, axis, 0)
    lengths = np.array([len(list(run)) for _, run in itertools.groupby(slices.tolist())], np.int64)
    extras = np.arange(len(lengths)).repeat(lengths), lengths
    distinct = np.moveaxis(slices[lengths.cumsum() - lengths], 0, axis or 0)
    return [distinct, *itertools.compress(extras, (inverse, counts))]


ROWS = values([[2, 1, 1], [2, 1, 1], [0, 3, 3], [2, 1, 1], [2, 0, 0]])

CASES = [
    Case("sort", sort, real(3, 4), each(0, -1), each(False, True), dtypes=ORDERED, edges=True),
    Case("argsort", argsort, real(3, 4), each(0, -1), each(False, True), True, dtypes=ORDERED,
         edges=True),
    Case("argsort", argsort, TIES, -1, each(False, True), True, derivatives=0),
    Case("msort", lambda x: np.sort(x, 0), real(4, 2)),
    Refused("sort argsort", ValueError, real(3), 1),
    Refused("sort argsort", RuntimeError, real(3), dtypes="complex64"),
    Case("topk", topk, real(3, 5), each(1, 3), each(0, -1), each(True, False), dtypes=WIDE),
    Case("topk", topk, values([[3, 9, 1, 4], [0, 2, 8, 7]]), 2, dtypes=REALS),
    Case("topk", topk, values([1, np.nan, -np.inf, 3]), 3, -1, each(True, False), derivatives=0),
    Case("topk", topk, TIES, 4, -1, each(True, False), derivatives=0, differs=STABLE),
    Case("topk", topk, real(5), values(2, "int64"), reads=True),
    Case("topk kthvalue", lambda x, k: (x, np.int64(0)), real(), 1, differs=WRONG_GRADIENT),
    Refused("topk kthvalue", ValueError, real(3), each(4, -1)),
    Case("kthvalue", kthvalue, real(3, 5), each(1, 3), each(0, -1), each(False, True), dtypes=WIDE),
    Case("kthvalue", kthvalue, TIES, 3, dtypes=REALS, derivatives=0, differs=STABLE),
    Case("mode", mode, TIES, each(0, -1), each(False, True), dtypes=REALS, derivatives=0),
    Case("mode", mode, real(3, 4)),
    Refused("mode", ValueError, real(2, 0), differs=UNCHECKED),
    Case("searchsorted", searchsorted, values([1, 3, 3, 5]), values([[0, 3], [4, 9]]),
         each(False, True), each(False, True), dtypes=REALS, derivatives=0),
    Case("searchsorted", searchsorted, TIES.then(np.sort), values([[0, 2, 9], [4, 5, 3]]), False,
         each(False, True), dtypes=REALS, derivatives=0),
    Case("searchsorted", searchsorted, values([1, 2], "int64"), real(4), derivatives=0),
    Case("searchsorted", lambda ordered, sought: np.array([3, 3]), values([1, 2, np.inf]),
         values([np.nan, np.inf]), derivatives=0),
    Case("searchsorted", lambda x, sought, side, sorter: x.searchsorted(sought, side, sorter),
         values([3, 1, 2]), values([2, 0]), side=each("left", "right"),
         sorter=values([1, 2, 0], "int64"), derivatives=0),
    Refused("searchsorted", ValueError, real(2, 3), each(real(3, 3), real(2))),
    Refused("searchsorted", ValueError, real(3), real(3), right=True, side="left",
            differs=UNCHECKED),
    Case("bucketize", lambda x, bounds, *options: searchsorted(bounds, x, *options), TIES,
         values([1, 4, 6]), each(False, True), each(False, True), derivatives=0),
    Refused("bucketize", ValueError, real(2), real(2, 2)),
    Case("unique", unique, each(TIES, real(0), real()), True, True, True, dtypes=ORDERED,
         derivatives=0),
    Case("unique", unique, TIES, each(False, True), False, each(False, True), derivatives=0),
    Case("unique", unique, ROWS, True, True, True, each(0, -1), each("int32", "int64"),
         dtypes=("float32", "int64"), derivatives=0),
    Case("unique", unique, values([np.nan, 1, np.nan]), False, False, True, derivatives=0,
         differs=NAN),
    Case("unique_consecutive", unique_consecutive, each(TIES, real(0)), True, True, dtypes=ORDERED,
         derivatives=0),
    Case("unique_consecutive", unique_consecutive, ROWS, False, each(False, True), each(0, 1),
         derivatives=0),
]  # fmt: skip

"""Medians and quantiles."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.errors import ArgumentError
from oarlock.core.tensor import Tensor, read
from oarlock.primitives import sorting
from oarlock.primitives.arithmetic import ceil, floor, rint
from oarlock.primitives.conversion import cast, copy, widened
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.indexing import take_along_p
from oarlock.primitives.logic import equal, select
from oarlock.primitives.movement import concat, reshape, transpose
from oarlock.primitives.reduction import count_along, total
from oarlock.primitives.sources import full
from paddle._core.promotion import to_inexact
from paddle._ops.arguments import to_axes
from paddle._ops.creation import from_data
from paddle._ops.table import op

_ROUNDINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "lower": floor,
    "higher": ceil,
    "nearest": rint,
}


class _Rows:
    """`x` with the reduced axes as one last axis, in order. NaN comes last."""

    def __init__(self, x: Tensor, axis: Any, keepdim: bool, skips_nan: bool) -> None:
        require_dtype(x.dtype, dtypes.REALS)
        axes = to_axes(axis, x.ndim)
        others = tuple(number for number in range(x.ndim) if number not in axes)
        sizes = [1 if number in axes else size for number, size in enumerate(x.shape)]
        self.result_shape = tuple(sizes if keepdim else (sizes[number] for number in others))
        length = count_along(x, axes)
        rows = reshape(transpose(x, others + axes), (count_along(x, others), length))
        if length == 0:
            rows = concat(
                [to_inexact(rows), full((rows.shape[0], 1), math.nan, to_inexact(x).dtype)], 1
            )
        elif dims.depends_on_data(length) and x.dtype in dtypes.FLOATS:
            # A row that turns out empty has this to give. It counts as none of the elements.
            rows = concat([rows, full((rows.shape[0], 1), math.nan, x.dtype)], 1)
        self.values, self.positions = sorting.sort(rows, 1)
        #: How many elements of each row are numbers.
        self.count = total(cast(equal(rows, rows), dtypes.int64), [1])
        self._is_nan = self.count < 1 if skips_nan else (self.count < length) | (self.count < 1)

    def place(self, rank: Tensor) -> Tensor:
        """Where each row has the element of some ranks, or its first NaN if that is the result."""
        return select(self._is_nan, self.count, cast(rank, dtypes.int64))

    def at(self, rank: Tensor) -> Tensor:
        return take_along_p(self.values, self.place(rank), axis=1)

    def between(self, rank: Tensor, weight: Any) -> Tensor:
        """`weight` of the way from the element below a fractional rank to that above it."""
        low, high = (widened(to_inexact(self.at(near(rank)))) for near in (floor, ceil))
        share = cast(weight, low.dtype) if type(weight) is Tensor else weight
        mixed = select(equal(floor(rank), rank), low, low * (1 - share) + high * share)
        return cast(mixed, to_inexact(self.values).dtype)


@op("median")
def median(x: Tensor, axis: Any, keepdim: bool, mode: str, skips_nan: bool) -> list[Tensor]:
    """The medians and, for the lower of two middle elements, their positions."""
    if mode not in ("avg", "min"):
        raise ArgumentError(f"mode must be 'avg' or 'min', but is {mode!r}.")
    rows = _Rows(widened(x) if mode == "avg" and not skips_nan else x, axis, keepdim, skips_nan)
    middle = cast(rows.count - 1, dtypes.float64) * 0.5
    if mode == "avg":
        return [reshape(rows.between(middle, 0.5), rows.result_shape)]
    positions = take_along_p(rows.positions, rows.place(middle), axis=1)
    positions = select(rows.count > 0, positions, -1) if skips_nan else positions
    return [reshape(found, rows.result_shape) for found in (rows.at(middle), positions)]


@op("quantile")
def quantile(x: Tensor, q: Any, axis: Any, keepdim: bool, method: str, skips_nan: bool) -> Tensor:
    if method not in ("linear", "midpoint", *_ROUNDINGS):
        raise ArgumentError(
            f"interpolation must be linear, midpoint, lower, higher or nearest, but is {method!r}."
        )
    shares = read(q, "a tensor's value is used as a quantile") if type(q) is Tensor else np.array(q)
    if shares.ndim > 1 or not shares.size or not ((shares >= 0) & (shares <= 1)).all():
        raise ArgumentError(f"q must be a number from 0 to 1, or a list of them, but is {shares}.")
    rows = _Rows(x, axis, keepdim, skips_nan)
    rank = cast(rows.count - 1, dtypes.float64) * from_data(shares.ravel(), dtypes.float64)
    if method in _ROUNDINGS:
        found = rows.at(_ROUNDINGS[method](rank))
    else:
        found = rows.between(rank, 0.5 if method == "midpoint" else rank - floor(rank))
    leading = shares.shape if shares.size > 1 else ()
    return reshape(copy(transpose(found, (1, 0))), leading + rows.result_shape)

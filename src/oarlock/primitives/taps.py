"""The tables that resize an axis: which elements each result reads, and with what weights."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dims import Dim
from oarlock.base.dtypes import Array, DType
from oarlock.core.primitive import Primitive
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType

_TAPS = {"nearest": 1, "linear": 2, "cubic": 4}


@dataclass(frozen=True)
class Filter:
    """A linear map between two lengths of an axis."""

    #: "nearest", "linear", "cubic" or "area".
    kind: str
    #: What lines up: the centres of the end pixels, their outer edges, or the first centres.
    aligns: Literal["corners", "edges", "origins"] = "edges"
    #: The distance between results, in elements of the source, if not the ratio of the lengths.
    spacing: float | None = None
    #: Whether the filter widens when it shrinks an axis.
    antialias: bool = False
    #: Whether this is the transpose of the map that the other fields describe.
    transposed: bool = False

    @property
    def is_ragged(self) -> bool:
        """Whether results read different numbers of elements. Unused taps have weight zero."""
        return self.transposed or self.antialias or self.kind == "area"


def _spacing(rule: Filter, source: int, size: int) -> float:
    if rule.aligns == "corners":
        return (source - 1) / (size - 1) if size > 1 else 0.0
    return source / size if rule.spacing is None else rule.spacing


def _response(rule: Filter, offset: Array) -> Array:
    distance = np.abs(offset)
    if rule.kind == "linear":
        return np.maximum(1 - distance, 0)
    # Keys' cubic convolution kernel, with the slope at distance one that each use has settled on.
    slope = -0.5 if rule.antialias else -0.75
    near = ((slope + 2) * distance - (slope + 3)) * distance**2 + 1
    far = slope * (distance - 1) * (distance - 2) ** 2
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


def _ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """The positions in each range as a column, and which of them are before its stop."""
    positions = starts + np.arange((stops - starts).max(initial=1))[:, None]
    return np.minimum(positions, stops - 1), positions < stops


def _forward(rule: Filter, source: int, size: int) -> tuple[Array, Array]:
    numbers, spacing = np.arange(size), _spacing(rule, source, size)
    if rule.kind == "area":
        positions, used = _ranges(numbers * source // size, -(-(numbers + 1) * source // size))
        return positions, used / used.sum(0)
    if rule.kind == "nearest":
        # Rounding decides which pixel is taken on a boundary, and frameworks round to float32.
        places = np.float32(spacing) * numbers.astype(np.float32)
        return np.minimum(places.astype(np.int64), source - 1)[None], np.ones((1, size))
    if rule.antialias:
        centres, width = spacing * (numbers + 0.5), max(spacing, 1)
        reach = _TAPS[rule.kind] / 2 * width
        ends = [
            np.clip(centres + 0.5 + side, 0, source).astype(np.int64) for side in (-reach, reach)
        ]
        positions, used = _ranges(*ends)
        weights = _response(rule, (positions + 0.5 - centres) / width) * used
        return positions, weights / weights.sum(0)
    places = spacing * (numbers + 0.5) - 0.5 if rule.aligns == "edges" else spacing * numbers
    reach = _TAPS[rule.kind] // 2
    positions = np.floor(places).astype(np.int64) + np.arange(1 - reach, 1 + reach)[:, None]
    return positions.clip(0, source - 1), _response(rule, positions - places)


def _transposed(positions: Array, weights: Array, size: int) -> tuple[Array, Array]:
    taps, readers = np.nonzero(weights)
    order = np.argsort(positions[taps, readers], kind="stable")
    taps, readers = taps[order], readers[order]
    bounds = np.searchsorted(positions[taps, readers], np.arange(size + 1))
    entries, used = _ranges(bounds[:-1], bounds[1:])
    return readers[entries], weights[taps, readers][entries] * used


@functools.lru_cache(maxsize=128)
def _tables(rule: Filter, source: int, size: int) -> tuple[Array, Array]:
    if rule.transposed:
        return _transposed(*_forward(rule, size, source), size)
    return _forward(rule, source, size)


def _table(*, rule: Filter, source: int, shape: tuple[int, int], dtype: DType) -> Array:
    positions, weights = _tables(rule, source, shape[1])
    return (positions if dtype == dtypes.int64 else weights).astype(dtype, order="C")


#: As int64, the positions that a filter reads on an axis of length `source`. Else their weights.
taps_p = Primitive(
    "taps", infer=lambda *, rule, source, shape, dtype: TensorType(shape, dtype), numpy=_table
)


def taps(rule: Filter, source: Dim, size: Dim, dtype: DType) -> Tensor:
    """A [taps, size] table. A ragged one fixes unknown lengths, as its shape depends on them."""
    count = len(_tables(rule, int(source), int(size))[0]) if rule.is_ragged else _TAPS[rule.kind]
    return taps_p(rule=rule, source=source, shape=(count, size), dtype=dtype)

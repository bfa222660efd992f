"""The geometry of parts: which elements each has, and which two have in common."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from oarlock.base.dtypes import Array
from paddle.distributed.flex_checkpoint.dcp.metadata import LocalTensorMetadata as Part

Sizes = tuple[int, ...]


class _Box(NamedTuple):
    offset: Sizes
    shape: Sizes
    #: Where its elements begin among those of its part.
    start: int = 0


def whole_of(shape: Sizes, dtype: str) -> Part:
    """A part that has all of a tensor."""
    return Part((0,) * len(shape), shape, dtype, shape)


def held_shape(part: Part) -> Sizes:
    """That of the tensor that has the part's elements."""
    run = part.flattened_range
    return part.local_shape if run is None else (run[1] - run[0],)


def require_within(key: str, part: Part) -> None:
    sizes = part.global_offset, part.local_shape, part.global_shape
    start, stop = part.flattened_range or (0, 0)
    if not (
        all(type(n) is int and n >= 0 for n in itertools.chain(*sizes, (start, stop)))
        and len(set(map(len, sizes))) == 1
        and all(offset + size <= whole for offset, size, whole in zip(*sizes, strict=True))
        and start <= stop <= math.prod(part.local_shape)
    ):
        raise ValueError(f"{key} has a part that does not lie within the whole: {part}")


def _boxes_of_run(offset: Sizes, shape: Sizes, start: int, stop: int) -> Iterator[_Box]:
    """Boxes for the elements from `start` to `stop`, in C order, each as large as can be."""
    strides, first = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))], start
    while start < stop:
        index = [start // stride % size for stride, size in zip(strides, shape, strict=True)]
        axis = next(
            n for n, step in enumerate(strides) if not start % step and step <= stop - start
        )
        count = min((stop - start) // strides[axis], shape[axis] - index[axis])
        corner = tuple(map(sum, zip(offset, index, strict=True)))
        yield _Box(corner, (*[1] * axis, count, *shape[axis + 1 :]), start - first)
        start += count * strides[axis]


def _boxes(part: Part) -> list[_Box]:
    if part.flattened_range is None or (not part.local_shape and held_shape(part) == (1,)):
        return [_Box(part.global_offset, part.local_shape)]
    return list(_boxes_of_run(part.global_offset, part.local_shape, *part.flattened_range))


def _meetings(a: Part, b: Part) -> Iterator[tuple[_Box, _Box, list[range]]]:
    for one, other in itertools.product(_boxes(a), _boxes(b)):
        axes = zip(one.offset, one.shape, other.offset, other.shape, strict=True)
        spans = [range(max(x, y), min(x + m, y + n)) for x, m, y, n in axes]
        if all(spans):
            yield one, other, spans


def overlap(a: Part, b: Part) -> bool:
    return any(_meetings(a, b))


def copy_overlap(source: Array, stored: Part, target: Array, wanted: Part) -> None:
    """Copy the elements that two parts have in common. `target` is contiguous."""

    def window(array: Array, box: _Box, spans: list[range]) -> Array:
        own = array.reshape(-1)[box.start : box.start + math.prod(box.shape)].reshape(box.shape)
        pairs = zip(spans, box.offset, strict=True)
        index: Any = (*(slice(span.start - n, span.stop - n) for span, n in pairs), ...)
        return own[index]

    for one, other, spans in _meetings(stored, wanted):
        window(target, other, spans)[...] = window(source, one, spans)


@functools.lru_cache(256)
def fault_of(parts: tuple[Part, ...]) -> str | None:
    """Why `parts` are not one tensor, with each element once. Many tensors have the same parts."""
    if len(kinds := {f"{x.dtype}{list(x.global_shape)}" for x in parts}) != 1:
        return f"are of different tensors: {' and '.join(sorted(kinds))}"
    if any(itertools.starmap(overlap, itertools.combinations(parts, 2))):
        return "overlap"
    held, whole = sum(math.prod(held_shape(x)) for x in parts), math.prod(parts[0].global_shape)
    return None if held == whole else f"have only {held} of its {whole} elements"

"""Lays the temporaries of a run of kernels out in one block, reusing the space of dead ones."""

import bisect
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)

_ALIGNMENT = 64
#: Added after each large temporary, so that two of a round size do not share cache sets.
_STAGGER, _LARGE = 5 * _ALIGNMENT, 1 << 12


def lay_out(uses: Sequence[Sequence[Key]], sizes: Mapping[Key, int]) -> tuple[dict[Key, int], int]:
    """The offset of each key of `sizes`, and the bytes in all. `uses` is what each step uses."""
    last_use = {key: step for step, keys in enumerate(uses) for key in keys}
    offsets: dict[Key, int] = {}
    #: The (start, end, last use) of each temporary that is alive, by start.
    taken: list[tuple[int, int, int]] = []
    total = 0
    for step, keys in enumerate(uses):
        taken = [span for span in taken if span[2] >= step]
        for key in keys:
            if key not in sizes or key in offsets:
                continue
            size = -(-sizes[key] // _ALIGNMENT) * _ALIGNMENT + _STAGGER * (sizes[key] >= _LARGE)
            start = 0
            for begin, end, _ in taken:
                if begin - start >= size:
                    break
                start = max(start, end)
            offsets[key] = start
            bisect.insort(taken, (start, start + size, last_use[key]))
            total = max(total, start + size)
    return offsets, total

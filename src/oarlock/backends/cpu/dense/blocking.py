"""How a product is cut up: its sums into parts, and its result into blocks for the threads."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from oarlock.backends.cpu.registers import Tile
from oarlock.base import dims
from oarlock.base.dims import Dim, Symbolic
from oarlock.compiler.patterns import Hints
from oarlock.loops.statements import For, Statement
from oarlock.runtime import cores

#: Roughly the cycles that it takes to pack a vector, and to fetch one from the last cache.
PACKING, FETCHING = 8, 3
#: Where the number of rows is unknown, there may be many more than the hint says.
_FEWEST_TILES = 16


class Run(NamedTuple):
    variable: Symbolic
    start: Dim
    stop: Dim


class Parts:
    """A part of a sum is a run along the outermost loop whose inner loops fit in `limit` terms."""

    def __init__(self, terms: Sequence[Symbolic], limit: int, hint: Hints) -> None:
        extents = [dims.extent_of(variable) for variable in terms]
        self.is_single = dims.is_nonnegative(limit - dims.product(extents))
        inner = [hint(dims.product(extents[n + 1 :])) for n in range(len(extents))]
        cut = next(n for n, count in enumerate(inner) if count <= limit)
        size, step = extents[cut], limit // inner[cut]
        if isinstance(size, int):
            step = -(-size // -(-size // step))
        #: One part is one combination of these variables.
        self.variables = [*terms[:cut], dims.symbol("part", dims.ceil_divide(size, step))]
        start = 0 if self.is_single else self.variables[-1] * step
        #: The loops of one part.
        self.runs = [Run(terms[cut], start, dims.minimum(start + step, size))]
        self.runs += [Run(x, 0, dims.extent_of(x)) for x in terms[cut + 1 :]]
        #: The most terms in a part, and the place among them of the term at hand.
        self.depth = step * dims.product(extents[cut + 1 :])
        self.place = dims.ravel(
            [run.variable - run.start for run in self.runs], [step, *extents[cut + 1 :]]
        )


def along(runs: Sequence[Run], body: list[Statement]) -> list[Statement]:
    for variable, start, stop in reversed(runs):
        body = [For(str(variable), start, stop, body)]
    return body


class Block(NamedTuple):
    """A size in panels of columns and tiles of rows."""

    panels: Dim
    tiles: Dim


def cache_room() -> int:
    """The bytes for a block of an operand, or of sums. Other data passes through the cache too."""
    return cores.second_cache_bytes() // 4


def best_block(
    whole: Block, batch: int, tile: Tile, most_panels: int, most_area: int, packs: bool, hint: Hints
) -> tuple[int, int]:
    """The block with which the threads get through a product soonest. No result depends on it."""
    threads, (all_panels, all_tiles) = cores.thread_count(), map(hint, whole)

    def sizes(count: int, most: int) -> list[int]:
        fewest = -(-count // max(most, 1))
        return sorted({-(-count // number) for number in range(fewest, fewest + 8 * threads)})

    def time(block: tuple[int, int]) -> float:
        across, down = -(-all_panels // block[0]), -(-all_tiles // block[1])
        vectors, rows = all_panels / across * tile.vectors, all_tiles / down * tile.height
        one = vectors * (rows + (PACKING if packs else FETCHING)) + rows * FETCHING / tile.lanes
        # Threads never run quite in step, so the last item keeps the others waiting.
        return one * (math.ceil(batch * across * down / threads) + 0.25 * (threads > 1))

    choices = [
        (n, m) for n in sizes(all_panels, most_panels) for m in sizes(all_tiles, most_area // n)
    ]
    panels, tiles = min(choices, key=time)
    if not isinstance(whole.tiles, int):
        tiles = max(tiles, min(_FEWEST_TILES, most_area // panels))
    return panels, tiles

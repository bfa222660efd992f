"""What the dense schedules share: their base class and a few shapes of loop."""

from collections.abc import Callable

from oarlock.backends.cpu.nest_body import Launch, NestBody
from oarlock.backends.cpu.registers import Tile
from oarlock.backends.cpu.target import Target
from oarlock.backends.nests import DenseElements
from oarlock.base import dims
from oarlock.base.dims import Dim, Symbolic
from oarlock.compiler.fusion import Nest
from oarlock.compiler.patterns import Hints
from oarlock.loops.statements import Buffer, For, Prefetch, Statement

Statements = list[Statement]

LINE = 64


class DenseBody(DenseElements, NestBody):
    def __init__(self, nest: Nest, target: Target, hint: Hints) -> None:
        super().__init__(nest)
        self.target, self.hint = target, hint
        #: How many sums a register holds.
        self.lanes = target.vector_bytes // self.dtype.itemsize

    def build(self) -> Launch:
        raise NotImplementedError


def between(
    name: str, start: Dim, stop: Dim, body: Callable[[Symbolic], Statements], lanes: int = 1
) -> Statements:
    return [For(name, start, stop, body(dims.symbol(name)), lanes)]


def by_width(
    tile: Tile, panel: Dim, columns: Dim, body: Callable[[Tile], Statements]
) -> Statements:
    """`body(tile)`, or with a narrower tile for a last `panel` that has few of the `columns`."""
    whole, rest = divmod(columns, tile.width) if isinstance(columns, int) else (0, 0)
    narrow = Tile(tile.height, -(-rest // tile.lanes), tile.lanes)
    if narrow.vectors in (0, tile.vectors):
        return body(tile)
    is_whole = dims.minimum(whole - panel, 1)
    return [For("once", 0, is_whole, body(tile)), For("once", is_whole, 1, body(narrow))]


def share_of(count: Dim, number: Symbolic) -> tuple[Dim, Dim]:
    """The range that share `number` has, when `count` things are dealt out as evenly as can be."""
    shares = dims.extent_of(number)
    return dims.floor_divide(number * count, shares), dims.floor_divide(
        (number + 1) * count, shares
    )


def fetch(buffer: Buffer, start: Dim, count: int) -> Statements:
    return [
        Prefetch(buffer, start + n, far=True)
        for n in range(0, count, LINE // buffer.dtype.itemsize)
    ]

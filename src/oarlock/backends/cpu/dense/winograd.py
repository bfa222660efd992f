"""Winograd's F(4x4, 3x3): a 3x3 convolution with a quarter of the multiplications.

A patch of 6x6 pixels and a kernel are each taken to 36 points. There the convolution is one matrix
product over the channels for each point, and the 36 sums are taken back to 4x4 results. An item is
a block of patches, which goes through all three steps in the cache.
"""

from oarlock.backends.cpu.dense.body import (
    DenseBody,
    Statements,
    by_width,
    fetch,
    share_of,
)
from oarlock.backends.cpu.dense.transforms import (
    PATCH,
    POINTS,
    RESULTS,
    along_both_axes,
    pixels_to_points,
    points_to_results,
)
from oarlock.backends.cpu.nest_body import Launch, bind_all
from oarlock.backends.cpu.registers import Tile
from oarlock.backends.cpu.target import Target
from oarlock.backends.cpu.tiling import over
from oarlock.base import dims
from oarlock.base.dims import Dim, Shape
from oarlock.compiler.dense import Dense
from oarlock.compiler.fusion import Nest
from oarlock.compiler.patterns import Hints
from oarlock.ir.graph import TensorType
from oarlock.loops.expressions import Expr, both, load, within
from oarlock.loops.statements import Bind, Buffer, For, Store
from oarlock.runtime import cores


def _winograd_type(
    x: TensorType, weights: TensorType, *, before: Shape, shape: Shape
) -> list[TensorType]:
    return [TensorType(shape, weights.dtype)]


#: Of an image, [batch, height, width, channels], that has `before` zeros above it and on its left.
winograd = Dense("winograd", _winograd_type, has_epilogue=True)


class Winograd(DenseBody):
    def __init__(self, nest: Nest, target: Target, hint: Hints) -> None:
        super().__init__(nest, target, hint)
        batch, *space, _ = self.node.result.shape
        _, panels, channels, width = self.node.operands[1].shape
        grid = [batch, *(dims.ceil_divide(size, RESULTS) for size in space)]
        self._corner = [dims.symbol(f"patch{n}", size) for n, size in enumerate(grid)]
        self._patches = dims.product(grid)
        self._panel, self._channel = dims.symbol("panel", panels), dims.symbol("channel", channels)
        self._tile = Tile.fitting(self._patches, int(width), self.dtype, target)
        self._tiles = dims.ceil_divide(self._patches, self._tile.height)
        self._cut_blocks()
        # A line of padding keeps the points, which are written together, in different cache sets.
        self._pitch = dims.ceil_divide(channels, self.lanes) * self.lanes
        self._input_step = self._block * self._tile.height * self._pitch + self.lanes
        self._sum_step = self._block * self._tile.height * self._tile.width + self.lanes
        self._inputs = self.new_scratch(self.dtype, POINTS * self._input_step)
        self._sums = self.new_scratch(self.dtype, POINTS * self._sum_step)

    def _cut_blocks(self) -> None:
        """Each block reads all the weights, so it is as large as cache and threads allow."""
        hint, tile, threads = self.hint, self._tile, cores.thread_count()
        channels, panels = map(dims.extent_of, (self._channel, self._panel))
        tile_bytes = POINTS * tile.height * (hint(channels) + tile.width) * self.dtype.itemsize
        most = max(4, cores.second_cache_bytes() // 2 // tile_bytes)
        tiles = hint(self._tiles)
        blocks = -(-tiles // most)
        groups = 1
        if blocks < threads and hint(panels) >= threads:
            groups = min(hint(panels), -(-threads // blocks))
        else:
            blocks = min(tiles, -(-blocks // threads) * threads)
        self._block = -(-tiles // blocks) if isinstance(self._tiles, int) else most
        count = blocks if isinstance(self._tiles, int) else dims.ceil_divide(self._tiles, most)
        self._down, self._across = dims.symbol("down", count), dims.symbol("across", groups)

    def build(self) -> Launch:
        height, top, bottom = self._tile.height, dims.symbol("top"), dims.symbol("bottom")
        spans = list(map(Bind, ("top", "bottom"), share_of(self._tiles, self._down)))
        slot, first = dims.symbol("slot"), top * height
        # The slots past the last patch repeat it, so that no sum is of stale memory.
        locate = bind_all(dims.symbol("patch"), self._corner)
        locate.insert(0, Bind("patch", dims.minimum(first + slot, self._patches - 1)))
        take = For("slot", 0, (bottom - top) * height, [*locate, self._take_to_points(slot)])
        used = dims.minimum(bottom * height, self._patches) - first
        give = For("slot", 0, used, [*locate, *self._take_back(slot)])
        start, stop = share_of(dims.extent_of(self._panel), self._across)
        panels = For("panel", start, stop, [*self._multiply(bottom - top), give])
        work = POINTS * self._block * height * dims.extent_of(self._channel) * self._tile.width
        return self.launch([self._down, self._across], [*spans, take, panels], work)

    def _take_to_points(self, slot: Dim) -> For:
        image, *corner = self._corner
        sizes, before = self.node.operands[0].shape[1:3], self.node.params["before"]

        def pixel(*offsets: int) -> Expr:
            y, x = (RESULTS * c + n - b for c, n, b in zip(corner, offsets, before, strict=True))
            inside = both(within(y, sizes[0]), within(x, sizes[1]))
            return self.operand(0, image, y, x, self._channel, when=inside)

        stores: Statements = [
            Store(self._inputs, point * self._input_step + slot * self._pitch + self._channel, x)
            for point, x in enumerate(along_both_axes(pixels_to_points, PATCH, pixel))
        ]
        return For("channel", 0, dims.extent_of(self._channel), stores, self.lanes)

    def _multiply(self, tiles: Dim) -> Statements:
        tile, channel = self._tile, self._channel
        point, number = dims.symbol("point", POINTS), dims.symbol("tile")
        top = number * tile.height

        fetches: Statements = []
        weights = self.operand(1, point, self._panel, 0, 0)
        if weights.op == "load":
            # Each tile of patches fetches its share of the next point's weights.
            count = -(-tile.width // self._block)
            done = (number * dims.extent_of(channel) + channel) * count
            fetches = fetch(
                weights.source,
                weights.position + dims.product(self.node.operands[1].shape[1:]) + done,
                count,
            )

        def summed(shape: Tile) -> Statements:
            sums = shape.sum(
                lambda terms: over([channel], terms + fetches),
                lambda row: load(
                    self._inputs, point * self._input_step + (top + row) * self._pitch + channel
                ),
                lambda column: self.operand(1, point, self._panel, channel, column),
                lambda row, column, total: Store(
                    self._sums, point * self._sum_step + (top + row) * tile.width + column, total
                ),
            )
            return over([point], [For("tile", 0, tiles, sums)])

        return by_width(tile, self._panel, self.node.result.shape[-1], summed)

    def _take_back(self, slot: Dim) -> Statements:
        tile, shape, (image, *corner) = self._tile, self.node.result.shape, self._corner
        square: Buffer = self.new_scratch(self.dtype, RESULTS * RESULTS * tile.width)
        place = dims.symbol("within")

        def point(y: int, x: int) -> Expr:
            return load(self._sums, (y * PATCH + x) * self._sum_step + slot * tile.width + place)

        results = enumerate(along_both_axes(points_to_results, PATCH, point))
        stores: Statements = [Store(square, n * tile.width + place, x) for n, x in results]

        y, x, column = (
            dims.symbol(name, n) for name, n in zip(("y", "x", "column"), shape[1:], strict=True)
        )
        starts = [RESULTS * corner[0], RESULTS * corner[1], self._panel * tile.width]
        steps = [RESULTS, RESULTS, tile.width]
        offsets = [i - start for i, start in zip((y, x, column), starts, strict=True)]
        body = self.finished(
            dims.ravel((image, y, x, column), shape), load(square, dims.ravel(offsets, steps))
        )
        for variable, start, step in reversed(
            list(zip((y, x, column), starts, steps, strict=True))
        ):
            stop = dims.minimum(start + step, dims.extent_of(variable))
            body = [For(str(variable), start, stop, body, tile.lanes if variable is column else 1)]
        vectors = dims.minimum(tile.vectors, dims.ceil_divide(shape[-1] - starts[-1], tile.lanes))
        return [For("within", 0, vectors * tile.lanes, stores, tile.lanes), *body]

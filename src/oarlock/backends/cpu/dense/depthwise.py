"""A convolution in which each channel has a kernel of its own.

Vectors run along the channels. A tile is a few neighbouring results in one row, whose windows
overlap, so a pixel is loaded once for all of them. The padding is never written out.
"""

from oarlock.backends.cpu.dense.body import DenseBody, Statements, share_of
from oarlock.backends.cpu.nest_body import Launch
from oarlock.backends.cpu.target import Target
from oarlock.backends.cpu.tiling import over
from oarlock.base import dims
from oarlock.base.dims import Dim, Shape
from oarlock.compiler.dense import Dense
from oarlock.compiler.fusion import Nest
from oarlock.compiler.patterns import Hints
from oarlock.ir.graph import TensorType
from oarlock.loops.expressions import ALWAYS, load, within
from oarlock.loops.statements import Accumulate, Accumulator, Bind, For, Prefetch, Reset, Store

#: The results in a tile. Fewer would leave the multipliers waiting for their own sums.
_TILE = 8
#: A longer row of taps is a loop, in which nothing is shared among the results.
_MOST_UNROLLED = 9
#: A row with more results than this, over all channels, is cut into several items.
_ITEM = 1 << 15


def _depthwise_type(
    x: TensorType, kernels: TensorType, *, shape: Shape, **_: Shape
) -> list[TensorType]:
    return [TensorType(shape, kernels.dtype)]


#: Of [batch, *space, channels] and [*taps, channels]. Along each axis of space it has `strides`,
#: `dilations`, and zeros `before` the image.
depthwise = Dense("depthwise", _depthwise_type, has_epilogue=True)


class Depthwise(DenseBody):
    def __init__(self, nest: Nest, target: Target, hint: Hints) -> None:
        super().__init__(nest, target, hint)
        *rows, self._width, channels = self.node.result.shape
        self._row = [dims.symbol(f"row{n}", size) for n, size in enumerate(rows)]
        self._taps = [
            dims.symbol(f"tap{n}", size) for n, size in enumerate(self.node.operands[1].shape[:-1])
        ]
        self._channel, self._first = dims.symbol("channel", channels), dims.symbol("first")
        self._length = _TILE
        if isinstance(self._width, int):
            self._length = -(-self._width // -(-self._width // _TILE))
        self._sums = self.new_scratch(self.dtype, self._length * channels)

    def build(self) -> Launch:
        channels, tiles = dims.extent_of(self._channel), dims.ceil_divide(self._width, self._length)
        each = max(1, _ITEM // (self._length * self.hint(channels)))
        part = dims.symbol("part", dims.ceil_divide(tiles, each))
        size = self.node.operands[0].shape[-2]
        last = self._source(-1, self._first + self._length - 1, dims.extent_of(self._taps[-1]) - 1)
        margin = dims.minimum(self._source(-1, self._first, 0) + 1, size - last)
        is_inside = dims.symbol("is_inside")
        tile: Statements = [
            Bind("first", dims.symbol("tile") * self._length),
            Bind("is_inside", dims.maximum(dims.minimum(margin, 1), 0)),
            For("once", 0, is_inside, self._summed(is_inside=True)),
            For("once", is_inside, 1, self._summed(is_inside=False)),
            self._finish(),
        ]
        taps = dims.product(map(dims.extent_of, self._taps))
        work = (taps + 8) * dims.minimum(tiles, each) * self._length * channels
        return self.launch([*self._row, part], [For("tile", *share_of(tiles, part), tile)], work)

    def _source(self, axis: int, result: Dim, tap: Dim) -> Dim:
        """The pixel that a tap of a result reads, along an axis of space."""
        stride, dilation, before = (
            self.node.params[name][axis] for name in ("strides", "dilations", "before")
        )
        return result * stride + tap * dilation - before

    def _summed(self, is_inside: bool) -> Statements:
        """A tile's sums. Unless it `is_inside`, its windows may reach past the ends of the row."""
        (image, *results), (*upper, tap), channel = self._row, self._taps, self._channel
        *space, size = self.node.operands[0].shape[1:-1]
        row = [self._source(n, *pair) for n, pair in enumerate(zip(results, upper, strict=True))]
        totals = [
            Accumulator(f"total{n}", self.dtype, "add", self.lanes) for n in range(self._length)
        ]
        count = int(dims.extent_of(tap))
        is_unrolled = count <= _MOST_UNROLLED
        pairs: list[tuple[int, Dim]] = [
            (n, k) for n in range(self._length) for k in (range(count) if is_unrolled else [tap])
        ]
        if is_unrolled:
            # In the order of the pixels, each of which then leaves its register at once.
            pairs.sort(key=lambda pair: self._source(-1, *pair) - self._source(-1, 0, 0))

        body: Statements = []
        for n, k in pairs:
            x = self._source(-1, self._first + n, k)
            when = ALWAYS if is_inside else within(x, size)
            pixel = self.operand(0, image, *row, x, channel, when=when)
            body.append(Accumulate(totals[n], pixel * self.operand(1, *upper, k, channel)))
        body = body if is_unrolled else over([tap], body)
        for n in reversed(range(len(upper))):
            body = [For(str(upper[n]), *self._taps_inside(n, space[n]), body)]

        channels = dims.extent_of(channel)
        kept = [
            Store(self._sums, n * channels + channel, x.each_lane()) for n, x in enumerate(totals)
        ]
        body = [*map(Reset, totals), *self._fetches(), *body, *kept]
        return [For("channel", 0, channels, body, self.lanes)]

    def _taps_inside(self, axis: int, size: Dim) -> tuple[Dim, Dim]:
        """The range of the taps that fall inside the image."""
        start, step = (
            self._source(axis, self._row[axis + 1], 0),
            self.node.params["dilations"][axis],
        )
        low, high = (dims.ceil_divide(edge - start, step) for edge in (0, size))
        return dims.maximum(low, 0), dims.minimum(high, dims.extent_of(self._taps[axis]))

    def _fetches(self) -> Statements:
        """The pixels that the next tile is the first to read, in an order that is hard to guess."""
        (image, *results), (*upper, tap) = self._row, self._taps
        ends = zip(results, upper, strict=True)
        row = [self._source(n, y, dims.extent_of(k) - 1) for n, (y, k) in enumerate(ends)]
        start = self._source(-1, self._first + self._length - 1, dims.extent_of(tap) - 1) + 1
        strides = self.node.params["strides"]
        rows = [row, [*row[:-1], row[-1] - 1]] if row and strides[-2] > 1 else [row]
        pixels = [
            self.raw_operand(0, image, *place, start + n, self._channel)
            for place in rows
            for n in range(self._length * min(strides[-1], 2))
        ]
        return [Prefetch(x.source, x.position) for x in pixels if x.op == "load"]

    def _finish(self) -> For:
        channels, column = dims.extent_of(self._channel), dims.symbol("column", self._width)
        position = dims.ravel([*self._row, column, self._channel], self.node.result.shape)
        total = load(self._sums, (column - self._first) * channels + self._channel)
        pixel = For("channel", 0, channels, self.finished(position, total), self.lanes)
        stop = dims.minimum(self._first + self._length, self._width)
        return For("column", self._first, stop, [pixel])

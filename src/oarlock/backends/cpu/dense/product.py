"""The product that matrix products and direct convolutions are lowered to, and its schedule.

An item is a block of rows and a block of panels of columns. The right operand's part of it stays in
the second cache, packed there unless it lies so already. The left operand is read where it lies, an
element at a time, so any view of it will do: the windows of an image are never written out.
"""

import math
from collections.abc import Callable

from oarlock.backends.cpu.dense.body import DenseBody, Statements, by_width, over, share_of
from oarlock.backends.cpu.dense.operands import paired
from oarlock.backends.cpu.nest_body import Launch
from oarlock.backends.cpu.registers import Tile, turn
from oarlock.backends.cpu.target import Target
from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim
from oarlock.compiler.dense import Dense
from oarlock.compiler.fusion import Nest
from oarlock.compiler.patterns import Hints
from oarlock.compiler.tasks import Loop, tidy_loops
from oarlock.ir.graph import TensorType
from oarlock.loops import expressions
from oarlock.loops.expressions import Expr, load, reindex
from oarlock.loops.statements import Bind, For, Statement, Store
from oarlock.runtime import cores

#: The most terms in one running total, whose rounding error grows with their number.
_TERMS_PER_PART = 512
#: The same where the right operand's rows are streamed from memory side by side.
_STREAMS_PER_PART = 16
#: A row of a block has at most this many bytes, so that a tile of rows stays in the first cache.
_WIDEST_BLOCK = 1024
#: Roughly the cycles that it takes to pack a vector, and to fetch one from the last cache.
_PACKING, _FETCHING = 8, 3


def _product_type(
    left: TensorType, right: TensorType, *, batch: int, columns: Dim
) -> list[TensorType]:
    sums = len(right.shape) - batch - 2
    return [TensorType((*left.shape[:-sums], columns), dtypes.computed_in(left.dtype))]


#: Of [*batch, *rows, *sums] and the `panels` of [*batch, *sums, columns].
#: Those may be of its `pairs`.
product = Dense("product", _product_type, has_epilogue=True)


class Product(DenseBody):
    def __init__(self, nest: Nest, target: Target, hint: Hints) -> None:
        super().__init__(nest, target, hint)
        (left, right), batch = self.node.operands, self.node.params["batch"]
        panel_count, *sums, width = right.shape[batch:]
        row_shape = left.shape[batch : -len(sums)]
        assert isinstance(width, int)
        self._rows, self._columns = dims.product(row_shape), self.node.params["columns"]
        self._tile = Tile.fitting(self._rows, width, self.dtype, target)
        self._tiles = dims.ceil_divide(self._rows, self._tile.height)

        self._batch = [dims.symbol(f"batch{n}", size) for n, size in enumerate(left.shape[:batch])]
        self._row, self._panel = dims.symbol("row", self._rows), dims.symbol("panel", panel_count)
        terms = [dims.symbol(f"term{n}", size) for n, size in enumerate(sums)]
        left_index = *self._batch, *dims.unravel(self._row, row_shape), *terms
        right_index = *self._batch, self._panel, *terms, dims.symbol("within", width)
        if right.dtype == dtypes.uint32:
            *outer, last = left_index
            pair = paired(*(self.raw_operand(0, *outer, 2 * last + n) for n in (0, 1)))
            term = pair * self.raw_operand(1, *right_index)
        else:
            term = self.operand(0, *left_index) * self.operand(1, *right_index)
        loops, term = tidy_loops([Loop(variable, False) for variable in terms], term)
        self._terms = [loop.variable for loop in loops]
        self._left, self._right = term.args

        self._choose_packing(self._right.op == "load")
        self._cut_sums()
        self._cut_blocks()

    def _stride(self, variable: object) -> Dim | None:
        """How far apart in memory the right operand's elements are, within a register's width."""
        lanes = self._tile.lanes
        within = dims.symbol("vector", self._tile.vectors) * lanes + dims.symbol("lane", lanes)
        parts = expressions.walk([reindex(self._right, {"within": within})])
        positions = [part.position for part in parts if part.op == "load"]
        return dims.stride_of(positions[0], str(variable)) if positions else 0

    def _choose_packing(self, is_as_stored: bool) -> None:
        along_columns, along_terms = self._stride("lane"), self._stride(self._terms[-1])
        is_contiguous = along_columns == 1 or self._tile.width == 1
        is_compact = is_contiguous and along_terms == self._tile.width
        is_read_once = isinstance(self._tiles, int) and self._tiles == 1
        self._packs = not ((is_compact and is_as_stored) or (is_contiguous and is_read_once))
        self._streams = not (self._packs or is_compact)
        self._transposes = along_terms == 1 and not is_contiguous

    def _cut_sums(self) -> None:
        """A long sum's parts are runs along the outermost loop whose inner loops fit in one."""
        limit = _STREAMS_PER_PART if self._streams else _TERMS_PER_PART
        extents = [dims.extent_of(variable) for variable in self._terms]
        self._is_one_part = dims.is_nonnegative(limit - dims.product(extents))
        inner = [self.hint(dims.product(extents[n + 1 :])) for n in range(len(extents))]
        cut = next(n for n, count in enumerate(inner) if count <= limit)
        size, step = extents[cut], limit // inner[cut]
        if isinstance(size, int):
            step = -(-size // -(-size // step))
        self._parts = [*self._terms[:cut], dims.symbol("part", dims.ceil_divide(size, step))]
        start = 0 if self._is_one_part else self._parts[-1] * step
        #: The loops of one part, each with its start and its stop.
        self._runs = [(self._terms[cut], start, dims.minimum(start + step, size))]
        self._runs += [(x, 0, dims.extent_of(x)) for x in self._terms[cut + 1 :]]
        self._depth = step * dims.product(extents[cut + 1 :])
        within = [variable - first for variable, first, _ in self._runs]
        self._place_in_part = dims.ravel(within, [step, *extents[cut + 1 :]])

    def _cut_blocks(self) -> None:
        """Choose the items that the threads get through soonest. Results do not depend on them."""
        hint, tile, threads = self.hint, self._tile, cores.thread_count()
        panel_count = dims.extent_of(self._panel)
        batch = hint(dims.product(map(dims.extent_of, self._batch)))
        row_bytes, room = tile.width * self.dtype.itemsize, cores.second_cache_bytes() // 4
        widest = min(room // hint(self._depth), _WIDEST_BLOCK * (8 if self._streams else 1))

        def blocks(count: int, most: int) -> set[int]:
            """Sizes of block that are worth trying."""
            fewest = -(-count // most)
            return {-(-count // number) for number in range(fewest, fewest + 8 * threads)}

        def tallest(panels: int) -> int:
            return (
                1 << 30 if self._is_one_part else max(1, room // (panels * row_bytes * tile.height))
            )

        def time(choice: tuple[int, int]) -> float:
            panels, tiles = choice
            across, down = -(-hint(panel_count) // panels), -(-hint(self._tiles) // tiles)
            vectors = hint(panel_count) / across * tile.vectors
            rows = hint(self._tiles) / down * tile.height
            one = vectors * (rows + (_PACKING if self._packs else _FETCHING))
            one += rows * _FETCHING / tile.lanes
            # Threads never run quite in step, so the last item keeps the others waiting.
            return one * (math.ceil(batch * across * down / threads) + 0.25 * (threads > 1))

        choices = [
            (panels, tiles)
            for panels in sorted(blocks(hint(panel_count), max(1, widest // row_bytes)))
            for tiles in sorted(blocks(hint(self._tiles), tallest(panels)))
        ]
        self._block_panels, self._block_tiles = min(choices, key=time)
        if not isinstance(self._tiles, int):
            # There may be many more rows than the hint says.
            self._block_tiles = min(max(self._block_tiles, 16), tallest(self._block_panels))
        self._across = dims.symbol("across", dims.ceil_divide(panel_count, self._block_panels))
        self._down = dims.symbol("down", dims.ceil_divide(self._tiles, self._block_tiles))
        self._is_right_small = hint(panel_count * self._depth) * row_bytes <= room

    def build(self) -> Launch:
        tile, pitch = self._tile, self._block_panels * self._tile.width
        left_edge, right_edge, top, bottom = map(dims.symbol, ("left", "right", "top", "bottom"))
        spans = (
            share_of(dims.extent_of(self._panel), self._across),
            share_of(self._tiles, self._down),
        )
        names = ("left", "right", "top", "bottom")
        body: Statements = list(map(Bind, names, (*spans[0], *spans[1])))
        number = dims.symbol("tile", self._tiles)
        held = 1 if self._is_one_part else self._block_tiles
        sums = self.new_scratch(self.dtype, held * tile.height * pitch)
        first_held = number if self._is_one_part else top

        def place(row: Dim, column: Dim) -> Dim:
            return (row - first_held * tile.height) * pitch + column - left_edge * tile.width

        def sink(row: int, column: Dim, total: Expr) -> Statement:
            at = place(number * tile.height + row, self._panel * tile.width + column)
            return Store(sums, at, total if self._is_one_part else load(sums, at) + total)

        def finish(start: Dim, stop: Dim) -> Statement:
            column = dims.symbol("column", self._columns)
            index = [*self._batch, self._row, column]
            position = dims.ravel(index, map(dims.extent_of, index))
            stores = self.finished(position, load(sums, place(self._row, column)))
            end = dims.minimum(right_edge * tile.width, self._columns)
            along = For("column", left_edge * tile.width, end, stores, tile.lanes)
            return For(
                "row", start * tile.height, dims.minimum(stop * tile.height, self._rows), [along]
            )

        pack, right = self._packed(left_edge, right_edge)
        one_tile = self._tile_of_rows(number, left_edge, right_edge, right, sink)
        if self._is_one_part:
            body += [*pack, For("tile", top, bottom, [*one_tile, finish(number, number + 1)])]
        else:
            zero = Store(sums, dims.symbol("place"), expressions.constant(0, self.dtype))
            body.append(For("place", 0, (bottom - top) * tile.height * pitch, [zero], tile.lanes))
            body += over(self._parts, [*pack, For("tile", top, bottom, one_tile)])
            body.append(finish(top, bottom))

        # A thread's next item finds in its cache whichever operand would cost more to fetch.
        blocks = [self._down, self._across] if self._is_right_small else [self._across, self._down]
        terms = dims.product(map(dims.extent_of, self._terms))
        rows = dims.minimum(self._block_tiles * tile.height, self._rows)
        work = (terms + 4) * (rows + _FETCHING) * self._block_panels * tile.vectors * 8
        return self.launch([*self._batch, *blocks], body, work)

    def _over_part(self, body: Statements, skip_last: bool = False) -> Statements:
        for variable, start, stop in reversed(self._runs[:-1] if skip_last else self._runs):
            body = [For(str(variable), start, stop, body)]
        return body

    def _tile_of_rows(
        self,
        number: Dim,
        start: Dim,
        stop: Dim,
        right: Callable[[Dim], Expr],
        sink: Callable[[int, Dim, Expr], Statement],
    ) -> Statements:
        """The sums of one tile of rows, for the panels from `start` up to `stop`."""
        tile, columns, binds = self._tile, self._columns, list[Statement]()
        # Rows past the edge repeat the last one, and are never stored.
        rows = [dims.minimum(number * tile.height + n, self._rows - 1) for n in range(tile.height)]
        for n, row in enumerate(rows):
            if any(atom.kind == "min" for atom in dims.atoms_of(row)):
                binds.append(Bind(f"row{n}", row))
                rows[n] = dims.symbol(f"row{n}", self._rows)

        def summed(shape: Tile) -> Statements:
            return shape.sum(
                self._over_part, lambda n: reindex(self._left, {"row": rows[n]}), right, sink
            )

        return [*binds, For("panel", start, stop, by_width(tile, self._panel, columns, summed))]

    def _packed(self, start: Dim, stop: Dim) -> tuple[Statements, Callable[[Dim], Expr]]:
        """What packs a part of some panels, and then gives the element at a place in a panel."""
        if not self._packs:
            return [], lambda column: reindex(self._right, {"within": column})
        tile, lanes = self._tile, self._tile.lanes
        # Whole squares are transposed, so the last may reach past the part's end.
        depth = self._depth + lanes * self._transposes
        packed = self.new_scratch(self._right.dtype, self._block_panels * depth * tile.width)
        line = ((self._panel - start) * depth + self._place_in_part) * tile.width
        if self._transposes:
            variable, first, end = self._runs[-1]

            def read(column: Dim, term: Dim, inside: Expr) -> Expr:
                place = {"within": column, str(variable): first + term}
                return expressions.guarded(reindex(self._right, place), inside)

            def write(term: Dim, column: Dim, x: Expr) -> Statement:
                return Store(
                    packed, dims.substitute(line, {str(variable): first + term}) + column, x
                )

            squares = turn((tile.width, end - first), lanes, read, write)
            pack: Statements = [For("panel", start, stop, self._over_part(squares, skip_last=True))]
        else:
            lane = dims.symbol("lane", lanes)
            columns = [lane + n * lanes for n in range(tile.vectors)]
            stores: Statements = [
                Store(packed, line + x, reindex(self._right, {"within": x})) for x in columns
            ]
            pack = self._over_part(
                [For("panel", start, stop, [For("lane", 0, lanes, stores, lanes)])]
            )
        return pack, lambda column: load(packed, line + column)

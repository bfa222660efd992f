"""The product that matrix products and direct convolutions are lowered to, and its schedule.

An item is a block of rows and a block of panels of columns. The right operand's part of it stays in
the second cache, packed there unless it lies so already. The left operand is mostly read where it
lies, an element at a time, so any view will do: the windows of an image are never written out.
"""

import operator
from collections.abc import Callable

from oarlock.backends.cpu.dense.blocking import (
    FETCHING,
    Block,
    Parts,
    along,
    best_block,
    cache_room,
)
from oarlock.backends.cpu.dense.body import (
    LINE,
    DenseBody,
    Statements,
    by_width,
    fetch,
    share_of,
)
from oarlock.backends.cpu.dense.operands import dot_pairs, paired
from oarlock.backends.cpu.nest_body import Launch
from oarlock.backends.cpu.registers import Tile, turn
from oarlock.backends.cpu.target import Target
from oarlock.backends.cpu.tiling import over
from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim
from oarlock.compiler.dense import Dense
from oarlock.compiler.fusion import Nest
from oarlock.compiler.patterns import Hints
from oarlock.compiler.tasks import Loop, tidy_loops
from oarlock.ir.graph import TensorType, Value
from oarlock.loops import expressions
from oarlock.loops.expressions import ALWAYS, Expr, load, reindex
from oarlock.loops.statements import Bind, Buffer, For, Let, Statement, Store

#: The most terms in one running total, whose rounding error grows with their number.
_TERMS_PER_PART = 512
#: The same where the right operand's rows are streamed from memory side by side.
_STREAMS_PER_PART = 16
#: The most bytes in a row of a block, so that a tile of rows stays in the first cache. Streams are
#: longer, for the prefetchers' sake.
_WIDEST_BLOCK, _LONGEST_STREAM = 1024, 8192
#: The fewest, and the same where the left operand lies across the terms and so is dear to read.
_NARROWEST_BLOCK, _NARROWEST_ACROSS = 256, 512
#: A tensor of this many bytes is taken to be in no core's cache, and is fetched ahead.
_DISTANT_BYTES = 1 << 20
_FEW_TILES = 16
#: How far ahead packing fetches. Rows that are pages apart get no help from the processor.
_ROWS_AHEAD = 8
#: The most elements of the left operand that are fetched at once.
_LONGEST_FETCH = 256

_LEFT, _RIGHT, _TOP, _BOTTOM = _EDGES = [dims.symbol(x) for x in ("left", "right", "top", "bottom")]


def _product_type(
    left: TensorType, right: TensorType, *, batch: int, columns: Dim
) -> list[TensorType]:
    sums = len(right.shape) - batch - 2
    return [TensorType((*left.shape[:-sums], columns), dtypes.computed_in(left.dtype))]


#: Of [*batch, *rows, *sums] and the `panels` of [*batch, *sums, columns].
#: If the left operand is of bfloat16, those are of its `pairs`.
product = Dense("product", _product_type, has_epilogue=True)


class Product(DenseBody):
    def __init__(self, nest: Nest, target: Target, hint: Hints) -> None:
        super().__init__(nest, target, hint)
        (left, right), batch = self.node.operands, self.node.params["batch"]
        panels, *sums, width = right.shape[batch:]
        rows = dims.product(left.shape[batch : -len(sums)])
        self._tile = tile = Tile.fitting(rows, int(width), self.dtype, target)
        self._whole = Block(panels, dims.ceil_divide(rows, tile.height))
        self._batch = [dims.symbol(f"batch{n}", size) for n, size in enumerate(left.shape[:batch])]
        self._panel = dims.symbol("panel", panels)
        self._number = dims.symbol("tile", self._whole.tiles)
        self._row = dims.symbol("row", rows)
        self._column = dims.symbol("column", self.node.params["columns"])
        self._read_operands()
        self._choose_packing()
        self._choose_blocks()
        self._pitch = self._block.panels * tile.width
        held = 1 if self._span.is_single else self._block.tiles
        self._sums = self.new_scratch(self.dtype, held * tile.height * self._pitch)

    def _read_operands(self) -> None:
        """Find the two factors of a term, and the fewest loops that run over the terms."""
        (left, right), batch = self.node.operands, len(self._batch)
        *sums, width = right.shape[batch + 1 :]
        terms = [dims.symbol(f"term{n}", size) for n, size in enumerate(sums)]
        rows = dims.unravel(self._row, left.shape[batch : -len(sums)])
        outer, last = (*self._batch, *rows, *terms[:-1]), terms[-1]
        right_index = *self._batch, self._panel, *terms, dims.symbol("within", width)
        self._multiply = dot_pairs if left.dtype == dtypes.bfloat16 else operator.mul
        if self._multiply is dot_pairs:
            pair = paired(*(self.raw_operand(0, *outer, 2 * last + n) for n in (0, 1)))
            term = pair * self.raw_operand(1, *right_index)
        else:
            term = self.operand(0, *outer, last) * self.operand(1, *right_index)
        loops, term = tidy_loops([Loop(variable, False) for variable in terms], term)
        self._terms = [loop.variable for loop in loops]
        self._left, self._right = term.args

    def _choose_packing(self) -> None:
        tile = self._tile
        within = dims.symbol("vector", tile.vectors) * tile.lanes + dims.symbol("lane", tile.lanes)
        position = next((x.position for x in _loads(reindex(self._right, {"within": within}))), 0)
        along_terms = dims.stride_of(position, str(self._terms[-1]))
        is_contiguous = dims.stride_of(position, "lane") == 1 or tile.width == 1
        is_compact = is_contiguous and along_terms == tile.width
        is_ready = is_compact and self._right.op == "load"
        self._packs = not (is_ready or (is_contiguous and self._whole.tiles == 1))
        self._streams = not (self._packs or is_compact)
        self._transposes = along_terms == 1 and not is_contiguous
        #: Whether the left operand lies across the terms, so that each has a cache line of its own.
        self._is_across = dims.stride_of(self._left.position, str(self._terms[-1])) not in (0, 1, 2)
        #: Whether the right operand is used up about as fast as memory can give it.
        self._is_skinny = (
            is_ready
            and self.hint(self._whole.tiles) <= _FEW_TILES
            and self._is_distant(self.node.operands[1])
        )

    def _choose_blocks(self) -> None:
        tile, hint, room = self._tile, self.hint, cache_room()
        row_bytes = tile.width * self.dtype.itemsize
        terms = _STREAMS_PER_PART if self._streams else _TERMS_PER_PART
        if self._is_across:
            terms = min(terms, room // _NARROWEST_ACROSS)
        #: The terms of one running total, and those whose part of the right operand is at hand.
        self._parts = self._span = Parts(self._terms, terms, hint)
        # Taking all terms at once narrows the block, and the left operand is then read more often.
        narrowest = min(_NARROWEST_BLOCK, hint(self._whole.panels) * row_bytes)
        deepest = room // narrowest if row_bytes < narrowest else 2 * room // row_bytes
        everything = Parts(self._terms, deepest, hint)
        if everything.is_single and not (self._streams or self._is_skinny or self._is_across):
            self._span = everything
        widest = min(
            room // hint(self._span.depth), _LONGEST_STREAM if self._streams else _WIDEST_BLOCK
        )
        panels = 1 if self._is_skinny else widest // row_bytes
        # The sums of a whole block are kept only if there is another span to add to them.
        area = 1 << 40 if self._span.is_single else room // (row_bytes * tile.height)
        batch = hint(dims.product(map(dims.extent_of, self._batch)))
        self._block = Block(*best_block(self._whole, batch, tile, panels, area, self._packs, hint))
        #: Lines that are a multiple of a page apart push each other out before the next panel.
        self._packs_left = (
            self._is_across
            and self._left.op == "load"
            and dims.stride_of(self._left.position, "row") == 1
            and int(self._block.panels) > 2
        )

    def build(self) -> Launch:
        tile, parts, block = self._tile, self._parts, self._block
        across = dims.symbol("across", dims.ceil_divide(self._whole.panels, int(block.panels)))
        down = dims.symbol("down", dims.ceil_divide(self._whole.tiles, int(block.tiles)))
        edges = *share_of(self._whole.panels, across), *share_of(self._whole.tiles, down)
        body: Statements = [Bind(str(name), edge) for name, edge in zip(_EDGES, edges, strict=True)]
        pack, right = self._packed()
        sums = self._sum_tile(right)
        if not self._span.is_single:
            spans = over(parts.variables, [*pack, For("tile", _TOP, _BOTTOM, sums)])
            body += [self._clear(_BOTTOM - _TOP), *spans, self._finish(_TOP, _BOTTOM)]
        else:
            sums = sums if parts.is_single else [self._clear(1), *over(parts.variables, sums)]
            one_tile = [*sums, self._finish(self._number, self._number + 1)]
            body += [*pack, For("tile", _TOP, _BOTTOM, one_tile)]

        # A thread's next item finds in its cache whichever operand would cost more to fetch.
        terms = dims.product(map(dims.extent_of, self._terms))
        right_bytes = self.hint(self._whole.panels * terms) * tile.width * self.dtype.itemsize
        blocks = [down, across] if right_bytes <= cache_room() else [across, down]
        rows = dims.minimum(block.tiles * tile.height, dims.extent_of(self._row))
        work = (terms + 4) * (rows + FETCHING) * block.panels * tile.vectors * 8
        return self.launch([*self._batch, *blocks], body, work)

    def _clear(self, tiles: Dim) -> Statement:
        zero = Store(self._sums, dims.symbol("place"), expressions.constant(0, self.dtype))
        return For("place", 0, tiles * self._tile.height * self._pitch, [zero], self._tile.lanes)

    def _place(self, row: Dim, column: Dim) -> Dim:
        """Where a sum is held."""
        first = self._number if self._span.is_single else _TOP
        return (row - first * self._tile.height) * self._pitch + column - _LEFT * self._tile.width

    def _finished_element(self) -> Statements:
        index = [*self._batch, self._row, self._column]
        position = dims.ravel(index, map(dims.extent_of, index))
        return self.finished(position, load(self._sums, self._place(self._row, self._column)))

    def _finish(self, top: Dim, bottom: Dim) -> Statement:
        tile, (rows, columns) = self._tile, map(dims.extent_of, (self._row, self._column))
        span = _LEFT * tile.width, dims.minimum(_RIGHT * tile.width, columns)
        one_row = For("column", *span, self._finished_element(), tile.lanes)
        return For("row", top * tile.height, dims.minimum(bottom * tile.height, rows), [one_row])

    def _sum_tile(self, right: Callable[[Dim], Expr]) -> Statements:
        """The sums of one tile of rows, for each panel of the block."""
        tile, count, binds = self._tile, dims.extent_of(self._row), list[Statement]()
        top = self._number * tile.height
        # Rows past the edge repeat the last one, and are never stored.
        rows = [dims.minimum(top + n, count - 1) for n in range(tile.height)]
        for n, row in enumerate(rows):
            if any(atom.kind == "min" for atom in dims.atoms_of(row)):
                binds.append(Bind(f"row{n}", row))
                rows[n] = dims.symbol(f"row{n}", count)

        def sink(row: int, column: Dim, total: Expr) -> Statement:
            at = self._place(top + row, self._panel * tile.width + column)
            return Store(
                self._sums, at, total if self._parts.is_single else load(self._sums, at) + total
            )

        def in_place(row: int) -> Expr:
            return reindex(self._left, {"row": rows[row]})

        before, left = self._packed_left() if self._packs_left else (binds, in_place)

        def summed(shape: Tile) -> Statements:
            return shape.sum(self._over_part, left, right, sink, self._multiply)

        panel = by_width(tile, self._panel, dims.extent_of(self._column), summed)
        return [*before, For("panel", _LEFT, _RIGHT, panel)]

    def _packed_left(self) -> tuple[Statements, Callable[[int], Expr]]:
        """What copies a part of a tile's rows together, and what then gives an element of a row."""
        parts, lanes = self._parts, 1 << (self._tile.height - 1).bit_length()
        packed = self.new_scratch(self._left.dtype, parts.depth * lanes)
        lane = dims.symbol("lane", lanes)
        row = self._number * self._tile.height + lane
        inside = expressions.within(row, dims.extent_of(self._row))
        element = expressions.guarded(reindex(self._left, {"row": row}), inside)
        copy = For("lane", 0, lanes, [Store(packed, parts.place * lanes + lane, element)], lanes)
        return along(parts.runs, [copy]), lambda n: load(packed, parts.place * lanes + n)

    def _over_part(self, terms: Statements) -> Statements:
        """The loops of a tile's sums, in which memory that is needed next is fetched bit by bit."""
        height, (first, *inner) = self._tile.height, self._parts.runs
        body = along(inner, terms + self._fetch_right() + self._fetch_across())
        share = dims.symbol("share", height)
        later_row = (self._number + 1) * height + share
        fetches = self._fetch_results(later_row) + self._fetch_left(later_row)
        if not fetches:
            return along([first], body)
        start, stop = (first.start + edge for edge in share_of(first.stop - first.start, share))
        return over([share], [*fetches, *along([first._replace(start=start, stop=stop)], body)])

    def _is_distant(self, value: Value) -> bool:
        return self.hint(dims.product(value.shape)) * value.dtype.itemsize >= _DISTANT_BYTES

    def _fetch_right(self) -> Statements:
        """Each tile of rows fetches its share of the part that comes next in memory."""
        if not self._is_skinny:
            return []
        parts, width = self._parts, self._tile.width
        starts = {str(run.variable): run.start for run in parts.runs}
        (first,) = _loads(reindex(self._right, {"within": 0, **starts}))
        count = -(-width // self.hint(self._whole.tiles))
        done = ((self._number - _TOP) * parts.depth + parts.place) * count
        return fetch(first.source, first.position + parts.depth * width + done, count)

    def _fetch_across(self) -> Statements:
        """Of a left operand that lies across the terms, the line that later tiles of rows read."""
        if self._packs_left or not (self._is_across and self._is_distant(self.node.operands[0])):
            return []
        later = (self._number + 1) * self._tile.height + LINE // self._left.dtype.itemsize
        return fetch(self._left.source, dims.substitute(self._left.position, {"row": later}), 1)

    def _fetch_results(self, row: Dim) -> Statements:
        """With short sums, writing a row and reading for its epilogue take as long as summing."""
        if not (self._span.is_single and self._is_distant(self.node.result)):
            return []
        finish = self._finished_element()
        places = [(x.buffer, x.position) for x in finish if isinstance(x, Store)]
        reads = _loads(*(x.value for x in finish if isinstance(x, Store | Let)))
        start = {"row": row, "column": self._panel * self._tile.width}
        return [
            statement
            for buffer, position in places + [(x.source, x.position) for x in reads]
            if buffer is not self._sums
            and dims.stride_of(position, "column") == 1
            and "row" in dims.names_in([position])
            for statement in fetch(buffer, dims.substitute(position, start), self._tile.width)
        ]

    def _fetch_left(self, row: Dim) -> Statements:
        """Short rows that are read side by side defeat the processor's own prefetchers."""
        (variable, start, _), *inner = self._parts.runs
        count = -(-self.hint(self._parts.depth) // int(self._block.panels))
        if (
            inner
            or count > _LONGEST_FETCH
            or dims.stride_of(self._left.position, str(variable)) != 1
            or not self._is_distant(self.node.operands[0])
        ):
            return []
        at = {"row": row, str(variable): start + (self._panel - _LEFT) * count}
        return fetch(self._left.source, dims.substitute(self._left.position, at), count)

    def _packed(self) -> tuple[Statements, Callable[[Dim], Expr]]:
        """What packs a part of the block's panels, and what then gives an element of a panel."""
        if not self._packs:
            return [], lambda column: reindex(self._right, {"within": column})
        tile, parts = self._tile, self._span
        # Whole squares are transposed, so the last may reach past the part's end.
        depth = parts.depth + tile.lanes * self._transposes
        packed = self.new_scratch(self._right.dtype, self._block.panels * depth * tile.width)
        line = ((self._panel - _LEFT) * depth + parts.place) * tile.width
        *outer, (variable, start, stop) = parts.runs

        def read(column: Dim, term: Dim, inside: Expr) -> Expr:
            place = {"within": column, str(variable): start + term}
            return expressions.guarded(reindex(self._right, place), inside)

        def write(term: Dim, column: Dim, x: Expr) -> Statement:
            return Store(packed, dims.substitute(line, {str(variable): start + term}) + column, x)

        if self._transposes:
            squares = turn((tile.width, stop - start), tile.lanes, read, write)
            pack: Statements = [For("panel", _LEFT, _RIGHT, along(outer, squares))]
        else:
            pack = along(parts.runs, self._copy_row(packed, line))
        return pack, lambda column: load(packed, line + column)

    def _copy_row(self, packed: Buffer, line: Dim) -> Statements:
        """One term's row of each panel of the block. Only a last one that is not full is masked."""
        tile, count = self._tile, dims.extent_of(self._column)
        lane, term = dims.symbol("lane", tile.lanes), self._span.runs[-1].variable

        def panels(start: Dim, stop: Dim, right: Expr) -> Statement:
            columns = [lane + n * tile.lanes for n in range(tile.vectors)]
            body: Statements = [
                Store(packed, line + x, reindex(right, {"within": x})) for x in columns
            ]
            for x in _loads(reindex(right, {"within": 0, str(term): term + _ROWS_AHEAD})):
                body += fetch(x.source, x.position, tile.width)
            return For("panel", start, stop, [For("lane", 0, tile.lanes, body, tile.lanes)])

        column = self._panel * tile.width + dims.symbol("within", tile.width)
        inside = expressions.within(column, count)
        unmasked = expressions.replaced(self._right, {inside: ALWAYS})
        full = dims.floor_divide(count, tile.width)
        if unmasked is self._right or dims.same(full, 0):
            return [panels(_LEFT, _RIGHT, self._right)]
        border = dims.minimum(_RIGHT, full)
        return [panels(_LEFT, border, unmasked), panels(border, _RIGHT, self._right)]


def _loads(*roots: Expr) -> list[Expr]:
    return [x for x in expressions.walk(roots) if x.op == "load"]

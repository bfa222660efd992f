"""Attention and its gradient, a block of queries and a block of keys at a time.

The lanes of a vector are queries. So the softmax over the keys is elementwise work, and keys and
values are the left operands of their products, which are read where they lie. Results have their
heads after their positions, as the layer that follows wants them.
"""

import math
from collections.abc import Callable
from typing import Any

from oarlock.backends.cpu.dense.body import DenseBody, Statements, between
from oarlock.backends.cpu.nest_body import Launch
from oarlock.backends.cpu.registers import MOST_ROWS, Tile, panel_width, turn
from oarlock.backends.cpu.target import Target
from oarlock.backends.cpu.tiling import over
from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim
from oarlock.compiler.dense import Dense
from oarlock.compiler.fusion import Nest
from oarlock.compiler.patterns import Hints
from oarlock.ir.graph import TensorType
from oarlock.loops.expressions import ALWAYS, Expr, apply, constant, index, load, select, within
from oarlock.loops.statements import Accumulate, Accumulator, Bind, Buffer, Let, Reset, Store

#: How many keys' scores are held at a time. Every height of tile but 5 and 7 divides it.
_KEY_BLOCK = 96
_QUERY, _KEY, _VALUE, _GRAD, _PEAK, _SUMS, _AVERAGE = range(7)


def _by_position(x: TensorType, features: Dim) -> TensorType:
    batch, heads, length, _ = x.shape
    return TensorType((batch, length, heads, features), dtypes.computed_in(x.dtype))


def _forward_type(
    query: TensorType, key: TensorType, value: TensorType, *_: Any, **__: Any
) -> list[TensorType]:
    each = TensorType((*query.shape[:3], 1), dtypes.computed_in(query.dtype))
    return [_by_position(query, value.shape[3]), each, each]


#: These take the operands and attributes of the composites of the same names.
attention = Dense("tiled_attention", _forward_type)
attention_gradient = Dense(
    "tiled_attention_gradient", lambda *types, **_: [_by_position(x, x.shape[3]) for x in types[:3]]
)


class _Sheet:
    """A matrix in scratch memory, with room for the rows that an edge tile overhangs."""

    def __init__(self, body: DenseBody, rows: Dim, pitch: Dim) -> None:
        self.rows, self.pitch = rows + max(MOST_ROWS, body.lanes), pitch
        self.buffer: Buffer = body.new_scratch(body.dtype, self.rows * pitch)

    def __call__(self, row: Dim, column: Dim) -> Expr:
        return load(self.buffer, row * self.pitch + column)

    def put(self, row: Dim, column: Dim, x: Expr) -> Store:
        return Store(self.buffer, row * self.pitch + column, x)

    def add(self, row: Dim, column: Dim, x: Expr) -> Store:
        return self.put(row, column, self(row, column) + x)


class _Attention(DenseBody):
    """What the two passes share. Sheets have a column for each query, unless they say otherwise."""

    #: The number of the first operand that is a mask.
    _FIRST_MASK: int

    def __init__(self, nest: Nest, target: Target, hint: Hints) -> None:
        super().__init__(nest, target, hint)
        query, _, value, *_ = self.node.operands
        batch, heads, self.queries, self.features = query.shape
        _, groups, self.keys, self.value_features = value.shape
        self.batch, self.group = dims.symbol("batch", batch), dims.symbol("group", groups)
        self.member = dims.symbol("member", dims.floor_divide(heads, groups))
        self.head = self.group * dims.extent_of(self.member) + self.member
        self.width = self._choose_width()
        self.block = dims.symbol("block", dims.ceil_divide(self.queries, self.width))
        self.first_query = self.block * self.width
        self.query_count = dims.minimum(self.width, self.queries - self.first_query)
        #: The block of keys at hand.
        self.first_key, self.key_count = dims.symbol("first_key"), dims.symbol("key_count")

        self.scale, self.band = self.node.params["scale"], self.node.params["band"]
        self.kept_factor = self.node.params["kept_factor"]
        masks = list(range(self._FIRST_MASK, len(self.node.operands)))
        self._kept = None if self.kept_factor is None else masks.pop()
        self._mask = masks[0] if masks else None
        self._is_choice = (
            self._mask is not None and self.node.operands[self._mask].dtype == dtypes.bool_
        )
        self.may_see_none = self._is_choice or self.band is not None
        self._staged = {
            number: self.sheet(_KEY_BLOCK)
            for number in (self._mask, self._kept)
            if number is not None and self.node.operands[number].shape[2] != 1
        }
        self.scaled_queries, self.scores = self.sheet(self.features), self.sheet(_KEY_BLOCK)

    def _choose_width(self) -> int:
        """The block of queries that wastes least on the last, given that a wider one is faster."""
        queries, most = self.hint(self.queries), self.target.vector_registers // 8
        widths = range(most * self.lanes, 0, -self.lanes)
        return min(widths, key=lambda width: -(-queries // width) * (width + self.lanes / 3))

    def sheet(self, rows: Dim) -> _Sheet:
        return _Sheet(self, rows, self.width)

    def each_query(self, body: Callable[[Dim], Statements]) -> Statements:
        return between("query", 0, self.width, body, self.lanes)

    def of_query(self, number: int, query: Dim, feature: Dim, when: Expr) -> Expr:
        """Queries past the edge repeat the last one, and nothing comes of them."""
        place = (
            self.batch,
            self.head,
            dims.minimum(self.first_query + query, self.queries - 1),
            feature,
        )
        sizes = self.node.operands[number].shape
        return self.operand(
            number, *(0 if n == 1 else i for i, n in zip(place, sizes, strict=True)), when=when
        )

    def of_key(self, number: int, key: Dim, feature: Dim) -> Expr:
        return self.operand(number, self.batch, self.group, self.first_key + key, feature)

    def take_queries(self, number: int, sheet: _Sheet, factor: float = 1) -> Statements:
        """Fill `sheet` with a row for each feature of an operand that has a row for each query."""
        return turn(
            (self.width, self.node.operands[number].shape[3]),
            self.lanes,
            lambda query, feature, when: self.of_query(number, query, feature, when) * factor,
            sheet.put,
        )

    def give_queries(
        self, sheet: _Sheet, element: Callable[[Dim, Dim], Expr], features: Dim
    ) -> Statements:
        """Store `element(feature, query)` in the first result. `sheet` has a row for each query."""
        result = self.node.results[0]

        def row(query: Dim) -> Statements:
            start = dims.ravel((self.batch, self.first_query + query, self.head, 0), result.shape)
            return between(
                "feature",
                0,
                features,
                lambda n: [Store(self.buffer(result), start + n, sheet(query, n))],
                self.lanes,
            )

        turned = turn(
            (features, self.width), self.lanes, lambda n, query, _: element(n, query), sheet.put
        )
        return [*turned, *between("query", 0, self.query_count, row)]

    def by_query(self, features: Dim) -> _Sheet:
        """A sheet with a row for each query."""
        width = self.feature_width(features)
        return _Sheet(self, self.width, dims.ceil_divide(features, width) * width)

    def feature_width(self, features: Dim) -> int:
        return max(self.lanes, panel_width(self.hint(features), self.dtype, self.target))

    def multiply(
        self,
        sizes: tuple[Dim, Dim, int],
        left: Callable[[Dim, Dim], Expr],
        right: Callable[[Dim, Dim], Expr],
        sink: Callable[[Dim, Dim, Expr], Store],
    ) -> Statements:
        """A product of [rows, terms] and [terms, columns]. Rows past the edge repeat the last."""
        (rows, terms, columns), term = sizes, dims.symbol("term")
        tile = Tile.fitting(rows, columns, self.dtype, self.target)
        top = dims.symbol("tile", dims.ceil_divide(rows, tile.height)) * tile.height
        sums = tile.sum(
            lambda body: between("term", 0, terms, lambda _: body),
            lambda row: left(dims.minimum(top + row, rows - 1), term),
            lambda column: right(term, column),
            lambda row, column, x: sink(top + row, column, x),
        )
        return between("tile", 0, dims.ceil_divide(rows, tile.height), lambda _: sums)

    def with_keys(
        self, number: int, right: _Sheet, sink: Callable[[Dim, Dim, Expr], Store]
    ) -> Statements:
        """For each key of the block, the sum over the features of an operand times `right`."""
        sizes = self.key_count, self.node.operands[number].shape[3], self.width
        return self.multiply(sizes, lambda key, n: self.of_key(number, key, n), right, sink)

    def over_keys(
        self, number: int, right: _Sheet, sink: Callable[[Dim, Dim, Expr], Store]
    ) -> Statements:
        """For each feature, the sum over the keys of the block of an operand times `right`."""
        sizes = self.node.operands[number].shape[3], self.key_count, self.width
        return self.multiply(sizes, lambda n, key: self.of_key(number, key, n), right, sink)

    def each_key_block(self, body: Statements) -> Statements:
        """`body` for the keys that any query of the block sees, once their scores are found."""
        start: Dim = 0
        stop = self.keys
        if self.band is not None:
            level = self.first_query + self.band.lead(self.queries, self.keys)
            if self.band.before is not None:
                start = dims.maximum(0, level - self.band.before)
            if self.band.after is not None:
                stop = dims.minimum(stop, level + self.width + self.band.after)
        first = start + dims.symbol("key_block") * _KEY_BLOCK
        steps: Statements = [
            Bind("first_key", first),
            Bind("key_count", dims.minimum(_KEY_BLOCK, stop - first)),
        ]
        for number, sheet in self._staged.items():
            steps += turn(
                (self.width, self.key_count),
                self.lanes,
                lambda query, key, when, n=number: self.of_query(
                    n, query, self.first_key + key, when
                ),  # type: ignore[misc]
                sheet.put,
            )
        steps += self.with_keys(_KEY, self.scaled_queries, self.scores.put)
        return between(
            "key_block", 0, dims.ceil_divide(stop - start, _KEY_BLOCK), lambda _: steps + body
        )

    def _mask_at(self, number: int, key: Dim, query: Dim) -> Expr:
        if number in self._staged:
            return self._staged[number](key, query)
        return self.of_query(number, 0, self.first_key + key, ALWAYS)

    def masked_score(self, key: Dim, query: Dim) -> Expr:
        score = self.scores(key, query)
        if self.band is not None:
            level = self.first_query + self.band.lead(self.queries, self.keys)
            return select(
                self.band.holds(index(self.first_key + key - level - query)), score, -math.inf
            )
        if self._mask is None:
            return score
        mask = self._mask_at(self._mask, key, query)
        return select(mask.differs(0), score, -math.inf) if self._is_choice else score + mask

    def dropped(self, x: Expr, key: Dim, query: Dim) -> Expr:
        if self._kept is None:
            return x
        return select(self._mask_at(self._kept, key, query).differs(0), x * self.kept_factor, 0)

    def reciprocal(self, sums: Expr) -> Expr:
        return 1 / (select(sums.equals(0), 1, sums) if self.may_see_none else sums)

    def cleared(self, sheet: _Sheet, start: Dim = 0, stop: Dim | None = None) -> Statements:
        zero, stop = constant(0, self.dtype), sheet.rows if stop is None else stop
        places = start * sheet.pitch, stop * sheet.pitch
        return between("place", *places, lambda place: [sheet.put(0, place, zero)], self.lanes)

    def work(self, products: int) -> Dim:
        """That of a block of queries."""
        return products * self.keys * self.features * self.width // 2


def _finite(peak: Expr) -> Expr:
    return select(peak.equals(-math.inf), 0, peak)


class Attention(_Attention):
    """The softmax is online: when a block of keys raises the peak, the sums so far shrink."""

    _FIRST_MASK = _VALUE + 1

    def build(self) -> Launch:
        mixed, state = self.sheet(self.value_features), self.sheet(3)
        peak, sums, shrink = range(3)
        lowest, zero = constant(-math.inf, self.dtype), constant(0, self.dtype)
        greatest, total = (
            Accumulator(name, self.dtype, name, self.lanes) for name in ("max", "add")
        )

        def weigh(query: Dim) -> Statements:
            def find_peak(key: Dim) -> Statements:
                score = self.masked_score(key, query)
                is_changed = score is not self.scores(key, query)
                return [
                    Accumulate(greatest, score),
                    *[self.scores.put(key, query, score)] * is_changed,
                ]

            old = state(peak, query)
            new = apply("max", old, greatest.each_lane())
            factor = apply("exp", old - _finite(new))

            def raise_to(key: Dim) -> Statements:
                power = apply("exp", self.scores(key, query) - _finite(new))
                return [
                    Accumulate(total, power),
                    self.scores.put(key, query, self.dropped(power, key, query)),
                ]

            return [
                Reset(greatest),
                *between("key", 0, self.key_count, find_peak),
                Let(factor),
                Reset(total),
                *between("key", 0, self.key_count, raise_to),
                state.put(sums, query, state(sums, query) * factor + total.each_lane()),
                state.put(peak, query, new),
                state.put(shrink, query, factor),
            ]

        def mix(feature: Dim, query: Dim, x: Expr) -> Store:
            return mixed.put(
                feature, query, apply("fma", mixed(feature, query), state(shrink, query), x)
            )

        def result(feature: Dim, query: Dim) -> Expr:
            x = mixed(feature, query) * self.reciprocal(state(sums, query))
            return select(state(sums, query).equals(0), 0, x) if self.may_see_none else x

        def give_state(query: Dim) -> Statements:
            _, peaks, totals = self.node.results
            place = dims.ravel((self.batch, self.head, self.first_query + query, 0), peaks.shape)
            found = {peaks: _finite(state(peak, query)), totals: state(sums, query)}
            return [Store(self.buffer(value), place, x) for value, x in found.items()]

        body = [
            *self.take_queries(_QUERY, self.scaled_queries, self.scale),
            *self.cleared(mixed),
            *self.each_query(
                lambda query: [state.put(peak, query, lowest), state.put(sums, query, zero)]
            ),
            *self.each_key_block(
                [*self.each_query(weigh), *self.over_keys(_VALUE, self.scores, mix)]
            ),
            *self.give_queries(self.by_query(self.value_features), result, self.value_features),
            *between("query", 0, self.query_count, give_state, self.lanes),
        ]
        return self.launch([self.batch, self.group, self.member, self.block], body, self.work(2))


class AttentionGradient(_Attention):
    """An item is all the queries of one head of keys, so no two threads add to one gradient."""

    _FIRST_MASK = _AVERAGE + 1

    def build(self) -> Launch:
        grads, slopes = self.sheet(self.value_features), self.sheet(_KEY_BLOCK)
        query_grads = self.sheet(self.features)
        flat_queries, flat_grads = self.by_query(self.features), self.by_query(self.value_features)
        key_grads, value_grads = (
            _Sheet(self, self.keys, x.pitch) for x in (flat_queries, flat_grads)
        )

        def weigh(query: Dim) -> Statements:
            inside, place = within(self.first_query + query, self.queries), self.first_query + query
            peak, sums, average = (
                self.operand(number, self.batch, self.head, place, 0, when=inside)
                for number in (_PEAK, _SUMS, _AVERAGE)
            )
            reciprocal = self.reciprocal(select(inside, sums, 1))

            def one(key: Dim) -> Statements:
                weight = apply("exp", self.masked_score(key, query) - peak) * reciprocal
                slope = weight * (self.dropped(slopes(key, query), key, query) - average)
                return [
                    slopes.put(key, query, slope),
                    self.scores.put(key, query, self.dropped(weight, key, query)),
                ]

            return [*map(Let, (peak, reciprocal, average)), *between("key", 0, self.key_count, one)]

        each_block = [
            *self.with_keys(_VALUE, grads, slopes.put),
            *self.each_query(weigh),
            *self.over_keys(_KEY, slopes, query_grads.add),
            *self._add_by_key(key_grads, slopes, flat_queries),
            *self._add_by_key(value_grads, self.scores, flat_grads),
        ]
        each_query_block = [
            *self.take_queries(_QUERY, self.scaled_queries, self.scale),
            *self.take_queries(_GRAD, grads),
            *self._copy_queries(_QUERY, flat_queries, self.scale),
            *self._copy_queries(_GRAD, flat_grads, 1),
            *self.cleared(query_grads),
            *self.each_key_block(each_block),
            *self.give_queries(
                flat_queries, lambda n, query: query_grads(n, query) * self.scale, self.features
            ),
        ]
        body = [
            *self.cleared(key_grads),
            *self.cleared(value_grads),
            *over([self.member, self.block], each_query_block),
            *self._give_keys(_KEY, key_grads),
            *self._give_keys(_VALUE, value_grads),
        ]
        blocks = dims.extent_of(self.member) * dims.extent_of(self.block)
        return self.launch([self.batch, self.group], body, self.work(5) * blocks)

    def _copy_queries(self, number: int, sheet: _Sheet, factor: float) -> Statements:
        def element(query: Dim, feature: Dim) -> Statements:
            inside = within(feature, self.node.operands[number].shape[3])
            return [
                sheet.put(query, feature, self.of_query(number, query, feature, inside) * factor)
            ]

        feature = dims.symbol("feature", sheet.pitch)
        return between(
            "query",
            0,
            self.query_count,
            lambda query: between(
                "feature", 0, sheet.pitch, lambda _: element(query, feature), self.lanes
            ),
        )

    def _add_by_key(self, sums: _Sheet, factors: _Sheet, by_query: _Sheet) -> Statements:
        """Add to the block's rows of `sums` those of `factors` times `by_query`."""
        width = self.feature_width(sums.pitch)
        tile = Tile.fitting(self.key_count, width, self.dtype, self.target)
        rows = dims.ceil_divide(self.key_count, tile.height) * tile.height

        def panel(number: Dim) -> Statements:
            return self.multiply(
                (rows, self.query_count, width),
                factors,
                lambda query, column: by_query(query, number * width + column),
                lambda key, column, x: sums.add(self.first_key + key, number * width + column, x),
            )

        # The last tile adds to the rows of later keys too, so its factors for those are zeros.
        panels = between("panel", 0, dims.floor_divide(sums.pitch, width), panel)
        return [*self.cleared(factors, self.key_count, rows), *panels]

    def _give_keys(self, number: int, sheet: _Sheet) -> Statements:
        result = self.node.results[number]

        def row(key: Dim) -> Statements:
            start = dims.ravel((self.batch, key, self.group, 0), result.shape)
            return between(
                "feature",
                0,
                result.shape[3],
                lambda n: [Store(self.buffer(result), start + n, sheet(key, n))],
                self.lanes,
            )

        return between("key", 0, self.keys, row)

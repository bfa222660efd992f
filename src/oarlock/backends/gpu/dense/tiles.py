"""A matrix product, a tile at a time through shared memory. Its operands are any functions."""

from collections.abc import Callable
from dataclasses import dataclass

from oarlock.backends.gpu.body import (
    ENOUGH_GROUPS,
    Launch,
    Statements,
    clamped,
    inside,
    power_of_two,
    repeated,
    split,
)
from oarlock.backends.gpu.dense.body import DenseBody
from oarlock.backends.gpu.driver import THREADS
from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim
from oarlock.compiler.patterns import Hints
from oarlock.loops.expressions import ALWAYS, Expr, apply, constant, load, select, within
from oarlock.loops.statements import Barrier, Buffer, Store, When

#: The threads along each side of a square group, and the results of one along each side.
_SIDE, _EACH = 16, 4
#: The bytes of the terms that each row and column of a tile has in shared memory at once.
_DEPTH_BYTES = 64
#: The fewest terms that are worth a part of their own.
_PART = 256


@dataclass(frozen=True)
class Factor:
    #: How many rows the left factor has, or columns the right.
    size: Dim
    #: `element(batch, row or column, term)`
    element: Callable[[Dim, Dim, Dim], Expr]
    #: Whether neighbouring terms are neighbours in memory.
    runs_along_terms: bool


def parts_for(results: Dim, terms: Dim, hint: Hints) -> int:
    """How many parts to sum the terms in, so that few results still fill the device."""
    tiles = -(-hint(results) // (_SIDE * _SIDE))
    return max(1, min(ENOUGH_GROUPS // (2 * tiles), hint(terms) // _PART))


def tiled_product(
    body: DenseBody,
    batches: Dim,
    left: Factor,
    right: Factor,
    terms: Dim,
    position: Callable[[Dim, Dim, Dim], Dim],
) -> Launch:
    """`position(batch, row, column)` is a result's place among those of its part.

    The first axis of the op's result is that of the parts.
    """
    parts, *shape = body.node.result.shape
    assert isinstance(parts, int)
    dtype, factors = body.dtype, (left, right)
    sizes = [body.hint(factor.size) for factor in factors]
    across = power_of_two(sizes[1], THREADS // power_of_two(sizes[0], _SIDE))
    sides = [power_of_two(sizes[0], THREADS // across), across]
    is_large = body.hint(batches) * parts * sizes[0] * sizes[1] >= ENOUGH_GROUPS * THREADS
    each = [
        _EACH if is_large and side <= _SIDE and size >= side * _EACH else 1
        for side, size in zip(sides, sizes, strict=True)
    ]
    spans = [side * count for side, count in zip(sides, each, strict=True)]
    depth = power_of_two(body.hint(terms), min(_SIDE, _DEPTH_BYTES // dtype.itemsize))
    threads = sides[0] * sides[1]

    grid = (
        parts,
        batches,
        *(dims.ceil_divide(x.size, n) for x, n in zip(factors, spans, strict=True)),
    )
    groups, thread = dims.product(grid), dims.symbol("thread", threads)
    named = dict(zip(("part", "batch", "row_tile", "column_tile"), grid, strict=True))
    statements, (part, batch, *tiles) = split(dims.symbol("group", groups), **named)
    seating, seats = split(thread, down=sides[0], across=sides[1])
    rounds = dims.ceil_divide(terms, depth * parts)
    # The odd width puts the terms of one row into different banks.
    shared = [body.new_shared(dtype, depth * (span + 1)) for span in spans]
    sums = body.new_scratch(dtype, each[0] * each[1])

    def fetch(side: int, first: Dim) -> Statements:
        factor, span = factors[side], spans[side]

        def one(turn: Dim) -> Statements:
            number = turn * threads + thread
            if factor.runs_along_terms:
                line, level = dims.unravel(number, (span, depth))
            else:
                level, line = dims.unravel(number, (depth, span))
            bind_line, own_line = clamped("line", tiles[side] * span + line, factor.size)
            bind_term, own_term = clamped("term", first + level, terms)
            element = factor.element(batch, own_line, own_term)
            is_term = within(first + level, terms)
            element = element if is_term is ALWAYS else select(is_term, element, 0)
            store = Store(shared[side], level * (span + 1) + line, element)
            return [When(within(number, depth * span), [bind_line, bind_term, store])]

        return repeated("turn", -(-depth * span // threads), one)

    def each_sum(action: Callable[[Dim, Dim, Dim], Statements]) -> Statements:
        """`action(place among the sums, row in the tile, column in the tile)`."""

        def one(i: Dim, j: Dim) -> Statements:
            return action(i * each[1] + j, i * sides[0] + seats[0], j * sides[1] + seats[1])

        return repeated("i", each[0], lambda i: repeated("j", each[1], lambda j: one(i, j)))

    def multiply(level: Dim) -> Statements:
        def add(place: Dim, *lines: Dim) -> Statements:
            triples = zip(shared, spans, lines, strict=True)
            a, b = (load(tile, level * (span + 1) + line) for tile, span, line in triples)
            return [_add_product(sums, place, a, b)]

        return each_sum(add)

    def one_round(number: Dim) -> Statements:
        first = (part * rounds + number) * depth
        fetched = [*fetch(0, first), *fetch(1, first), Barrier()]
        return [*fetched, *repeated("level", depth, multiply), Barrier()]

    def finish(place: Dim, row: Dim, column: Dim) -> Statements:
        def store(row: Dim, column: Dim) -> Statements:
            start = part * dims.product(shape)
            return body.finished(start + position(batch, row, column), load(sums, place))

        row, column = tiles[0] * spans[0] + row, tiles[1] * spans[1] + column
        return inside(
            "row",
            row,
            left.size,
            lambda i: inside("column", column, right.size, lambda j: store(i, j)),
        )

    statements += seating
    statements += each_sum(lambda place, *_: [Store(sums, place, constant(0, dtype))])
    statements += repeated("round", rounds, one_round) + each_sum(finish)
    return body.launch(groups, statements, threads)


def _add_product(sums: Buffer, place: Dim, a: Expr, b: Expr) -> Store:
    so_far = load(sums, place)
    return Store(
        sums, place, apply("fma", a, b, so_far) if a.dtype in dtypes.FLOATS else a * b + so_far
    )

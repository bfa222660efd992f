"""Puts cards in layers and routes their edges, in time that is linear in their number.

A layer is a run of neighbours in the order of running that do not depend on each other, so the
drawing reads from top to bottom as the graph runs. An edge that passes layers goes down a lane
beside its source's column.
"""

from collections.abc import Sequence
from typing import NamedTuple

WIDTH, HEIGHT, INPUT_HEIGHT = 288, 78, 40
_COLUMNS, _LANES, _LANE_WIDTH, _GAP = 3, 4, 7, 34
_GUTTER = _LANE_WIDTH * (_LANES + 1)
#: A line that passes more layers could not be followed by eye.
_LONGEST_EDGE = 24
#: The layers of a band. A browser lays out only the bands that are in view.
_BAND = 32


class Box(NamedTuple):
    x: int
    y: int
    height: int


class Edge(NamedTuple):
    source: int
    target: int
    #: An SVG path, or None if it is too long or no lane is free.
    path: str | None


class Layout(NamedTuple):
    boxes: list[Box]
    edges: list[Edge]
    width: int
    #: Where each band begins, and where the last one ends. None cuts a card.
    cuts: list[int]


def lay_out(sources: Sequence[Sequence[int]], heights: Sequence[int]) -> Layout:
    """For each card, `sources` has the earlier ones that it reads."""
    layers, columns = _places(sources)
    tallest = [0] * (layers[-1] + 1 if layers else 0)
    for layer, height in zip(layers, heights, strict=True):
        tallest[layer] = max(tallest[layer], height)
    tops = [_LANE_WIDTH]
    for height in tallest:
        tops.append(tops[-1] + height + _GAP)
    boxes = [
        Box(
            _GUTTER + column * (WIDTH + _GUTTER),
            tops[layer] + (tallest[layer] - height) // 2,
            height,
        )
        for layer, column, height in zip(layers, columns, heights, strict=True)
    ]
    readers: list[list[tuple[int, int]]] = [[] for _ in sources]
    for target, own in enumerate(sources):
        # Edges arrive side by side, in an order in which they do not cross.
        ordered = sorted(own, key=lambda n: (columns[n], layers[n] + 1 == layers[target], n))
        step = min(22, (WIDTH - 40) // max(1, len(own)))
        for place, source in enumerate(ordered):
            x = boxes[target].x + WIDTH // 2 + step * (2 * place + 1 - len(own)) // 2
            readers[source].append((target, x))
    edges: list[Edge] = []
    taken_until = [[0] * _LANES for _ in range(_COLUMNS)]
    for source, own_readers in enumerate(readers):
        box, layer, lanes = boxes[source], layers[source], taken_until[columns[source]]
        lane = next((n for n, until in enumerate(lanes) if until <= layer), None)
        middle, bottom, below = box.x + WIDTH // 2, box.y + box.height, tops[layer + 1] - _GAP
        for target, x in own_readers:
            top, end, path = tops[layers[target]], boxes[target].y, None
            if layers[target] == layer + 1:
                start = x if columns[target] == columns[source] else middle
                bend = below + _GAP // 2
                path = (
                    f"M{start} {bottom}V{below}C{start} {bend} {x} {bend - 6} {x} {top - 6}V{end}"
                )
            elif lane is not None and layers[target] - layer <= _LONGEST_EDGE:
                lanes[lane] = max(lanes[lane], layers[target])
                turn = top - 14 - 3 * ((lane + 2 * columns[source]) % 6)
                path = _detour(box, box.x - _LANE_WIDTH * (lane + 1), turn, x, end)
            edges.append(Edge(source, target, path))
    width = (max(columns, default=0) + 1) * (WIDTH + _GUTTER) + _GUTTER
    cuts = [top - _LANE_WIDTH for top in tops[:-1:_BAND]]
    return Layout(boxes, edges, width, [*cuts, max(0, tops[-1] - _GAP) + _LANE_WIDTH])


def _detour(box: Box, lane: int, turn: int, x: int, end: int) -> str:
    """Out of the left of `box`, down the lane, across at `turn`, and down to (`x`, `end`)."""
    way, leave = 1 if x > lane else -1, box.y + box.height - 14
    return (
        f"M{box.x} {leave}H{lane + 6}q-6 0 -6 6V{turn - 6}q0 6 {6 * way} 6"
        f"H{x - 6 * way}q{6 * way} 0 {6 * way} 6V{end}"
    )


def _places(sources: Sequence[Sequence[int]]) -> tuple[list[int], list[int]]:
    """Each card's layer and column. It stands below a source in the layer above, if it can."""
    layers: list[int] = []
    columns: list[int] = []
    layer, free = 0, set(range(_COLUMNS))
    for own in sources:
        if not free or any(layers[source] == layer for source in own):
            layer, free = layer + 1, set(range(_COLUMNS))
        wanted = min((columns[n] for n in own if layers[n] == layer - 1), default=0)
        column = min(free, key=lambda column: (abs(column - wanted), column))
        free.remove(column)
        layers.append(layer)
        columns.append(column)
    return layers, columns

"""The compiled versions of one segment, whose sizes and constants may change from call to call.

The first is compiled for exactly what it met. A size that then changes becomes unknown, and a
constant that changes becomes an input.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from oarlock.base import dtypes
from oarlock.base.errors import OarlockError
from oarlock.base.guards import SizeGuards
from oarlock.base.state import state
from oarlock.compiler.options import Options
from oarlock.core.tensor import Tensor
from oarlock.execute.executable import Executable
from oarlock.execute.plan import Sizes
from oarlock.ir.graph import Graph, Node, Value, key_of, rewrite
from oarlock.primitives.conversion import cast_p
from oarlock.primitives.movement import broadcast_p, reshape_p
from oarlock.primitives.sources import full_p
from oarlock.trace.capture import Capture
from oarlock.trace.widening import Measures, Widening, outline

#: The most versions of one segment that are kept, and the most sizes that a new one is fitted to.
MAX_VERSIONS = 16
_REMEMBERED_SIZES = 256


class Compiled(NamedTuple):
    """An executable, the constants that it takes after the inputs, and its unknown sizes."""

    executable: Executable
    constants: list[Tensor]
    sizes: Sizes


class Description(NamedTuple):
    """A segment's graph, split into what identifies it and what may change."""

    key: Hashable
    measures: Measures
    constants: list[Any]


def described(made: Capture, options: Options) -> Description:
    nodes = _constants(made.graph)
    values = [node.params["value"] for node in nodes]
    for node, value in zip(nodes, values, strict=True):
        node.params = {**node.params, "value": type(value)}
    shape, measures = outline(made.graph)
    for node, value in zip(nodes, values, strict=True):
        node.params["value"] = value
    key = (
        shape,
        tuple(made.taped_inputs),
        tuple(made.taped_results),
        tuple(made.hollow),
        options,
        made.device,
        *made.result_devices,
    )
    return Description(key, measures, values)


@dataclass
class _Version:
    executable: Executable
    measures: Measures
    #: None if it serves only those measures.
    widening: Widening | None

    def sizes_for(self, measures: Measures) -> Sizes | None:
        if self.widening is None:
            return {} if measures == self.measures else None
        return self.widening.sizes_for(measures)


class SegmentVersions:
    def __init__(self, first: Description) -> None:
        self._first_bits = list(map(key_of, first.constants))
        #: The numbers of the constants that have changed.
        self._changing: list[int] = []
        self._seen: list[Measures] = []
        self._versions: list[_Version] = []
        self._served: dict[Measures, tuple[Executable, Sizes]] = {}

    def find(self, given: Description) -> Compiled | None:
        if not self._changed(given).issubset(self._changing):
            return None
        if (found := self._served.get(given.measures)) is None:
            pairs = ((x.executable, x.sizes_for(given.measures)) for x in self._versions)
            if (
                found := next(((x, sizes) for x, sizes in pairs if sizes is not None), None)
            ) is None:
                return None
            if len(self._served) >= _REMEMBERED_SIZES:
                self._served.clear()
            self._served[given.measures] = found
        constants = [Tensor(np.array(given.constants[number])) for number in self._changing]
        return Compiled(found[0], constants, found[1])

    def _changed(self, given: Description) -> set[int]:
        pairs = enumerate(zip(given.constants, self._first_bits, strict=True))
        return {number for number, (value, bits) in pairs if key_of(value) != bits}

    def why_not(self, given: Description) -> str:
        """Why no version serves a graph."""
        if changed := self._changed(given).difference(self._changing):
            return f"a number has changed to {given.constants[min(changed)]}, and is now an input"
        pairs = zip(self._seen[-1], given.measures, strict=True)
        old, new = next((pair for pair in pairs if pair[0] != pair[1]), ("one value", "another"))
        return f"a size has changed from {old} to {new}, in a way that no version allows"

    def add(self, given: Description, made: Capture, options: Options) -> Compiled:
        """Compile a version that serves `made`."""
        if not (changed := self._changed(given)).issubset(self._changing):
            self._changing, self._versions, self._served = (
                sorted({*self._changing, *changed}),
                [],
                {},
            )
        others = [measures for measures in self._seen if measures != given.measures]
        self._seen = [*others[1 - MAX_VERSIONS :], given.measures]
        widening = Widening(self._seen) if others else None
        try:
            version = self._compile(made, options, widening)
        except (OarlockError, TypeError):
            if widening is None:
                raise
            version = None
        if version is None or version.sizes_for(given.measures) is None:
            version = self._compile(made, options, None)
        self._versions = [version, *self._versions[: MAX_VERSIONS - 1]]
        self._served.clear()
        found = self.find(given)
        assert found is not None
        return found

    def _compile(self, made: Capture, options: Options, widening: Widening | None) -> _Version:
        graph = made.graph if widening is None else widening.widened(made.graph)
        guards, constants = widening.guards if widening else SizeGuards(), _constants(graph)
        with state.using(guards=guards):
            graph = _with_inputs_for(graph, [constants[number] for number in self._changing])
        taped = made.taped_inputs + [False] * len(self._changing)
        made = replace(made, graph=graph, taped_inputs=taped)
        return _Version(Executable(made, guards, options), self._seen[-1], widening)


def _constants(graph: Graph) -> list[Node]:
    """The nodes whose numbers may become inputs."""

    def is_number(value: Any) -> bool:
        return type(value) is float or (type(value) is int and abs(value) < 2**53)

    return [node for node in graph.nodes if node.op is full_p and is_number(node.params["value"])]


def _with_inputs_for(graph: Graph, constants: list[Node]) -> Graph:
    """`graph` with one more 0-d float64 or int64 input in the place of each of `constants`."""
    numbers = {node: len(graph.inputs) + number for number, node in enumerate(constants)}
    wide = {float: dtypes.float64, int: dtypes.int64}
    extra = [Value((), wide[type(node.params["value"])]) for node in constants]

    def emit(new: Graph, node: Node, operands: list[Value]) -> Sequence[Value]:
        if node not in numbers:
            return new.add(node.op, operands, node.params, node.origin).results
        value, (shape, dtype) = new.inputs[numbers[node]], node.result.type
        steps: list[tuple[Any, dict[str, Any]]] = [
            (cast_p, {"dtype": dtype}),
            (reshape_p, {"shape": (1,) * len(shape)}),
            (broadcast_p, {"shape": shape}),
        ]
        for op, params in steps:
            value = new.add(op, [value], params, node.origin).result
        return [value]

    return rewrite(Graph(graph.inputs + extra, graph.nodes, graph.outputs), emit)

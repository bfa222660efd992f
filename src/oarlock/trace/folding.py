"""The elements of a traced value that constants and sizes alone decide, as `paddle.shape` gives."""

from collections.abc import Callable, Iterator
from typing import Any

from oarlock.autodiff.replay import interpret
from oarlock.base import dims
from oarlock.base.dtypes import Array
from oarlock.base.state import state
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import Graph, Value


def fold(
    graph: Graph, value: Value, known: dict[Value, Array], given: Callable[[Value], Array | None]
) -> Array | None:
    """The elements of `value`, if it comes only from `known` values and inputs that are `given`.

    The trace then holds only for the present values of the sizes that took part.
    """
    wanted, nodes = {value}, []
    for node in reversed(graph.nodes):
        if any(result in wanted and result not in known for result in node.results):
            if node.defined_size or any(type(part) is Graph for part in node.params.values()):
                return None
            nodes.append(node)
            wanted.update(node.operands)
    for source in wanted.intersection(graph.inputs):
        if (array := given(source)) is None:
            return None
        known[source] = array
    names = dims.names_in(size for node in nodes for size in _sizes_in(tuple(node.params.values())))
    if names and not (state.guards and state.guards.examples.keys() >= names):
        return None
    sizes = {name: state.guards.fix(dims.symbol(name)) for name in sorted(names)}
    inputs = [source for source in wanted if source in known]
    with state.using(trace=None, guards=None, grad_enabled=False):
        part = Graph(inputs, nodes[::-1], [value])
        (result,) = interpret(part, [Tensor(known[source]) for source in inputs], sizes)
    known[value] = result.refresh().value
    return known[value]


def _sizes_in(item: Any) -> Iterator[dims.Symbolic]:
    if type(item) is dims.Symbolic:
        yield item
    elif isinstance(item, tuple):
        for part in item:
            yield from _sizes_in(part)

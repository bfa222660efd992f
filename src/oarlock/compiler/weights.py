"""Takes out of a graph the work that depends on nothing but weights, to be done once and kept.

That is the packing of dense operands, and small results such as a batch norm's factors.
"""

from collections.abc import Collection

from oarlock.base import dims
from oarlock.core.primitive import Kind
from oarlock.ir.graph import Graph, Node, Value, detached, subgraph

#: Other results are kept only up to this many elements, so that memory is spent on packing alone.
_SMALL = 1 << 16


def take_out_weight_work(graph: Graph, weights: Collection[int]) -> tuple[Graph, list[Graph]]:
    """The graph with more inputs, and for each a graph that gives it from the inputs `weights`."""
    sources = {graph.inputs[number]: {graph.inputs[number]: None} for number in weights}
    for node in graph.nodes:
        if all(operand in sources for operand in node.operands) and _is_repeatable(node):
            found = {source: None for operand in node.operands for source in sources[operand]}
            sources.update(dict.fromkeys(node.results, found))

    kept: dict[Value, None] = {}
    for node in graph.nodes:
        for value in node.operands if node.results[0] not in sources else ():
            while value.node is not None and value.node.op.is_view:
                value = value.node.operands[0]
            if value.node is not None and sources.get(value) and _is_worth_keeping(value.node):
                kept[value] = None
    # What is kept must not become an output, or a write to that would change it.
    outputs = [value for value in graph.outputs if value in sources]
    for node in subgraph(graph, graph.inputs, outputs).nodes:
        for value in node.results:
            kept.pop(value, None)
    recipes = [subgraph(graph, list(sources[value]), [value]) for value in kept]
    return detached(subgraph(graph, [*graph.inputs, *kept], graph.outputs)), recipes


def _is_repeatable(node: Node) -> bool:
    """Whether `node` is in a kernel, cannot fail, and is the same whatever the unknown sizes."""
    parts = [part for value in (*node.operands, *node.results) for part in value.shape]
    for param in node.params.values():
        parts += param if isinstance(param, tuple) else [param]
    return node.op.kind is not Kind.HOST and not node.op.may_fail and not dims.names_in(parts)


def _is_worth_keeping(node: Node) -> bool:
    return node.op.is_packing or dims.product(node.results[0].shape) <= _SMALL

"""Splits a graph that computes results and their gradients into its forward and backward halves."""

from collections.abc import Sequence

from oarlock.base import dims
from oarlock.compiler.costs import cost_of
from oarlock.compiler.patterns import Hints
from oarlock.core.primitive import Kind
from oarlock.ir.graph import Graph, Node, Value, detached, subgraph
from oarlock.primitives.sources import full_p

#: Saving a value costs a write and a read, so recomputing it may read this many times its size.
_READ_ALLOWANCE = 2
#: The most arithmetic for each element that is cheaper than saving the element.
_RECOMPUTE_LIMIT = 80


def split(joint: Graph, seed_count: int, result_count: int, hint: Hints) -> tuple[Graph, Graph]:
    """`joint` maps inputs and then seeds to results and then gradients.

    The forward half returns the results and then the values that it saves. The backward half maps
    those values and then the seeds to the gradients, and recomputes what is cheap.
    """
    first_seed = len(joint.inputs) - seed_count
    inputs, seeds = joint.inputs[:first_seed], joint.inputs[first_seed:]
    results, grads = joint.outputs[:result_count], joint.outputs[result_count:]
    forward = subgraph(joint, inputs, results)

    def read_of(kept: Sequence[Value]) -> list[Value]:
        nodes = subgraph(joint, [*kept, *seeds], grads).nodes
        used = {operand for node in nodes for operand in node.operands}.union(grads)
        return [value for value in kept if value in used]

    kept, sources = _worth_keeping(forward, hint)
    # What a dense kernel reads is in memory anyway. It is saved if that spares one of its sources.
    written = [value for value in _dense_operands(forward) if value not in sources[value]]
    needed = {*read_of([*kept, *written]), *inputs}
    saved = read_of([*kept, *(value for value in written if not needed >= sources[value])])
    backward = subgraph(joint, [*saved, *seeds], grads)
    return detached(subgraph(joint, inputs, [*results, *saved])), detached(backward)


def _dense_operands(graph: Graph) -> list[Value]:
    """What lies behind the views that dense nodes read."""
    found: dict[Value, None] = {}
    for node in graph.nodes:
        for value in node.operands if node.op.kind is Kind.DENSE else ():
            while value.node is not None and value.node.op.is_view:
                value = value.node.operands[0]
            if value.node is not None and value.node.operands and not value.node.op.is_packing:
                found[value] = None
    return list(found)


def _worth_keeping(
    forward: Graph, hint: Hints
) -> tuple[list[Value], dict[Value, frozenset[Value]]]:
    """The values too costly to recompute, and for every value those of them that it comes from."""

    def size(value: Value) -> int:
        return hint(dims.product(value.shape)) * value.dtype.itemsize

    kept, results = list(forward.inputs), set(forward.outputs)
    # For each value: the kept values that it comes from, and the cost of getting there.
    recipes = {value: (frozenset({value}), 0) for value in kept}
    for node in forward.nodes:
        sources = frozenset().union(*(recipes[operand][0] for operand in node.operands))
        cost = cost_of(node) + sum(recipes[operand][1] for operand in set(node.operands))
        for value in node.results:
            is_cheap = (
                node.op.kind in (Kind.ELEMENTWISE, Kind.INDEXED)
                and value not in results
                and cost <= _RECOMPUTE_LIMIT
                and sum(map(size, sources)) < (_READ_ALLOWANCE + 0.5) * size(value)
            )
            if is_cheap or node.op.is_view or node.op.is_packing or not node.operands:
                recipes[value] = sources, cost
            else:
                kept.append(value)
                recipes[value] = frozenset({value}), 0
    return kept, {value: sources for value, (sources, _) in recipes.items()}


def specialize_backward(backward: Graph, seeded: Sequence[bool], needed: Sequence[bool]) -> Graph:
    """The backward half for a pass that has only some seeds and needs only some gradients.

    Whatever only absent seeds lead to is zero, even where eager arithmetic on a zero gives NaN.
    A gradient that they alone lead to is left out: see `reached_gradients`.
    """
    absent = _only_from_absent_seeds(backward, seeded)
    first_seed = len(backward.inputs) - len(seeded)
    outputs = [v for v, wanted in zip(backward.outputs, needed, strict=True) if wanted]
    graph = Graph()
    renamed = {v: graph.add_input(v.type) for v in backward.inputs if v not in absent}
    assert len(graph.inputs) == first_seed + sum(seeded)

    def lookup(value: Value, origin: str) -> Value:
        if value not in renamed:
            params = {"shape": value.shape, "value": 0, "dtype": value.dtype}
            renamed[value] = graph.add(full_p, [], params, origin).result
        return renamed[value]

    for node in backward.nodes:
        if node.results[0] not in absent:
            operands = [lookup(operand, node.origin) for operand in node.operands]
            copied: Node = graph.add(node.op, operands, node.params, node.origin)
            renamed.update(zip(node.results, copied.results, strict=True))
    return subgraph(graph, graph.inputs, [renamed[v] for v in outputs if v not in absent])


def reached_gradients(backward: Graph, seeded: Sequence[bool]) -> list[bool]:
    """For each gradient, whether it is more than the zero that absent seeds give."""
    absent = _only_from_absent_seeds(backward, seeded)
    return [value not in absent for value in backward.outputs]


def _only_from_absent_seeds(backward: Graph, seeded: Sequence[bool]) -> set[Value]:
    seeds = backward.inputs[len(backward.inputs) - len(seeded) :]
    present = {seed for seed, is_seeded in zip(seeds, seeded, strict=True) if is_seeded}
    absent = set(seeds) - present
    for node in backward.nodes:
        if not present.isdisjoint(node.operands):
            present.update(node.results)
        elif not absent.isdisjoint(node.operands):
            absent.update(node.results)
    return absent

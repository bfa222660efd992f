"""Splits a graph that computes results and their gradients into its forward and backward halves."""

from oarlock.base import dims, dtypes
from oarlock.compiler.costs import cost_of
from oarlock.compiler.fusion import FAR_APART
from oarlock.compiler.marks import has_marks, marked_values, without_marks
from oarlock.compiler.patterns import Hints
from oarlock.core.primitive import Kind
from oarlock.ir.graph import Graph, Node, Value, detached, subgraph
from oarlock.primitives.movement import broadcast_p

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
    kept = _kept(joint, forward, seeds, grads, hint)
    saved = _read_of(joint, kept, seeds, grads)
    repeated = set(forward.nodes)
    if has_marks(forward.nodes):
        # Among them is work that only the backward half uses. It would have all repeated at once.
        repeated.update(joint.nodes[: joint.nodes.index(forward.nodes[-1])])
    # Cut at `saved` alone, it would repeat the nodes that find sizes, whose operands are not saved.
    nodes = subgraph(joint, [*kept, *seeds], grads).nodes
    backward = _just_in_time(Graph([*saved, *seeds], nodes, list(grads)), repeated)
    return detached(subgraph(joint, inputs, [*results, *saved])), detached(backward)


def recompute(graph: Graph, hint: Hints) -> Graph:
    """The pass that makes the choices of `split` for a deep graph with its backward pass inside."""
    cut = next((n for n, node in enumerate(graph.nodes) if node.origin.endswith("_grad")), 0)
    early = graph.nodes[:cut]
    if sum(node.op.kind is Kind.DENSE for node in early) <= FAR_APART and not has_marks(early):
        return without_marks(graph)
    ready = {*graph.inputs, *(value for node in early for value in node.results)}
    results = [value for value in graph.outputs if value in ready]
    others = [value for value in graph.outputs if value not in ready]
    kept = _kept(graph, Graph(graph.inputs, early, results), [], others, hint)
    whole, renamed = Graph(graph.inputs, list(early)), {value: value for value in kept}
    for node in _just_in_time(subgraph(graph, kept, others), set(early)).nodes:
        again = whole.add(node.op, [renamed[x] for x in node.operands], node.params, node.origin)
        renamed.update(zip(node.results, again.results, strict=True))
    outputs = [x if x in ready else renamed[x] for x in graph.outputs]
    return without_marks(subgraph(whole, graph.inputs, outputs))


def _read_of(
    joint: Graph, kept: list[Value], seeds: list[Value], grads: list[Value]
) -> list[Value]:
    """Those of `kept` that the backward half reads."""
    nodes = subgraph(joint, [*kept, *seeds], grads).nodes
    used = {operand for node in nodes for operand in node.operands}.union(grads)
    return [value for value in kept if value in used]


def _kept(
    joint: Graph, forward: Graph, seeds: list[Value], grads: list[Value], hint: Hints
) -> list[Value]:
    """The values of the forward half that the backward half may read, and never repeats."""
    kept, sources = _worth_keeping(forward, hint)
    # What a dense kernel reads is in memory anyway, and a mask takes little. Either is kept if that
    # spares one of its sources.
    masks = (x for node in forward.nodes for x in node.results if _is_mask(x))
    written = [x for x in dict.fromkeys([*_dense_operands(forward), *masks]) if x not in sources[x]]
    needed = {*_read_of(joint, kept + written, seeds, grads), *forward.inputs}
    kept += [value for value in written if not needed >= sources[value]]
    dropped = marked_values(forward)
    return [value for value in kept if value not in dropped]


def _just_in_time(backward: Graph, repeated: set[Node]) -> Graph:
    """`backward` with each of the `repeated` nodes put off until its result is needed."""
    stack = sorted(backward.nodes, key=lambda node: node in repeated and not node.defined_size)[
        ::-1
    ]
    given, ordered = set(backward.inputs), dict[Node, None]()
    while stack:
        sources = [x.node for x in stack[-1].operands if x not in given and x.node not in ordered]
        if sources:
            stack += filter(None, reversed(sources))
        else:
            ordered[stack.pop()] = None
    return Graph(backward.inputs, list(ordered), backward.outputs)


def _is_mask(value: Value) -> bool:
    return (
        value.dtype == dtypes.bool_
        and value.node is not None
        and value.node.op.kind is Kind.ELEMENTWISE
    )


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
        return hint(dims.product(value.shape)) * (4 if _is_mask(value) else value.dtype.itemsize)

    kept, results = list(forward.inputs), set(forward.outputs)
    # For each value: the kept values that it comes from, and the cost of getting there.
    recipes = {value: (frozenset({value}), 0) for value in kept}
    # What is broadcast is small, and its cost is no reason to keep the large things made from it.
    spread = {node.operands[0] for node in forward.nodes if node.op is broadcast_p}
    for node in forward.nodes:
        sources = frozenset().union(*(recipes[operand][0] for operand in node.operands))
        cost = cost_of(node) + sum(recipes[operand][1] for operand in set(node.operands))
        for value in node.results:
            is_cheap = (
                node.op.kind in (Kind.ELEMENTWISE, Kind.INDEXED)
                and value not in results
                and value not in spread
                and cost <= _RECOMPUTE_LIMIT
                and sum(map(size, sources)) < (_READ_ALLOWANCE + 0.5) * size(value)
            )
            if is_cheap or node.op.is_view or node.op.is_packing or not node.operands:
                recipes[value] = sources, cost
            else:
                kept.append(value)
                recipes[value] = frozenset({value}), 0
    return kept, {value: sources for value, (sources, _) in recipes.items()}

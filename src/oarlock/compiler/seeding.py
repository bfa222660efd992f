"""Cuts a backward graph down to the seeds that a pass has, and the gradients that it needs."""

from collections.abc import Sequence

from oarlock.ir.graph import Graph, Node, Value, subgraph
from oarlock.primitives.presence import is_seeded_p
from oarlock.primitives.sources import full_p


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

    def lookup(value: Value, origin: str, otherwise: int = 0) -> Value:
        if value not in renamed:
            params = {"shape": value.shape, "value": otherwise, "dtype": value.dtype}
            renamed[value] = graph.add(full_p, [], params, origin).result
        return renamed[value]

    for node in backward.nodes:
        if node.op is is_seeded_p:
            lookup(node.result, node.origin, int(node.result not in absent))
        elif node.results[0] not in absent:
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

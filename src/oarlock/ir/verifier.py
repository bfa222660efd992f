"""Checks that a graph is well formed. A failure is a bug in the pass that made the graph."""

from oarlock.base.errors import OarlockError
from oarlock.ir.graph import Graph


class MalformedGraphError(AssertionError):
    pass


def verify(graph: Graph) -> None:
    """Every value is defined once, before its uses, with the type that its operator gives."""
    defined = set(graph.inputs)
    if len(defined) != len(graph.inputs):
        raise MalformedGraphError("An input is listed twice.")
    for position, node in enumerate(graph.nodes):
        where = f"Node {position} ({node.op.name})"
        if not defined.issuperset(node.operands):
            raise MalformedGraphError(f"{where} uses a value before it is defined.")
        if any(result in defined or result.node is not node for result in node.results):
            raise MalformedGraphError(f"{where} defines a value that is not its own.")
        try:
            expected = node.op.result_types([value.type for value in node.operands], node.params)
        except OarlockError as error:
            raise MalformedGraphError(f"{where} breaks its type rule: {error}") from error
        found = [result.type for result in node.results]
        if found != list(expected):
            raise MalformedGraphError(f"{where} has the types {found} instead of {expected}.")
        for region in node.params.values():
            if isinstance(region, Graph):
                verify(region)
        defined.update(node.results)
    if not defined.issuperset(graph.outputs):
        raise MalformedGraphError("An output is never defined.")

"""Graphs as text."""

from collections.abc import Iterable, Iterator

from oarlock.ir.graph import Graph, Value


def show_graph(graph: Graph) -> str:
    """One line for each node, with regions indented under it."""
    return "\n".join(_lines(graph, "graph", {}))


def _lines(graph: Graph, title: str, names: dict[Value, str]) -> Iterator[str]:
    def define(values: Iterable[Value]) -> str:
        return ", ".join(f"{names.setdefault(v, f'%{len(names)}')}: {v.type}" for v in values)

    yield f"{title}({define(graph.inputs)}):"
    for node in graph.nodes:
        regions = {name: part for name, part in node.params.items() if isinstance(part, Graph)}
        arguments = [names[operand] for operand in node.operands]
        arguments += [f"{name}={part}" for name, part in node.params.items() if name not in regions]
        comment = f"  # {node.origin}" if node.origin not in ("", node.op.name) else ""
        yield f"  {define(node.results)} = {node.op.name}({', '.join(arguments)}){comment}"
        for name, region in regions.items():
            yield from (f"    {line}" for line in _lines(region, name, names))
    yield f"  return {', '.join(names[value] for value in graph.outputs)}"

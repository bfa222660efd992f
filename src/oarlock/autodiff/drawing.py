"""The tape as a Graphviz graph."""

import json
from collections.abc import Sequence

from oarlock.core.tensor import Tensor


def to_dot(outputs: Sequence[Tensor]) -> str:
    """The nodes that a backward pass from `outputs` can reach, with arrows the way that it goes."""
    stack = list(dict.fromkeys(x.node for x in outputs if x.refresh().requires_grad))
    seen, lines = set(stack), []
    while stack:
        node = stack.pop()
        lines.append(f"  n{node.age} [label={json.dumps(node.name, ensure_ascii=False)}];\n")
        for earlier, _ in filter(None, node.edges):
            lines.append(f"  n{node.age} -> n{earlier.age};\n")
            if earlier not in seen:
                seen.add(earlier)
                stack.append(earlier)
    return f"digraph backward {{\n{''.join(lines)}}}\n"

"""Gradients of a function that was not taped op by op, found by running it again."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oarlock.autodiff.backward import as_found, fresh_leaf, gradients
from oarlock.base.dims import Dim
from oarlock.base.state import state
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import Graph, with_sizes
from oarlock.primitives.conversion import copy


def interpret(
    graph: Graph, inputs: Sequence[Tensor], sizes: Mapping[str, Dim] | None = None
) -> list[Tensor]:
    """Apply each node of `graph` to tensors, so that the tape or a tracer sees every op."""
    # A size that a loop's body finds may be another in each turn.
    inner = _found_in_regions(graph) if sizes else set()
    known: dict[str, Any] = {name: x for name, x in (sizes or {}).items() if name not in inner}
    tensors = dict(zip(graph.inputs, inputs, strict=True))
    for node in graph.nodes:
        operands = [tensors[operand] for operand in node.operands]
        with state.using(origin=state.origin or ("" if state.trace is None else node.origin)):
            results = node.op.replay(operands, with_sizes(node.params, known))
        tensors.update(zip(node.results, results, strict=True))
        if node.defined_size:
            known[node.defined_size] = results[0].shape[0]
    return [tensors[value] for value in graph.outputs]


def _found_in_regions(graph: Graph) -> set[str | None]:
    found = set()
    for node in graph.nodes:
        for region in node.params.values():
            if isinstance(region, Graph):
                found |= {x.defined_size for x in region.nodes} | _found_in_regions(region)
    return found


def pull_back(
    function: Callable[..., Sequence[Tensor]],
    operands: Sequence[Tensor],
    grads: Sequence[Any],
    needed: Sequence[bool],
    keeps_conditionals: bool = False,
) -> list[Any]:
    """The gradients of the needed operands of `function`, given those of its results."""
    create_graph = state.grad_enabled
    with state.using(grad_enabled=True):
        # Each operand gets a node of its own, as one may be the same as another, or come from it.
        own = [
            (copy(x) if create_graph and x.requires_grad else fresh_leaf(x)) if is_needed else x
            for x, is_needed in zip(operands, needed, strict=True)
        ]
        results = function(*own)
    outputs = [result for result, grad in zip(results, grads, strict=True) if grad]
    seeds = [grad for grad in grads if grad]
    wanted = [x for x, is_needed in zip(own, needed, strict=True) if is_needed]
    found = iter(
        as_found(outputs, seeds, wanted, create_graph)
        if keeps_conditionals
        else gradients(outputs, seeds, wanted, create_graph=create_graph, retain_graph=create_graph)
    )
    return [next(found) if is_needed else None for is_needed in needed]

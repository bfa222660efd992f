"""A branch whose course depends on a tensor: its node, its gradient, and how it is recorded."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.base.errors import ArgumentError
from oarlock.base.state import state
from oarlock.core.tensor import Tensor
from oarlock.core.writes import write
from oarlock.ir.graph import TensorType, Value, subgraph
from oarlock.primitives.presence import Conditional, is_present
from oarlock.runtime.device_arrays import device_among
from oarlock.trace import aliases
from oarlock.trace.flow import (
    Flow,
    Tensors,
    check_condition,
    differentiable_sources,
    elements_of,
    is_source_of_others,
    pulled_back,
    whole_gradient,
)
from oarlock.trace.regions import Region, has_new_history, link_results, require_separate


class _Cond(Flow):
    """The first operand chooses the region that the others go to."""

    name = "cond"

    def result_types(self, types: list[TensorType], params: dict[str, Any]) -> Sequence[TensorType]:
        first, second = ([v.type for v in params[name].outputs] for name in ("then", "otherwise"))
        if first != second:
            shown = (", ".join(map(str, branch)) or "nothing" for branch in (first, second))
            raise ArgumentError(f"the branches must give alike, but give {' and '.join(shown)}.")
        return first

    def result_devices(self, params: dict[str, Any]) -> Sequence[Any]:
        pairs = zip(params["then"].outputs, params["otherwise"].outputs, strict=True)
        return list(map(device_among, pairs))

    def steer(self, operands: list[Any], holds: Any, **params: Any) -> Any:
        return params["then" if holds(operands[0]) else "otherwise"](operands[1:])

    def gradient(
        self, operands: Tensors, grads: Sequence[Any], needed: Sequence[bool], **params: Any
    ) -> Sequence[Any]:
        graphs = params["then"], params["otherwise"]
        seeded = [number for number, grad in enumerate(grads) if grad]
        reached = set().union(*(differentiable_sources(graph, seeded) for graph in graphs))
        flowing = [wanted and number in reached for number, wanted in enumerate(needed[1:])]
        branches = [
            functools.partial(pulled_back, graph, operands[1:], grads, flowing) for graph in graphs
        ]
        wanted = list(itertools.compress(operands[1:], flowing))
        found = iter(chosen_gradients(operands[0], branches, wanted))
        return [None, *(next(found) if flows else None for flows in flowing)]

    def gradient_at(
        self, index: int, operands: Tensors, grads: Sequence[Any], **params: Any
    ) -> Any:
        graphs = params["then"], params["otherwise"]
        if not any(is_source_of_others(graph, index, grads) for graph in graphs):
            return grads[index]
        branches = [
            functools.partial(whole_gradient, graph, operands[1:], grads, index) for graph in graphs
        ]
        return chosen_gradients(operands[0], branches, [graphs[0].outputs[index].type])[0]


def chosen_gradients(
    condition: Tensor, branches: Sequence[Callable[[], list[Any]]], likes: Sequence[Any]
) -> list[Any]:
    """`cond`, for branches that give gradients, any of which may be absent."""
    regions, sides, given = [Region(), Region()], [], []
    for region, branch in zip(regions, branches, strict=True):
        with region.entered():
            sides.append(branch())
    # A gradient that is there whichever way the branches go needs no flag.
    are_sure = [type(a) is type(b) is Tensor for a, b in zip(*sides, strict=True)]
    for region, side in zip(regions, sides, strict=True):
        with region.entered():
            flags = [is_present(x) for x, sure in zip(side, are_sure, strict=True) if not sure]
            given.append([*map(elements_of, side, likes), *flags])
    results = record_branches(condition, regions, given)
    rest = iter(results[len(likes) :])
    pairs = zip(results, are_sure, strict=False)
    return [grad if is_sure else Conditional(grad, (next(rest),)) for grad, is_sure in pairs]


_COND = _Cond()


def record_branches(
    condition: Tensor, regions: Sequence[Region], given: Sequence[Tensors]
) -> Tensors:
    """Add a node that gives the first region's results if `condition` holds, or the second's."""
    check_condition(condition)
    sides = [
        [region.localize(tensor).refresh() for tensor in tensors]
        for region, tensors in zip(regions, given, strict=True)
    ]
    entries = [entry for region in regions for entry in region.inputs]
    captured: dict[int, Any] = {id(entry.captured): entry.captured for entry in entries}
    written = {id(entry.captured): entry.captured for entry in entries if entry.is_written}
    taped = {id(entry.captured) for entry in entries if has_new_history(entry)}
    require_separate(
        [key in written for key in captured],
        [aliases.family(state.trace, tensor) for tensor in captured.values()],
    )
    pairs = list(zip(*sides, strict=True))
    storages = [regions[0].outer_storages(a) | regions[1].outer_storages(b) for a, b in pairs]

    params = {}
    for name, region, side in zip(("then", "otherwise"), regions, sides, strict=True):
        inputs = [region.localize(tensor) for tensor in captured.values()]
        values: list[Value] = [region.input_of[x.own_storage()].value for x in inputs]
        graph = region.close([*side, *(captured[key] for key in written)])
        params[name] = subgraph(graph, values, graph.outputs)
    results = _COND.replay([condition, *captured.values()], params)
    for result, (a, b) in zip(results, pairs, strict=False):
        result.requires_grad &= a.requires_grad or b.requires_grad
    for key, result in zip(written, results[len(pairs) :], strict=True):
        with state.using(grad_enabled=state.grad_enabled and key in taped):
            write(captured[key], result)
            if state.grad_enabled and result.requires_grad and captured[key].base is None:
                # The other results may come from this one.
                captured[key].take_history(result)
    link_results(results[: len(pairs)], storages, [False] * len(pairs))
    return results[: len(pairs)]

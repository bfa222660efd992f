"""A loop whose course depends on a tensor: its node, its gradient, and how it is recorded."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from oarlock.base.errors import ArgumentError
from oarlock.base.state import state
from oarlock.core.tensor import Tensor, current
from oarlock.core.writes import write
from oarlock.ir.graph import Graph, TensorType, subgraph
from oarlock.primitives.presence import Conditional, is_present, settled
from oarlock.primitives.sources import zeros
from oarlock.trace import aliases
from oarlock.trace.branches import chosen_gradients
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


def _loop_sources(body: Graph, variables: Iterable[int]) -> set[int]:
    """The same for any number of iterations, zero included."""
    reached, found = set[int](), set(variables)
    while found:
        reached |= found
        carried = [number for number in found if number < len(body.outputs)]
        found = differentiable_sources(body, carried) - reached
    return reached


class _While(Flow):
    """`body` gives new values for the first operands, for as long as the very first holds."""

    name = "while"

    def result_types(self, types: list[TensorType], params: dict[str, Any]) -> Sequence[TensorType]:
        after = [value.type for value in params["body"].outputs]
        for old, new in zip(types, after, strict=False):
            if old != new:
                raise ArgumentError(
                    f"a loop variable must keep its type, but one goes from {old} to {new}."
                )
        return after

    def result_devices(self, params: dict[str, Any]) -> Sequence[Any]:
        return [value.device for value in params["body"].outputs]

    def steer(self, operands: list[Any], holds: Any, **params: Any) -> Any:
        carried = params["carried"]
        while holds(operands[0]):
            operands = [*params["body"](operands), *operands[carried:]]
        return operands[:carried]

    def gradient(
        self, operands: Tensors, grads: Sequence[Any], needed: Sequence[bool], **params: Any
    ) -> Sequence[Any]:
        carried = params["carried"]
        reached = _loop_sources(params["body"], [n for n, grad in enumerate(grads) if grad])
        numbers = [n for n in sorted(reached) if n < carried or needed[n]]
        flowing = [number in numbers for number in range(len(operands))]

        def by_number(pairs: Tensors) -> dict[int, Conditional]:
            """Each gradient is carried as its elements and its flag."""
            triples = zip(numbers, pairs[::2], pairs[1::2], strict=True)
            return {number: Conditional(grad, (flag,)) for number, grad, flag in triples}

        def step_back(*given: Tensor) -> Tensors:
            """From the operands of one iteration and the gradients after it to those before it."""
            inputs, later = given[: len(operands)], by_number(given[len(operands) :])
            seeds = [later.get(number) for number in range(carried)]
            earlier, pairs = pulled_back(params["body"], inputs, seeds, flowing), list[Tensor]()
            for n, grad in zip(numbers, earlier, strict=True):
                if n < carried:
                    pairs += elements_of(grad, inputs[n]), is_present(grad)
                else:
                    total = later[n].tensor + (settled(grad) or zeros(inputs[n]))
                    pairs += total, is_present(grad) | is_present(later[n])
            return pairs

        seeds: list[Tensor] = []
        for n in numbers:
            grad = grads[n] if n < carried else None
            seeds += elements_of(grad, operands[n]), is_present(grad)
        back = state.trace.region(step_back, [x.type for x in (*operands, *seeds)])
        found = _WHILE_GRADIENT.replay(
            [*operands, *seeds], {**params, "back": back, "seeds": len(seeds)}
        )
        return list(map(by_number(found).get, range(len(operands))))

    def gradient_at(
        self, index: int, operands: Tensors, grads: Sequence[Any], **params: Any
    ) -> Any:
        body = params["body"]
        if not is_source_of_others(body, index, grads):
            return grads[index]

        def through_last_turn() -> list[Any]:
            last = [*_LAST_TURN.replay([*operands], params), *operands[params["carried"] :]]
            return whole_gradient(body, last, grads, index)

        branches = [through_last_turn, lambda: [grads[index]]]
        return chosen_gradients(operands[0], branches, [body.outputs[index].type])[0]


class _LastTurn(_While):
    """Runs a loop again, and gives its variables as they were before the last iteration."""

    name = "last_turn"

    def steer(self, operands: list[Any], holds: Any, **params: Any) -> Any:
        carried, last = params["carried"], operands
        while holds(operands[0]):
            last, operands = operands, [*params["body"](operands), *operands[carried:]]
        return last[:carried]

    gradient, gradient_at = Flow.gradient, Flow.gradient_at


class _WhileGradient(Flow):
    """Runs a loop again, keeping each iteration's operands, and then goes back through them."""

    name = "while_gradient"

    def result_types(self, types: list[TensorType], params: dict[str, Any]) -> Sequence[TensorType]:
        return types[-params["seeds"] :]

    def steer(self, operands: list[Any], holds: Any, **params: Any) -> Any:
        operands, grads = operands[: -params["seeds"]], operands[-params["seeds"] :]
        history = []
        while holds(operands[0]):
            history.append(operands)
            operands = [*params["body"](operands), *operands[params["carried"] :]]
        while history:
            grads = params["back"]([*history.pop(), *grads])
        return grads


_WHILE, _LAST_TURN, _WHILE_GRADIENT = _While(), _LastTurn(), _WhileGradient()


def record_loop(body: Region, start: Tensors, after: Tensors) -> Tensors:
    """Add a loop to the present trace. It goes on while the first of its variables holds."""
    check_condition(start[0])
    count, start = len(start), [current(tensor) for tensor in start]
    after = [body.localize(tensor) for tensor in after]
    # A tensor from outside that the body writes to is one more loop variable.
    outside = sorted(body.inputs[count:], key=lambda entry: not entry.is_written)
    written = [entry for entry in outside if entry.is_written]
    entries = body.inputs[:count] + outside
    operands: list[Any] = [*start, *(entry.captured for entry in outside)]

    storages = [aliases.family(state.trace, operand) for operand in operands]
    following = [body.outer_storages(tensor) for tensor in after]
    numbers = {variable.own_storage(): number for number, variable in enumerate(body.variables)}
    size = -1
    while size < (size := sum(map(len, storages))):
        for own, sources in zip(storages, following, strict=False):
            own.update(*(storages[numbers[s]] if s in numbers else {s} for s in sources))
    is_written = [entry.is_written for entry in entries]
    require_separate(is_written, storages)

    graph = body.close([*after, *(entry.stand_in for entry in written)])
    graph = subgraph(graph, [entry.value for entry in entries], graph.outputs)
    results = _WHILE.replay(operands, {"body": graph, "carried": len(graph.outputs)})
    for number, result in enumerate(results):
        if result.requires_grad:
            result.requires_grad = any(
                operands[source].requires_grad for source in _loop_sources(graph, [number])
            )
    for entry, target, result in zip(written, operands[count:], results[count:], strict=False):
        with state.using(grad_enabled=state.grad_enabled and has_new_history(entry)):
            write(target, result)
    link_results(results[:count], storages, is_written)
    return results[:count]

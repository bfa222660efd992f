"""Loops and branches whose course depends on a tensor. In a graph, each is a node with regions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.autodiff.replay import interpret, pull_back
from oarlock.base import dims, dtypes
from oarlock.base.errors import ArgumentError, TraceError
from oarlock.base.state import state
from oarlock.core.primitive import Operator
from oarlock.core.tape import Gradients, Saved, TapeNode, attach, edges_of
from oarlock.core.tensor import Tensor, current, read
from oarlock.core.writes import share, write
from oarlock.ir.graph import Graph, TensorType, subgraph
from oarlock.primitives.conversion import copy
from oarlock.primitives.sources import zeros
from oarlock.trace.recorder import Recorder

Tensors = Sequence[Tensor]
_CONDITION = "Python needs the value of a condition"


def truth(condition: Tensor) -> bool:
    _check_condition(condition)
    return bool(read(condition, _CONDITION).item())


def _check_condition(condition: Tensor) -> None:
    if dims.product(condition.shape) != 1:
        raise ArgumentError(f"a condition must have one element, but it is {condition.type}.")


def is_recorded() -> bool:
    """Whether control flow must go into a graph, because Python cannot follow it."""
    return state.trace is not None and not state.trace.try_interrupt(_CONDITION)


class _Flow(Operator):
    """An operator that steers regions. `steer` does so alike for arrays and for tensors."""

    def steer(self, operands: list[Any], holds: Callable[[Any], bool], **params: Any) -> Any:
        raise NotImplementedError

    def gradient(
        self, operands: Tensors, grads: Tensors, needed: Sequence[bool], **params: Any
    ) -> Tensors:
        """The gradients of the needed operands, inside a trace."""
        raise TraceError(
            "A loop can be differentiated twice only from outside the compiled function."
        )

    def run(self, arrays: list[Any], params: dict[str, Any]) -> Sequence[Any]:
        return self.steer(arrays, lambda array: bool(array.item()), **params)

    def replay(self, operands: list[Tensor], params: dict[str, Any]) -> Tensors:
        if state.trace is None:
            callables = {
                name: functools.partial(interpret, part) if isinstance(part, Graph) else part
                for name, part in params.items()
            }
            return self.steer(operands, truth, **callables)
        operands = [current(operand) for operand in operands]
        results = state.trace.record(self, operands, params)
        if state.grad_enabled and any(operand.requires_grad for operand in operands):
            _FlowNode(self, operands, params, results)
        return results


class _FlowNode(TapeNode):
    __slots__ = ("flow", "params", "types")

    name = "control flow"

    def __init__(self, flow: _Flow, operands: Tensors, params: Any, results: Tensors) -> None:
        super().__init__(edges_of(operands), len(results))
        self.flow, self.params, self.types = flow, params, [result.type for result in results]
        self.saved = {number: Saved(share(operand)) for number, operand in enumerate(operands)}
        for index, result in enumerate(results):
            if result.dtype in dtypes.FLOATS:
                attach(result, self, index)

    def backward(self, grads: Gradients, needed: Sequence[bool]) -> Gradients:
        operands = [self.restore(number) for number in range(len(needed))]
        seeds = [grad or zeros(type) for grad, type in zip(grads, self.types, strict=True)]
        found = iter(self.flow.gradient(operands, seeds, needed, **self.params))
        return [next(found) if is_needed else None for is_needed in needed]


def _pulled_back(
    region: Graph, inputs: Tensors, seeds: Gradients, needed: Sequence[bool]
) -> Tensors:
    grads = pull_back(lambda *given: interpret(region, given), inputs, seeds, needed)
    triples = zip(inputs, grads, needed, strict=True)
    return [grad or zeros(x) for x, grad, is_needed in triples if is_needed]


class _While(_Flow):
    """`body` gives new values for the first operands, for as long as `test` holds."""

    name = "while"

    def result_types(self, types: list[TensorType], params: dict[str, Any]) -> Sequence[TensorType]:
        after = [value.type for value in params["body"].outputs]
        for old, new in zip(types, after, strict=False):
            if old != new:
                raise ArgumentError(
                    f"a loop variable must keep its type, but one goes from {old} to {new}."
                )
        return after

    def steer(self, operands: list[Any], holds: Any, *, test: Any, body: Any, carried: int) -> Any:  # type: ignore[override]
        while holds(test(operands)[0]):
            operands = [*body(operands), *operands[carried:]]
        return operands[:carried]

    def gradient(
        self, operands: Tensors, grads: Tensors, needed: Sequence[bool], **params: Any
    ) -> Tensors:
        carried = params["carried"]
        flowing = [
            x.dtype in dtypes.FLOATS and (number < carried or needed[number])
            for number, x in enumerate(operands)
        ]
        numbers = [number for number, flows in enumerate(flowing) if flows]

        def step_back(*given: Tensor) -> Tensors:
            """From the operands of one iteration and the gradients after it to those before it."""
            inputs, later = (
                given[: len(operands)],
                dict(zip(numbers, given[len(operands) :], strict=True)),
            )
            seeds = [later.get(number) for number in range(carried)]
            earlier = _pulled_back(params["body"], inputs, seeds, flowing)
            return [
                g if n < carried else g + later[n] for n, g in zip(numbers, earlier, strict=True)
            ]

        seeds = [grads[n] if n < carried else zeros(operands[n]) for n in numbers]
        back = state.trace.region(step_back, [x.type for x in (*operands, *seeds)])
        found = _WHILE_GRADIENT.replay(
            [*operands, *seeds], {**params, "back": back, "seeds": len(seeds)}
        )
        by_number = dict(zip(numbers, found, strict=True))
        return [by_number.get(n) or zeros(operands[n]) for n, wanted in enumerate(needed) if wanted]


class _WhileGradient(_Flow):
    """Runs a loop again, keeping each iteration's operands, and then goes back through them."""

    name = "while_gradient"

    def result_types(self, types: list[TensorType], params: dict[str, Any]) -> Sequence[TensorType]:
        return types[-params["seeds"] :]

    def steer(self, operands: list[Any], holds: Any, **params: Any) -> Any:
        operands, grads = operands[: -params["seeds"]], operands[-params["seeds"] :]
        history = []
        while holds(params["test"](operands)[0]):
            history.append(operands)
            operands = [*params["body"](operands), *operands[params["carried"] :]]
        while history:
            grads = params["back"]([*history.pop(), *grads])
        return grads


class _Cond(_Flow):
    """The first operand chooses the region that the others go to."""

    name = "cond"

    def result_types(self, types: list[TensorType], params: dict[str, Any]) -> Sequence[TensorType]:
        first, second = ([v.type for v in params[name].outputs] for name in ("then", "otherwise"))
        if first != second:
            shown = (", ".join(map(str, branch)) or "nothing" for branch in (first, second))
            raise ArgumentError(f"the branches must give alike, but give {' and '.join(shown)}.")
        return first

    def steer(self, operands: list[Any], holds: Any, **params: Any) -> Any:
        return params["then" if holds(operands[0]) else "otherwise"](operands[1:])

    def gradient(
        self, operands: Tensors, grads: Tensors, needed: Sequence[bool], **params: Any
    ) -> Tensors:
        branches = (
            functools.partial(_pulled_back, params[name], operands[1:], grads, needed[1:])
            for name in ("then", "otherwise")
        )
        return [zeros(operands[0])] * needed[0] + list(cond(operands[0], *branches))


_WHILE, _WHILE_GRADIENT, _COND = _While(), _WhileGradient(), _Cond()


def while_loop(
    test: Callable[..., Tensor], body: Callable[..., Tensors], start: Tensors
) -> Tensors:
    """`while test(*variables): variables = body(*variables)`, as one node of the present trace."""
    inner = Recorder()
    with state.using(trace=inner, origin=""):
        variables = [inner.add_input(x.type, x.dtype in dtypes.FLOATS) for x in start]
        condition = copy(test(*variables))
        _check_condition(condition)
        if any(entry.is_written for entry in inner.inputs):
            raise TraceError("The condition of a loop must not change a tensor or draw at random.")
        after = list(body(*variables))
        # A tensor from outside that the body writes to is one more loop variable.
        outside = sorted(inner.inputs[len(start) :], key=lambda entry: not entry.is_written)
        written = [entry for entry in outside if entry.is_written]
        both = inner.finish([condition, *after, *(entry.stand_in for entry in written)])
    inputs = [entry.value for entry in inner.inputs[: len(start)] + outside]
    params = {
        "test": subgraph(both, inputs, both.outputs[:1]),
        "body": subgraph(both, inputs, both.outputs[1:]),
        "carried": len(start) + len(written),
    }
    captured: list[Any] = [entry.captured for entry in outside]
    results = _WHILE.replay([*start, *captured], params)
    for target, result in zip(captured, results[len(start) :], strict=False):
        write(target, result)
    return results[: len(start)]


def cond(
    condition: Tensor, then: Callable[[], Tensors], otherwise: Callable[[], Tensors]
) -> Tensors:
    """`then() if condition else otherwise()`, as one node of the present trace."""
    _check_condition(condition)
    recorders = {"then": Recorder(), "otherwise": Recorder()}
    given = {}
    for (name, inner), branch in zip(recorders.items(), (then, otherwise), strict=True):
        with state.using(trace=inner, origin=""):
            given[name] = [current(result) for result in branch()]
    entries = [entry for inner in recorders.values() for entry in inner.inputs]
    captured: dict[int, Any] = {id(entry.captured): entry.captured for entry in entries}
    written = [captured[key] for key in {id(e.captured): None for e in entries if e.is_written}]
    params = {}
    for name, inner in recorders.items():
        inputs = [inner.localize(tensor) for tensor in captured.values()]
        values = [inner.input_of[tensor.own_storage()].value for tensor in inputs]
        graph = inner.finish([*given[name], *written])
        params[name] = subgraph(graph, values, graph.outputs)
    results = _COND.replay([condition, *captured.values()], params)
    count = len(results) - len(written)
    for target, result in zip(written, results[count:], strict=True):
        write(target, result)
    return results[:count]

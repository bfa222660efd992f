"""What branches and loops on tensors share. In a graph, each is a node with regions."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from oarlock.autodiff.backward import as_found, fresh_leaf
from oarlock.autodiff.replay import interpret, pull_back
from oarlock.base import dims, dtypes
from oarlock.base.errors import ArgumentError, TraceError
from oarlock.base.state import state
from oarlock.core.primitive import Operator
from oarlock.core.tape import Gradients, Saved, TapeNode, attach, edges_of
from oarlock.core.tensor import Tensor, current, read
from oarlock.core.writes import share
from oarlock.ir.graph import Graph, TensorType, Value
from oarlock.primitives.conversion import stop_gradient
from oarlock.primitives.presence import Conditional
from oarlock.primitives.sources import zeros

Tensors = Sequence[Tensor]
_CONDITION = "Python needs the value of a condition"


def truth(condition: Tensor) -> bool:
    check_condition(condition)
    return bool(read(condition, _CONDITION).item())


def check_condition(condition: Tensor) -> None:
    if dims.product(condition.shape) != 1:
        raise ArgumentError(f"a condition must have one element, but it is {condition.type}.")


def is_recorded() -> bool:
    """Whether control flow must go into a graph, because Python cannot follow it."""
    return state.trace is not None and not state.trace.try_interrupt(_CONDITION)


class Flow(Operator):
    """An operator that steers regions. `steer` does so alike for arrays and for tensors."""

    def steer(self, operands: list[Any], holds: Callable[[Any], bool], **params: Any) -> Any:
        raise NotImplementedError

    def gradient(
        self, operands: Tensors, grads: Sequence[Any], needed: Sequence[bool], **params: Any
    ) -> Sequence[Any]:
        """The gradients of the operands, inside a trace."""
        raise TraceError(
            "A loop can be differentiated twice only from outside the compiled function."
        )

    def gradient_at(
        self, index: int, operands: Tensors, grads: Sequence[Any], **params: Any
    ) -> Any:
        """The whole gradient of a result that others may be computed from."""
        return grads[index]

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
    __slots__ = ("flow", "params")

    name = "control flow"
    takes_conditionals = True

    def __init__(self, flow: Flow, operands: Tensors, params: Any, results: Tensors) -> None:
        super().__init__(edges_of(operands), len(results))
        self.flow, self.params = flow, params
        self.saved = {number: Saved(share(operand)) for number, operand in enumerate(operands)}
        for index, result in enumerate(results):
            if result.dtype in dtypes.INEXACT:
                attach(result, self, index)

    def backward(self, grads: Gradients, needed: Sequence[bool]) -> Gradients:
        operands = [self.restore(number) for number in range(len(needed))]
        return self.flow.gradient(operands, grads, needed, **self.params)

    def gradient_at(self, index: int, grads: Gradients) -> Tensor | None:
        if self.saved is None or not any(x for n, x in enumerate(grads) if n != index):
            return grads[index]
        operands = [self.restore(number) for number in range(len(self.edges))]
        return self.flow.gradient_at(index, operands, grads, **self.params)


def _differentiable_values(region: Graph, outputs: Iterable[int]) -> set[Value]:
    """The values that a gradient can reach from the outputs with these numbers."""
    reached = {region.outputs[number] for number in outputs}
    for node in reversed(region.nodes):
        if node.op is not stop_gradient and not reached.isdisjoint(node.results):
            reached.update(x for x in node.operands if x.dtype in dtypes.INEXACT)
    return reached


def differentiable_sources(region: Graph, outputs: Iterable[int]) -> set[int]:
    """The numbers of the inputs among those."""
    reached = _differentiable_values(region, outputs)
    return {number for number, value in enumerate(region.inputs) if value in reached}


def pulled_back(
    region: Graph, inputs: Tensors, seeds: Sequence[Any], needed: Sequence[bool]
) -> list[Any]:
    """The gradient of each needed input: a tensor, a `Conditional` or None."""
    grads = pull_back(lambda *given: interpret(region, given), inputs, seeds, needed, True)
    return list(itertools.compress(grads, needed))


def elements_of(grad: Any, like: Tensor | TensorType) -> Tensor:
    """What stands for a gradient, beside the flag that says whether it is there."""
    return grad.tensor if type(grad) is Conditional else grad or zeros(like)


def is_source_of_others(region: Graph, index: int, grads: Sequence[Any]) -> bool:
    """Whether another output that has a gradient is computed from the output `index`."""
    others = [number for number, grad in enumerate(grads) if grad and number != index]
    return region.outputs[index] in _differentiable_values(region, others)


def whole_gradient(region: Graph, inputs: Tensors, grads: Sequence[Any], index: int) -> list[Any]:
    """The gradient of the output `index`, with what the others send it, as a list of one."""
    with state.using(grad_enabled=True):
        results = interpret(
            region, [x if current(x).requires_grad else fresh_leaf(x) for x in inputs]
        )
    seeded = [number for number, grad in enumerate(grads) if grad]
    outputs, seeds = [results[n] for n in seeded], [grads[n] for n in seeded]
    return as_found(outputs, seeds, [results[index]], retain_graph=True)

"""Loops and branches whose course depends on a tensor. In a graph, each is a node with regions."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from oarlock.autodiff.backward import as_found, fresh_leaf
from oarlock.autodiff.replay import interpret, pull_back
from oarlock.base import dims, dtypes
from oarlock.base.errors import ArgumentError, TraceError
from oarlock.base.state import state
from oarlock.core.primitive import Operator
from oarlock.core.tape import Gradients, Leaf, Saved, TapeNode, attach, edges_of
from oarlock.core.tensor import Storage, Tensor, current, read
from oarlock.core.writes import share, write
from oarlock.ir.graph import Graph, TensorType, Value, subgraph
from oarlock.primitives.conversion import stop_gradient
from oarlock.primitives.presence import Conditional, is_present, settled
from oarlock.primitives.sources import zeros
from oarlock.runtime.device_arrays import device_among
from oarlock.trace import aliases
from oarlock.trace.recorder import Boundary, Input, Recorder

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


class _Flow(Operator):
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

    def __init__(self, flow: _Flow, operands: Tensors, params: Any, results: Tensors) -> None:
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


def _differentiable_sources(region: Graph, outputs: Iterable[int]) -> set[int]:
    """The numbers of the inputs among those."""
    reached = _differentiable_values(region, outputs)
    return {number for number, value in enumerate(region.inputs) if value in reached}


def _loop_sources(body: Graph, variables: Iterable[int]) -> set[int]:
    """The same for any number of iterations, zero included."""
    reached, found = set[int](), set(variables)
    while found:
        reached |= found
        carried = [number for number in found if number < len(body.outputs)]
        found = _differentiable_sources(body, carried) - reached
    return reached


def _pulled_back(
    region: Graph, inputs: Tensors, seeds: Sequence[Any], needed: Sequence[bool]
) -> list[Any]:
    """The gradient of each needed input: a tensor, a `Conditional` or None."""
    grads = pull_back(lambda *given: interpret(region, given), inputs, seeds, needed, True)
    return list(itertools.compress(grads, needed))


def _elements(grad: Any, like: Tensor | TensorType) -> Tensor:
    """What stands for a gradient, beside the flag that says whether it is there."""
    return grad.tensor if type(grad) is Conditional else grad or zeros(like)


class _While(_Flow):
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
            earlier, pairs = _pulled_back(params["body"], inputs, seeds, flowing), list[Tensor]()
            for n, grad in zip(numbers, earlier, strict=True):
                if n < carried:
                    pairs += _elements(grad, inputs[n]), is_present(grad)
                else:
                    total = later[n].tensor + (settled(grad) or zeros(inputs[n]))
                    pairs += total, is_present(grad) | is_present(later[n])
            return pairs

        seeds: list[Tensor] = []
        for n in numbers:
            grad = grads[n] if n < carried else None
            seeds += _elements(grad, operands[n]), is_present(grad)
        back = state.trace.region(step_back, [x.type for x in (*operands, *seeds)])
        found = _WHILE_GRADIENT.replay(
            [*operands, *seeds], {**params, "back": back, "seeds": len(seeds)}
        )
        return list(map(by_number(found).get, range(len(operands))))


class _WhileGradient(_Flow):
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


class _Cond(_Flow):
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
        reached = set().union(*(_differentiable_sources(graph, seeded) for graph in graphs))
        flowing = [wanted and number in reached for number, wanted in enumerate(needed[1:])]
        branches = [
            functools.partial(_pulled_back, graph, operands[1:], grads, flowing) for graph in graphs
        ]
        wanted = list(itertools.compress(operands[1:], flowing))
        found = iter(_chosen_gradients(operands[0], branches, wanted))
        return [None, *(next(found) if flows else None for flows in flowing)]

    def gradient_at(
        self, index: int, operands: Tensors, grads: Sequence[Any], **params: Any
    ) -> Any:
        graphs = params["then"], params["otherwise"]
        seeded = [number for number, grad in enumerate(grads) if grad]
        others = [number for number in seeded if number != index]
        if not any(
            graph.outputs[index] in _differentiable_values(graph, others) for graph in graphs
        ):
            return grads[index]

        def whole(graph: Graph) -> list[Any]:
            with state.using(grad_enabled=True):
                inputs = [x if current(x).requires_grad else fresh_leaf(x) for x in operands[1:]]
                results = interpret(graph, inputs)
            outputs, seeds = [results[n] for n in seeded], [grads[n] for n in seeded]
            return as_found(outputs, seeds, [results[index]], retain_graph=True)

        branches = [functools.partial(whole, graph) for graph in graphs]
        return _chosen_gradients(operands[0], branches, [graphs[0].outputs[index].type])[0]


def _chosen_gradients(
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
            given.append([*map(_elements, side, likes), *flags])
    results = record_branches(condition, regions, given)
    rest = iter(results[len(likes) :])
    pairs = zip(results, are_sure, strict=False)
    return [grad if is_sure else Conditional(grad, (next(rest),)) for grad, is_sure in pairs]


_WHILE, _WHILE_GRADIENT, _COND = _While(), _WhileGradient(), _Cond()


#: How deep regions may nest, and how many of those may be loops. Each takes a dozen of Python's
#: frames, and each loop traces what is inside it at least twice.
MAX_NESTING, MAX_NESTED_LOOPS = 64, 12


class Region(Recorder):
    """Records a branch or a loop's body. A body's first inputs are the loop's variables."""

    def __init__(self, variables: Iterable[tuple[TensorType, Any]] = ()) -> None:
        """Each variable has a type and a device."""
        super().__init__()
        self.variables = [
            self.add_input(type, type.dtype in dtypes.INEXACT, device=device)
            for type, device in variables
        ]
        depth, loops = self.parent._nesting if isinstance(self.parent, Region) else (0, 0)
        self._nesting: tuple[int, int] = depth + 1, loops + bool(self.variables)
        if self._nesting[0] > MAX_NESTING:
            self.interrupt(f"branches and loops on tensors nest more than {MAX_NESTING} deep")
        if self._nesting[1] > MAX_NESTED_LOOPS:
            self.interrupt(f"loops on tensors nest more than {MAX_NESTED_LOOPS} deep")

    def entered(self) -> AbstractContextManager[None]:
        return state.using(trace=self, origin="")

    def interrupts_for_gradients(self, outputs: Tensors, targets: Tensors | None) -> bool:
        for output in outputs:
            self.localize(output)
        # The way to a target may lead through the history of another input, which ends here.
        outside = {id(current(x)) for x in targets or () if self.comes_from_outside(x)}
        for entry in self.inputs if outside else ():
            is_leaf = entry.captured and isinstance(entry.captured.node, Boundary | Leaf)
            if entry.required_grad and not is_leaf and outside != {id(entry.stand_in)}:
                self.interrupt("a gradient is taken across the start of a branch or a loop")
        return False

    def close(self, results: Tensors) -> Graph:
        """Like `finish`, but refuses the effects on outer tensors that a region cannot have."""
        for entry in self.inputs:
            if entry.boundary and entry.boundary.kept and entry.boundary.kept[0]:
                self.interrupt("backward() is called under a condition that depends on a tensor")
            if entry.is_written and entry.value in self.known:
                self.interrupt("Python reads a tensor that a branch or a loop changes")
            is_flag_changed = entry.stand_in.requires_grad != entry.required_grad
            if entry.captured and is_flag_changed and not entry.is_written:
                self.interrupt("stop_gradient is set under a condition that depends on a tensor")
        aliases.check(self, map(self.localize, results))
        return self.finish(results)

    def outer_storages(self, tensor: Tensor) -> set[Storage]:
        """The storages that `tensor` may have, with those of outer tensors for their stand-ins."""
        found: set[Storage] = set()
        for storage in aliases.family(self, self.localize(tensor)):
            entry = self.input_of.get(storage)
            outer = entry.captured if entry else None
            found |= aliases.family(state.trace, outer) if outer else {storage}
        return found


def _has_new_history(entry: Input) -> bool:
    return entry.stand_in.refresh().node is not entry.boundary


def _require_separate(written: Iterable[bool], storages: Sequence[set[Storage]]) -> None:
    """A region takes its inputs to be separate, so none may overlap with one that it writes."""
    for number, is_written in enumerate(written):
        if is_written and sum(bool(storages[number] & other) for other in storages) > 1:
            raise aliases.shared_write_error()


def _link_results(results: Tensors, storages: list[set[Storage]], written: list[bool]) -> None:
    for number, result in enumerate(results):
        outer = [s for s in storages[number] if s.value.trace is state.trace]
        aliases.link(state.trace, result, outer, written[number])
        twins = [results[n].own_storage() for n in range(number) if storages[n] & storages[number]]
        aliases.link(state.trace, result, twins, False)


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
    _require_separate(is_written, storages)

    graph = body.close([*after, *(entry.stand_in for entry in written)])
    graph = subgraph(graph, [entry.value for entry in entries], graph.outputs)
    results = _WHILE.replay(operands, {"body": graph, "carried": len(graph.outputs)})
    for number, result in enumerate(results):
        if result.requires_grad:
            result.requires_grad = any(
                operands[source].requires_grad for source in _loop_sources(graph, [number])
            )
    for entry, target, result in zip(written, operands[count:], results[count:], strict=False):
        with state.using(grad_enabled=state.grad_enabled and _has_new_history(entry)):
            write(target, result)
    _link_results(results[:count], storages, is_written)
    return results[:count]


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
    taped = {id(entry.captured) for entry in entries if _has_new_history(entry)}
    _require_separate(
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
    _link_results(results[: len(pairs)], storages, [False] * len(pairs))
    return results[: len(pairs)]


def cond(
    condition: Tensor, then: Callable[[], Tensors], otherwise: Callable[[], Tensors]
) -> Tensors:
    """`then() if condition else otherwise()`, as one node of the present trace."""
    regions, given = [Region(), Region()], []
    for region, branch in zip(regions, (then, otherwise), strict=True):
        with region.entered():
            given.append(branch())
    return record_branches(condition, regions, given)

"""A captured function made ready to run on tensors. On the tape, a call is one node."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property, reduce

from oarlock.autodiff.backward import gradients
from oarlock.autodiff.junctions import Junctions
from oarlock.autodiff.replay import interpret, pull_back
from oarlock.backends.cpu import jit
from oarlock.base import collector, dtypes, timeline
from oarlock.base.dtypes import Array
from oarlock.base.guards import SizeGuards
from oarlock.base.state import state
from oarlock.compiler import seeding, training
from oarlock.compiler.options import Options
from oarlock.compiler.patterns import CORES, Hints
from oarlock.compiler.pipeline import optimize
from oarlock.core.tape import Edge, Gradients, TapeNode, attach, spent_error
from oarlock.core.tensor import Tensor
from oarlock.core.writes import give_up, held
from oarlock.execute.plan import Plan, Sizes, lowering_for
from oarlock.ir.graph import Graph, TensorType, subgraph, with_sizes
from oarlock.primitives.conversion import stop_gradient
from oarlock.primitives.movement import broadcast_p
from oarlock.runtime.device_arrays import device_of, moved, without_repeats
from oarlock.runtime.locks import ProcessLock
from oarlock.trace.capture import Capture, as_taped, joint_graph
from oarlock.trace.flow import Flow

#: Inputs of a plan by place, each with the axes along which it repeats and is given only once.
Repeats = tuple[tuple[int, tuple[int, ...]], ...]


class Executable:
    """Compiles the graph of a capture and, if gradients flow through it, its backward half."""

    @collector.paused()
    def __init__(self, made: Capture, guards: SizeGuards, options: Options) -> None:
        joint, self.differentiated = None, list[int]()
        if any(made.taped_results):
            with state.using(guards=guards):
                joint, self.differentiated = joint_graph(made)
        device = made.device
        options = self.options = options if device is None else Options(device=device)
        self.hint = Hints(guards.examples, machine=CORES if device is None else device.machine)
        #: The results that belong on another device than the one that computes them.
        self._strays = [(n, x) for n, x in enumerate(made.result_devices) if x is not device]
        with state.using(guards=None, trace=None), jit.compiling():
            self.graph = forward = with_sizes(made.graph, guards.solved)
            self.taped_results = [
                number for number, taped in enumerate(made.taped_results) if taped
            ]
            if joint is not None:
                # Lowered first, the two halves agree on the layout of what is saved.
                lowering = lowering_for(options.as_debugged(), self.hint)
                joint, until = with_sizes(joint, guards.solved), "simplify" if device else "dense"
                joint = optimize(joint, options, self.hint, lowering, until)[until]
                counts = len(self.taped_results), len(forward.outputs)
                forward, self._backward = training.split(joint, *counts, self.hint)
            # Weights that are being trained change before they are used again.
            weights = () if joint or made.backward_passes or made.gradients else made.weights
            replacements = [] if joint else [(old, new) for old, new, _ in made.writes]
            self.forward = Plan(forward, options, self.hint, None, weights, replacements)
        self.backward_plans: dict[Hashable, tuple[Plan, list[int]]] = {}
        self._compiling = ProcessLock()
        self._shared = _Sharing(self.forward, len(self.graph.inputs))
        has_steps = self.forward.derivations or self.forward.overwritten or self._strays
        #: Whether a call does no more than wrap what the plan gives for the inputs' arrays.
        self.is_bare = not (has_steps or self.taped_results or self._shared)

    def __call__(self, inputs: Sequence[Tensor], sizes: Sizes) -> list[Tensor]:
        arrays = []
        for tensor in inputs:
            storage = tensor.storage
            if storage is not None and tensor.epoch != storage.epoch:
                tensor.refresh()
            arrays.append(tensor.value)
        if self.is_bare:
            return [*map(Tensor, self.forward(arrays, sizes))]
        for number in self._shared.inputs:
            if inputs[number].is_lent:
                arrays[number] = held(inputs[number])
        if self.forward.overwritten:
            users = Counter([tensor.own_storage() for tensor in inputs])
            for number in self.forward.overwritten:
                arrays[number] = give_up(inputs[number], users[inputs[number].own_storage()] == 1)
        for derive in self.forward.derivations:
            arrays.append(derive(inputs))
        arrays = self.forward(arrays, sizes)
        for number, device in self._strays:
            arrays[number] = moved(arrays[number], device)
        count = len(self.graph.outputs)
        results = self._shared.wrap(arrays[:count], inputs)
        if self.taped_results:
            node = _CompiledNode(self, inputs, arrays[count:], sizes)
            for index, number in enumerate(self.taped_results):
                attach(results[number], node, index)
        return results

    def backward_plan(
        self, seeded: tuple[bool, ...], needed: tuple[bool, ...], repeats: Repeats = ()
    ) -> tuple[Plan, list[int]]:
        """The plan for a pass with these seeds, and which of the gradients it gives."""
        key = seeded, needed, repeats
        if key not in self.backward_plans:
            with self._compiling:
                # Another thread may have compiled it in the meantime.
                if key not in self.backward_plans:
                    self.backward_plans[key] = self._compile_backward(*key)
        return self.backward_plans[key]

    @collector.paused()
    def _compile_backward(
        self, seeded: tuple[bool, ...], needed: tuple[bool, ...], repeats: Repeats
    ) -> tuple[Plan, list[int]]:
        with state.using(guards=None, trace=None), timeline.timed("compile", "a backward graph"):
            reached = seeding.reached_gradients(self._backward, seeded)
            graph = seeding.specialize_backward(self._backward, seeded, needed)
            numbers = [n for n, wanted in enumerate(needed) if wanted and reached[n]]
            with jit.compiling():
                return Plan(_broadcasting(graph, repeats), self.options, self.hint), numbers

    @cached_property
    def taped_graph(self) -> Graph:
        """The graph of the taped results, as they were before any writes that were not taped."""
        outputs = [as_taped(self.graph.outputs[number]) for number in self.taped_results]
        return subgraph(self.graph, self.graph.inputs, outputs)

    @cached_property
    def feeding_results(self) -> dict[int, int]:
        """The taped results that others are computed from, each with the place of its node."""
        outputs, nodes = self.taped_graph.outputs, self.taped_graph.nodes
        used = {operand for node in nodes for operand in node.operands}
        # What a branch or a loop gives may be one of its operands, or feed its other results.
        used.update(x for node in nodes if isinstance(node.op, Flow) for x in node.results)
        places = {value: place for place, node in enumerate(nodes) for value in node.results}
        return {i: places.get(value, -1) for i, value in enumerate(outputs) if value in used}

    @cached_property
    def histories(self) -> set[int]:
        """For each op that eager code would tape, a bit mask of the taped results behind it."""
        graph = self.graph
        active = {graph.inputs[number] for number in self.differentiated}
        for node in graph.nodes:
            if node.op is not stop_gradient and not active.isdisjoint(node.operands):
                active.update(value for value in node.results if value.dtype in dtypes.INEXACT)
        masks = dict.fromkeys(active, 0)
        for index, number in enumerate(self.taped_results):
            if graph.outputs[number] in masks:
                masks[graph.outputs[number]] |= 1 << index
        found = set()
        for node in reversed(graph.nodes):
            mask = _union(masks.get(value, 0) for value in node.results)
            found.add(mask)
            for operand in active.intersection(node.operands):
                masks[operand] |= mask
        return found - {0}


def _broadcasting(graph: Graph, repeats: Repeats) -> Graph:
    """`graph`, changed to take inputs without their repeats."""
    new, renamed, axes = Graph(), {}, dict(repeats)
    origins = {x: node.origin for node in reversed(graph.nodes) for x in node.operands}
    for place, value in enumerate(graph.inputs):
        shape = tuple(1 if n in axes.get(place, ()) else size for n, size in enumerate(value.shape))
        renamed[value] = new.add_input(TensorType(shape, value.dtype))
        if place in axes:
            params, origin = {"shape": value.shape}, origins.get(value, "")
            renamed[value] = new.add(broadcast_p, [renamed[value]], params, origin).result
    for node in graph.nodes:
        copied = new.add(node.op, [renamed[x] for x in node.operands], node.params, node.origin)
        renamed.update(zip(node.results, copied.results, strict=True))
    new.outputs = [renamed[value] for value in graph.outputs]
    return new


class _Sharing:
    """Which outputs of a plan have memory in common with others, or with inputs."""

    def __init__(self, plan: Plan, input_count: int) -> None:
        owners, users = plan.memory_owners, Counter(plan.memory_owners)
        self._outputs = [
            n for n, owner in enumerate(owners) if users[owner] > 1 or owner < input_count
        ]
        self.inputs = [owner for owner in users if owner < input_count]

    def __bool__(self) -> bool:
        return bool(self._outputs)

    def wrap(self, arrays: Sequence[Array], inputs: Sequence[Tensor]) -> list[Tensor]:
        """Tensors for the first outputs, marked so that a write to one changes no other."""
        tensors = [*map(Tensor, arrays)]
        for number in self._outputs:
            if number < len(tensors):
                tensors[number].own_storage().shared = True
        for number in self.inputs:
            inputs[number].own_storage().shared = True
        return tensors


class _CompiledNode(TapeNode):
    """What it keeps is copied on write, so later writes neither spoil it nor raise."""

    __slots__ = ("arrays", "executable", "given", "sizes", "used")

    name = "compiled function"

    def __init__(
        self, executable: Executable, inputs: Sequence[Tensor], arrays: list[Array], sizes: Sizes
    ) -> None:
        edges: list[Edge | None] = []
        for number in executable.differentiated:
            tensor = inputs[number]
            edges.append((tensor.node, tensor.index) if tensor.requires_grad else None)
        super().__init__(edges, len(executable.taped_results))
        self.executable, self.sizes = executable, sizes
        self.arrays: list[Array] | None = arrays
        self.given = [*map(held, inputs)]
        #: A bit mask of the results that earlier passes have started from.
        self.used = 0

    def _inputs(self) -> list[Tensor]:
        """The inputs as they were, with the history of those that gradients reach."""
        inputs = [*map(Tensor, self.given)]
        for tensor in inputs:
            tensor.own_storage().shared = True
        for number, edge in zip(self.executable.differentiated, self.edges, strict=True):
            if edge is not None:
                attach(inputs[number], *edge)
        return inputs

    def latest_first(self, indices: Iterable[int]) -> list[int]:
        places = self.executable.feeding_results
        return sorted(indices, key=lambda index: (index in places, -places.get(index, 0)))

    def release(self, grads: Gradients, for_good: bool) -> None:
        """As in eager code, results that have no op in common with those used can still be."""
        if self.result_count > 1:
            self.used |= _mask_of(grads)
            if _union(self.executable.histories) & ~self._spoiled():
                return
        self.arrays, self.given = None, []

    def _spoiled(self) -> int:
        return _union(mask for mask in self.executable.histories if mask & self.used)

    def backward(self, grads: Gradients, needed: Sequence[bool]) -> Gradients:
        if self.arrays is None or (self.used and self._spoiled() & _mask_of(grads)):
            raise spent_error(self)
        executable = self.executable
        if state.grad_enabled:
            # The gradients will be differentiated in turn, so they are taped op by op.
            wanted = dict(zip(executable.differentiated, needed, strict=True))
            flags = [wanted.get(number, False) for number in range(len(self.given))]
            with self._replaying() as replay:
                found = pull_back(replay, self._inputs(), grads, flags)
            return [found[number] for number in executable.differentiated]
        arrays, seeded, repeats = self.arrays.copy(), [], []
        for grad in grads:
            seeded.append(grad is not None)
            if grad is None:
                continue
            seed = held(grad.refresh())
            # The default seed and the gradient of a sum repeat a few elements. Spare the copy.
            if 0 in seed.strides and seed.size > 1:
                axes = [n for n, size in enumerate(seed.shape) if size > 1 and not seed.strides[n]]
                repeats.append((len(arrays), tuple(axes)))
                seed = without_repeats(seed)
            arrays.append(seed)
        plan, numbers = executable.backward_plan(tuple(seeded), tuple(needed), tuple(repeats))
        arrays = plan(arrays, self.sizes)
        if executable.options.device is not None:
            homes = [device_of(self.given[executable.differentiated[n]]) for n in numbers]
            arrays = [moved(array, home) for array, home in zip(arrays, homes, strict=True)]
        if len(numbers) == len(needed):
            return [*map(Tensor, arrays)]
        by_number = dict(zip(numbers, map(Tensor, arrays), strict=True))
        return [by_number.get(number) for number in range(len(needed))]

    def gradient_at(self, index: int, grads: Gradients) -> Tensor | None:
        others = [number for number, grad in enumerate(grads) if grad and number != index]
        if not others or index not in self.executable.feeding_results:
            return grads[index]
        if self.arrays is None:
            raise spent_error(self)
        tapes = state.grad_enabled
        with self._replaying() as replay:
            with state.using(grad_enabled=True):
                results = replay(*self._inputs())
            seeded = [number for number, grad in enumerate(grads) if grad]
            outputs, seeds = [results[n] for n in seeded], [grads[n] for n in seeded]
            wanted = [results[index]]
            return gradients(outputs, seeds, wanted, create_graph=tapes, retain_graph=tapes)[0]

    @contextmanager
    def _replaying(self) -> Iterator[Callable[..., list[Tensor]]]:
        """A function from the inputs to the taped results, for the length of one pass."""
        graph, tapes = self.executable.taped_graph, state.grad_enabled

        def replay(*inputs: Tensor) -> list[Tensor]:
            results = interpret(graph, inputs, self.sizes)
            return junctions.insert(results) if tapes else results

        with closing(Junctions(self, self._is_open)) as junctions:
            yield replay

    def _is_open(self, index: int) -> bool:
        """Whether a pass may still start from this result."""
        return self.arrays is not None and not (self.used and self._spoiled() >> index & 1)


def _union(masks: Iterable[int]) -> int:
    return reduce(operator.or_, masks, 0)


def _mask_of(grads: Gradients) -> int:
    return sum([1 << index for index, grad in enumerate(grads) if grad is not None])

"""A graph made ready to run on arrays: native segments, and host steps between them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from oarlock.backends.cpu import jit
from oarlock.backends.cpu.dense.lowering import DenseLowering
from oarlock.backends.cpu.segment import Segment
from oarlock.backends.cpu.target import Target
from oarlock.base import dims, settings
from oarlock.base.dtypes import Array
from oarlock.base.errors import OarlockError
from oarlock.base.getters import picker
from oarlock.base.timeline import recordings
from oarlock.compiler.fusion import HostStep, Kernel, fuse
from oarlock.compiler.inline import attributed
from oarlock.compiler.options import Options
from oarlock.compiler.patterns import Hints
from oarlock.compiler.pipeline import Lowering, optimize
from oarlock.compiler.reuse import filled_in_turn, reuse_inputs
from oarlock.compiler.weights import take_out_weight_work
from oarlock.composites.composite import Composite
from oarlock.execute.timing import has_regions, timed_host_step, timed_segment
from oarlock.execute.weights import Derivation
from oarlock.ir.graph import Graph, Node, Value, key_of, with_sizes
from oarlock.primitives.conversion import copy
from oarlock.primitives.indexing import scatter_in_place
from oarlock.primitives.movement import reshape_p
from oarlock.primitives.sources import full_p
from oarlock.runtime.device_arrays import copy_of, on_host

Sizes = dict[str, int]


class _Step(NamedTuple):
    run: Callable[[Any, Sizes], Sequence[Array]]
    #: Picks the operands from the slots.
    operands: Callable[[list[Array]], Any]
    results: slice
    #: The slots that nothing needs after this step.
    released: list[int]


def lowering_for(options: Options, hint: Hints, target: Target | None = None) -> Lowering:
    device = options.device
    return DenseLowering(options, hint, target) if device is None else device.lowering(hint)


class Plan:
    def __init__(
        self,
        graph: Graph,
        options: Options,
        hint: Hints,
        target: Target | None = None,
        weights: Collection[int] = (),
        replacements: Collection[tuple[int, int]] = (),
    ) -> None:
        """With `weights`, a call takes what the `derivations` give after the graph's inputs.

        Each of the `replacements` is an input and the output that the caller puts in its place.
        """
        options = options.as_debugged()
        self.hint, self.device = hint, options.device
        if self.device is not None:
            # Nothing is packed. And launches go on after a fault, so none may overwrite an input.
            weights = replacements = ()
        self.stages = optimize(graph, options, hint, lowering_for(options, hint, target))
        *_, graph = self.stages.values()
        if settings.debugging("unshared"):
            graph = _with_distinct_outputs(graph)
        self.derivations: list[Derivation] = []
        if weights and options.native:
            numbers = {value: number for number, value in enumerate(graph.inputs)}
            graph, recipes = take_out_weight_work(graph, weights)
            for recipe in recipes:
                run = _recipe_plan(_Recipe(key_of(recipe), recipe), options, target)
                self.derivations.append(Derivation(run, [numbers[x] for x in recipe.inputs]))
        self.program = fuse(graph, options, hint)
        replaced = {graph.outputs[new]: graph.inputs[old] for old, new in replacements}
        reused = reuse_inputs(self.program, replaced) if replaced else ()
        #: The inputs whose arrays a call overwrites. They must be contiguous.
        self.overwritten = [number for number, value in enumerate(graph.inputs) if value in reused]
        self.calls: list[Segment | HostCall] = []

        #: The steps of the program that each of the calls does.
        self.runs = [
            list(steps)
            for _, steps in itertools.groupby(
                self.program.steps, lambda s: isinstance(s, Kernel) or s
            )
        ]
        needed = set(graph.outputs)
        for steps in reversed(self.runs):
            if isinstance(steps[0], HostStep):
                self.calls.append(HostCall(steps[0].node, options, hint, target))
            else:
                kernels = [step for step in steps if isinstance(step, Kernel)]
                self.calls.append(
                    Segment(kernels, needed, target or jit.host_target(), hint)
                    if self.device is None
                    else self.device.segment(kernels, needed, hint)
                )
            needed.update(self.calls[-1].inputs)
        self.calls.reverse()
        self._assign_slots(graph)

    def _assign_slots(self, graph: Graph) -> None:
        values = [*graph.inputs, *(value for call in self.calls for value in call.outputs)]
        slots = {value: slot for slot, value in enumerate(values)}
        self._spare = [None] * (len(values) - len(graph.inputs))
        outputs = [slots[value] for value in graph.outputs]
        self._outputs = picker(outputs)
        self._steps: list[_Step] = []
        alive = set(outputs)
        for call in reversed(self.calls):
            operands, results = ([slots[v] for v in side] for side in (call.inputs, call.outputs))
            released = list({*operands, *results} - alive)
            span = slice(results[0], results[-1] + 1) if results else slice(0)
            self._steps.append(_Step(call, picker(operands), span, released if self._steps else []))
            alive.update(operands)
        self._steps.reverse()

        hosted = {
            v: call.node for call in self.calls if isinstance(call, HostCall) for v in call.outputs
        }
        given = set(graph.inputs)
        self._maybe_strided = list({slots[v] for v in graph.outputs if v in hosted or v in given})
        owners = []
        for value in graph.outputs:
            while value in hosted and hosted[value].op.is_view:
                value = hosted[value].operands[0]
            owners.append(slots[value])
        #: For each output, a number that it has in common with those that may share its memory.
        #: A number below that of the inputs is the input whose memory it may share.
        self.memory_owners = owners

    def with_regions(self) -> Iterator[Plan]:
        """This plan, and those of its loops, branches and whole composites at any depth."""
        yield self
        for call in self.calls:
            for region in call.regions.values() if isinstance(call, HostCall) else ():
                yield from region.with_regions()

    @functools.cached_property
    def _timed_steps(self) -> list[_Step]:
        device = None if self.device is None else str(self.device)
        return [
            step._replace(
                run=timed_host_step(step.run, run[0])
                if isinstance(run[0], HostStep)
                else timed_segment(step.run, [x for x in run if isinstance(x, Kernel)], device)
            )
            for step, run in zip(self._steps, self.runs, strict=True)
        ]

    def __call__(self, arrays: Sequence[Array], sizes: Sizes) -> list[Array]:
        """The outputs, contiguous. Sizes that depend on data are added to `sizes`."""
        slots: list[Array] = [*arrays, *self._spare]  # type: ignore[list-item]
        for run, operands, results, released in self._timed_steps if recordings else self._steps:
            slots[results] = run(operands(slots), sizes)
            for slot in released:
                slots[slot] = None  # type: ignore[call-overload]
        for slot in self._maybe_strided:
            array = slots[slot] if self.device is None else self.device.bring(slots[slot])
            is_plain = array.flags.c_contiguous and array.flags.writeable
            slots[slot] = array if is_plain else copy_of(array)
        return [*self._outputs(slots)]


@dataclass(frozen=True)
class _Recipe:
    key: Hashable
    graph: Graph = field(compare=False)


@functools.lru_cache(maxsize=1024)
def _recipe_plan(recipe: _Recipe, options: Options, target: Target | None) -> Plan:
    """Layers that are alike share one plan, and so do all the graphs that use one layer."""
    return Plan(recipe.graph, options, Hints({}, runs_seldom=True), target)


class HostCall:
    """Runs one node by its NumPy rule. Its regions are plans of their own.

    In a plan for a device, the operands are fetched from there, unless the node is only a view.
    """

    def __init__(self, node: Node, options: Options, hint: Hints, target: Target | None) -> None:
        self.node, self._device = node, options.device
        self.inputs: Sequence[Value] = node.operands
        self.outputs: Sequence[Value] = node.results
        regions = {name: part for name, part in node.params.items() if isinstance(part, Graph)}
        self._params = {name: part for name, part in node.params.items() if name not in regions}
        self._is_dynamic = _mentions_sizes(tuple(self._params.values()))
        self._is_reshape = node.op is reshape_p and not self._is_dynamic
        if isinstance(node.op, Composite):
            regions = {"body": attributed(regions["body"], node.origin or node.op.name)}
            options = replace(options, inline=True, inline_dynamic=True)
        self.regions = {name: Plan(part, options, hint, target) for name, part in regions.items()}
        #: The operands that a loop takes copies of, which its body then writes to.
        self._filled: dict[int, Node] = {}
        self._run = node.op.run
        if node.op.name == "while" and self._device is None:
            self._filled = filled_in_turn((body := self.regions["body"]).program)
            for call in body.calls:
                if isinstance(call, HostCall) and call.node in self._filled.values():
                    call._run = lambda arrays, params: [scatter_in_place(*arrays, **params)]

    def __call__(self, arrays: Sequence[Array], sizes: Sizes) -> Sequence[Array]:
        node = self.node
        if self._is_reshape:
            return [node.op.view(arrays[0], self._params)]
        arrays = list(arrays)
        for number in self._filled:
            arrays[number] = copy_of(arrays[number])
        params = with_sizes(self._params, sizes) if self._is_dynamic else self._params
        if self.regions:
            plans = {
                name: functools.partial(plan, sizes=sizes) for name, plan in self.regions.items()
            }
            # A region may hand back one of its operands, or one array twice.
            return [copy_of(array) for array in node.op.run(arrays, params | plans)]
        if self._device is not None and node.op.is_collective:
            # Every rank's operand must be on its device, whatever made it there.
            arrays = [self._device.bring(arrays[0]), *arrays[1:]]
        elif self._device is not None:
            if node.op.is_view:
                return [node.op.view(arrays[0], params)]
            arrays = list(map(on_host, arrays))
        try:
            results: Sequence[Array] = self._run(arrays, params)
        except OarlockError as error:
            error.op = node.origin
            raise
        if node.defined_size:
            sizes[node.defined_size] = len(results[0])
        return results


def goes_through_host(node: Node) -> bool:
    """Whether the host step of a plan for a device moves elements to or from there."""
    is_empty = all(0 in value.shape for value in node.results)
    return not (node.op.is_view or node.op is full_p or has_regions(node) or is_empty)


def _mentions_sizes(item: object) -> bool:
    return (
        any(map(_mentions_sizes, item)) if isinstance(item, tuple) else type(item) is dims.Symbolic
    )


def _with_distinct_outputs(graph: Graph) -> Graph:
    """`graph` with a copy for each output that would share another's memory."""
    distinct = Graph(graph.inputs, list(graph.nodes))
    for value in graph.outputs:
        is_taken = value in distinct.outputs or value in graph.inputs
        distinct.outputs.append(distinct.add(copy, [value], {}, "").result if is_taken else value)
    return distinct

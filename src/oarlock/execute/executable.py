"""A captured function made ready to run on tensors. On the tape, a call is one node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from oarlock.autodiff.backward import accumulate, gradients
from oarlock.autodiff.replay import interpret, pull_back
from oarlock.autodiff.tensor_state import set_requires_grad
from oarlock.base.dtypes import Array
from oarlock.base.guards import SizeGuards
from oarlock.base.state import state
from oarlock.compiler import training
from oarlock.compiler.inline import inline
from oarlock.compiler.options import Options
from oarlock.compiler.patterns import Hints
from oarlock.compiler.simplify import simplify
from oarlock.core.tape import Gradients, TapeNode, attach, edges_of, spent_error
from oarlock.core.tensor import Tensor
from oarlock.core.writes import share, write
from oarlock.execute.plan import Plan, Sizes
from oarlock.ir.graph import subgraph, with_sizes
from oarlock.trace.capture import Capture, Recipe, joint_graph


class Executable:
    """Compiles the graph of a capture and, if gradients flow through it, its backward half."""

    def __init__(self, made: Capture, guards: SizeGuards, options: Options) -> None:
        joint, self.differentiated = None, list[int]()
        if any(made.taped_results):
            with state.using(guards=guards):
                joint, self.differentiated = joint_graph(made)
        self.options, self.hint = options, Hints(guards.examples)
        with state.using(guards=None, trace=None):
            self.graph = forward = with_sizes(made.graph, guards.solved)
            self.taped_results = [
                number for number, taped in enumerate(made.taped_results) if taped
            ]
            if joint is not None:
                joint = simplify(inline(with_sizes(joint, guards.solved), options))
                counts = len(self.taped_results), len(forward.outputs)
                forward, self._backward = training.split(joint, *counts, self.hint)
            self.forward = Plan(forward, options, self.hint)
        self._backward_plans: dict[tuple[tuple[bool, ...], ...], tuple[Plan, list[int]]] = {}
        self._shared = _Sharing(self.forward, len(self.graph.inputs))

    def __call__(self, inputs: Sequence[Tensor], sizes: Sizes) -> list[Tensor]:
        arrays = self.forward([tensor.refresh().value for tensor in inputs], sizes)
        count = len(self.graph.outputs)
        results = self._shared.wrap(arrays[:count], inputs)
        if self.taped_results:
            node = _CompiledNode(self, inputs, arrays[count:], sizes)
            for index, number in enumerate(self.taped_results):
                attach(results[number], node, index)
        return results

    def backward_plan(
        self, seeded: tuple[bool, ...], needed: tuple[bool, ...]
    ) -> tuple[Plan, list[int]]:
        """The plan for a pass with these seeds, and which of the gradients it gives."""
        if (seeded, needed) not in self._backward_plans:
            with state.using(guards=None, trace=None):
                reached = training.reached_gradients(self._backward, seeded)
                graph = training.specialize_backward(self._backward, seeded, needed)
                numbers = [
                    number for number, wanted in enumerate(needed) if wanted and reached[number]
                ]
                self._backward_plans[seeded, needed] = Plan(graph, self.options, self.hint), numbers
        return self._backward_plans[seeded, needed]

    @cached_property
    def feeding_results(self) -> set[int]:
        """The taped results that others are computed from, by their place among the taped."""
        outputs = [self.graph.outputs[number] for number in self.taped_results]
        nodes = subgraph(self.graph, self.graph.inputs, outputs).nodes
        used = {operand for node in nodes for operand in node.operands}
        return {index for index, value in enumerate(outputs) if value in used}


class _Sharing:
    """Which outputs of a plan have memory in common with others, or with inputs."""

    def __init__(self, plan: Plan, input_count: int) -> None:
        owners, users = plan.memory_owners, Counter(plan.memory_owners)
        self._outputs = [
            n for n, owner in enumerate(owners) if users[owner] > 1 or owner < input_count
        ]
        self._inputs = [owner for owner in users if owner < input_count]

    def wrap(self, arrays: Sequence[Array], inputs: Sequence[Tensor]) -> list[Tensor]:
        """Tensors for the first outputs, marked so that a write to one changes no other."""
        tensors = [Tensor(array) for array in arrays]
        for number in self._outputs:
            if number < len(tensors):
                tensors[number].own_storage().shared = True
        for number in self._inputs:
            inputs[number].own_storage().shared = True
        return tensors


class _CompiledNode(TapeNode):
    """What it keeps is copied on write, so later writes neither spoil it nor raise."""

    __slots__ = ("arrays", "executable", "inputs", "sizes")

    name = "compiled function"

    def __init__(
        self, executable: Executable, inputs: Sequence[Tensor], arrays: list[Array], sizes: Sizes
    ) -> None:
        edges = edges_of([inputs[number] for number in executable.differentiated])
        super().__init__(edges, len(executable.taped_results))
        self.executable, self.sizes = executable, sizes
        self.arrays: list[Array] | None = arrays
        self.inputs = [share(tensor) for tensor in inputs]

    def release(self) -> None:
        self.arrays, self.inputs = None, []

    def backward(self, grads: Gradients, needed: Sequence[bool]) -> Gradients:
        if self.arrays is None:
            raise spent_error(self)
        executable = self.executable
        if state.grad_enabled:
            # The gradients will be differentiated in turn, so they are taped op by op.
            wanted = dict(zip(executable.differentiated, needed, strict=True))
            flags = [wanted.get(number, False) for number in range(len(self.inputs))]
            found = pull_back(self._run_taped, self.inputs, grads, flags)
            return [found[number] for number in executable.differentiated]
        seeded = tuple([grad is not None for grad in grads])
        plan, numbers = executable.backward_plan(seeded, tuple(needed))
        seeds = [grad.refresh() for grad in grads if grad is not None]
        arrays = plan([*self.arrays, *(seed.value for seed in seeds)], self.sizes)
        for seed in seeds:
            seed.own_storage().shared = True
        by_number = dict(zip(numbers, map(Tensor, arrays), strict=True))
        return [by_number.get(number) for number in range(len(needed))]

    def gradient_at(self, index: int, grads: Gradients) -> Tensor | None:
        others = [number for number, grad in enumerate(grads) if grad and number != index]
        if not others or index not in self.executable.feeding_results:
            return grads[index]
        if self.arrays is None:
            raise spent_error(self)
        create_graph = state.grad_enabled
        with state.using(grad_enabled=True):
            results = self._run_taped(*self.inputs)
        seeded = [number for number, grad in enumerate(grads) if grad]
        outputs, seeds = [results[n] for n in seeded], [grads[n] for n in seeded]
        modes = {"create_graph": create_graph, "retain_graph": create_graph}
        return gradients(outputs, seeds, [results[index]], barriers=(), **modes)[0]

    def _run_taped(self, *inputs: Tensor) -> list[Tensor]:
        results = interpret(self.executable.graph, inputs, self.sizes)
        return [results[number] for number in self.executable.taped_results]


def set_flags(made: Capture, inputs: Sequence[Tensor]) -> None:
    """Do the part of a call's effects that comes before the graph runs."""
    for number, requires_grad in made.flags:
        if requires_grad:
            set_requires_grad(inputs[number], True)


def apply_effects(made: Capture, inputs: Sequence[Tensor], results: Sequence[Tensor]) -> None:
    """Do to the inputs what the function did to their stand-ins."""
    if made.backward_passes:
        targets = [inputs[number] for number, _ in made.backward_passes]
        accumulate(targets, [results[result] for _, result in made.backward_passes])
    for number, result in made.writes:
        with state.using(grad_enabled=results[result].requires_grad):
            write(inputs[number], results[result])
    for number, requires_grad in made.flags:
        set_requires_grad(inputs[number], requires_grad)


def follow(recipe: Recipe, tensors: Sequence[Tensor], sizes: Sizes) -> Tensor:
    """The tensor that `recipe` describes, among the inputs and then the results."""
    tensor = tensors[recipe.start]
    if recipe.steps:
        with state.using(grad_enabled=recipe.is_taped):
            for step in recipe.steps:
                tensor = step.primitive(tensor, **with_sizes(step.params, sizes))
    return tensor

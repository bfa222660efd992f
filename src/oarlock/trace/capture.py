"""Ends a trace: the graph, and what to do with its results so that a call acts like eager code."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from oarlock.autodiff.backward import gradients
from oarlock.autodiff.replay import interpret
from oarlock.base import dims, dtypes
from oarlock.base.state import state
from oarlock.composites.random import owner_of
from oarlock.core.tape import Leaf
from oarlock.core.tensor import Step, Storage, Tensor, current, steps_between
from oarlock.ir.graph import Graph, Node, Value, key_of
from oarlock.primitives.conversion import copy, overwrite, overwrite_untaped, stop_gradient
from oarlock.primitives.movement import late_broadcast_p
from oarlock.primitives.presence import Conditional, is_seeded_p
from oarlock.primitives.sources import full, full_p
from oarlock.runtime.device_arrays import device_among
from oarlock.trace.picking import PICK
from oarlock.trace.recorder import Recorder


class Recipe(NamedTuple):
    """How to get a tensor after a call: take `steps` from the input or result `start`.

    Inputs are numbered first, and then the graph's results. A pick's position is such a number.
    """

    start: int
    steps: Sequence[Step] = ()
    is_taped: bool = True
    #: The result whose history the view takes, if ops of the graph have read it.
    history: int | None = None


class LeftGradient(NamedTuple):
    input: int
    #: A result's number, "zeros", or None.
    content: int | Literal["zeros"] | None
    #: Whether it is still the tensor that the leaf had, which a user may hold.
    is_in_place: bool


@dataclass
class Capture:
    graph: Graph = field(default_factory=Graph)
    #: For each input and each result of the graph, whether gradients flow through it.
    taped_inputs: list[bool] = field(default_factory=list)
    taped_results: list[bool] = field(default_factory=list)
    #: The accelerator that all of the graph runs on, and the one that each result belongs on.
    device: Any = None
    result_devices: list[Any] = field(default_factory=list)
    #: The inputs that are weights, and that the function leaves as they are.
    weights: list[int] = field(default_factory=list)
    #: One for each tensor that was asked for.
    recipes: list[Recipe] = field(default_factory=list)
    #: (input, result, invalidates): the input takes the result's elements, and any history.
    writes: list[tuple[int, int, bool]] = field(default_factory=list)
    #: The written input that is a generator's state.
    random_state: int | None = None
    #: (result, recipe): the result keeps its history, but its elements are those of this view.
    aliases: list[tuple[int, Recipe]] = field(default_factory=list)
    #: The results that are there for their history alone. A call need not compute them.
    hollow: list[int] = field(default_factory=list)
    #: The results whose history a backward pass inside the function has used up.
    spent: list[int] = field(default_factory=list)
    #: (result, result or None): the function made this leaf, and may have given it a gradient.
    leaves: list[tuple[int, int | None]] = field(default_factory=list)
    #: (input, result): a backward pass inside the function sent this gradient to the input.
    backward_passes: list[tuple[int, int]] = field(default_factory=list)
    #: What the function has left as the gradients of leaves outside.
    gradients: list[LeftGradient] = field(default_factory=list)
    #: (input, value): the function changed the input's `requires_grad`.
    flags: list[tuple[int, bool]] = field(default_factory=list)

    @property
    def is_pure(self) -> bool:
        """Whether the graph's results are the tensors that were asked for, and nothing changes."""
        first, count = len(self.graph.inputs), len(self.graph.outputs)
        is_plain = [(x.start, len(x.steps), x.history) for x in self.recipes] == [
            (first + number, 0, None) for number in range(count)
        ]
        effects = self.writes, self.backward_passes, self.gradients, self.flags
        return is_plain and not (any(effects) or self.aliases or self.spent or self.leaves)


def capture(recorder: Recorder, wanted: Sequence[Tensor]) -> Capture:
    """Finish `recorder`."""
    wanted = [current(tensor) for tensor in wanted]
    made, results = Capture(), list[Tensor]()
    numbers = {id(entry.stand_in): number for number, entry in enumerate(recorder.inputs)}

    def add_result(tensor: Tensor, is_taped: bool) -> int:
        results.append(tensor)
        made.taped_results.append(is_taped and tensor.dtype in dtypes.INEXACT)
        return len(results) - 1

    def number_of(tensor: Tensor) -> int:
        if id(tensor) not in numbers:
            node = tensor.node if tensor.refresh().requires_grad else None
            result = add_result(tensor, not (node is None or node.spent or type(node) is Leaf))
            if type(node) is Leaf:
                grad = node.kept[0] if node.kept else None
                made.leaves.append((result, None if grad is None else add_result(grad, False)))
            elif node is not None and node.spent:
                made.spent.append(result)
            numbers[id(tensor)] = len(recorder.inputs) + result
        return numbers[id(tensor)]

    picks: dict[int, Step] = {}

    def way(start: Tensor, end: Tensor) -> list[Step]:
        steps = steps_between(start.step, end.step)
        for step in steps:
            if step.primitive is PICK and id(step) not in picks:
                params = {"position": number_of(step.params["position"])}
                picks[id(step)] = Step(None, PICK, params | {"axis": step.params["axis"]})
        return [picks.get(id(step), step) for step in steps]

    users: dict[Storage, list[Tensor]] = {}
    for tensor in wanted:
        users.setdefault(tensor.own_storage(), []).append(tensor)
    roots = {storage: entry.stand_in for storage, entry in recorder.input_of.items()}
    for storage, tensors in users.items():
        if storage not in roots and len(set(map(id, tensors))) > 1:
            owners = [owner for t in tensors if (owner := t.base or t).step is None]
            roots[storage] = owners[0] if owners else Tensor(storage.value)
            roots[storage].own_storage()

    # A write to a view may yet give its base a history.
    bases = {id(tensor.base) for tensor in wanted if tensor.dtype in dtypes.INEXACT}
    read = _read_views(recorder, wanted, roots)
    for tensor in wanted:
        # Tensors that share a storage must do so after the call too, so they are made as views.
        root = roots.get(tensor.own_storage(), tensor)
        owner = tensor.base or tensor
        has_history = tensor.requires_grad or id(owner) in bases
        if root is not tensor and owner is not root and has_history:
            if id(owner) not in numbers:
                alias = Recipe(number_of(root), way(root, owner), False)
                made.aliases.append((number_of(owner) - len(recorder.inputs), alias))
            root = owner
        start, history = number_of(root), None
        if tensor in read:
            history = number_of(tensor)
            made.hollow.append(history - len(recorder.inputs))
        made.recipes.append(Recipe(start, way(root, tensor), owner is root, history))

    for number, entry in enumerate(recorder.inputs):
        stand_in, boundary = entry.stand_in.refresh(), entry.boundary
        has_new_history = stand_in.node is not boundary
        made.taped_inputs.append(boundary is not None and stand_in.dtype in dtypes.INEXACT)
        if entry.is_written:
            result = add_result(stand_in.twin(), has_new_history)
            made.writes.append((number, result, stand_in.own_storage().version > 0))
            if entry.captured is not None and owner_of(entry.captured):
                made.random_state = number
        elif entry.is_weight:
            made.weights.append(number)
        if entry.gradient is not None:
            grad = entry.gradient.holder.node.kept[0]
            content: Any = None
            if grad is not None:
                content = "zeros" if _is_zeros(current(grad).value) else add_result(grad, False)
            made.gradients.append(LeftGradient(number, content, grad is entry.gradient.first))
        elif boundary is not None and boundary.kept and (grad := boundary.kept[0]) is not None:
            made.backward_passes.append((number, add_result(grad, False)))
        if not has_new_history and stand_in.requires_grad != entry.required_grad:
            made.flags.append((number, stand_in.requires_grad))

    for node in recorder.graph.nodes:
        if node.op is late_broadcast_p and _rests_on_a_guess(node):
            add_result(Tensor(node.result), False)

    held = [x.gradient.holder.node.kept[0] for x in recorder.inputs if x.gradient is not None]
    if any(count > 1 for count in Counter(filter(None, held)).values()):
        recorder.interrupt("two tensors from outside are left with one and the same grad")
    made.graph = graph = recorder.finish(results)
    made.result_devices = [value.device for value in graph.outputs]
    made.device = device_among(
        [*graph.outputs, *(x for node in graph.nodes for x in node.operands)]
    )
    if not (any(made.taped_inputs) and any(made.taped_results)):
        made.taped_inputs = [False] * len(made.taped_inputs)
        made.taped_results = [False] * len(made.taped_results)
    return made


def _read_views(
    recorder: Recorder, wanted: Sequence[Tensor], roots: Collection[Storage]
) -> set[Tensor]:
    """The views that need a place on the call's own node, if gradients are taken towards them.

    They are those that other results come from, and the views beside them. A write tapes each
    view anew from its base, so after one the steps no longer tell which comes from which.
    """
    views = {
        x
        for x in wanted
        if x.requires_grad and x.storage in roots and x.base and type(x.base.node) is not Leaf
    }
    if not views:
        return views
    others = [*wanted, *(entry.stand_in.refresh() for entry in recorder.inputs)]
    others += filter(None, (x.base for x in views))
    sources = {x.value for x in others if x.requires_grad and x not in views}
    for node in reversed(recorder.graph.nodes):
        if node.op is not stop_gradient and not sources.isdisjoint(node.results):
            sources.update(node.operands)
    storages = {x.storage for x in views if not sources.isdisjoint(_versions(x.value))}
    counts = Counter(x.own_storage() for x in views)
    storages |= {storage for storage, count in counts.items() if count > 1 and storage.epoch}
    return {x for x in views if x.storage in storages}


def _versions(value: Value) -> list[Value]:
    """`value`, and what it was before each write that the tape has not seen."""
    found = [value]
    while (node := found[-1].node) is not None and node.op is overwrite_untaped:
        found.append(node.operands[0])
    return found


def as_taped(value: Value) -> Value:
    """The value that has the place of `value` on the tape."""
    return _versions(value)[-1]


def _rests_on_a_guess(node: Node) -> bool:
    """Whether a broadcast must be checked even if only its result's shape is used."""
    sizes = zip(node.operands[0].shape, node.result.shape, strict=True)
    return any(not (dims.same(old, new) or state.guards.is_known(new)) for old, new in sizes)


def _is_zeros(value: Value) -> bool:
    while value.node is not None and value.node.op in (overwrite, copy):
        value = value.node.operands[-1]
    return (
        value.node is not None
        and value.node.op is full_p
        and key_of(value.node.params["value"]) == 0
    )


def joint_graph(made: Capture) -> tuple[Graph, list[int]]:
    """The graph from the inputs and the taped results' gradients to the results and the inputs'.

    Also returns the numbers of the inputs whose gradients it gives.
    """
    with state.using(trace=None):
        recorder = Recorder()
    with state.using(trace=recorder, grad_enabled=True, origin=""):
        pairs = zip(made.graph.inputs, made.taped_inputs, strict=True)
        inputs = [recorder.add_input(value.type, is_taped) for value, is_taped in pairs]
        results = interpret(made.graph, inputs)
        taped = [r for r, is_taped in zip(results, made.taped_results, strict=True) if is_taped]
        seeds: list[Any] = [recorder.add_input(result.type, False) for result in taped]
        if len(seeds) > 1:
            # A pass may start from only some of the results.
            seeds = [Conditional(seed, (is_seeded_p(seed),)) for seed in seeds]
        grads = {n: grad for n, grad in enumerate(gradients(taped, seeds, inputs)) if grad}
        for number in made.hollow:
            results[number] = full((0,), 0, results[number].dtype)
        return recorder.finish([*results, *grads.values()]), list(grads)

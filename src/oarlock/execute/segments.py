"""Capture in segments: the function runs on every call, and its ops are put off until needed.

When Python needs a value, or the function returns, the ops so far are one graph. It is compiled
the first time that it is seen, and gives its elements to every traced tensor that is still alive.
"""

import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from oarlock.base import dtypes
from oarlock.base.guards import SizeGuards
from oarlock.base.state import state
from oarlock.compiler.options import Options
from oarlock.core.tensor import Tensor
from oarlock.core.writes import write
from oarlock.execute.executable import Executable, apply_effects, follow
from oarlock.execute.report import note_break, note_call
from oarlock.execute.trails import Ending, Trails, Walker
from oarlock.ir.graph import Graph, Node, Value, key_of, rewrite
from oarlock.primitives.conversion import cast_p
from oarlock.primitives.movement import broadcast_p, reshape_p
from oarlock.primitives.sources import full_p
from oarlock.runtime.locks import ProcessLock
from oarlock.trace.capture import Capture, Recipe, capture
from oarlock.trace.recorder import Recorder

Result = TypeVar("Result")

#: The most graphs of one function that are kept. The one used longest ago goes first.
MAX_SEGMENTS = 256


@dataclass
class _Compiled:
    #: The graph's constants as first seen, and the numbers of those that have since changed.
    first: list[Hashable]
    changing: set[int] = field(default_factory=set)
    executable: Executable | None = None


class Segments:
    """The compiled segments of one function."""

    def __init__(self) -> None:
        self._compiled: dict[Hashable, _Compiled] = {}
        self._trails = Trails(MAX_SEGMENTS)
        self._lock = ProcessLock()
        self.compile_count = 0
        self.last_run: list[Executable] = []

    def call(self, function: Callable[[], Result], options: Options) -> Result:
        recorder = _LazyRecorder(self, self._trails, options)
        with state.using(trace=recorder):
            try:
                return function()
            finally:
                recorder.flush()
                self.last_run = list(recorder.ran)

    def compile(self, made: Capture, options: Options) -> tuple[Executable, list[Tensor]]:
        """The executable for `made`, and the constants that it takes after the inputs."""
        constants = [node for node in made.graph.nodes if _may_become_input(node)]
        values = [node.params["value"] for node in constants]
        # The key leaves the numbers out, so that one that changes can become an input.
        for node, value in zip(constants, values, strict=True):
            node.params = {**node.params, "value": type(value)}
        key = (key_of(made.graph), tuple(made.taped_inputs), tuple(made.taped_results), options)
        for node, value in zip(constants, values, strict=True):
            node.params["value"] = value
        bits = [key_of(value) for value in values]
        with self._lock:
            compiled = self._compiled.pop(key, None) or _Compiled(bits)
            changed = {n for n, first in enumerate(compiled.first) if bits[n] != first}
            if compiled.executable is None or not changed <= compiled.changing:
                changing = sorted(compiled.changing | changed)
                graph = _with_inputs_for(made.graph, [constants[n] for n in changing])
                taped = made.taped_inputs + [False] * len(changing)
                made = replace(made, graph=graph, taped_inputs=taped)
                compiled.executable = Executable(made, SizeGuards(), options)
                compiled.changing = set(changing)
                self.compile_count += 1
            self._compiled[key] = compiled
            if len(self._compiled) > MAX_SEGMENTS:
                del self._compiled[next(iter(self._compiled))]
            extra = [Tensor(np.array(values[n])) for n in sorted(compiled.changing)]
            return compiled.executable, extra


def _may_become_input(node: Node) -> bool:
    value = node.params["value"] if node.op is full_p else None
    return type(value) is float or (type(value) is int and abs(value) < 2**53)


def _with_inputs_for(graph: Graph, constants: list[Node]) -> Graph:
    """`graph` with one more 0-d float64 or int64 input in the place of each of `constants`."""
    numbers = {node: len(graph.inputs) + number for number, node in enumerate(constants)}
    wide = {float: dtypes.float64, int: dtypes.int64}
    extra = [Value((), wide[type(node.params["value"])]) for node in constants]

    def emit(new: Graph, node: Node, operands: list[Value]) -> Sequence[Value]:
        if node not in numbers:
            return new.add(node.op, operands, node.params, node.origin).results
        value, (shape, dtype) = new.inputs[numbers[node]], node.result.type
        steps: list[tuple[Any, dict[str, Any]]] = [
            (cast_p, {"dtype": dtype}),
            (reshape_p, {"shape": (1,) * len(shape)}),
            (broadcast_p, {"shape": shape}),
        ]
        for op, params in steps:
            value = new.add(op, [value], params, node.origin).result
        return [value]

    return rewrite(Graph(graph.inputs + extra, graph.nodes, graph.outputs), emit)


class _LazyRecorder(Recorder):
    """While its walker is on a known trail it records nothing, until anything else needs it to."""

    def __init__(self, segments: Segments, trails: Trails, options: Options) -> None:
        self._segments, self._trails, self._options = segments, trails, options
        self._is_in_op = False
        self.ran: dict[Executable, None] = {}
        super().__init__()

    def start(self) -> None:
        super().start()
        self._made: list[weakref.ref[Tensor]] = []
        #: None once something has happened that a trail cannot describe.
        self._walker: Walker | None = Walker(self._trails, self._options)

    def apply(
        self, name: str, function: Callable[..., Any], operands: list[Any], modes: Hashable
    ) -> Any:
        walker = self._walker
        key = None if walker is None else walker.describe(function, operands, modes)
        if walker is None or key is None:
            self._leave_trail()
            return super().apply(name, function, operands, modes)
        if (result := walker.skip(key)) is not None:
            return result
        self._catch_up(walker)
        try:
            result = self._trace_op(name, function, operands)
        except BaseException:
            self._walker = None
            raise
        if self._walker is not walker or not walker.learn(key, name, function, operands, result):
            self._walker = None
        return result

    def _trace_op(self, name: str, function: Callable[..., Any], operands: list[Any]) -> Any:
        self._is_in_op = True
        try:
            with state.using(trace=self, origin=name):
                return function(*operands)
        finally:
            self._is_in_op = False

    def _catch_up(self, walker: Walker) -> None:
        self._made += map(weakref.ref, walker.catch_up(self._trace_op))

    def _leave_trail(self) -> None:
        walker, self._walker = self._walker, None
        if walker is not None:
            self._catch_up(walker)

    def localize(self, tensor: Tensor) -> Tensor:
        if self._walker is not None and not (self._is_in_op and self._walker.knows(tensor)):
            self._leave_trail()
        return super().localize(tensor)

    def record(self, op: Any, operands: Sequence[Tensor], params: dict[str, Any]) -> list[Tensor]:
        if not self._is_in_op:
            self._leave_trail()
        results = super().record(op, operands, params)
        self._made += map(weakref.ref, results)
        return results

    def has_written(self, tensor: Tensor) -> bool:
        if self._is_in_op:
            # The op reads elements, so its operands' types do not decide what it does.
            self._leave_trail()
        return super().has_written(tensor)

    def try_interrupt(self, reason: str) -> bool:
        if self.graph.nodes or (self._walker is not None and self._walker.is_ahead):
            note_break(reason)
        self.flush()
        return True

    def before_flag_change(self, tensor: Tensor, requires_grad: bool) -> Tensor:
        if requires_grad or self.comes_from_outside(tensor):
            self.try_interrupt("stop_gradient is set on a tensor that outlives the graph")
        return tensor

    def takes_write(self, target: Tensor, source: Tensor, invalidates: bool) -> bool:
        self._leave_trail()
        entry = self.input_of.get(self.localize(target).storage)  # type: ignore[arg-type]
        outside = entry.captured if entry else None
        if outside is None or outside.storage is None or not outside.storage.has_views:
            return False
        self.try_interrupt("a tensor that has views outside the graph is changed in place")
        with state.using(trace=None):
            write(target, source, invalidates=invalidates)
        return True

    def interrupts_for_gradients(
        self, outputs: Sequence[Tensor], targets: Sequence[Tensor] | None
    ) -> bool:
        for output in outputs:
            self.localize(output)
        outside = {tensor for tensor in targets or () if self.comes_from_outside(tensor)}
        if targets is not None and not outside:
            return False
        for tensor in self._taped_inputs():
            # The way to a target may lead through the history of another input.
            if not tensor.node.is_leaf and outside != {tensor}:
                return self.try_interrupt("a gradient is taken through ops outside the graph")
            if tensor.node.hooks:
                return self.try_interrupt("a gradient goes through a hook")
        used = {entry.captured.storage for entry in self.inputs if entry.captured}
        if targets is None and any(grad.own_storage() in used for grad in self._kept_gradients()):
            return self.try_interrupt("a backward pass adds to a grad that the graph uses")
        return False

    def after_backward(self) -> None:
        if self._kept_gradients():
            self.try_interrupt("a backward pass adds to a grad outside the graph")

    def _taped_inputs(self) -> list[Tensor]:
        return [entry.captured for entry in self.inputs if entry.captured and entry.required_grad]

    def _kept_gradients(self) -> list[Tensor]:
        kept = [(tensor.node.kept or {}).get(tensor.index) for tensor in self._taped_inputs()]
        return [grad for grad in kept if grad is not None]

    def flush(self) -> None:
        walker, survivors = self._walker, None
        if walker is not None and not self._is_in_op:
            survivors = walker.survivors()
            if (ending := walker.ending(survivors)) is not None:
                self.start()
                inputs = [walker.outside[number] for number in ending.inputs]
                self._run(ending, inputs, list(survivors.values()))
                return
        self._leave_trail()
        if not self.graph.nodes:
            self.start()
            return
        outside: list[Any] = [entry.captured for entry in self.inputs]
        gradients = {e.boundary.kept[0] for e in self.inputs if e.boundary and e.boundary.kept}
        alive = [t for ref in self._made if (t := ref()) is not None and t not in gradients]
        made = capture(self, alive)
        self.start()
        with state.using(trace=None, origin=""):
            executable, constants = self._segments.compile(made, self._options)
        ending = Ending(executable, constants, made, made.recipes)
        self._run(ending, outside, alive)
        if walker is not None and survivors is not None:
            recipes = dict(zip(alive, made.recipes, strict=True))
            wanted = [recipes[tensor] for tensor in survivors.values()]
            walker.finish(survivors, ending._replace(recipes=wanted), outside)

    def _run(self, ending: Ending, inputs: list[Tensor], alive: list[Tensor]) -> None:
        with state.using(trace=None, origin=""):
            results = ending.executable(inputs + ending.constants, {})
            note_call(ending.executable)
            self.ran[ending.executable] = None
            apply_effects(ending.made, inputs, results, {})
            _fill(alive, ending.recipes, inputs + results)


def _fill(alive: list[Tensor], recipes: Sequence[Recipe], tensors: list[Tensor]) -> None:
    """Give traced tensors their elements. Views are taken of the very tensors that are held."""
    for tensor, recipe in zip(alive, recipes, strict=True):
        if not recipe.steps:
            tensor.become(tensors[recipe.start])
            tensors[recipe.start] = tensor
    for tensor, recipe in zip(alive, recipes, strict=True):
        if recipe.steps:
            tensor.become(follow(recipe, tensors, {}))

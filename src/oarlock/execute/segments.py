"""Capture in segments: the function runs on every call, and its ops are put off until needed.

When Python needs a value, or the function returns, the ops so far are one graph. It is compiled
the first time that it is seen, and gives its elements to every traced tensor that is still alive.
"""

import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from oarlock.base import dtypes
from oarlock.base.guards import SizeGuards
from oarlock.base.state import state
from oarlock.compiler.options import Options
from oarlock.core.tape import Leaf
from oarlock.core.tensor import Tensor
from oarlock.execute.executable import Executable, apply_effects, follow
from oarlock.execute.report import note_break, note_call
from oarlock.ir.graph import Graph, Node, TensorType, Value, key_of, rewrite
from oarlock.primitives.conversion import cast_p
from oarlock.primitives.movement import broadcast_p, reshape_p
from oarlock.primitives.sources import full_p
from oarlock.trace.capture import Capture, capture
from oarlock.trace.recorder import Recorder

Result = TypeVar("Result")

#: The most graphs of one function that are kept. The one used longest ago goes first.
MAX_SEGMENTS = 256


@dataclass
class _Compiled:
    #: The graph's float constants as first seen, and the numbers of those that have since changed.
    first: list[str]
    changing: set[int] = field(default_factory=set)
    executable: Executable | None = None


class Segments:
    """The compiled segments of one function."""

    def __init__(self) -> None:
        self._compiled: dict[Hashable, _Compiled] = {}
        self._lock = threading.RLock()
        self.compile_count = 0

    def call(self, function: Callable[[], Result], options: Options) -> Result:
        recorder = _LazyRecorder(self, options)
        with state.using(trace=recorder):
            try:
                return function()
            finally:
                recorder.flush()

    def run(self, made: Capture, inputs: list[Tensor], options: Options) -> list[Tensor]:
        constants = [
            n for n in made.graph.nodes if n.op is full_p and type(n.params["value"]) is float
        ]
        values = [node.params["value"] for node in constants]
        # The key leaves the floats out, so that one that changes can become an input.
        for node in constants:
            node.params = {**node.params, "value": None}
        key = (key_of(made.graph), tuple(made.taped_inputs), tuple(made.taped_results), options)
        bits = [value.hex() for value in values]
        with self._lock:
            compiled = self._compiled[key] = self._compiled.pop(key, _Compiled(bits))
            changed = {n for n, first in enumerate(compiled.first) if bits[n] != first}
            if compiled.executable is None or not changed <= compiled.changing:
                changing = sorted(compiled.changing | changed)
                for node, value in zip(constants, values, strict=True):
                    node.params["value"] = value
                graph = _with_inputs_for(made.graph, [constants[n] for n in changing])
                taped = made.taped_inputs + [False] * len(changing)
                made = replace(made, graph=graph, taped_inputs=taped)
                compiled.executable = Executable(made, SizeGuards(), options)
                compiled.changing = set(changing)
                self.compile_count += 1
                if len(self._compiled) > MAX_SEGMENTS:
                    del self._compiled[next(iter(self._compiled))]
            executable, changing = compiled.executable, sorted(compiled.changing)
        results = executable(inputs + [Tensor(np.array(values[n])) for n in changing], {})
        note_call(executable)
        return results


def _with_inputs_for(graph: Graph, constants: list[Node]) -> Graph:
    """`graph` with one more 0-d float64 input in the place of each of `constants`."""
    numbers = {node: len(graph.inputs) + number for number, node in enumerate(constants)}
    extra = [Value(*TensorType((), dtypes.float64)) for _ in constants]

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
    def __init__(self, segments: Segments, options: Options) -> None:
        super().__init__()
        self._segments, self._options = segments, options

    def start(self) -> None:
        super().start()
        self._made: list[weakref.ref[Tensor]] = []

    def record(self, op: Any, operands: Sequence[Tensor], params: dict[str, Any]) -> list[Tensor]:
        results = super().record(op, operands, params)
        self._made += map(weakref.ref, results)
        return results

    def try_interrupt(self, reason: str) -> bool:
        if self.graph.nodes:
            note_break(reason)
        self.flush()
        return True

    def before_flag_change(self, tensor: Tensor, requires_grad: bool) -> Tensor:
        if requires_grad or self.comes_from_outside(tensor):
            self.try_interrupt("stop_gradient is set on a tensor that outlives the graph")
        return tensor

    def interrupts_for_write(self, target: Tensor) -> bool:
        entry = self.input_of.get(self.localize(target).storage)  # type: ignore[arg-type]
        outside = entry.captured if entry else None
        if outside is None or outside.storage is None or not outside.storage.has_views:
            return False
        return self.try_interrupt("a tensor that has views outside the graph is changed in place")

    def interrupts_for_gradients(self, targets: Sequence[Tensor]) -> bool:
        outside = {id(tensor) for tensor in targets if self.comes_from_outside(tensor)}
        # The way to a target may lead through the history of another input.
        for entry in self.inputs if outside else ():
            tensor = entry.captured
            has_history = tensor and tensor.requires_grad and not isinstance(tensor.node, Leaf)
            if has_history and outside != {id(tensor)}:
                return self.try_interrupt("a gradient is taken through ops outside the graph")
        return False

    def flush(self) -> None:
        if not self.graph.nodes:
            self.start()
            return
        inputs: list[Any] = [entry.captured for entry in self.inputs]
        gradients = {id(e.boundary.kept[0]) for e in self.inputs if e.boundary and e.boundary.kept}
        alive = [t for ref in self._made if (t := ref()) is not None and id(t) not in gradients]
        made, traced = capture(self, alive)
        self.start()
        with state.using(trace=None, origin=""):
            results = self._segments.run(made, inputs, self._options)
            apply_effects(made, inputs, results)
            # Views are taken of the very tensors that the function holds.
            for tensor, result in zip(traced, results, strict=True):
                tensor.become(result)
            for tensor, recipe in zip(alive, made.recipes, strict=True):
                if recipe.steps:
                    tensor.become(follow(recipe, inputs + traced, {}))

"""Capture in segments: the function runs on every call, and its ops are put off until needed.

When Python needs a value, or the function returns, the ops so far are one graph. It is compiled
the first time that it is seen, and gives its elements to every traced tensor that is still alive.
"""

import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from oarlock.autodiff.tensor_state import stored_gradient
from oarlock.base.errors import OarlockError
from oarlock.base.state import state
from oarlock.base.timeline import Timer, recordings, timed
from oarlock.compiler.options import Options
from oarlock.core.tensor import Tensor
from oarlock.core.writes import write
from oarlock.execute.effects import apply_effects, follow, with_random_state
from oarlock.execute.executable import Executable
from oarlock.execute.history import History
from oarlock.execute.report import note_break, note_call
from oarlock.execute.segment_versions import Compiled, SegmentVersions, described
from oarlock.execute.trails import Ending, Trails, Walker
from oarlock.runtime.interrupts import AllOrNothing
from oarlock.runtime.locks import ProcessLock
from oarlock.trace.capture import Capture, Recipe, capture
from oarlock.trace.recorder import Recorder

Result = TypeVar("Result")

#: The most graphs of one function that are kept. The one used longest ago goes first.
MAX_SEGMENTS = 256
#: A segment ends after this many public ops, so that an endless function needs no endless graph.
MAX_SEGMENT_OPS = 10_000
_NEW = "a segment has ops, dtypes, ranks or flags that no earlier one had"


class Segments:
    """The compiled segments of one function."""

    def __init__(self, name: str) -> None:
        self._compiled: dict[Hashable, SegmentVersions] = {}
        self._trails = Trails(MAX_SEGMENTS)
        self._lock = ProcessLock()
        self.history = History(name)

    def call(self, function: Callable[[], Result], options: Options) -> Result:
        recorder = _LazyRecorder(self, self._trails, options)
        timer = Timer("call", self.history.name) if recordings else None

        def run() -> Result:
            try:
                return function()
            except KeyboardInterrupt:
                # It would take long to compile and run what has been put off.
                recorder.start()
                raise
            finally:
                recorder.flush()
                self.history.last_run = list(recorder.ran)
                if timer is not None:
                    timer.end()

        return state.call(run, trace=recorder)

    def compile(self, made: Capture, options: Options) -> Compiled:
        given = described(made, options)
        with self._lock:
            known = self._compiled.pop(given.key, None)
            versions = self._compiled[given.key] = known or SegmentVersions(given)
            if len(self._compiled) > MAX_SEGMENTS:
                del self._compiled[next(iter(self._compiled))]
            if (found := versions.find(given)) is None:
                reason = (
                    versions.why_not(given) if known else _NEW if self.history.last_run else None
                )
                with timed("compile", self.history.name):
                    found = versions.add(given, made, options)
                self.history.note_compile(reason)
            return found


class _LazyRecorder(Recorder):
    """While its walker is on a known trail it records nothing, until anything else needs it to."""

    can_interrupt = True

    def __init__(self, segments: Segments, trails: Trails, options: Options) -> None:
        self._segments, self._trails, self._options = segments, trails, options
        self._is_in_op = False
        self.ran: dict[Executable, None] = {}
        super().__init__(segments.history.sites)

    def start(self) -> None:
        super().start()
        self._op_count = 0
        self._made: list[weakref.ref[Tensor]] = []
        #: None once something has happened that a trail cannot describe.
        self._walker: Walker | None = Walker(self._trails, self._options)

    def apply(
        self, name: str, function: Callable[..., Any], operands: list[Any], modes: Hashable
    ) -> Any:
        if self._op_count >= MAX_SEGMENT_OPS and not (self._is_in_op or state.origin):
            self.try_interrupt(f"it has {MAX_SEGMENT_OPS:,} ops")
        self._op_count += 1
        walker = self._walker
        key = None if walker is None else walker.describe(function, operands, modes)
        if walker is None or key is None:
            self._leave_trail()
            return super().apply(name, function, operands, modes)
        if (result := walker.skip(key)) is not None:
            return result
        self._catch_up(walker)
        name = self.sites.note(name)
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

    def write_down(self) -> None:
        self._leave_trail()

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
            if targets is None and tensor.node.watcher:
                return self.try_interrupt("a backward pass shares gradients with other ranks")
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
        return [grad for grad in map(stored_gradient, self._taped_inputs()) if grad is not None]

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
            ending = Ending(self._segments.compile(made, self._options), made, made.recipes)
        self._run(ending, outside, alive)
        if walker is not None and survivors is not None:
            recipes = dict(zip(alive, made.recipes, strict=True))
            wanted = [recipes[tensor] for tensor in survivors.values()]
            walker.finish(survivors, ending._replace(recipes=wanted), outside)

    def _run(self, ending: Ending, inputs: list[Tensor], alive: list[Tensor]) -> None:
        if ending.made.writes:
            with AllOrNothing(), state.using(trace=None):
                with_random_state(ending.made, inputs, lambda x: self._carry_out(ending, x, alive))
        else:
            self._carry_out(ending, inputs, alive)

    def _carry_out(self, ending: Ending, inputs: list[Tensor], alive: list[Tensor]) -> None:
        executable, constants, sizes = ending.compiled
        with state.using(trace=None, origin=""):
            operands = inputs + constants
            note_call(executable, operands, sizes)
            try:
                results = executable(operands, dict(sizes))
            except OarlockError as error:
                self.sites.explain(error)
                raise
            self.ran[executable] = None
            apply_effects(ending.made, inputs, results, {})
            _fill(alive, ending.recipes, inputs + results)


def _fill(alive: list[Tensor], recipes: Sequence[Recipe], tensors: list[Tensor]) -> None:
    """Give traced tensors their elements. Views are taken of the very tensors that are held."""
    for tensor, recipe in zip(alive, recipes, strict=True):
        if not recipe.steps:
            tensor.become(tensors[recipe.start])
            tensors[recipe.start] = tensor
    taken: dict[int, Tensor] = {}
    for tensor, recipe in zip(alive, recipes, strict=True):
        if recipe.steps:
            tensor.become(follow(recipe, tensors, {}, taken))

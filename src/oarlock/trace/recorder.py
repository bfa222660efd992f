"""The recorder that `bind` hands ops to while a function is traced.

A tensor from outside is never changed by tracing. It has a stand-in, whose value is an input of the
graph and which takes every read and write. The caller carries the writes out after the graph runs.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from oarlock.base.errors import TraceError
from oarlock.base.sites import Sites
from oarlock.base.state import state
from oarlock.core.tape import TapeNode, attach
from oarlock.core.tensor import Step, Storage, Tensor, current, escaped_error
from oarlock.ir.graph import Graph, Node, TensorType, Value, subgraph
from oarlock.primitives.conversion import copy, overwrite_untaped, stop_gradient
from oarlock.runtime.device_arrays import device_among, on_host
from oarlock.trace.folding import as_sizes, constant_as_sizes, fold

#: The most public ops in one graph or region, which is how an endless Python loop ends.
MAX_OPS = 200_000


class Boundary(TapeNode):
    """Where the tape inside a trace ends. What a backward pass leaves here goes on outside."""

    __slots__ = ("is_leaf", "watcher")

    name = "input"

    def __init__(self, is_leaf: bool) -> None:
        super().__init__()
        #: True if the input is known to be a leaf, on every call that the trace serves.
        self.is_leaf, self.watcher = is_leaf, None
        self.kept = {0: None}


class HeldGradient(NamedTuple):
    """The gradient of a leaf outside, while a graph reads and sets it."""

    #: The tensor that keeps the gradient during the trace.
    holder: Tensor
    #: What stood for the leaf's own gradient when it was taken over.
    first: Tensor | None


class Link(NamedTuple):
    """Two storages that may be one: their values, and the graph's length, when that came about."""

    mine: Value
    theirs: Value
    position: int
    is_written: bool


@dataclass(eq=False)
class Input:
    value: Value
    stand_in: Tensor
    #: The tensor that was found in a closure or a global. None for an argument.
    captured: Tensor | None
    required_grad: bool
    boundary: Boundary | None = None
    #: Those of the eager tensor, if it is not contiguous.
    strides: tuple[int, ...] | None = None
    #: Views of such a tensor, each with whether the graph takes it to be contiguous.
    layouts: list[tuple[list[Step], bool]] = field(default_factory=list)
    #: For an argument whose elements each call can look at, gives them as dimensions.
    as_sizes: Callable[[], Array | None] | None = None
    is_weight: bool = False
    gradient: HeldGradient | None = None
    #: The leaf whose gradient this is, at the start of each call.
    gradient_of: Tensor | None = None

    @property
    def is_written(self) -> bool:
        return self.stand_in.own_storage().value is not self.value


class Recorder:
    """Builds one graph. It cannot be interrupted: Python never sees a traced tensor's elements.

    The graph alone determines its gradient, as `stop_gradient` nodes mark whatever was not taped.
    """

    #: True for a recorder that keeps the calls themselves, to be made later, and no graph.
    defers_calls = False
    #: Whether Python may be given a traced tensor's elements, at the cost of ending the graph.
    can_interrupt = False

    def __init__(self, sites: Sites | None = None) -> None:
        self.parent: Recorder | None = state.trace
        self.sites: Sites = sites or (self.parent.sites if self.parent else Sites())
        self.has_taken_gradients = False
        #: The graph serves a call only while all of these hold.
        self.conditions: list[Callable[[], bool]] = []
        #: If a set, it collects the eager tensors whose elements Python is given.
        self.read_from_outside: set[Tensor] | None = (
            self.parent.read_from_outside if self.parent else None
        )
        #: If set, `interceptor(name, function, operands)` traces each public op, in regions too.
        self.interceptor: Callable[..., Any] | None = self.parent and self.parent.interceptor
        self.start()

    def start(self) -> None:
        self.graph = Graph()
        self._applied = 0
        self.inputs: list[Input] = []
        self.input_of: dict[Storage, Input] = {}
        self._captured: dict[int, Input] = {}
        #: The values that a gradient can flow from to an input.
        self._active: set[Value] = set()
        self._stopped: dict[Value, Value] = {}
        self._constants: set[Tensor] = self.parent._constants if self.parent else set()
        #: The values whose elements Python has been given.
        self.known: dict[Value, Array] = {}
        #: For `trace.aliases`.
        self.links: dict[Storage, dict[Storage, Link]] = defaultdict(dict)

    def add_input(
        self,
        type: TensorType,
        requires_grad: bool,
        captured: Tensor | None = None,
        device: Any = None,
    ) -> Tensor:
        value = self.graph.add_input(type)
        value.trace, value.device = self, device if captured is None else captured.device
        entry = Input(value, Tensor(value), captured, requires_grad)
        self.inputs.append(entry)
        self.input_of[entry.stand_in.own_storage()] = entry
        if captured is not None:
            self._captured[id(captured)] = entry
            entry.is_weight = captured.derived is not None
        if requires_grad:
            self._make_differentiable(entry, captured is not None and captured.node.is_leaf)
        return entry.stand_in

    def _make_differentiable(self, entry: Input, is_leaf: bool) -> None:
        entry.boundary = Boundary(is_leaf)
        attach(entry.stand_in, entry.boundary)
        if entry.value.dtype in dtypes.INEXACT:
            self._active.add(entry.value)

    def apply(
        self, name: str, function: Callable[..., Any], operands: list[Any], modes: Hashable
    ) -> Any:
        """Trace the public op `name`. `modes` holds all but `operands` that it depends on."""
        self._applied += 1
        if self._applied > MAX_OPS:
            self.interrupt(f"it has more than {MAX_OPS:,} ops")
        origin = self.sites.note(name)
        if self.interceptor is not None:
            return self.interceptor(name, function, operands)
        with state.using(origin=origin):
            return function(*operands)

    def localize(self, tensor: Tensor) -> Tensor:
        """`tensor` if this recorder made it, and otherwise its stand-in."""
        value = tensor.value
        if type(value) is Value and value.trace is self:
            return tensor
        if (entry := self._captured.get(id(tensor))) is not None:
            return entry.stand_in
        if self.parent is not None:
            outer = self.parent.localize(tensor)
            if outer is not tensor:
                return self.localize(outer)
        elif type(value) is Value:
            raise escaped_error()
        stand_in = self.add_input(tensor.type, tensor.refresh().requires_grad, tensor)
        if type(value) is not Value and not tensor.value.flags.c_contiguous:
            self.inputs[-1].strides = tensor.value.strides
        return stand_in

    def record(self, op: Any, operands: Sequence[Tensor], params: dict[str, Any]) -> list[Tensor]:
        """Add a node. Its operands are local and up to date."""
        values, is_active = [], False
        for operand in operands:
            value = operand.value
            if value in self._active and op is not stop_gradient:
                if operand.requires_grad and state.grad_enabled:
                    is_active = True
                else:
                    value = self._stop(value)
            values.append(value)
        return [Tensor(value) for value in self._add(op, values, params, is_active).results]

    def _add(self, op: Any, values: list[Value], params: dict[str, Any], is_active: bool) -> Node:
        node = self.graph.add(op, values, params, state.origin)
        if state.has_devices:
            common = [device_among(values) or state.device] * len(node.results)
            for result, device in zip(
                node.results, op.result_devices(params) or common, strict=True
            ):
                result.device = device
        for result in node.results:
            result.trace = self
            if is_active and result.dtype in dtypes.INEXACT:
                self._active.add(result)
        return node

    def _stop(self, value: Value) -> Value:
        if value not in self._stopped:
            self._stopped[value] = self._add(stop_gradient, [value], {}, False).result
        return self._stopped[value]

    def with_history_of(self, old: Value, new: Value) -> Value:
        """`new`, which an untaped write puts in the place of `old`."""
        if old not in self._active:
            return new
        return self._add(overwrite_untaped, [old, new], {}, True).result

    def before_flag_change(self, tensor: Tensor, requires_grad: bool) -> Tensor:
        """The tensor whose `requires_grad` is to change for `tensor`."""
        local = current(tensor)
        entry = self.input_of.get(local.storage)  # type: ignore[arg-type]
        if requires_grad and entry and entry.stand_in is local and entry.boundary is None:
            if entry.gradient is not None:
                self.interrupt("stop_gradient is cleared on a tensor whose grad has been used")
            # What has been computed from the input so far stays outside its gradient.
            earlier = list(self.graph.nodes)
            stopped = self._stop(entry.value)
            for node in earlier:
                node.operands = tuple(stopped if x is entry.value else x for x in node.operands)
            self.graph.nodes = [*self.graph.nodes[len(earlier) :], *earlier]
            self._make_differentiable(entry, is_leaf=True)
        return local

    def comes_from_outside(self, tensor: Tensor) -> bool:
        local = self.localize(tensor)
        entry = self.input_of.get(local.storage)  # type: ignore[arg-type]
        return entry is not None and entry.stand_in is local

    def assume(self, subject: Hashable, look: Callable[[], Any]) -> None:
        """Have the graph serve only while `look()` gives what it does now, once for a `subject`."""
        if self.parent is not None:
            self.parent.assume(subject, look)

    def refuse_python_effect(self, what: str) -> None:
        """Raise, if the Python that is being traced will not run again for later calls."""
        if self.parent is not None:
            self.parent.refuse_python_effect(what)

    def hold_gradient(self, tensor: Tensor) -> Tensor | None:
        """The tensor that keeps the gradient of one from outside, if the graph can hold that."""
        return None

    def has_written(self, tensor: Tensor) -> bool:
        """Whether the elements of an eager tensor are out of date inside this trace."""
        return any(
            entry.is_written and entry.captured.own_storage() is tensor.storage
            for entry in self._captured.values()
            if entry.captured is not None
        ) or (self.parent is not None and self.parent.has_written(tensor))

    def constant(self, tensor: Tensor) -> Tensor:
        """A traced copy of an eager tensor that nothing else refers to."""
        self._constants.add(tensor)
        return copy(tensor)

    def known_elements(self, tensor: Tensor) -> Array | None:
        """The elements of `tensor`, if they are the same on every call with these sizes."""

        def given(source: Value) -> Array | None:
            outer = next(entry.captured for entry in self.inputs if entry.value is source)
            if outer is None:
                return None
            if self.parent is not None:
                with state.using(trace=self.parent):
                    return self.parent.known_elements(outer)
            return on_host(outer.value) if outer in self._constants else None

        # The copy stands in the graph for this read, where `aliases` can see it.
        return fold(self.graph, copy(tensor).value, self.known, given)

    def input_as_sizes(self, value: Value) -> Array | None:
        """The elements of a small integer input as dimensions, if each call can know them."""
        entry = next((entry for entry in self.inputs if entry.value is value), None)
        if entry is None:
            return None
        if entry.captured is not None and self.parent is not None:
            with state.using(trace=self.parent):
                return as_sizes(entry.captured)
        if entry.captured in self._constants:
            return constant_as_sizes(on_host(entry.captured.value))
        return entry.as_sizes() if entry.as_sizes else None

    def write_down(self) -> None:
        """Have `graph` hold every op so far, and each later one as it comes."""

    def try_interrupt(self, reason: str) -> bool:
        """Give every traced tensor its elements, if this recorder can. Says whether it did."""
        return False

    def interrupt(self, reason: str) -> None:
        if not self.try_interrupt(reason):
            raise TraceError(
                f"The function cannot be one graph, because {reason}. Use full_graph=False, or "
                "express the choice with paddle.where, paddle.static.nn.cond or while_loop."
            )

    def takes_write(self, target: Tensor, source: Tensor, invalidates: bool) -> bool:
        """Whether the recorder has dealt with a write in a way of its own."""
        return False

    def interrupts_for_gradients(
        self, outputs: Sequence[Tensor], targets: Sequence[Tensor] | None
    ) -> bool:
        """Whether a backward pass towards `targets`, or with None all leaves, must be eager."""
        self.has_taken_gradients |= targets is not None
        return False

    def after_backward(self) -> None:
        """A backward pass has left gradients for the inputs."""

    def region(self, function: Callable[..., Sequence[Tensor]], types: list[TensorType]) -> Graph:
        """The graph of a function that uses no tensors but its arguments."""
        inner = Recorder()
        with state.using(trace=inner, grad_enabled=False, origin=""):
            results = function(*(inner.add_input(type, False) for type in types))
            graph = inner.finish(results)
        assert len(graph.inputs) == len(types)
        return graph

    def finish(self, results: Sequence[Tensor]) -> Graph:
        """The graph of `results`. The recorder's tensors are of no use after this."""
        outputs = [self.localize(result).refresh().value for result in results]
        for value in self.graph.inputs + [r for node in self.graph.nodes for r in node.results]:
            value.trace = None
        return subgraph(self.graph, self.graph.inputs, outputs)

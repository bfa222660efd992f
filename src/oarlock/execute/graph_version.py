"""One trace of a whole graph, compiled, with the conditions under which it holds."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from oarlock.autodiff.cleared import is_cleared
from oarlock.autodiff.tensor_state import kept_gradient, stored_gradient
from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Symbolic
from oarlock.base.guards import SizeGuards
from oarlock.base.sites import Sites
from oarlock.base.state import state
from oarlock.compiler.options import Options
from oarlock.core.tensor import Tensor
from oarlock.core.traced_float import TracedFloat
from oarlock.execute.effects import (
    apply_effects,
    follow,
    set_flags,
    with_random_state,
)
from oarlock.execute.executable import Executable
from oarlock.execute.plan import Sizes
from oarlock.execute.report import note_call
from oarlock.ir.graph import TensorType
from oarlock.primitives.sources import MAX_RANK
from oarlock.runtime.device_arrays import on_host
from oarlock.runtime.interrupts import AllOrNothing
from oarlock.trace.capture import capture
from oarlock.trace.contiguity import is_contiguous_view
from oarlock.trace.gradients import OutermostRecorder
from oarlock.trace.recorder import Recorder

#: Maps tensors and floats to tensors and sizes, and to whatever describes the rest of its result.
Function = Callable[[list[Any]], tuple[list[Any], Any]]
#: Maps arrays with the shapes of one call to the arrays of its results, which share nothing.
Bare = Callable[[list[Any]], list[Any]]
#: An argument's number and an axis of it, or None for the value of a float.
Place = tuple[int, int | None]
#: By an argument's number, its elements, if ops have taken them as sizes.
Elements = dict[int, tuple[Dim, ...]]

_REMEMBERED_SHAPES = 256

#: Orders the uses of versions.
clock = itertools.count()


def facts_of(arguments: Sequence[Any]) -> dict[Place, Any]:
    facts: dict[Place, Any] = {}
    for number, argument in enumerate(arguments):
        if type(argument) is float:
            facts[number, None] = argument.hex()
        else:
            facts.update({(number, axis): size for axis, size in enumerate(argument.shape)})
    return facts


def _elements_of(argument: Tensor) -> tuple[int, ...]:
    return tuple(on_host(argument.value).ravel().tolist())


class Version:
    def __init__(
        self,
        function: Function,
        arguments: list[Any],
        unknown: set[Place],
        earlier: Elements | None,
        options: Options,
        sites: Sites,
        guards: SizeGuards,
    ) -> None:
        """`earlier` has the last version's `elements`. With None, no argument gives sizes."""
        recorder = OutermostRecorder(sites)
        #: The floats that the graph has built in, by their argument's number.
        self._fixed: dict[int, str] = {}
        #: The arguments that are inputs of the graph.
        self._passed: list[int] = []
        self._shapes: list[dims.Shape] = []
        self.elements: Elements = {}
        read = recorder.read_from_outside = set[Tensor]()
        with state.using(trace=recorder, guards=guards):
            stand_ins = self._stand_ins(recorder, guards, arguments, unknown)
            for number, entry in zip(self._passed, recorder.inputs, strict=True):
                if earlier is not None and type(arguments[number]) is Tensor:
                    given = guards, number, arguments[number], earlier.get(number, ())
                    entry.as_sizes = functools.partial(self._as_sizes, *given)
            outputs, self.rest = function(stand_ins)
            outputs = [float(x) if type(x) is TracedFloat else x for x in outputs]
            self._made = capture(recorder, [x for x in outputs if type(x) is Tensor])
        self._outputs = [None if type(x) is Tensor else x for x in outputs]
        self._captured = [
            (entry.captured, (entry.required_grad, *entry.value.type, entry.captured.value.device))
            for entry in recorder.inputs
            if entry.captured
        ]
        #: The inputs after the arguments: each a tensor, and whether it stands for its gradient.
        self._implicit = [
            (outside, entry.captured is None)
            for entry in recorder.inputs
            if (outside := entry.captured or entry.gradient_of)
        ]
        #: What the graph assumes of views of strided arguments, by the argument's number.
        self._layouts = [
            (number, *layout)
            for number, entry in zip(self._passed, recorder.inputs, strict=False)
            for layout in entry.layouts
        ]
        self._conditions, self._gradients = recorder.conditions, recorder.assumed
        #: Python has read these tensors, so the graph has their elements built in.
        self._read = [(tensor, on_host(tensor.refresh().value).tobytes()) for tensor in read]
        self.executable = Executable(self._made, guards, options)
        #: The inputs that no gradient reaches. A call's node must not keep their history alive.
        self._detached = [
            number
            for number, is_taped in enumerate(self._made.taped_inputs)
            if is_taped and number not in self.executable.differentiated
        ]
        self._guards, self._completed = list(guards.guards), guards.completed
        self._sizes: dict[Any, Sizes | None] = {}
        self._takes_gradients = recorder.has_taken_gradients
        self.last_use = next(clock)
        self.captured = [tensor for tensor, _ in self._captured]
        #: Whether the executable's results for the arguments and `captured` are all of a call.
        self.is_pure = self._made.is_pure and not (
            self._detached
            or self._takes_gradients
            or len(self._implicit) > len(self._captured)
            or len(self._outputs) > len(self._made.recipes)
        )

    def _stand_ins(
        self, recorder: Recorder, guards: SizeGuards, arguments: list[Any], unknown: set[Place]
    ) -> list[Any]:
        stand_ins: list[Any] = []
        seen: dict[int, int] = {}
        for number, argument in enumerate(arguments):
            if type(argument) is float:
                self._shapes.append(())
                stand_ins.append(self._float_stand_in(recorder, number, argument, unknown))
            elif (first := seen.setdefault(id(argument), number)) != number:
                self._shapes.append(self._shapes[first])
                stand_ins.append(stand_ins[first])
            else:
                shape = tuple(
                    guards.new_size(size) if (number, axis) in unknown else size
                    for axis, size in enumerate(argument.shape)
                )
                self._shapes.append(shape)
                self._passed.append(number)
                type_ = TensorType(shape, argument.dtype)
                stand_ins.append(
                    recorder.add_input(type_, argument.requires_grad, device=argument.device)
                )
                if not argument.value.flags.c_contiguous:
                    recorder.inputs[-1].strides = argument.value.strides
                recorder.inputs[-1].is_weight = argument.derived is not None
        return stand_ins

    def _float_stand_in(
        self, recorder: Recorder, number: int, value: float, unknown: set[Place]
    ) -> Any:
        def fix() -> None:
            self._fixed[number] = value.hex()

        if (number, None) not in unknown:
            fix()
            return value
        self._passed.append(number)
        return TracedFloat(recorder.add_input(TensorType((), dtypes.float64), False), value, fix)

    def _as_sizes(
        self, guards: SizeGuards, number: int, argument: Tensor, earlier: Sequence[Dim]
    ) -> Any:
        """An argument's elements. One that has changed is a symbol, if it is positive.

        Ops give 0 and negative numbers meanings of their own, which they do not seek in a symbol.
        """
        if argument.value.size > MAX_RANK or argument.dtype == dtypes.bool_:
            return None
        if number not in self.elements:
            now = _elements_of(argument)
            self.elements[number] = tuple(
                size if size < 1 or dims.same(was, size) else guards.new_size(size)
                for was, size in zip(earlier if len(earlier) == len(now) else now, now, strict=True)
            )
        found = np.empty(argument.value.size, object)
        found[:] = self.elements[number]
        return found.reshape(argument.value.shape)

    def _element_names(self) -> Collection[str]:
        return dims.names_in(itertools.chain(*self.elements.values()))

    def sizes_for(self, shapes: Any, arguments: Sequence[Any]) -> Sizes | None:
        """The values of the unknown sizes, if the version serves arguments of these shapes."""
        if self.elements:
            if any(arguments[n].value.size != len(own) for n, own in self.elements.items()):
                return None
            shapes += tuple(_elements_of(arguments[number]) for number in self.elements)
        try:
            return self._sizes[shapes]
        except KeyError:
            if len(self._sizes) >= _REMEMBERED_SHAPES:
                self._sizes.clear()
        own = [*self._shapes, *self.elements.values()]
        pairs = [p for both in zip(own, shapes, strict=True) for p in zip(*both, strict=True)]
        sizes = self._completed({str(x): size for x, size in pairs if isinstance(x, Symbolic)})
        fits = all(dims.evaluate(dim, sizes) == size for dim, size in pairs)
        fits = fits and all(sizes[name] > 0 for name in self._element_names())
        found = sizes if fits and all(guard.holds(sizes) for guard in self._guards) else None
        self._sizes[shapes] = found
        return found

    def accepts(self, arguments: Sequence[Any], sizes: Sizes) -> bool:
        if self._layouts and self._has_other_layouts(arguments, sizes):
            return False
        for number, bits in self._fixed.items():
            if arguments[number].hex() != bits:
                return False
        for tensor, was in self._captured:
            array = tensor.refresh().value
            if (tensor.requires_grad, array.shape, array.dtype, array.device) != was:
                return False
        if self._read and self._has_stale_elements():
            return False
        for holds in self._conditions:
            if not holds():
                return False
        return not self._gradients or self._gradients.hold()

    def _has_other_layouts(self, arguments: Sequence[Any], sizes: Sizes) -> bool:
        return any(
            is_contiguous_view(arguments[number].value, steps, sizes) != assumed
            for number, steps, assumed in self._layouts
        )

    def _has_stale_elements(self) -> bool:
        return any(on_host(x.refresh().value).tobytes() != was for x, was in self._read)

    def why_not(self, arguments: Sequence[Any]) -> str:
        """Why the version does not serve a call of its kind."""
        sizes, places = dict[str, int](), dict[str, str]()
        found = [
            (f"size {axis} of argument {number}", self._shapes[number][axis], size)
            for (number, axis), size in facts_of(arguments).items()
            if axis is not None
        ]
        for number, elements in self.elements.items():
            pairs = enumerate(zip(elements, _elements_of(arguments[number]), strict=False))
            found += [(f"element {n} of argument {number}", *pair) for n, pair in pairs]
        for place, dim, size in found:
            if isinstance(dim, Symbolic) and (size > 0 or str(dim) not in self._element_names()):
                sizes[str(dim)], places[str(dim)] = size, place
            elif not dims.same(dim, size):
                return f"{place} has changed from {dim} to {size}"
        sizes = self._completed(sizes)
        for guard in self._guards:
            if not guard.holds(sizes):
                given = " and ".join(
                    f"{name} ({places.get(name, 'a quotient of sizes')}) is {sizes[name]}"
                    for name in sorted(dims.names_in([guard.margin]))
                )
                return f"the graph needs {guard}, but {given}"
        for number, bits in self._fixed.items():
            if (now := arguments[number]).hex() != bits:
                return f"argument {number} has changed from {float.fromhex(bits)} to {now}"
        if self._has_other_layouts(arguments, sizes):
            return "an argument has other strides, which decide whether a view of it is contiguous"
        if self._has_stale_elements():
            return "a tensor whose elements the function has read has changed"
        if not self._gradients.hold():
            return "a grad has been set, cleared or given a hook"
        if all(holds() for holds in self._conditions):
            return "a tensor that is not an argument has changed its type, device or stop_gradient"
        return "a layer has changed its mode, parameters, sublayers or hooks, or an optimizer has"

    def inputs_for(self, arguments: Sequence[Any]) -> list[Tensor]:
        given = [arguments[number] for number in self._passed]
        inputs: list[Any] = [Tensor(np.array(x)) if type(x) is float else x for x in given]
        return inputs + [stored_gradient(x) if is_grad else x for x, is_grad in self._implicit]

    def misses_an_alias(self, inputs: list[Tensor]) -> bool:
        """Whether the graph, which takes its inputs to be separate, would go wrong for these."""
        made = self._made
        if (self._takes_gradients or made.gradients) and len(set(inputs)) < len(inputs):
            return True
        if not (made.writes or made.backward_passes or made.gradients):
            return False
        # A backward pass that goes on outside may reach a leaf whose gradient the graph has used.
        if made.gradients and not all(inputs[n].node.is_leaf for n, _ in made.backward_passes):
            return True
        changed = [inputs[number] for number, _, _ in made.writes]
        passes = made.backward_passes
        grads = list(filter(None, (kept_gradient(inputs[number]) for number, _ in passes)))
        for left in made.gradients:
            # A gradient that holds elements is one of the inputs.
            if (grad := kept_gradient(inputs[left.input])) is not None:
                (grads if is_cleared(grad) else changed).append(grad)
        users = Counter([tensor.own_storage() for tensor in inputs])
        return any(users[tensor.own_storage()] > 1 for tensor in changed) or any(
            grad.own_storage() in users for grad in grads
        )

    @property
    def has_exchanges(self) -> bool:
        plans = self.executable.forward.with_regions()
        return any(node.op.is_collective for plan in plans for node in plan.program.graph.nodes)

    def bare(self, sizes: Sizes) -> Bare | None:
        takes_all = len(self._passed) == len(self._shapes) and not self._implicit
        if not (takes_all and self._made.is_pure and self.executable.is_bare):
            return None
        return lambda arrays: self.executable.forward(arrays, dict(sizes))

    def run(
        self, inputs: list[Tensor], sizes: Sizes, has_state: bool = False
    ) -> tuple[list[Any], Any]:
        made = self._made
        if made.random_state is not None and not has_state:
            return with_random_state(made, inputs, lambda given: self.run(given, sizes, True))
        set_flags(made, inputs)
        operands = list(inputs)
        for number in self._detached:
            operands[number] = inputs[number].refresh().twin()
        note_call(self.executable, inputs, sizes)
        if made.writes or made.gradients:
            with AllOrNothing():
                results = self.executable(operands, sizes)
                apply_effects(made, inputs, results, sizes)
        else:
            results = self.executable(operands, sizes)
            apply_effects(made, inputs, results, sizes)
        tensors, recipes, taken = inputs + results, iter(made.recipes), dict[int, Tensor]()
        outputs = [
            follow(next(recipes), tensors, sizes, taken) if x is None else dims.substitute(x, sizes)
            for x in self._outputs
        ]
        return outputs, self.rest

"""Capture as one graph: the function runs once for each kind of call, and never again.

A first call is compiled for its exact sizes. A size or a float that then changes becomes unknown.
So do the elements of an integer argument that an op takes as sizes.
"""

from __future__ import annotations

import functools
import itertools
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

import numpy as np

from oarlock.autodiff.cleared import is_cleared
from oarlock.autodiff.tensor_state import kept_gradient
from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Symbolic
from oarlock.base.errors import OarlockError, SizeOfOneError
from oarlock.base.guards import SizeGuards
from oarlock.base.sites import Sites
from oarlock.base.state import state
from oarlock.base.timeline import Timer, recordings, timed
from oarlock.compiler.options import Options
from oarlock.core.tensor import Tensor, current
from oarlock.core.traced_float import TracedFloat
from oarlock.execute.executable import (
    Executable,
    apply_effects,
    follow,
    set_flags,
    with_random_state,
)
from oarlock.execute.history import History
from oarlock.execute.plan import Sizes
from oarlock.execute.report import note_call
from oarlock.ir.graph import TensorType
from oarlock.primitives.sources import MAX_RANK
from oarlock.runtime.device_arrays import on_host
from oarlock.runtime.interrupts import AllOrNothing
from oarlock.runtime.locks import ProcessLock
from oarlock.trace.capture import capture
from oarlock.trace.contiguity import is_contiguous_view
from oarlock.trace.gradients import OutermostRecorder, outside_gradient
from oarlock.trace.recorder import Recorder

#: Maps tensors and floats to tensors and sizes, and to whatever describes the rest of its result.
Function = Callable[[list[Any]], tuple[list[Any], Any]]
#: Maps arrays with the shapes of one call to the arrays of its results, which share nothing.
Bare = Callable[[list[Any]], list[Any]]
#: An argument's number and an axis of it, or None for the value of a float.
Place = tuple[int, int | None]
#: By an argument's number, its elements, if ops have taken them as sizes.
Elements = dict[int, tuple[Dim, ...]]
#: The caller's key, the options, the grad mode, and each argument's kind, whose parts these name.
_Key = tuple[Hashable, Options, bool, tuple[Any, ...]]
_KIND_PARTS = (
    *(
        "the dtype of argument {}",
        "the rank of argument {}",
        "whether argument {} needs a gradient",
    ),
    *("the first argument that is the same as argument {}", "whether argument {} is contiguous"),
    "the device of argument {}",
)

#: The most versions of one function that are kept. The one used longest ago goes first.
MAX_VERSIONS = 64
_REMEMBERED_SHAPES = 256

_clock = itertools.count()


class WholeGraph:
    """The compiled versions of one function."""

    def __init__(self, name: str, *, takes_sizes: bool = False, is_op: bool = False) -> None:
        """With `takes_sizes`, ops may use the elements of small integer arguments as sizes.

        The calls of a function that `is_op` are no spans of their own on the timeline.
        """
        self._takes_sizes, self._is_op = takes_sizes, is_op
        self._families: dict[Hashable, _Family] = {}
        self._compiling = ProcessLock()
        self.history = History(name)
        self._last_key: _Key | None = None

    def call(
        self,
        function: Function,
        arguments: list[Any],
        key: Hashable,
        unknown: Collection[Place],
        options: Options,
    ) -> tuple[list[Any], Any]:
        """`function(arguments)`. `key` holds all else that it depends on."""
        full_key, shapes = _described(arguments, key, options)
        found = self._find(full_key, arguments, shapes)
        if found is None:
            with self._compiling:
                # Another thread may have compiled it in the meantime.
                found = self._find(full_key, arguments, shapes)
                if found is None:
                    with timed("compile", self.history.name):
                        given = full_key, function, arguments, unknown, options
                        version = state.call(functools.partial(self._compile, *given))
                    found = version, version.sizes_for(shapes, arguments)
        version, sizes = found
        assert sizes is not None
        inputs = version.inputs_for(arguments)
        if version.misses_an_alias(inputs):
            warnings.warn(
                f"{self.history.name} changes or differentiates a tensor that it also uses under "
                "another name, so this call runs without compiling.",
                stacklevel=4,
            )
            return function(arguments)
        self.history.last_run = [version.executable]
        try:
            if recordings and not self._is_op:
                with Timer("call", self.history.name):
                    return version.run(inputs, dict(sizes))
            return version.run(inputs, dict(sizes))
        except OarlockError as error:
            if type(error) is not SizeOfOneError or not self._takes_sizes or version.has_exchanges:
                self.history.sites.explain(error)
                raise
        # The graph has failed before it has changed anything.
        warnings.warn(
            f"{self.history.name} broadcasts or squeezes a size that data decides and that is 1 "
            "this time, so this call runs without compiling.",
            stacklevel=4,
        )
        return function(arguments)

    def bare(self, arguments: list[Any], key: Hashable, options: Options) -> Bare | None:
        """For a call that has been made, what it does to arrays, if that is all there is to it."""
        full_key, shapes = _described(arguments, key, options)
        version, sizes = self._find(full_key, arguments, shapes) or (None, None)
        return None if version is None or sizes is None else version.bare(sizes)

    def _find(
        self, key: Hashable, arguments: Sequence[Any], shapes: Any
    ) -> tuple[_Version, Sizes | None] | None:
        family = self._families.get(key)
        for version in family.versions if family else ():
            sizes = version.sizes_for(shapes, arguments)
            if sizes is not None and version.accepts(arguments, sizes):
                version.last_use = next(_clock)
                return version, sizes
        return None

    def _compile(
        self,
        key: _Key,
        function: Function,
        arguments: list[Any],
        unknown: Collection[Place],
        options: Options,
    ) -> _Version:
        family = self._families.get(key) or _Family(arguments, unknown)
        if family.versions:
            reason: str | None = family.versions[0].why_not(arguments)
        else:
            reason = self._last_key and _difference(self._last_key, key)
        unknown = family.generalize(arguments)
        earlier = family.versions[0].elements if family.versions else {}
        elements = earlier if self._takes_sizes else None
        given = function, arguments, unknown, elements, options, self.history.sites
        guards = SizeGuards(checks_late=True, prefers_known=True)
        try:
            version = _Version(*given, guards)
        except (OarlockError, ValueError):
            if not guards.has_preferred_known:
                raise
            # What has been broadcast may have to fit the size that data decides, not the other.
            version = _Version(*given, SizeGuards(checks_late=True))
        self.history.note_compile(reason)
        self._last_key = key
        family.versions = (version, *family.versions)
        self._families[key] = family
        self._evict()
        return version

    def _evict(self) -> None:
        kept = [(v, key) for key, family in self._families.items() for v in family.versions]
        if len(kept) > MAX_VERSIONS:
            oldest, key = min(kept, key=lambda pair: pair[0].last_use)
            family = self._families[key]
            family.versions = tuple(v for v in family.versions if v is not oldest)
            if not family.versions:
                del self._families[key]


def _described(arguments: Sequence[Any], key: Hashable, options: Options) -> tuple[_Key, Any]:
    """The kind of a call, and the shapes of its arguments."""
    kinds, shapes, seen = list[Any](), list[Any](), dict[int, int]()
    for number, argument in enumerate(arguments):
        if type(argument) is float:
            kinds.append(None)
            shapes.append(())
            continue
        array = current(argument).value
        first = seen.setdefault(id(argument), number)
        is_dense, device = array.flags.c_contiguous, array.device
        kinds.append((array.dtype, array.ndim, argument.requires_grad, first, is_dense, device))
        shapes.append(array.shape)
    return (key, options, state.grad_enabled, tuple(kinds)), tuple(shapes)


def _difference(old: _Key, new: _Key) -> str:
    """Why a call of a new kind cannot use the version that was compiled last."""
    if old[1] != new[1]:
        return "a flag has changed"
    if old[2] != new[2]:
        return f"gradients are now {'on' if new[2] else 'off'}"
    for number, kinds in enumerate(zip(old[3], new[3], strict=False)):
        for name, was, now in zip(_KIND_PARTS, *(kind or () for kind in kinds), strict=False):
            if was != now:
                return f"{name.format(number)} has changed from {was} to {now}"
    return (
        "the default dtype or device, the AMP mode, the buffers that are assigned, or an argument "
        "that is no tensor or float has changed"
    )


def _facts(arguments: Sequence[Any]) -> dict[Place, Any]:
    facts: dict[Place, Any] = {}
    for number, argument in enumerate(arguments):
        if type(argument) is float:
            facts[number, None] = argument.hex()
        else:
            facts.update({(number, axis): size for axis, size in enumerate(argument.shape)})
    return facts


def _elements_of(argument: Tensor) -> tuple[int, ...]:
    return tuple(on_host(argument.value).ravel().tolist())


class _Family:
    """The versions for calls that differ only in sizes and floats."""

    def __init__(self, arguments: Sequence[Any], unknown: Collection[Place]) -> None:
        #: The newest first. Replaced whole, as threads read it without a lock.
        self.versions: tuple[_Version, ...] = ()
        self._first = _facts(arguments)
        self._unknown = set(unknown)

    def generalize(self, arguments: Sequence[Any]) -> set[Place]:
        """The places that have ever differed from the first call."""
        self._unknown.update(p for p, fact in _facts(arguments).items() if fact != self._first[p])
        return self._unknown


class _Version:
    """One trace of the function, compiled, with the conditions under which it holds."""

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
            outputs, self._rest = function(stand_ins)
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
        self.last_use = next(_clock)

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
        return self._gradients.hold() and all(holds() for holds in self._conditions)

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
            for (number, axis), size in _facts(arguments).items()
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
        return inputs + [outside_gradient(x) if is_grad else x for x, is_grad in self._implicit]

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
        made, count = self._made, len(self._shapes)
        is_plain = [tuple(x) for x in made.recipes] == [
            (count + number, [], True, None) for number in range(len(made.graph.outputs))
        ]
        is_pure = len(self._passed) == count == len(made.graph.inputs) and not made.writes
        if not (is_plain and is_pure and self.executable.is_bare):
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
        return outputs, self._rest

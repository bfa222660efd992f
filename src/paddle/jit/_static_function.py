"""What `to_static` returns."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable, Sequence
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from oarlock.base.dims import Symbolic
from oarlock.base.state import state
from oarlock.compiler.options import Options
from oarlock.core.tensor import Tensor, current
from oarlock.execute.repeats import Repeat, describe
from oarlock.execute.segments import Segments
from oarlock.execute.whole_graph import MAX_VERSIONS, WholeGraph
from oarlock.ir.graph import Value, key_of
from oarlock.trace import aliases
from paddle._core import trees
from paddle._core.flags import compile_options
from paddle._core.handle import Handle, wrap
from paddle._ops.creation import from_data
from paddle._ops.table import modes
from paddle._tracing.input_spec import InputSpec
from paddle.jit._layers import ReachedLayers, Slot
from paddle.jit._rewriting import functions
from paddle.jit._rewriting.effects import METHOD_PREFIX
from paddle.jit._rewriting.runtime import present_call

#: The types of arguments, other than tensors, with which a call can be repeated.
_CONSTANTS = frozenset({NoneType, bool, int, str})
_REMEMBERED_CALLS = 256


class _Trace(NamedTuple):
    """What the last trace for a kind of call has found: layers, and their buffers that change."""

    layers: ReachedLayers
    changing: tuple[Slot, ...]


class _Seen(NamedTuple):
    """What is remembered of a tensor that was an argument."""

    shape: Any
    dtype: Any
    stops: bool


class _Repeat(NamedTuple):
    """A call that has been made, whose arguments were tensors and constants."""

    run: Callable[[list[Tensor]], Sequence[Any] | None]
    options: Options
    outline: Any
    returned: trees.Structure


class StaticFunction:
    """A function that is compiled when it is called."""

    enabled = True

    def __init__(
        self,
        function: Callable[..., Any],
        input_spec: Sequence[Any] | None,
        native: bool,
        full_graph: bool,
    ) -> None:
        if isinstance(function, StaticFunction):
            function = function.dygraph_function
        if not callable(function):
            raise TypeError(f"to_static: a function is needed, but got {type(function).__name__}.")
        functools.update_wrapper(self, function, updated=())
        #: The function as it was written.
        self.dygraph_function: Any = function
        self._input_spec, self._native, self._full_graph = input_spec, native, full_graph
        name = getattr(function, "__name__", type(function).__name__)
        self._graphs = WholeGraph(name, takes_sizes=True) if full_graph else Segments(name)
        self._history = self._graphs.history
        self._traces: dict[Hashable, _Trace] = {}
        self._passes_buffers = False
        self._last_call: tuple[Any, Any] | None = None
        self._repeats: dict[Hashable, _Repeat] = {}

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        """As a method, each instance has its own graphs, which hold that instance's tensors."""
        if instance is None:
            return self
        key = f"{METHOD_PREFIX}{id(self)}"
        bound = vars(instance).get(key)
        if bound is None or bound.dygraph_function.__self__ is not instance:
            method = self.dygraph_function.__get__(instance, owner)
            bound = StaticFunction(method, self._input_spec, self._native, self._full_graph)
            vars(instance)[key] = bound
        return bound

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy compiles afresh."""
        return type(self), (self.dygraph_function, self._input_spec, self._native, self._full_graph)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if state.trace is not None or not self.enabled:
            function = self.dygraph_function
            if present_call.get() is not None:
                function = functions.rewritten(function)
            return function(*args, **kwargs)
        if not self._full_graph or self._passes_buffers:
            return self._call(args, kwargs)
        tensors: list[Tensor] = []
        facts: list[Any] = [state.grad_enabled, modes(), *kwargs]
        given = (*args, *kwargs.values()) if kwargs else args
        for item in given:
            if isinstance(item, Handle):
                tensors.append(item._impl)
                facts.append(None)
            elif type(item) in _CONSTANTS:
                facts.append((type(item), item))
            else:
                return self._call(args, kwargs)
        sign = describe(tensors, facts)
        if (repeat := self._repeats.get(sign)) is not None:
            run, options, outline, returned = repeat
            if options is compile_options(self._native) and (results := run(tensors)) is not None:
                self._last_call = outline
                if returned is trees.LEAF and type(x := results[0]) is Tensor and x not in tensors:
                    return wrap(x)
                return trees.unflatten(returned, _wrapped(results, _by_identity(given)))
        return self._call(args, kwargs, sign)

    def _call(self, args: Any, kwargs: Any, sign: Hashable = None) -> Any:
        """A call in full. With a `sign`, later ones that have the same may repeat it."""
        function = self.dygraph_function
        unknown = self._check_specs(args, kwargs) if self._input_spec else {}
        if not self._input_spec:
            self._last_call = [*map(_outlined, args)], kwargs and _outlined(kwargs)
        options = compile_options(self._native)
        if isinstance(self._graphs, Segments):
            return self._graphs.call(lambda: function(*args, **kwargs), options)

        leaves, structure = trees.flatten((args, kwargs), _is_argument)
        kind = _key(structure), modes()
        key: Hashable = kind
        slots: tuple[Slot, ...] = ()
        if self._passes_buffers and (last := self._traces.get(kind)) and (slots := last.changing):
            contents, held = trees.flatten([slot.get() for slot in slots], _is_argument)
            leaves += contents
            key = kind, (slots, held)

        def on_engine_tensors(values: list[Any]) -> tuple[list[Any], Any]:
            given_handles: dict[int, Any] = {}
            given = _wrapped(values, given_handles)
            given_args, given_kwargs = trees.unflatten(structure, given)
            if state.trace is None:
                # A call that cannot be compiled runs eagerly, and needs no rewriting.
                returned, assignments = function(*given_args, **given_kwargs), {}
            else:
                stand_ins = trees.unflatten(held, given) if slots else ()
                buffers = dict(zip(slots, stand_ins, strict=True))
                returned, layers = functions.trace(function, given_args, given_kwargs, buffers)
                assignments = layers.assignments
                self._remember(kind, layers)
                # They would keep versions alive that have been dropped.
                self._repeats = {}
            results, shape = trees.flatten(returned, _is_result)
            assigned, form = trees.flatten(list(assignments.values()), _is_traced)
            # An op such as `unsqueeze_` points an argument's handle at another tensor.
            reshaped = {
                number: handle
                for number, value in enumerate(values)
                if (handle := given_handles.get(id(value))) is not None
                and handle._impl is not value
            }
            everything = [*reshaped.values(), *results, *assigned]
            outputs = [x._impl if isinstance(x, Handle) else x for x in everything]
            if state.trace is not None:
                aliases.check(state.trace, [current(x) for x in outputs if type(x) is Tensor])
            return outputs, (list(reshaped), shape, list(assignments), form)

        arguments = [_to_engine(leaf) for leaf in leaves]
        places = [(n, axis) for n, leaf in enumerate(leaves) for axis in unknown.get(id(leaf), ())]
        results, (reshaped, shape, assigned, form) = self._graphs.call(
            on_engine_tensors, arguments, key, places, options
        )
        if reshaped:
            for number, result in zip(reshaped, results, strict=False):
                if isinstance(leaves[number], Handle):
                    leaves[number]._impl = result
            results = results[len(reshaped) :]
        elif sign is not None and (repeat := self._graphs.repeat(arguments, key, options)):
            self._keep(sign, repeat, options)
        wrapped = _wrapped(results, _by_identity(leaves))
        returned = trees.unflatten(shape, wrapped)
        if assigned:
            for slot, content in zip(assigned, trees.unflatten(form, wrapped), strict=True):
                slot.set(content)
        return returned

    def _keep(self, sign: Hashable, repeat: Repeat, options: Options) -> None:
        reshaped, returned, assigned, _ = repeat.rest
        if len(self._repeats) >= _REMEMBERED_CALLS:
            self._repeats = {}
        if not (reshaped or assigned):
            self._repeats[sign] = _Repeat(repeat.run, options, self._last_call, returned)

    def _remember(self, kind: Hashable, layers: ReachedLayers) -> None:
        last = self._traces.pop(kind, None)
        changing = layers.changing(last.layers if last else None)
        self._traces[kind] = _Trace(layers, changing)
        self._passes_buffers |= bool(changing)
        if len(self._traces) > MAX_VERSIONS:
            del self._traces[next(iter(self._traces))]

    def known_arguments(self) -> tuple[Sequence[Any], dict[str, Any]] | None:
        """Those that `input_spec` describes, or else those of the last call, with specs."""
        if self._input_spec or self._last_call is None:
            return (self._input_spec, {}) if self._input_spec else None
        leaves, structure = trees.flatten(self._last_call, lambda item: type(item) is _Seen)
        return trees.unflatten(
            structure, (InputSpec(x.shape, x.dtype, None, x.stops) for x in leaves)
        )

    def rollback(self) -> Any:
        """The function as it was written, which a Layer that was compiled goes back to."""
        owner = getattr(self.dygraph_function, "__self__", None)
        if getattr(owner, "__dict__", {}).get("forward") is self:
            del vars(owner)["forward"]
        return self.dygraph_function

    def _check_specs(self, args: Any, kwargs: Any) -> dict[int, list[int]]:
        """The axes that `input_spec` leaves open, by the identity of the argument."""
        if kwargs:
            args = inspect.signature(self.dygraph_function).bind(*args, **kwargs).args
        unknown: dict[int, list[int]] = {}
        pending = list(zip(self._input_spec or (), args, strict=False))
        for spec, value in pending:
            if isinstance(spec, Handle):
                spec = InputSpec.from_tensor(spec)  # type: ignore[arg-type]
            if isinstance(spec, InputSpec):
                _require_match(spec, value)
                unknown[id(value)] = [axis for axis, size in enumerate(spec.shape) if size == -1]
            elif isinstance(spec, list | tuple) and isinstance(value, list | tuple):
                pending += zip(spec, value, strict=False)
            elif isinstance(spec, dict) and isinstance(value, dict):
                pending += [(spec[key], value[key]) for key in spec if key in value]
        return unknown


def _require_match(spec: InputSpec, value: Any) -> None:
    """Only the rank must match. As in Paddle, other sizes or dtypes are compiled as they come."""
    if not isinstance(value, Handle | np.ndarray):
        raise TypeError(f"to_static: {spec} describes a Tensor, but got {type(value).__name__}.")
    shape = value._impl.shape if isinstance(value, Handle) else value.shape
    is_one_element = {*shape, *spec.shape} <= {1}
    if len(shape) != len(spec.shape) and not is_one_element:
        raise ValueError(
            f"to_static: an argument must be like {spec}, but has the shape {list(shape)}."
        )


def _outlined(item: Any) -> Any:
    """Arguments without the elements of their tensors, which must not be kept alive."""
    if isinstance(item, Handle):
        if item.is_sparse():  # type: ignore[attr-defined]
            return item
        impl = item._impl
        return _Seen(impl.shape, impl.dtype, not impl.requires_grad)
    if isinstance(item, np.ndarray):
        return _Seen(item.shape, item.dtype, True)
    if not trees.is_container(item):
        return item
    try:
        leaves, structure = trees.flatten(item, lambda part: isinstance(part, Handle | np.ndarray))
    except ValueError:
        return item
    return trees.unflatten(structure, map(_outlined, leaves))


def _is_argument(item: Any) -> bool:
    return isinstance(item, Handle | float | np.ndarray)


def _is_result(item: Any) -> bool:
    return isinstance(item, Handle | Symbolic | float)


def _is_traced(item: Any) -> bool:
    return isinstance(item, Handle) and type(item._impl.value) is Value


def _to_engine(leaf: Any) -> Any:
    if isinstance(leaf, Handle):
        return leaf._impl
    return float(leaf) if isinstance(leaf, float) else from_data(leaf)


def _by_identity(items: Sequence[Any]) -> dict[int, Any]:
    return {id(item._impl): item for item in items if isinstance(item, Handle)}


def _wrapped(values: Sequence[Any], handles: dict[int, Any]) -> Any:
    """`values` as users see them. One engine tensor is always one `paddle.Tensor`."""
    for value in values:
        if type(value) is Tensor:
            if id(value) not in handles:
                handles[id(value)] = wrap(value)
            value = handles[id(value)]
        yield value


class _ByIdentity:
    """Stands in a key for an object that has no hash, and keeps it alive."""

    def __init__(self, item: Any) -> None:
        self._item = item

    def __hash__(self) -> int:
        return id(self._item)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other._item is self._item


def _key(structure: trees.Structure) -> Any:
    kind, keys, children = structure
    if kind != "value":
        return kind, keys, tuple([_key(child) for child in children])
    if isinstance(keys, set):
        return frozenset(keys)
    if isinstance(keys, slice):
        return slice, key_of((keys.start, keys.stop, keys.step))
    return _ByIdentity(keys) if type(keys).__hash__ is None else key_of(keys)

"""The call of a legacy op that a test describes, and the ways of making it."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from paddle import static
from paddle._core.dtype import VarType, from_engine
from paddle._core.place import Place, PlaceLike, making_at
from paddle._core.trees import as_list
from paddle._legacy.attributes import dtype_in, is_unset
from paddle._legacy.table import REQUIRED, LegacyOp, Slots, lookup
from paddle.autograd.backward_mode import grad
from paddle.static._builder import in_mode
from paddle.tensor.creation import to_tensor
from paddle.testing._arrays import as_values, widened
from paddle.testing._placement import Witness

#: Each slot's tensors, by name.
Named: TypeAlias = dict[str, dict[str, Array]]
Results: TypeAlias = dict[str, list[Array]]
#: Maps the input slots to the output slots, on tensors or on variables.
Form: TypeAlias = Callable[[Slots], Slots]
#: A tensor of an output slot, by its position there.
Output: TypeAlias = tuple[str, int]


def _is_named_list(held: Any) -> bool:
    return isinstance(held, list) and all(
        isinstance(x, tuple) and isinstance(x[0], str) for x in held
    )


def named(slots: Mapping[str, Any]) -> Named:
    """A slot holds an array, a pair of one and its sequence lengths, or a list of named ones."""
    return {
        slot: {
            name: as_values(value[0] if isinstance(value, tuple) else value)
            for name, value in (held if _is_named_list(held) else [(slot, held)])
        }
        for slot, held in slots.items()
        if held is not None
    }


@dataclass
class OpCall:
    op: LegacyOp
    inputs: Named
    attributes: dict[str, Any]

    @classmethod
    def of(cls, type: str, inputs: Mapping[str, Any], attributes: Mapping[str, Any]) -> OpCall:
        """As in Paddle, slots and attributes that the op does not have are passed over."""
        op = lookup(type)
        kept = {name: x for name, x in attributes.items() if op.knows(name) and x is not None}
        if "lengths" in op.defaults and isinstance(inputs.get("X"), tuple):
            kept["lengths"] = inputs["X"][1][0]
        return cls(op, named({x: held for x, held in inputs.items() if x in op.all_inputs}), kept)

    @property
    def arrays(self) -> dict[str, Array]:
        return {name: array for held in self.inputs.values() for name, array in held.items()}

    def converted(self, function: Callable[[Array], Array]) -> OpCall:
        inputs = {
            slot: {n: function(x) for n, x in held.items()} for slot, held in self.inputs.items()
        }
        return dataclasses.replace(self, inputs=inputs)

    def in_double(self) -> OpCall:
        """The call with every float in double precision, be it an input or a result."""
        attributes = {name: x for name, x in self.attributes.items() if name != "force_fp32_output"}
        for name in attributes.keys() & {"dtype", "out_dtype"}:
            if not is_unset(attributes[name]) and dtype_in(name, attributes[name]) in dtypes.FLOATS:
                attributes[name] = VarType.FP64
        return dataclasses.replace(self.converted(widened), attributes=attributes)

    def _slots(self, tensors: Mapping[str, Any]) -> Slots:
        return {slot: [tensors[name] for name in held] for slot, held in self.inputs.items()}

    # Forms

    def raw(self, inputs: Slots) -> Slots:
        return self.op.call(inputs, self.attributes)

    def through(self, api: Callable[..., Any], slots: Sequence[str] | None) -> Form:
        """The form that calls a Python function, whose results are those of `slots`."""
        visible = [name for name, slot in self.op.outputs.items() if not slot.is_hidden]
        names = list(slots or visible)

        def form(inputs: Slots) -> Slots:
            given = api(*self._api_arguments(api, self.op.arguments(inputs, self.attributes)))
            if given is None:
                raise AssertionError(f"python_api of {self.op.type} returned nothing.")
            parts = [given] if len(names) == 1 and self._is_list(names[0]) else as_list(given)
            return {
                name: as_list(x) for name, x in zip(names, parts, strict=False) if x is not None
            }

        return form

    def _is_list(self, slot: str) -> bool:
        return slot in self.op.outputs and self.op.outputs[slot].is_list

    def _api_arguments(self, api: Callable[..., Any], given: Mapping[str, Any]) -> list[Any]:
        """They go by position, in the kernel's order. What is not given keeps its default."""
        waiting, arguments = list(self.op.kernel_arguments), list[Any]()

        def next_value(default: Any) -> Any:
            name = waiting.pop(0)
            usual = self.op.defaults.get(name) if default is REQUIRED else default
            value = given.get(name, None if usual is REQUIRED else usual)
            if "dtype" not in name or value is None:
                return value
            return None if is_unset(value) else from_engine(dtype_in(name, value))

        for name, parameter in inspect.signature(api).parameters.items():
            if parameter.kind is parameter.VAR_POSITIONAL:
                arguments += [next_value(REQUIRED) for _ in list(waiting)]
            if not waiting or parameter.kind > parameter.POSITIONAL_OR_KEYWORD:
                break
            is_extra = name in ("name", "out", "output") or (
                name == "dtype" and "dtype" not in waiting[0]
            )
            arguments.append(parameter.default if is_extra else next_value(parameter.default))
        return arguments

    # Running a form

    def eagerly(
        self, form: Form, changed: Mapping[str, Array] | None = None, place: PlaceLike = "cpu"
    ) -> Results:
        with in_mode(static=False), making_at(place):
            tensors = {name: to_tensor(x) for name, x in {**self.arrays, **(changed or {})}.items()}
            witness = Witness(place)
            outputs = form(self._slots(tensors))
            places = [x.place for held in outputs.values() for x in held]
            self._require_done_at(place, places, witness, form)
            return {slot: [as_values(x.numpy()) for x in held] for slot, held in outputs.items()}

    def compiled(self, form: Form, place: PlaceLike) -> Results:
        with in_mode(static=True), static.program_guard(static.Program(), static.Program()):
            outputs = form(self._slots(self._variables(())))
            fetched = iter(self._fetched(place, list(outputs.values()), {}))
        return {slot: [next(fetched) for _ in held] for slot, held in outputs.items()}

    def eager_gradients(
        self,
        form: Form,
        wanted: Sequence[str],
        seeds: Mapping[Output, Array],
        place: PlaceLike = "cpu",
    ) -> list[Array]:
        with in_mode(static=False), making_at(place):
            tensors = {
                n: to_tensor(x, stop_gradient=n not in wanted) for n, x in self.arrays.items()
            }
            witness = Witness(place)
            targets = _chosen(form(self._slots(tensors)), seeds)
            weights = [
                to_tensor(seed).astype(x.dtype).reshape(x.shape)
                for x, seed in zip(targets, seeds.values(), strict=True)
            ]
            found = grad(targets, [tensors[name] for name in wanted], weights, allow_unused=True)
            places = [x.place for x in found if x is not None]
            self._require_done_at(place, places, witness, form)
            return self._filled(wanted, [x if x is None else as_values(x.numpy()) for x in found])

    def compiled_gradients(
        self, form: Form, place: PlaceLike, wanted: Sequence[str], seeds: Mapping[Output, Array]
    ) -> list[Array]:
        with in_mode(static=True), static.program_guard(static.Program(), static.Program()):
            variables = self._variables(wanted)
            targets = _chosen(form(self._slots(variables)), seeds)
            feed = {f"seed of {output}": seed for output, seed in seeds.items()}
            weights = [static.data(name, seed.shape, seed.dtype) for name, seed in feed.items()]
            found = static.gradients(targets, [variables[name] for name in wanted], weights)
            fetched = iter(self._fetched(place, [x for x in found if x is not None], feed))
        return self._filled(wanted, [x if x is None else next(fetched) for x in found])

    def _variables(self, differentiated: Iterable[str]) -> dict[str, Any]:
        variables = {name: static.data(name, x.shape, x.dtype) for name, x in self.arrays.items()}
        for name in differentiated:
            variables[name].stop_gradient = False
        return variables

    def _fetched(self, place: PlaceLike, fetches: Any, feed: Mapping[str, Array]) -> list[Array]:
        executor, scope = static.Executor(place), static.Scope()
        executor.run(static.default_startup_program(), scope=scope)
        witness, feed = Witness(place), {**self.arrays, **feed}
        results = executor.run(feed=feed, fetch_list=fetches, scope=scope, return_numpy=False)
        places = [x._place() for x in results]
        computes = any(x.ran_kernels for x in static.default_main_program().prepared.values())
        is_empty = any(0 in x.shape() for x in results) or any(not x.size for x in feed.values())
        witness.require(self.op.type, places, computes and not is_empty)
        return list(map(as_values, results))

    def _require_done_at(
        self, place: PlaceLike, found: list[Place], witness: Witness, form: Form
    ) -> None:
        """A form must not go by way of the host instead, if the op itself runs kernels."""
        witness.require(self.op.type, found)
        if form != self.raw and witness.saw("downloads") and not witness.saw("launches"):
            tensors = {name: to_tensor(x) for name, x in self.arrays.items()}
            own = Witness(place)
            self.raw(self._slots(tensors))
            if own.saw("launches"):
                raise AssertionError(f"python_api of {self.op.type} ran no kernel on {place}.")

    def _filled(self, names: Sequence[str], grads: Sequence[Array | None]) -> list[Array]:
        pairs = zip(names, grads, strict=True)
        return [np.zeros_like(self.arrays[name]) if x is None else x for name, x in pairs]


def _chosen(outputs: Slots, places: Iterable[Output]) -> list[Any]:
    return [outputs[slot][position] for slot, position in places]


def is_half(array: Array) -> bool:
    return array.dtype in dtypes.HALVES

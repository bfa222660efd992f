"""The gradient ops of any order, which are derived from the forward op by autodiff.

The op of order 1 is the pullback of the forward op, and that of order n is the pullback of the op
of order n - 1. Each runs what it differentiates again, which the compiler merges with the original.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from oarlock.autodiff.backward import gradients
from oarlock.base import dtypes
from oarlock.base.errors import ArgumentError
from oarlock.base.state import state
from paddle import tensor as T
from paddle._core.handle import wrap
from paddle._core.trees import as_list
from paddle._legacy.gradient_rules import FORMULAS, INPUTS, SEEDS
from paddle._legacy.table import LegacyOp, Slot
from paddle.tensor.tensor import Tensor


class Role(NamedTuple):
    """A slot of the forward op, and the passes that have taken a gradient for it, in turn.

    `("X", "1")` is the gradient of X, and `("X", "12")` what the second pass finds for that.
    """

    slot: str
    passes: str = ""

    def after(self, order: int) -> Role:
        return Role(self.slot, f"{self.passes}{order}")

    def before(self) -> Role:
        return Role(self.slot, self.passes[:-1])


Values = dict[Role, list[Tensor]]


def gradient_op(
    type: str,
    forward: LegacyOp,
    order: int,
    inputs: Mapping[str, Role],
    outputs: Mapping[str, Role | None],
) -> LegacyOp:
    """An op with the attributes of `forward`. An output with no role is left empty."""
    slots = forward.outputs | forward.all_inputs
    wanted = [role for role in outputs.values() if role]

    def function(found: dict[str, Any]) -> Any:
        given = {role: found[name] for name, role in inputs.items() if found[name]}
        attributes = {name: found[name] for name in forward.defaults if found[name] is not None}
        is_taped = any(not x.stop_gradient for held in given.values() for x in held)
        with state.using(grad_enabled=state.grad_enabled and is_taped):
            made = _Derivative(forward, attributes).of(order, given, wanted)
        results = [
            role and (made[role] if slots[role.slot].is_list else made[role][0])
            for role in outputs.values()
        ]
        return results if len(results) > 1 else results[0]

    return dataclasses.replace(
        forward,
        type=type,
        function=function,
        inputs=dict.fromkeys(inputs, Slot(is_list=True, is_optional=True)),
        outputs={name: slots[role.slot] if role else Slot() for name, role in outputs.items()},
        defaults=dict.fromkeys(forward.defaults),
        overrides={},
    )


class _Derivative:
    def __init__(self, forward: LegacyOp, attributes: dict[str, Any]) -> None:
        self._op, self._attributes = forward, attributes

    def of(self, order: int, given: Values, wanted: Sequence[Role]) -> Values:
        seeds = {x.before(): held for x, held in given.items() if x.passes.endswith(str(order))}
        values = {x: held for x, held in given.items() if not x.passes.endswith(str(order))}
        if not seeds:
            raise ArgumentError("it is given no gradient.")
        if order == 1:
            return self._first(values, seeds, wanted)
        # An op leaves out what its results do not depend on, so zeros serve for that.
        for role in seeds:
            if role.slot in self._op.all_inputs:
                values.setdefault(Role(role.slot), self._zeros(role.slot, given))
        first = Role(next(iter(self._op.outputs)), "1")
        if (gradient := values.pop(Role("X", "1"), None)) and first not in values:
            values[first] = [SEEDS[self._op.type](gradient[0], self._namespace(values))]
        for role in (first, *(role.before() for role in wanted)):
            if role not in values:
                values[role] = self._zeros(role.slot, given | values)
        return _pulled(lambda x: self.of(order - 1, x, list(seeds)), values, seeds, order, wanted)

    def _first(self, values: Values, seeds: Values, wanted: Sequence[Role]) -> Values:
        type, held = self._op.type, next(iter(seeds.values()))
        seed = held if self._op.outputs[next(iter(seeds)).slot].is_list else held[0]
        if type in FORMULAS:
            found = FORMULAS[type](seed, self._namespace(values))
            named = dict(zip(self._op.inputs, found if len(self._op.inputs) > 1 else [found]))  # noqa: B905
            return {role: [named[role.slot]] for role in wanted}
        if type in INPUTS:
            made = INPUTS[type](seed, self._namespace(values))
            values = values | {Role(slot): as_list(held) for slot, held in made.items()}
        return _pulled(self._forward, values, seeds, 1, wanted)

    def _inputs(self, values: Values) -> dict[str, list[Tensor]]:
        return {slot: values[Role(slot)] for slot in self._op.all_inputs if Role(slot) in values}

    def _forward(self, values: Values) -> Values:
        results = self._op.run(self._inputs(values), self._attributes)
        return {Role(slot): held for slot, held in results.items()}

    def _namespace(self, values: Values) -> SimpleNamespace:
        """The forward op's slots and attributes. A slot that is not given is None."""
        op = self._op
        results = {
            name: held if slot.is_list or held is None else held[0]
            for name, slot in op.outputs.items()
            for held in [values.get(Role(name))]
        }
        given = op.arguments(self._inputs(values), self._attributes)
        return SimpleNamespace(**(results | dict.fromkeys(op.inputs) | op.defaults | given))

    def _zeros(self, slot: str, values: Values) -> list[Tensor]:
        like = next((held for role, held in values.items() if role.slot == slot), None)
        if like is None and slot in self._op.outputs:
            like = self._forward(values)[Role(slot)]
        elif like is None:
            like = self._zeros(next(iter(self._op.outputs)), values)
        return list(map(T.zeros_like, like))


def _pulled(
    function: Callable[[Values], Values],
    values: Values,
    seeds: Values,
    order: int,
    wanted: Sequence[Role],
) -> Values:
    """The gradients of some of `values`, given those of what `function` makes of them."""
    targets = [role.before() for role in wanted]
    if lacking := [role.slot for role in targets if role not in values]:
        raise ArgumentError(f"the input {lacking[0]} is missing.")
    is_taped = state.grad_enabled
    with state.using(grad_enabled=True):
        own = [_watched(x, is_taped) for role in targets for x in values[role]]
        made = function(values | _grouped(targets, values, own))
    pairs = [pair for role in seeds for pair in zip(made[role], seeds[role], strict=True)]
    found = gradients(
        [result._impl for result, _ in pairs],
        [_shaped_as(seed, result)._impl for result, seed in pairs],
        [x._impl for x in own],
        create_graph=is_taped,
        retain_graph=is_taped,
    )
    results = [
        T.zeros_like(x) if grad is None else wrap(grad) for x, grad in zip(own, found, strict=True)
    ]
    return {role.after(order): held for role, held in _grouped(targets, values, results).items()}


def _watched(x: Tensor, is_taped: bool) -> Tensor:
    """`x` with a place of its own on the tape, as it may be another operand, or come from one."""
    if is_taped and not x.stop_gradient:
        return x.clone()
    leaf = x.detach()
    leaf.stop_gradient = x._impl.dtype not in dtypes.INEXACT
    return leaf


def _grouped(roles: Sequence[Role], like: Values, tensors: Sequence[Tensor]) -> Values:
    rest = iter(tensors)
    return {role: [next(rest) for _ in like[role]] for role in roles}


def _shaped_as(seed: Tensor, result: Tensor) -> Tensor:
    """A gradient op is not told of a cast in its forward op, or that a number had an axis."""
    return seed.reshape(result.shape).astype(result.dtype)

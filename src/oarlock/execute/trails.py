"""The sequences of public ops that a function has made, so that a repeat need not be traced.

Tracing an op takes far longer than recognising it. An op with the same operands as last time, after
the same ops, gives placeholders of the types that it gave then. If the sequence ends as it has
before, the graph is known. If it takes a new turn, the skipped ops are traced after all.

Only an op that its operands' types decide is on a trail: none that writes, reads elements, or uses
a tensor that it was not given.
"""

from __future__ import annotations

import enum
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from types import EllipsisType, NoneType
from typing import Any, NamedTuple

import numpy as np

from oarlock.base.dims import Shape
from oarlock.base.dtypes import DType
from oarlock.base.state import state
from oarlock.core.tensor import Tensor
from oarlock.execute.segment_versions import Compiled
from oarlock.ir.graph import Value
from oarlock.trace.capture import Capture, Recipe

_PLAIN = frozenset({NoneType, EllipsisType, bool, int, str})
_NAMED = (np.dtype, enum.Enum)


class Ending(NamedTuple):
    """How to run a segment, with a recipe for each tensor that outlives it."""

    compiled: Compiled
    made: Capture
    recipes: Sequence[Recipe]
    #: Each input's place among the tensors from outside.
    inputs: Sequence[int] = ()


class _Slot(NamedTuple):
    """A result of an earlier op or, with a negative number, a tensor from outside."""

    number: int


class _Op(NamedTuple):
    name: str
    function: Callable[..., Any]
    #: With a `_Slot` for each tensor.
    operands: list[Any]
    grad_enabled: bool
    amp: Hashable
    device: Any
    #: The shape, dtype and device of each result.
    types: list[tuple[Shape, DType, Any]]
    gives_one: bool


@dataclass(eq=False)
class _Fork:
    """The point after an op: the ops that have come next, and the ways that it has ended."""

    op: Any = None
    turns: dict[Hashable, _Fork] = field(default_factory=dict)
    #: By the slots of the results that were still in use.
    endings: dict[tuple[int, ...], Ending] = field(default_factory=dict)


class Trails:
    """The trails of one function. All are forgotten when there are more than `limit`."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._count = 0
        self.start = _Fork()

    def add(
        self, ops: list[tuple[Hashable, _Op | None]], slots: tuple[int, ...], ending: Ending
    ) -> None:
        if self._count >= self._limit:
            self._count, self.start = 0, _Fork()
        self._count += 1
        fork = self.start
        for key, op in ops:
            fork = fork.turns.setdefault(key, _Fork(op))
        fork.endings[slots] = ending


class _UndescribedError(Exception):
    """An operand is of a kind that has no key."""


class Walker:
    """The way of one segment along the trails."""

    def __init__(self, trails: Trails, options: Hashable) -> None:
        self._trails = trails
        self._ops: list[tuple[Hashable, Any]] = [(options, None)]
        #: None once the ops are being traced.
        self._fork = trails.start.turns.get(options)
        self._results: list[weakref.ref[Tensor]] = []
        self._slots: dict[weakref.ref[Tensor], int] = {}
        self.outside: list[Tensor] = []

    @property
    def is_ahead(self) -> bool:
        """Whether ops have been skipped that the recorder has not seen."""
        return self._fork is not None and len(self._ops) > 1

    def knows(self, tensor: Tensor) -> bool:
        """Whether an op may use `tensor` and stay on a trail."""
        return type(tensor.value) is Value or weakref.ref(tensor) in self._slots

    def describe(self, function: Any, operands: list[Any], modes: Hashable) -> Hashable | None:
        """The key of an op, if it can have one."""
        try:
            return function, modes, state.grad_enabled, state.device, *map(self._key, operands)
        except _UndescribedError:
            return None

    def _key(self, item: Any) -> Any:
        kind = type(item)
        if kind is Tensor:
            slot = self._slots.get(weakref.ref(item))
            return self._meet(item) if slot is None else slot
        if kind in _PLAIN:
            return kind, item
        if kind is float:
            return item.hex()
        if kind is list or kind is tuple:
            return kind, *map(self._key, item)
        if isinstance(item, _NAMED):
            return kind, item
        if kind is slice or kind is range:
            return kind, *map(self._key, (item.start, item.stop, item.step))
        raise _UndescribedError

    def _meet(self, tensor: Tensor) -> Hashable:
        if type(tensor.value) is Value:
            raise _UndescribedError
        array = tensor.refresh().value
        self.outside.append(tensor)
        self._slots[weakref.ref(tensor)] = -len(self.outside)
        return (
            array.shape,
            array.dtype,
            array.flags.c_contiguous or array.strides,
            tensor.requires_grad,
            array.device,
        )

    def skip(self, key: Hashable) -> Tensor | list[Tensor] | None:
        """Placeholders for the results of an op, if it is known to come next."""
        fork = None if self._fork is None else self._fork.turns.get(key)
        if fork is None:
            return None
        self._fork, op = fork, fork.op
        self._ops.append((key, op))
        results = []
        for shape, dtype, device in op.types:
            value = Value(shape, dtype)
            value.device = device
            results.append(self._numbered(Tensor(value)))
        return results[0] if op.gives_one else results

    def _numbered(self, result: Tensor) -> Tensor:
        reference = weakref.ref(result)
        self._slots[reference] = len(self._results)
        self._results.append(reference)
        return result

    def catch_up(self, trace: Callable[..., Any]) -> list[Tensor]:
        """Trace the skipped ops. Returns the placeholders, which have become their results."""
        if self._fork is None:
            return []
        self._fork = None
        tensors: list[Tensor] = []
        placeholders = []

        def fill(slot: _Slot) -> Tensor:
            return tensors[slot.number] if slot.number >= 0 else self.outside[~slot.number]

        for _, op in self._ops[1:]:
            with state.using(grad_enabled=op.grad_enabled, amp=op.amp, device=op.device):
                given = trace(op.name, op.function, _mapped(op.operands, _Slot, fill))
            for result in [given] if op.gives_one else given:
                if (placeholder := self._results[len(tensors)]()) is not None:
                    placeholder.become(result)
                    placeholders.append(placeholder)
                tensors.append(placeholder or result)
        return placeholders

    def learn(
        self, key: Hashable, name: str, function: Any, operands: list[Any], given: Any
    ) -> bool:
        """Note an op that has been traced. Says whether placeholders could stand for `given`."""
        results = [given] if type(given) is Tensor else given
        if type(results) not in (list, tuple) or len(set(results)) < len(results):
            return False
        for result in results:
            is_new = type(result.value) is Value and weakref.ref(result) not in self._slots
            if not is_new or (result.storage is not None and result.base in results):
                return False
        slots = _mapped(operands, Tensor, lambda tensor: _Slot(self._slots[weakref.ref(tensor)]))
        types = [(*self._numbered(result).type, result.device) for result in results]
        modes = state.grad_enabled, state.amp, state.device
        op = _Op(name, function, slots, *modes, types, type(given) is Tensor)
        self._ops.append((key, op))
        return True

    def survivors(self) -> dict[int, Tensor]:
        """The results that are still in use, by slot."""
        return {n: t for n, reference in enumerate(self._results) if (t := reference()) is not None}

    def ending(self, survivors: dict[int, Tensor]) -> Ending | None:
        return None if self._fork is None else self._fork.endings.get(tuple(survivors))

    def finish(self, survivors: dict[int, Tensor], ending: Ending, inputs: list[Tensor]) -> None:
        """Add this way to the trails. `ending` has run on `inputs`."""
        places = [~self._slots[weakref.ref(tensor)] for tensor in inputs]
        self._trails.add(self._ops, tuple(survivors), ending._replace(inputs=places))


def _mapped(item: Any, kind: type, function: Callable[[Any], Any]) -> Any:
    """`item` with `function` applied to each part of it that is a `kind`."""
    if type(item) is kind:
        return function(item)
    if type(item) is slice:
        return slice(*_mapped((item.start, item.stop, item.step), kind, function))
    if type(item) in (list, tuple):
        return type(item)(_mapped(part, kind, function) for part in item)
    return item

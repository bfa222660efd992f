"""Takes Python values through a traced branch or loop.

What is the same on every path stays as it is. Tensors and numbers that differ become results of the
graph's node. A value that differs in another way becomes a `Conflict`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from oarlock.base import dtypes
from oarlock.base.dims import Shape, Symbolic
from oarlock.base.errors import TraceError
from oarlock.base.state import state
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType, key_of
from oarlock.primitives.conversion import copy
from oarlock.primitives.movement import broadcast
from oarlock.primitives.sources import zeros
from oarlock.runtime.device_arrays import device_among
from oarlock.trace.branches import record_branches
from oarlock.trace.regions import Region
from oarlock.trace.while_loops import record_loop
from paddle._core import trees
from paddle._core.handle import Handle, wrap
from paddle._core.static_mode import is_exporting
from paddle._ops.creation import from_data
from paddle._tracing.loosening import Loose, Loosening, retyped_p
from paddle._tracing.numbers import KINDS, Number, kind_of

Values = dict[Any, Any]

#: The value of a variable that has not been assigned.
UNBOUND = object()
#: A value that nothing will read on this path, so that any other can take its place.
UNUSED = object()
#: The key of a loop's condition among its variables.
GOING = object()


class Conflict:
    """Stands for a value that a graph cannot give. It is an error only once it is used."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def error(self, subject: str) -> TraceError:
        return TraceError(
            f"{subject} {self.reason}. A tensor decides between the two, so a graph needs them "
            "alike but for the values of tensors and numbers. Make them so, or use "
            "full_graph=False."
        )


class _Slot:
    """The place of a tensor or a number that the graph gives."""

    def __init__(self, type: TensorType, is_number: bool, loose: Loose | None = None) -> None:
        self.type, self.is_number, self.loose = type, is_number, loose or {}

    def filled_by(self, leaf: Any) -> Tensor:
        shape, dtype = self.type
        least = tuple(1 if axis in self.loose else size for axis, size in enumerate(shape))
        if leaf is UNUSED:
            tensor = copy(zeros(TensorType(least, dtype)))
        elif isinstance(leaf, Handle) and not isinstance(leaf, Number):
            tensor = leaf._impl
        else:
            tensor = copy(broadcast(from_data(leaf, dtype), least))
        return retyped_p(tensor, shape=shape) if self.loose else tensor

    def loosened(self, shape: Shape, sizes: Loosening) -> _Slot:
        """The slot itself if it covers `shape`, or else one that covers both."""
        loose = sizes.joined(self.type.shape, self.loose, shape)
        if repr(loose) == repr(self.loose):
            return self
        joint = tuple(sum(loose[n]) if n in loose else x for n, x in enumerate(self.type.shape))
        return _Slot(self.type._replace(shape=joint), False, loose)


@dataclass
class _Join:
    """What some values have in common: a structure whose leaves are slots or the values' own."""

    leaves: list[Any]
    structure: trees.Structure

    def types(self) -> list[TensorType]:
        return [leaf.type for leaf in self.leaves if type(leaf) is _Slot]

    def tensors_of(self, value: Any) -> list[Tensor]:
        """What `value` puts in the slots."""
        if value is UNUSED or not self.types():
            return [slot.filled_by(UNUSED) for slot in self.leaves if type(slot) is _Slot]
        pairs = zip(self.leaves, _flatten(value).leaves, strict=True)
        return [slot.filled_by(leaf) for slot, leaf in pairs if type(slot) is _Slot]

    def filled(self, tensors: Iterator[Tensor]) -> Any:
        leaves = (
            (Number if leaf.is_number else wrap)(next(tensors)) if type(leaf) is _Slot else leaf
            for leaf in self.leaves
        )
        return trees.unflatten(self.structure, leaves)


def _flatten(value: Any) -> _Join:
    return _Join(*trees.flatten(value, lambda item: not trees.is_container(item)))


def _whole(value: Any) -> _Join:
    return _Join([value], trees.LEAF)


def _slot_for(leaf: Any) -> _Slot | None:
    if (kind := kind_of(leaf)) is not None:
        return _Slot(TensorType((), kind), True)
    if isinstance(leaf, Handle):
        return _Slot(leaf._impl.type, False)
    return leaf if type(leaf) is _Slot else None


def _is_same(a: Any, b: Any) -> bool:
    if isinstance(a, Handle) and isinstance(b, Handle):
        return a._impl is b._impl
    is_plain = type(a) is type(b) and type(a) in (int, float, complex, str, bytes, range)
    return a is b or (is_plain and key_of(a) == key_of(b))


def _join_leaves(a: Any, b: Any, sizes: Loosening | None) -> Any:
    """`a` itself if it covers `b`, or else a slot for both, or a conflict."""
    if _is_same(a, b) and not (sizes and sizes.is_inner(a)):
        return a
    first, second = _slot_for(a), _slot_for(b)
    if first is None or second is None:
        return _conflict(a, b)
    if first.is_number and second.is_number:
        return max(first, second, key=lambda slot: KINDS.index(slot.type.dtype))
    if not (first.is_number or second.is_number):
        (shape, dtype), other = first.type, second.type
        if sizes and (len(shape), dtype) == (len(other.shape), other.dtype):
            return first.loosened(other.shape, sizes)
        return first if first.type == second.type else _conflict(a, b)
    number, tensor = (first, second) if first.is_number else (second, first)
    kind = (tensor.type.dtype != dtypes.bool_) + (tensor.type.dtype in dtypes.INEXACT)
    return tensor if KINDS.index(number.type.dtype) <= kind else _conflict(a, b)


def _conflict(a: Any, b: Any) -> Conflict:
    return Conflict(f"is {_describe(a)} on one path and {_describe(b)} on another")


def _describe(value: Any) -> str:
    if value is UNBOUND:
        return "not assigned"
    if value is None or type(value) in (bool, int, float, str, Symbolic):
        return repr(value)
    if slot := _slot_for(value):
        return "a number" if slot.is_number else f"a {slot.type} tensor"
    length = f" of length {len(value)}" if isinstance(value, list | tuple | dict) else ""
    return f"a {type(value).__name__}{length}"


def _join(known: _Join, value: Any, sizes: Loosening | None) -> _Join:
    """`known` itself if it covers `value`, or else the least that covers both."""
    only = known.leaves[0] if known.structure is trees.LEAF else None
    is_kept = only is value and only is not None and not (sizes and sizes.is_inner(only))
    if value is UNUSED or type(only) is Conflict or is_kept:
        return known
    if type(value) is Conflict:
        return _whole(value)
    other = _flatten(value)
    if only is UNUSED:
        leaves = [_slot_for(x) if isinstance(x, Handle) else x for x in other.leaves]
        return _Join(leaves, other.structure)
    if known.structure is trees.LEAF:
        known = known if type(only) is _Slot or not trees.is_container(only) else _flatten(only)
    if known.structure != other.structure:
        return _whole(_conflict(trees.unflatten(known.structure, iter(known.leaves)), value))
    leaves = [_join_leaves(a, b, sizes) for a, b in zip(known.leaves, other.leaves, strict=True)]
    if conflicts := [leaf for leaf in leaves if type(leaf) is Conflict]:
        return _whole(conflicts[0])
    is_covered = all(a is b for a, b in zip(leaves, known.leaves, strict=True))
    return known if is_covered else _Join(leaves, known.structure)


def _join_paths(a: Any, b: Any, sizes: Loosening | None) -> _Join:
    a, b = (b, a) if b is UNUSED else (a, b)
    joined = _join(_whole(a), b, sizes)
    # The one value that is used may have sizes that only its own path knows.
    return _join(joined, b, sizes) if sizes and a is UNUSED else joined


def _tensors(joins: Mapping[Any, _Join], values: Values) -> list[Tensor]:
    return [tensor for key, join in joins.items() for tensor in join.tensors_of(values[key])]


def _filled(joins: Mapping[Any, _Join], tensors: Iterator[Tensor]) -> Values:
    return {key: join.filled(tensors) for key, join in joins.items()}


def branch(
    condition: Handle,
    then: Callable[[], Values],
    otherwise: Callable[[], Values],
    before: Callable[[Any], Any] = lambda key: UNBOUND,
) -> Values:
    """The values from `then` or from `otherwise`. `before` gives those that one leaves out."""
    regions, sides = [Region(), Region()], []
    sizes = Loosening(is_loop=False) if is_exporting() else None
    for region, function in zip(regions, (then, otherwise), strict=True):
        with region.entered():
            sides.append(function())
    keys = [*(sides[0] | sides[1])]
    sides = [{key: side[key] if key in side else before(key) for key in keys} for side in sides]
    joins = {key: _join_paths(sides[0][key], sides[1][key], sizes) for key in keys}
    given = []
    for region, side in zip(regions, sides, strict=True):
        with region.entered():
            given.append(_tensors(joins, side))
    return _filled(joins, iter(record_branches(condition._impl, regions, given)))


def _device_in(value: Any) -> Any:
    if not state.has_devices:
        return None
    leaves, _ = trees.flatten(value, lambda item: isinstance(item, Handle))
    return device_among(leaf._impl.value for leaf in leaves)


def loop(
    start: Values,
    step: Callable[[Values], Values],
    before: Callable[[Any], Any] = lambda key: UNBOUND,
) -> Values:
    """`while values[GOING]: values = step(values)`. `before` gives starts that `step` adds.

    The body is traced again until it is known which values change, and what types they settle on.
    """
    start = {GOING: start[GOING], **start}
    joins = {key: _whole(value) for key, value in start.items()}
    joins[GOING] = _whole(_Slot(TensorType((), dtypes.bool_), True))
    devices = {key: _device_in(value) for key, value in start.items()}
    sizes = Loosening(is_loop=True) if is_exporting() else None
    while True:
        if sizes:
            sizes.begin_pass()
        body = Region((type, devices[key]) for key, join in joins.items() for type in join.types())
        with body.entered():
            after = step(_filled(joins, iter(body.variables)))
            start |= {key: before(key) for key in after if key not in start}
            widened = {
                key: _join(joins.get(key) or _whole(value), after[key], sizes)
                for key, value in start.items()
            }
            # A variable that starts as a number, or on the CPU, may move to a device.
            moved = {key: devices.get(key) or _device_in([start[key], after[key]]) for key in start}
            if moved == devices and all(join is joins.get(key) for key, join in widened.items()):
                results = _tensors(joins, after)
                break
        joins, devices = widened, moved
    return _filled(joins, iter(record_loop(body, _tensors(joins, start), results)))

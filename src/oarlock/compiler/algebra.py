"""Local rewrites. None changes a result's bits, unless it says so.

So there is no `x * 0`, `x - x` or `x + 0.0` here: NaN, infinity or a negative zero would tell.
A rule takes a function that emits simplified nodes and a node. It gives a value, or None.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.errors import OarlockError
from oarlock.core.primitive import Kind, Primitive
from oarlock.ir.graph import Node, Value
from oarlock.loops.statements import identity
from oarlock.primitives import arithmetic, collectives, conversion, logic, transcendental
from oarlock.primitives.movement import (
    broadcast_p,
    concat_p,
    reshape_p,
    slice_p,
    transpose_p,
    update_p,
)
from oarlock.primitives.presence import gate_p
from oarlock.primitives.sources import full_p

Emit = Callable[..., Value]
Rule = Callable[[Emit, Node], Value | None]

_RULES: dict[Primitive | Kind | None, list[Rule]] = defaultdict(list)


def rules_for(op: Primitive) -> list[Rule]:
    return _RULES[None] + _RULES.get(op, []) + _RULES.get(op.kind, [])


def _rule(*subjects: Primitive | Kind | None) -> Callable[[Rule], Rule]:
    """Register a rule for some primitives, for all of a kind, or (with None) for all."""

    def register(rule: Rule) -> Rule:
        for subject in subjects:
            _RULES[subject].append(rule)
        return rule

    return register


def made_by(value: Value, op: Primitive) -> Node | None:
    """The node that defines `value`, if it applies `op`."""
    return value.node if value.node is not None and value.node.op is op else None


def constant_of(value: Value) -> Any:
    """The number that fills `value`, or None."""
    node = made_by(value, full_p)
    if node is None or isinstance(node.params["value"], dims.Symbolic):
        return None
    return node.params["value"]


def filled(emit: Emit, like: Value, number: Any) -> Value:
    return emit(full_p, shape=like.shape, value=number, dtype=like.dtype)


def _is_zero(value: Value, sign: float) -> bool:
    number = constant_of(value)
    if number is None or number != 0 or value.dtype in dtypes.COMPLEX:
        return False
    return value.dtype not in dtypes.FLOATS or math.copysign(1, number) == sign


@_rule(None)
def _empty_result(emit: Emit, node: Node) -> Value | None:
    if 0 in node.result.shape and node.op is not full_p and not node.op.may_fail:
        return filled(emit, node.result, 0)
    return None


@_rule(full_p)
def _canonical_constant(emit: Emit, node: Node) -> Value | None:
    number = node.params["value"]
    if isinstance(number, dims.Symbolic):
        return None
    rounded = dtypes.scalar(number, node.result.dtype).item()
    return None if repr(rounded) == repr(number) else filled(emit, node.result, rounded)


@_rule(conversion.copy, conversion.stop_gradient, conversion.transfer_p)
@_rule(conversion.overwrite, conversion.overwrite_untaped, collectives.grafted)
def _same_value(emit: Emit, node: Node) -> Value | None:
    return node.operands[-1]


@_rule(Kind.ELEMENTWISE)
def _fold_constants(emit: Emit, node: Node) -> Value | None:
    numbers = [constant_of(operand) for operand in node.operands]
    if None in numbers or any(isinstance(p, dims.Symbolic) for p in node.params.values()):
        return None
    arrays = [dtypes.scalar(n, x.dtype) for n, x in zip(numbers, node.operands, strict=True)]
    try:
        return filled(emit, node.result, node.op.compute(arrays, node.params).item())
    except OarlockError:
        return None  # The error belongs to the call, not to the compiler.


@_rule(Kind.ELEMENTWISE)
def _compute_before_broadcasting(emit: Emit, node: Node) -> Value | None:
    sources = {x: made_by(x, broadcast_p) or made_by(x, full_p) for x in node.operands}
    shapes = [n.operands[0].shape for n in sources.values() if n is not None and n.operands]
    if None in sources.values() or not shapes or node.op.may_fail:
        return None
    shape = tuple(next((n for n in sizes if n != 1), 1) for sizes in zip(*shapes, strict=True))
    if shape == node.result.shape:
        return None
    small = {
        x: emit(n.op, *n.operands, **{**n.params, "shape": shape}) for x, n in sources.items() if n
    }
    result = emit(node.op, *(small[x] for x in node.operands), **node.params)
    return emit(broadcast_p, result, shape=node.result.shape)


@_rule(arithmetic.add)
def _add_nothing(emit: Emit, node: Node) -> Value | None:
    x, y = node.operands
    return x if _is_zero(y, -1) else y if _is_zero(x, -1) else None


@_rule(arithmetic.subtract)
def _subtract_nothing(emit: Emit, node: Node) -> Value | None:
    return node.operands[0] if _is_zero(node.operands[1], 1) else None


@_rule(arithmetic.multiply)
def _multiply_by_unit(emit: Emit, node: Node) -> Value | None:
    if node.result.dtype in dtypes.REALS:
        for x, y in (node.operands, node.operands[::-1]):
            if constant_of(y) in (1, -1):
                return x if constant_of(y) == 1 else emit(arithmetic.negate, x)
    return None


@_rule(arithmetic.divide)
def _divide_by_power_of_two(emit: Emit, node: Node) -> Value | None:
    x, y = node.operands
    number = constant_of(y)
    # The bounds keep the reciprocal exact in float16.
    if (
        type(number) is float
        and abs(math.frexp(number)[0]) == 0.5
        and 2**-14 <= abs(number) <= 2**14
    ):
        return emit(arithmetic.multiply, x, filled(emit, y, 1 / number))
    return None


@_rule(arithmetic.negate)
def _negate_twice(emit: Emit, node: Node) -> Value | None:
    inner = made_by(node.operands[0], arithmetic.negate)
    return inner.operands[0] if inner else None


@_rule(transcendental.exp, transcendental.cos, arithmetic.absolute)
def _blind_to_the_sign_of_zero(emit: Emit, node: Node) -> Value | None:
    """Adding 0.0 changes only -0.0, which these functions do not tell from 0.0."""
    if inner := made_by(node.operands[0], arithmetic.add):
        for x, y in (inner.operands, inner.operands[::-1]):
            if _is_zero(y, 1):
                return emit(node.op, x)
    return None


@_rule(transcendental.power)
def _small_power(emit: Emit, node: Node) -> Value | None:
    """A cube is rounded twice, which stays within the error that `pow` is allowed."""
    x, exponent = node.operands[0], constant_of(node.operands[1])
    if x.dtype not in dtypes.REALS or exponent not in (1, 2, 3):
        return None
    if exponent == 3 and x.dtype in dtypes.HALVES:
        return None
    result = x
    for _ in range(int(exponent) - 1):
        result = emit(arithmetic.multiply, result, x)
    return result


@_rule(gate_p)
def _gate_as_choice(emit: Emit, node: Node) -> Value | None:
    flag, x = node.operands
    condition = emit(broadcast_p, emit(reshape_p, flag, shape=(1,) * len(x.shape)), shape=x.shape)
    return emit(logic.select_p, condition, x, filled(emit, x, 0))


@_rule(logic.select_p)
def _known_choice(emit: Emit, node: Node) -> Value | None:
    condition, x, y = node.operands
    if x is y or constant_of(condition) is not None:
        return x if constant_of(condition) else y
    return None


@_rule(conversion.cast_p)
def _cast_there_and_back(emit: Emit, node: Node) -> Value | None:
    (x,) = node.operands
    inner = made_by(x, conversion.cast_p)
    if inner and inner.operands[0].dtype == node.result.dtype:
        is_float = {x.dtype, node.result.dtype} <= dtypes.FLOATS
        if is_float and x.dtype.itemsize > node.result.dtype.itemsize:
            return inner.operands[0]
    return x if x.dtype == node.result.dtype else None


@_rule(reshape_p, transpose_p, broadcast_p, slice_p)
def _move_constant(emit: Emit, node: Node) -> Value | None:
    inner = made_by(node.operands[0], full_p)
    return filled(emit, node.result, inner.params["value"]) if inner else None


@_rule(reshape_p, broadcast_p)
def _go_straight_to_the_shape(emit: Emit, node: Node) -> Value | None:
    (x,) = node.operands
    if inner := made_by(x, node.op):
        return emit(node.op, *inner.operands, **node.params)
    return x if x.shape == node.result.shape else None


@_rule(transpose_p)
def _combine_transposes(emit: Emit, node: Node) -> Value | None:
    (x,), order = node.operands, node.params["order"]
    if inner := made_by(x, transpose_p):
        combined = tuple(inner.params["order"][axis] for axis in order)
        return emit(transpose_p, *inner.operands, order=combined)
    moved = [axis for axis in order if x.shape[axis] != 1]
    return emit(reshape_p, x, shape=node.result.shape) if moved == sorted(moved) else None


def _covers(part: Value, whole: Value, params: dict[str, Any]) -> bool:
    return part.shape == whole.shape and all(step == 1 for step in params["steps"])


@_rule(slice_p)
def _slice_of_known_window(emit: Emit, node: Node) -> Value | None:
    (x,) = node.operands
    inner = made_by(x, update_p)
    if inner and node.params == {**inner.params, "sizes": inner.operands[1].shape}:
        return inner.operands[1]
    return x if _covers(node.result, x, node.params) else None


@_rule(update_p)
def _update_all_or_nothing(emit: Emit, node: Node) -> Value | None:
    x, new = node.operands
    return x if 0 in new.shape else new if _covers(new, x, node.params) else None


@_rule(concat_p)
def _drop_empty_parts(emit: Emit, node: Node) -> Value | None:
    parts = [part for part in node.operands if 0 not in part.shape]
    if len(parts) == 1:
        return parts[0]
    return emit(concat_p, *parts, **node.params) if len(parts) < len(node.operands) else None


@_rule(Kind.REDUCTION)
def _reduce_one_or_none(emit: Emit, node: Node) -> Value | None:
    (x,) = node.operands
    if 0 in x.shape:
        return filled(emit, node.result, identity(node.op.reducer, x.dtype))
    axes = tuple(axis for axis in node.params["axes"] if x.shape[axis] != 1)
    if not axes and node.op.reducer == "add" and x.dtype in dtypes.INEXACT:
        # A sum starts from 0.0, so it is never -0.0.
        return emit(arithmetic.add, x, filled(emit, x, 0))
    if not axes and x.dtype in dtypes.COMPLEX:
        # A product starts from 1, whose imaginary zero makes NaN of an infinite part.
        return emit(arithmetic.multiply, filled(emit, x, 1), x)
    if not axes:
        return x
    return emit(node.op, x, axes=axes) if axes != node.params["axes"] else None


@_rule(Kind.REDUCTION)
def _reduce_repeats(emit: Emit, node: Node) -> Value | None:
    """A sum of equal terms becomes a product, which rounds once instead of many times."""
    (x,), axes, reducer = node.operands, node.params["axes"], node.op.reducer
    inner = made_by(x, broadcast_p)
    if inner is None or reducer == "mul" or x.dtype in dtypes.HALVES | {dtypes.bool_}:
        return None
    (small,) = inner.operands
    counts = [x.shape[axis] for axis in axes if not dims.same(small.shape[axis], x.shape[axis])]
    # An unknown count may be zero, and zero times infinity is not the empty sum.
    if not counts or dims.names_in(counts) or x.dtype in dtypes.COMPLEX:
        return None
    result = emit(node.op, small, axes=axes)
    if reducer == "add":
        count = np.array(math.prod(counts)).astype(x.dtype).item()
        result = emit(arithmetic.multiply, result, filled(emit, result, count))
    return emit(broadcast_p, result, shape=node.result.shape)

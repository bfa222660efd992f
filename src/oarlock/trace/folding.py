"""The elements of a traced value that constants and sizes alone decide, as `paddle.shape` gives."""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oarlock.autodiff.replay import interpret
from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Symbolic
from oarlock.base.dtypes import Array
from oarlock.base.errors import TraceError
from oarlock.base.state import state
from oarlock.core.tensor import Tensor, current
from oarlock.ir.graph import Graph, Node, Value
from oarlock.primitives import arithmetic, logic, reduction
from oarlock.primitives.conversion import cast_p, copy, stop_gradient, transfer_p
from oarlock.primitives.indexing import gather_p
from oarlock.primitives.movement import broadcast_p, concat_p, reshape_p, slice_p
from oarlock.primitives.sources import MAX_RANK, full_p
from oarlock.runtime.device_arrays import on_host

_SIZE_DTYPES = (dtypes.int32, dtypes.int64, dtypes.bool_)
#: The longest chain of nodes that `as_sizes` follows.
_DEEPEST = 150


def fold(
    graph: Graph, value: Value, known: dict[Value, Array], given: Callable[[Value], Array | None]
) -> Array | None:
    """The elements of `value`, if it comes only from `known` values and inputs that are `given`.

    The trace then holds only for the present values of the sizes that took part.
    """
    wanted, nodes = {value}, []
    for node in reversed(graph.nodes):
        if any(result in wanted and result not in known for result in node.results):
            has_regions = any(type(part) is Graph for part in node.params.values())
            if node.defined_size or has_regions or node.op.is_collective:
                return None
            nodes.append(node)
            wanted.update(node.operands)
    for source in wanted.intersection(graph.inputs):
        if (array := given(source)) is None:
            return None
        known[source] = array
    names = dims.names_in(size for node in nodes for size in _sizes_in(tuple(node.params.values())))
    if names and not (state.guards and state.guards.examples.keys() >= names):
        return None
    sizes = {name: state.guards.fix(dims.symbol(name)) for name in sorted(names)}
    inputs = [source for source in wanted if source in known]
    with state.using(trace=None, guards=None, grad_enabled=False, device=None):
        part = Graph(inputs, nodes[::-1], [value])
        (result,) = interpret(part, [Tensor(known[source]) for source in inputs], sizes)
    known[value] = on_host(result.refresh().value)
    return known[value]


def as_sizes(tensor: Tensor) -> Array | None:
    """A traced tensor's elements as dimensions, if arithmetic on sizes and arguments gives them.

    Unlike `fold`, this leaves the sizes unknown, so the trace serves any. A comparison becomes a
    guard, and so none is made until all the operands are known to be there.
    """
    found: dict[Value, Any] = {}
    nodes: list[Node] = []

    def reach(value: Value, depth: int) -> bool:
        if value in found:
            return True
        if value.dtype not in _SIZE_DTYPES or len(value.shape) > 1:
            return False
        if (node := value.node) is None:
            found[value] = state.trace.input_as_sizes(value)
            return found[value] is not None
        found[value] = None
        if not (_is_small(value) and node.op in _SIZE_RULES and depth < _DEEPEST):
            return False
        is_reached = all(reach(operand, depth + 1) for operand in node.operands)
        nodes.append(node)
        return is_reached

    value = current(tensor).value
    if type(value) is not Value or not reach(value, 0):
        return None
    for node in nodes:
        try:
            result = _SIZE_RULES[node.op](node, *(found[operand] for operand in node.operands))
        except TraceError:
            # Only a run can compare a size that data decides.
            return None
        if result is None:
            return None
        found[node.result] = np.asarray(result, object)
    return np.asarray(found[value], object)


def _is_small(value: Value) -> bool:
    return all(type(n) is int and n <= 2 * MAX_RANK for n in value.shape)


def constant_as_sizes(array: Array) -> Array | None:
    return array.astype(object) if array.size <= 2 * MAX_RANK else None


def _filled(node: Node) -> Array | None:
    shape, value = node.params["shape"], node.params["value"]
    if not isinstance(value, Symbolic):
        value = dtypes.scalar(value, node.result.dtype).item()
    return np.full(shape, value, object)


def _moved(node: Node, *operands: Any) -> Any:
    return node.op.numpy(*operands, **node.params)


def _gathered(node: Node, x: Array, positions: Array) -> Any:
    is_known = all(type(n) is int and -len(x) <= n < len(x) for n in positions)
    return x[positions.astype(np.int64)] if is_known else None


def _each(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda node, *operands: np.frompyfunc(function, len(operands), 1)(*operands)


def _differs(a: Dim, b: Dim = 0) -> bool:
    """It raises where only a run can tell. To `!=`, a size that data decides always differs."""
    return (a < b or a > b) if dims.depends_on_data(a - b) else a != b


def _cast(node: Node, x: Array) -> Any:
    return _each(_differs if node.result.dtype == dtypes.bool_ else lambda n: n + 0)(node, x)


def _divided(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda node, x, y: _each(function)(node, x, y) if all(n > 0 for n in y.flat) else None


def _of_numbers(rule: Callable[..., Any]) -> Callable[..., Any]:
    return lambda node, *operands: (
        None if node.result.dtype == dtypes.bool_ else rule(node, *operands)
    )


def _of_truths(function: Callable[..., bool]) -> Callable[..., Any]:
    return lambda node, *operands: (
        _each(function)(node, *operands) if node.result.dtype == dtypes.bool_ else None
    )


def _reduced(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def rule(node: Node, x: Array) -> Any:
        total = functools.reduce(function, x.flat) if x.size and node.params["axes"] else None
        return None if total is None else np.full(node.result.shape, total, object)

    return _of_numbers(rule)


_SIZE_RULES: dict[Any, Callable[..., Any]] = {
    full_p: _filled,
    cast_p: _cast,
    **dict.fromkeys((copy, stop_gradient, transfer_p), lambda node, x: x),
    **dict.fromkeys((concat_p, reshape_p, slice_p), _moved),
    gather_p: _gathered,
    broadcast_p: lambda node, x: np.broadcast_to(x, node.result.shape),
    arithmetic.negate: _each(operator.neg),
    arithmetic.add: _of_numbers(_each(operator.add)),
    arithmetic.subtract: _of_numbers(_each(operator.sub)),
    arithmetic.multiply: _of_numbers(_each(operator.mul)),
    arithmetic.floor_divide: _divided(operator.floordiv),
    arithmetic.remainder: _divided(operator.mod),
    arithmetic.minimum: _of_numbers(_each(min)),
    arithmetic.maximum: _of_numbers(_each(max)),
    logic.equal: _each(lambda a, b: not _differs(a, b)),
    logic.not_equal: _each(_differs),
    logic.less: _each(operator.lt),
    logic.less_equal: _each(operator.le),
    logic.bit_and: _of_truths(operator.and_),
    logic.bit_or: _of_truths(operator.or_),
    logic.bit_not: _of_truths(operator.not_),
    logic.select_p: _each(lambda holds, x, y: x if holds else y),
    reduction.total: _reduced(operator.add),
    reduction.product: _reduced(operator.mul),
}


def _sizes_in(item: Any) -> Iterator[dims.Symbolic]:
    if type(item) is dims.Symbolic:
        yield item
    elif isinstance(item, tuple):
        for part in item:
            yield from _sizes_in(part)

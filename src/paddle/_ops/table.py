"""How an op enters the table."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from oarlock.base.errors import OarlockError
from oarlock.base.state import state
from oarlock.core.tensor import Tensor
from oarlock.execute import eager, eager_devices  # noqa: F401
from oarlock.primitives.elementwise import Elementwise
from paddle._core.accidents import ACCIDENTS, explain
from paddle._core.blame import blamed
from paddle._core.dtype import to_engine
from paddle._core.handle import Handle, unwrap, wrap
from paddle._core.place import default_device
from paddle._ops.placement import device_of_op, placed
from paddle._ops.watching import Watch, watchers

Op = Callable[..., Any]

OPS: dict[str, Op] = {}
#: The function of engine tensors behind each op.
DEFINITIONS: dict[str, Callable[..., Any]] = {}

_PLAIN = frozenset({type(None), bool, int, float, str})


def modes() -> Hashable:
    """All that an op depends on other than its arguments and the grad mode."""
    return to_engine(None), state.amp, default_device()


def op(name: str, tensors: int = 1) -> Callable[[Callable[..., Any]], Op]:
    """Register a function of engine tensors under Paddle's name for it.

    The op takes and gives `paddle.Tensor`s, by position. Its first `tensors` arguments must be
    tensors. Its nodes in a graph carry `name`, as do its errors unless a public op called it.
    """

    def register(function: Callable[..., Any]) -> Op:
        def in_mixed_precision(*operands: Any) -> Any:
            return function(*state.amp(name, operands))

        on_device = {plain: placed(name, plain) for plain in (function, in_mixed_precision)}

        def run(chosen: Callable[..., Any], operands: list[Any]) -> Any:
            if state.trace is None or state.origin:
                return chosen(*operands)
            return state.trace.apply(name, chosen, operands, modes())

        def call(*arguments: Any) -> Any:
            operands = [x._impl if isinstance(x, Handle) else _lowered(x) for x in arguments]
            for position in range(tensors):
                if type(operands[position]) is not Tensor:
                    unwrap(arguments[position], name)
            watch = Watch(name, operands) if watchers and state.trace is None else None
            try:
                chosen = function if state.amp is None else in_mixed_precision
                if not state.has_devices:
                    result = chosen(*operands) if state.trace is None else run(chosen, operands)
                elif state.trace is not None and state.trace.defers_calls:
                    result = run(chosen, operands)
                else:
                    with state.using(device=device_of_op(name, operands, tensors)):
                        result = run(on_device[chosen], operands)
            except OarlockError as error:
                blamed(error, name)
                raise
            except ACCIDENTS as error:
                explain(error, name, arguments)
                raise
            if watch is not None:
                watch.show(result)
            if type(result) is Tensor:
                return wrap(result)
            return None if result is None else [wrap(tensor) for tensor in result]

        assert name not in OPS
        OPS[name], DEFINITIONS[name] = call, function
        return call

    return register


def with_shortcut(general: Op, primitive: Elementwise) -> Op:
    """An op of two operands, which is just `primitive` whenever they need no promotion."""
    directly = primitive.directly

    def call(x: Any, y: Any) -> Any:
        if state.amp is None and not watchers:
            result = directly(
                x._impl if isinstance(x, Handle) else x, y._impl if isinstance(y, Handle) else y
            )
            if result is not None:
                return wrap(result)
        return general(x, y)

    return call


def with_shortcut_of_one(general: Op, primitive: Elementwise) -> Op:
    """The same for an op of one operand."""
    directly = primitive.directly_of_one

    def call(x: Any) -> Any:
        is_plain = state.amp is None and not watchers and isinstance(x, Handle)
        result = directly(x._impl) if is_plain else None
        return general(x) if result is None else wrap(result)

    return call


def _lowered(argument: Any) -> Any:
    if type(argument) in _PLAIN:
        return argument
    if isinstance(argument, Handle):
        return argument._impl
    if isinstance(argument, (list, tuple)):
        return (tuple if isinstance(argument, tuple) else list)(map(_lowered, argument))
    if isinstance(argument, slice):
        return slice(*map(_lowered, (argument.start, argument.stop, argument.step)))
    return argument.item() if isinstance(argument, np.generic) else argument

"""Exchanges among ranks, as ops.

Graphs have no effects, so an exchange that a program asks for takes a token and gives the next,
which is written like the random state. It is then never dropped or merged with its like. Those in
gradient rules go without: every rank has the same need of them. No pass reorders either kind.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from oarlock.base.state import state
from oarlock.collectives.exchanges import Communicator, Exchange, Pending
from oarlock.core.primitive import Operator, Primitive
from oarlock.core.tensor import Tensor, current
from oarlock.core.writes import held, write
from oarlock.ir.graph import TensorType
from oarlock.primitives.movement import narrow, reshape
from oarlock.runtime.device_arrays import on_host

_token = Tensor(np.zeros((), np.int64))
_tickets = itertools.count()
#: The exchanges that graphs have begun and not yet finished.
_under_way: dict[int, Pending] = {}


class _Collective(Operator):
    """Its operands are a tensor and maybe a token, and so are its results."""

    may_fail = is_collective = True

    def __init__(
        self, name: str, run: Callable[..., Sequence[Any]], gives_result: bool = True
    ) -> None:
        self.name, self._run, self._gives_result = name, run, gives_result

    def result_types(self, types: list[TensorType], params: dict[str, Any]) -> Sequence[TensorType]:
        (shape, dtype), *tokens = types
        shape = params["exchange"].result_shape(shape, dtype, params["group"])
        return [TensorType(shape, dtype)] * self._gives_result + tokens[:1]

    def run(self, arrays: list[Any], params: dict[str, Any]) -> Sequence[Any]:
        return self._run(*arrays, **params)

    def replay(self, operands: list[Tensor], params: dict[str, Any]) -> Sequence[Tensor]:
        operands = [current(operand) for operand in operands]
        if state.trace is None:
            return [Tensor(array) for array in self.run([x.value for x in operands], params)]
        with state.using(grad_enabled=False):
            return state.trace.record(self, operands, params)


def _exchange(x: Any, *token: Any, group: Communicator, exchange: Exchange) -> Sequence[Any]:
    return group.begin(exchange, x).wait(), *(np.zeros((), np.int64) for _ in token)


def _begin(x: Any, token: Any, *, group: Communicator, exchange: Exchange) -> Sequence[Any]:
    ticket = next(_tickets)
    pending = _under_way[ticket] = group.begin(exchange, x)
    pending.is_done()
    return [np.array(ticket, np.int64)]


def _finish(x: Any, token: Any, ticket: Any, **_: Any) -> Sequence[Any]:
    """It takes `x` again so that nothing overwrites that in the meantime."""
    return _under_way.pop(int(on_host(ticket))).wait(), np.zeros((), np.int64)


exchange_op = _Collective("exchange", _exchange)
begin_op = _Collective("begin_exchange", _begin, gives_result=False)
finish_op = _Collective("finish_exchange", _finish)


def _in_turn(op: _Collective, x: Tensor, *others: Tensor, **params: Any) -> Tensor:
    with state.using(grad_enabled=False, origin=state.origin or params["exchange"].kind):
        results = op.replay([x, _token, *others], params)
        write(_token, results[-1])
    return results[0]


def exchanged(x: Tensor, group: Communicator, exchange: Exchange) -> Tensor:
    """What this rank gets. No gradient flows through it."""
    if state.trace is None:
        return Tensor(group.begin(exchange, current(x).value).wait())
    return _in_turn(exchange_op, x, group=group, exchange=exchange)


class Begun:
    """An exchange that goes on while other work is done, in eager code and in a graph alike."""

    def __init__(self, x: Tensor, group: Communicator, exchange: Exchange) -> None:
        self._x, self._params = current(x), {"group": group, "exchange": exchange}
        self._pending: Pending | None = None
        if state.trace is None:
            self._pending = group.begin(exchange, held(self._x))
            self._pending.is_done()
        else:
            self._ticket = _in_turn(begin_op, self._x, **self._params)

    def is_done(self) -> bool:
        return self._pending is not None and self._pending.is_done()

    def result(self) -> Tensor:
        if self._pending is not None:
            return Tensor(self._pending.wait())
        return _in_turn(finish_op, self._x, self._ticket, **self._params)


#: "keep" gives the tensor itself, and "own" this rank's part of it. Neither communicates.
Move: TypeAlias = Literal["keep", "own", "all_reduce", "all_gather", "reduce_scatter"]


def moved_among(x: Tensor, group: Communicator, forward: Move, backward: Move) -> Tensor:
    """`forward` of `x`, with `backward` of the result's gradient for its own. Reductions sum."""
    return _moved_among(x, group, forward, backward, in_turn=True)


def _moved_among(
    x: Tensor, group: Communicator, forward: Move, backward: Move, in_turn: bool
) -> Tensor:
    with state.using(grad_enabled=False):
        if forward == "keep":
            y = current(x)
        elif forward == "own":
            y = reshape(narrow(x, 0, group.rank, 1), x.shape[1:])
        else:
            exchange = Exchange(forward, "" if forward == "all_gather" else "sum")
            params = {"group": group, "exchange": exchange}
            y = exchanged(x, group, exchange) if in_turn else exchange_op.replay([x], params)[0]
    result = grafted(x, y, group=group, forward=forward, backward=backward)
    if state.trace is None and forward in ("keep", "own"):
        result.value = held(y)
        result.own_storage().shared = True
    return result


#: The second operand, as a function of the first.
grafted = Primitive(
    "grafted",
    infer=lambda x, y, **_: TensorType(y.shape, y.dtype),
    numpy=lambda x, y, **_: y,
    gradients={
        "x": lambda grad, group, forward, backward: _moved_among(
            grad, group, backward, forward, in_turn=False
        ),
        "y": None,
    },
    has_pure_gradient=False,
)

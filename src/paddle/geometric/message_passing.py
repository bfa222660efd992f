"""Messages along the edges of a graph. Edge `n` goes from `src_index[n]` to `dst_index[n]`."""

from __future__ import annotations

import operator
from collections.abc import Collection

from paddle._core.handle import require_tensors
from paddle._core.static_mode import one_op
from paddle.geometric._pooling import pool, rows_of
from paddle.tensor.tensor import Tensor

_MESSAGES = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
_REDUCTIONS = ("sum", "mean", "max", "min")


def _require_among(name: str, given: str, choices: Collection[str]) -> None:
    if given not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, but is {given!r}.")


def _message(x: Tensor, y: Tensor, how: str) -> Tensor:
    """The axes after the first are broadcast. A vector counts as a column."""
    _require_among("message_op", how, _MESSAGES)
    if not y.ndim or x.shape[0] != y.shape[0]:
        raise ValueError(f"There are {x.shape[0]} edges, but a tensor of {list(y.shape)} for them.")
    rank = max(x.ndim, y.ndim, 2)
    x, y = (z.reshape([z.shape[0], *[1] * (rank - z.ndim), *z.shape[1:]]) for z in (x, y))
    return _MESSAGES[how](x, y)


def send_u_recv(
    x: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    reduce_op: str = "sum",
    out_size: int | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """For each node, the reduction of the rows of `x` that its edges come from, or else zeros.

    The result has `out_size` rows if that is above zero, and otherwise as many as `x`.
    """
    _require_among("reduce_op", reduce_op, _REDUCTIONS)
    return pool(rows_of(x, src_index), dst_index, x, out_size, reduce_op)


@one_op
def send_ue_recv(
    x: Tensor,
    y: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str = "add",
    reduce_op: str = "sum",
    out_size: int | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`send_u_recv`, in which each message is first combined with its edge's row of `y`."""
    require_tensors("send_ue_recv", x, y)
    _require_among("reduce_op", reduce_op, _REDUCTIONS)
    return pool(_message(rows_of(x, src_index), y, message_op), dst_index, x, out_size, reduce_op)


@one_op
def send_uv(
    x: Tensor,
    y: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str = "add",
    name: str | None = None,
) -> Tensor:
    """For each edge, its source's row of `x` combined with its destination's row of `y`."""
    return _message(rows_of(x, src_index), rows_of(y, dst_index), message_op)

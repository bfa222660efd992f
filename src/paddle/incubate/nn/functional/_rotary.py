"""Rotary position embeddings."""

from __future__ import annotations

from typing import Any

from paddle import tensor as T
from paddle._core.following import beside_operands
from paddle._core.requirements import require_rank
from paddle._core.static_mode import one_op
from paddle.incubate.nn.functional._elementwise import widened
from paddle.tensor.tensor import Tensor

__all__ = ["fused_partial_rope", "fused_rotary_position_embedding"]

_OP = "fused_rotary_position_embedding"


def rotated(x: Tensor, sin: Tensor, cos: Tensor, in_neighbours: bool) -> Tensor:
    """`x` with its features turned in pairs: of neighbours, or of one from each half."""
    wide, half = widened(x), x.shape[-1] // 2
    axis = -1 if in_neighbours else -2
    pairs = wide.reshape([*x.shape[:-1], *((half, 2) if in_neighbours else (2, half))])
    first, second = pairs.unbind(axis)
    across = T.stack([-second, first], axis).flatten(-2)
    return (wide * cos.astype(wide.dtype) + across * sin.astype(wide.dtype)).astype(x.dtype)


def _angles(positions: Tensor, features: Any, base: float, in_neighbours: bool) -> Tensor:
    index = T.arange(features)
    pair = index // 2 if in_neighbours else index % (features // 2)
    frequencies = base ** (pair.astype(positions.dtype) * (-2 / int(features)))
    return positions[:, :, None, None] * frequencies


def _rows(table: Tensor, positions: Tensor | None, length: Any, features: Any) -> Tensor:
    """The rows of sines or cosines that are used, as [batch or 1, length, 1, features]."""
    given = list(table.shape)
    table = table[None, :, None] if table.ndim == 2 else table
    if table.ndim != 4 or table.shape[2:] != [1, features]:
        raise ValueError(
            f"{_OP}: sin and cos must be [length, {features}] or [1, length, 1, {features}], "
            f"but one is {given}."
        )
    if positions is None:
        if table.shape[1] < length:
            raise ValueError(f"{_OP}: sin and cos need {length} positions, but one is {given}.")
        return table[:, :length]
    if table.shape[0] == 1:
        return table[0][positions]
    return table.take_along_axis(positions[:, :, None, None], 1)


@one_op
@beside_operands
def fused_rotary_position_embedding(
    q: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    sin: Tensor | None = None,
    cos: Tensor | None = None,
    position_ids: Tensor | None = None,
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
    rotary_emb_base: float = 10000.0,
) -> tuple[Any, Any, Any]:
    """Each of `q`, `k` and `v` that is given, turned by the angles of its positions.

    They are [batch, length, heads, features], with the first two swapped if `time_major`. "Neox"
    style turns neighbouring features, and the other turns the first half with the second. Without
    `sin` and `cos`, pair `i` turns by `position / rotary_emb_base ** (2 * i / features)`.
    """
    require_rank(_OP, 4, q, *(x for x in (k, v) if x is not None))
    length, features = q.shape[0 if time_major else 1], q.shape[3]
    if features % 2:
        raise ValueError(f"{_OP}: the number of features must be even, but is {features}.")
    if position_ids is not None and (position_ids.ndim != 2 or position_ids.shape[1] != length):
        raise ValueError(
            f"{_OP}: position_ids must be [batch, {length}], but is {list(position_ids.shape)}."
        )
    if sin is None and cos is None:
        positions = T.arange(length)[None] if position_ids is None else position_ids
        positions = positions.astype(widened(q).dtype)
        angles = _angles(positions, features, rotary_emb_base, use_neox_rotary_style)
        sin, cos = angles.sin(), angles.cos()
    elif sin is None or cos is None:
        raise ValueError(f"{_OP}: sin and cos must be given together.")
    else:
        if time_major and sin.ndim == 4 and sin.shape[1] == 1:
            sin, cos = T.moveaxis(sin, 0, 1), T.moveaxis(cos, 0, 1)
        sin, cos = (_rows(table, position_ids, length, features) for table in (sin, cos))
    if time_major:
        sin, cos = T.moveaxis(sin, 0, 1), T.moveaxis(cos, 0, 1)
    q_out, k_out, v_out = (
        None if x is None else rotated(x, sin, cos, use_neox_rotary_style) for x in (q, k, v)
    )
    return q_out, k_out, v_out


@one_op
def fused_partial_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """`x` with as many of its last features turned as the [1, length, 1, features] tables have.

    Those are read as pairs of neighbours, and written as all first members and then all second.
    """
    require_rank("fused_partial_rope", 4, x, cos, sin)
    count = cos.shape[3]
    if count % 2 or count > x.shape[3]:
        raise ValueError(
            f"fused_partial_rope: the tables must have an even number of features, "
            f"at most {x.shape[3]}, but have {count}."
        )
    kept, pairs = x.split([x.shape[3] - count, count], 3)
    halves = T.concat([pairs[..., 0::2], pairs[..., 1::2]], 3)
    return T.concat([kept, rotated(halves, sin, cos, in_neighbours=False)], 3)

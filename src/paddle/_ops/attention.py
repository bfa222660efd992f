"""The one op behind every kind of attention."""

import math
from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.errors import ArgumentError
from oarlock.composites import attention as composites, dropping
from oarlock.composites.attention import Band
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import cast, stop_gradient
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.logic import equal, select
from oarlock.primitives.movement import reshape
from oarlock.primitives.transcendental import log
from paddle._ops.sampling import generator
from paddle._ops.table import op


def _check(query: Tensor, key: Tensor, value: Tensor) -> None:
    require_dtype(query.dtype, dtypes.FLOATS)
    if not query.dtype == key.dtype == value.dtype:
        found = f"{query.dtype}, {key.dtype} and {value.dtype}"
        raise ArgumentError(f"query, key and value must have one dtype, but have {found}.")
    if (
        key.shape[:3] != value.shape[:3]
        or (query.shape[0], query.shape[3]) != (key.shape[0], key.shape[3])
        or key.shape[1] == 0
        or query.shape[1] % key.shape[1] != 0
    ):
        found = ", ".join(dims.show(x.shape) for x in (query, key, value))
        raise ArgumentError(
            "as [batch, heads, length, features], query, key and value must be like "
            f"[b, h * n, q, f], [b, h, k, f] and [b, h, k, v], but are {found}."
        )


def _fitted(mask: Any, scores: dims.Shape) -> Tensor:
    if type(mask) is not Tensor:
        raise ArgumentError(f"the mask must be a Tensor, but is {type(mask).__name__}.")
    shape = (1,) * (4 - mask.ndim) + mask.shape
    if len(shape) > 4 or any(a != 1 and a != b for a, b in zip(shape, scores, strict=True)):
        raise ArgumentError(
            f"the mask must broadcast to {dims.show(scores)}, but is {dims.show(mask.shape)}."
        )
    return reshape(mask, shape)


@op("flash_attn", tensors=3)
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | Band | None,
    rate: float,
    scale: float | None,
    cap: float,
    also: str,
) -> list[Tensor]:
    """See the composite. `rate` is that of dropout, and the scale is 1 / sqrt(features) if None.

    `also` asks for a second result: "weights" or "log_sum_exp".
    """
    _check(query, key, value)
    if not 0 <= rate <= 1:
        raise ArgumentError(f"the dropout rate must be from 0 to 1, but is {rate}.")
    scores = (*query.shape[:3], key.shape[2])
    band = mask if isinstance(mask, Band) else None
    masks = [] if mask is None or band else [_fitted(mask, scores)]
    factor = None
    if rate:
        masks.append(dropping.kept(generator.next_key(), shape=scores, rate=float(rate)))
        factor = 1 / (1 - float(rate)) if rate < 1 else 1.0
    scale = max(int(query.shape[3]), 1) ** -0.5 if scale is None else float(scale)
    operands, attributes = (
        [query, key, value, *masks],
        {"scale": scale, "band": band, "kept_factor": factor},
    )
    if cap or also == "weights":
        result, peak, sums, weights = composites.attention_with_weights(
            *operands, **attributes, cap=float(cap)
        )
        if also == "weights":
            return [cast(result, query.dtype), weights]
    else:
        result, peak, sums = composites.attention(*operands, **attributes)
    result = cast(result, query.dtype)
    if not also:
        return [result]
    sees_none = equal(sums, 0)
    logs = select(sees_none, -math.inf, log(select(sees_none, 1, sums)) + stop_gradient(peak))
    return [result, reshape(logs, scores[:3])]

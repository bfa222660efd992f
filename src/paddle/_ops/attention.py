"""The one op behind every kind of attention."""

from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.errors import ArgumentError
from oarlock.composites import dropping
from oarlock.composites.attention import attention as attend
from oarlock.core.tensor import Tensor
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.movement import reshape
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
    mask: Tensor | None,
    rate: float,
    scale: float | None,
    cap: float,
    also: str,
) -> list[Tensor]:
    """See the composite. `rate` is that of dropout, and the scale is 1 / sqrt(features) if None."""
    _check(query, key, value)
    if not 0 <= rate <= 1:
        raise ArgumentError(f"the dropout rate must be from 0 to 1, but is {rate}.")
    scores = (*query.shape[:3], key.shape[2])
    masks = [] if mask is None else [_fitted(mask, scores)]
    factor = None
    if rate:
        masks.append(dropping.kept(generator.next_key(), shape=scores, rate=float(rate)))
        factor = 1 / (1 - float(rate)) if rate < 1 else 1.0
    scale = max(int(query.shape[3]), 1) ** -0.5 if scale is None else float(scale)
    attributes = {"scale": scale, "cap": float(cap), "kept_factor": factor, "also": also}
    return list(attend.replay([query, key, value, *masks], attributes))

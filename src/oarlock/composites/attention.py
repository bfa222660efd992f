"""Scaled dot-product attention."""

import math

from oarlock.base import dtypes
from oarlock.composites.activations import softmax
from oarlock.composites.composite import Composite
from oarlock.composites.dropping import dropout
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import cast, stop_gradient, widened
from oarlock.primitives.linear import matmul, swap_last_axes
from oarlock.primitives.logic import select
from oarlock.primitives.movement import reshape
from oarlock.primitives.reduction import greatest, total
from oarlock.primitives.transcendental import exp, log, tanh


def _grouped_product(x: Tensor, shared: Tensor) -> Tensor:
    """Neighbouring heads of `x` share one matrix, so they are stacked and it is not repeated."""
    (batch, heads, rows, depth), groups = x.shape, shared.shape[1]
    stacked = reshape(x, (batch, groups, heads // groups * rows, depth))
    return reshape(matmul(stacked, shared), (batch, heads, rows, shared.shape[3]))


@Composite
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *masks: Tensor,
    scale: float,
    cap: float,
    kept_factor: float | None,
    also: str,
) -> list[Tensor]:
    """Of [batch, head, position, feature] tensors, where keys and values may have fewer heads.

    There is at most one mask for the scores: a float one is added, and a bool one says which keys
    a query sees. One that sees none gets zeros. With a `kept_factor`, one more mask says which
    weights dropout keeps. A `cap` other than 0 bounds the scores smoothly. `also` asks for a second
    result: "weights" or "log_sum_exp".
    """
    scores = _grouped_product(widened(query) * scale, swap_last_axes(widened(key)))
    if cap:
        scores = tanh(scores * (1 / cap)) * cap
    sees_any = None
    for mask in masks if kept_factor is None else masks[:-1]:
        if mask.dtype == dtypes.bool_:
            sees_any = total(cast(mask, dtypes.int32), [3]) > 0
            scores = select(mask, scores, select(sees_any, -math.inf, cast(sees_any, scores.dtype)))
        else:
            scores = scores + cast(mask, scores.dtype)
    weights = softmax(scores, axis=3)
    if kept_factor is not None:
        weights = dropout(weights, masks[-1], factor=kept_factor)
    results = [_grouped_product(weights, widened(value))] + [weights] * (also == "weights")
    results = [
        cast(x if sees_any is None else select(sees_any, x, 0), query.dtype) for x in results
    ]
    if also == "log_sum_exp":
        peak = stop_gradient(greatest(scores, [3]))
        sums = log(total(exp(scores - peak), [3])) + peak
        sums = sums if sees_any is None else select(sees_any, sums, -math.inf)
        results.append(reshape(sums, scores.shape[:3]))
    return results

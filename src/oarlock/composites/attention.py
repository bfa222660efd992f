"""Scaled dot-product attention, of [batch, head, position, feature] tensors.

Keys and values may have fewer heads than queries. There is a `band` or at most one mask for the
scores: a float one is added, and a bool one says which keys a query sees. A query that sees none
gets zeros. With a `kept_factor`, one more mask says which weights dropout keeps.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from oarlock.base import dtypes
from oarlock.base.dims import Dim
from oarlock.base.errors import StaleTensorError
from oarlock.composites.composite import Composite
from oarlock.composites.dropping import dropout
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import cast, stop_gradient, widened
from oarlock.primitives.linear import as_column, matmul, swap_last_axes
from oarlock.primitives.logic import equal, select
from oarlock.primitives.movement import reshape
from oarlock.primitives.reduction import greatest, total
from oarlock.primitives.sources import full, iota, zeros
from oarlock.primitives.transcendental import exp, tanh

Tensors = Sequence[Tensor]


@dataclass(frozen=True)
class Band:
    """Each query sees the keys so far `before` and `after` itself. None is no limit."""

    before: int | None
    after: int | None
    #: Whether the last query is level with the last key, and not the first with the first.
    ends_meet: bool = False

    def lead(self, queries: Dim, keys: Dim) -> Dim:
        """The key that the first query is level with."""
        return keys - queries if self.ends_meet else 0

    def holds(self, ahead: Any) -> Any:
        """Whether a query sees a key that is so far ahead of it. There must be a limit."""
        if self.before is None or self.after is None:
            return ahead <= self.after if self.before is None else ahead >= -self.before
        return (ahead >= -self.before) & (ahead <= self.after)

    def mask(self, queries: Dim, keys: Dim) -> Tensor:
        return self.holds(iota(keys) - as_column(iota(queries)) - self.lead(queries, keys))


def _stacked(x: Tensor, groups: Dim) -> Tensor:
    """Neighbouring heads are stacked, so that the keys and values they share are not repeated."""
    batch, heads, rows, columns = x.shape
    return reshape(x, (batch, groups, heads // groups * rows, columns))


def _grouped_product(x: Tensor, shared: Tensor) -> Tensor:
    return reshape(matmul(_stacked(x, shared.shape[1]), shared), (*x.shape[:3], shared.shape[3]))


def _scores(
    query: Tensor, key: Tensor, masks: Tensors, scale: float, band: Band | None, cap: float = 0
) -> tuple[Tensor, bool]:
    """The masked scores, and whether a query may see no key."""
    scores = _grouped_product(widened(query) * scale, swap_last_axes(widened(key)))
    if cap:
        scores = tanh(scores * (1 / cap)) * cap
    for mask in [band.mask(*scores.shape[2:])] if band else masks:
        if mask.dtype == dtypes.bool_:
            return select(mask, scores, -math.inf), True
        scores = scores + cast(mask, scores.dtype)
    return scores, scores.shape[3] == 0


def _reciprocal(sums: Tensor, may_see_none: bool) -> Tensor:
    return 1 / (select(equal(sums, 0), 1, sums) if may_see_none else sums)


def _dropped(weights: Tensor, masks: Tensors, kept_factor: float | None) -> Tensor:
    return weights if kept_factor is None else dropout(weights, masks[-1], factor=kept_factor)


def _for_scores(masks: Tensors, kept_factor: float | None) -> Tensors:
    return masks if kept_factor is None else masks[:-1]


def _everything(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *masks: Tensor,
    scale: float,
    band: Band | None,
    kept_factor: float | None,
    cap: float = 0,
) -> list[Tensor]:
    scores, may_see_none = _scores(query, key, _for_scores(masks, kept_factor), scale, band, cap)
    if scores.shape[3] == 0:
        peak = full((*scores.shape[:3], 1), 0, scores.dtype)
    else:
        peak = stop_gradient(greatest(scores, [3]))
        peak = select(equal(peak, -math.inf), 0, peak)
    powers = exp(scores - peak)
    sums = total(powers, [3])
    weights = _dropped(powers * _reciprocal(sums, may_see_none), masks, kept_factor)
    result = _grouped_product(weights, widened(value))
    result = select(equal(sums, 0), 0, result) if may_see_none else result
    return [result, peak, sums, cast(weights, query.dtype)]


@Composite
def attention_with_weights(*operands: Tensor, **attributes: Any) -> list[Tensor]:
    """The results of `attention`, and the weights. A `cap` other than 0 bounds scores smoothly."""
    return _everything(*operands, **attributes)


@Composite
def attention(*operands: Tensor, **attributes: Any) -> list[Tensor]:
    """The result, and for each query its greatest score and the sum of `exp(score - greatest)`.

    The weights can be found again from those two, so a back end need never hold them all. None
    of the three is rounded to 16 bits, as the gradient takes differences of their products.
    """
    return _everything(*operands, **attributes)[:3]


@Composite
def attention_gradient(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    grad: Tensor,
    peak: Tensor,
    sums: Tensor,
    average: Tensor,
    *masks: Tensor,
    scale: float,
    band: Band | None,
    kept_factor: float | None,
) -> list[Tensor]:
    """For the first three. `average` is each query's weighted mean of the weights' slopes."""
    scores, may_see_none = _scores(query, key, _for_scores(masks, kept_factor), scale, band)
    weights = exp(scores - peak) * _reciprocal(sums, may_see_none)
    slopes = _dropped(_grouped_product(grad, swap_last_axes(widened(value))), masks, kept_factor)
    slopes = weights * (slopes - average)

    def by_key(factors: Tensor, by_query: Tensor) -> Tensor:
        left, right = (_stacked(x, key.shape[1]) for x in (factors, by_query))
        return matmul(swap_last_axes(left), right)

    found = (
        _grouped_product(slopes, widened(key)) * scale,
        by_key(slopes, widened(query) * scale),
        by_key(_dropped(weights, masks, kept_factor), grad),
    )
    return [cast(x, query.dtype) for x in found]


def _attention_gradient(
    grads: Sequence[Tensor | None], operands: Tensors, results: Tensors, **attributes: Any
) -> list[Tensor | None]:
    query, key, value, *masks = (operands[number] for number in range(len(operands)))
    try:
        result, peak, sums = (results[number] for number in range(3))
    except StaleTensorError:
        result, peak, sums = attention(query, key, value, *masks, **attributes)
    grad = zeros(result) if grads[0] is None else grads[0]
    average = total(grad * result, [3])
    if grads[2] is not None:
        average = average - grads[2] * sums
    given = query, key, value, grad, stop_gradient(peak), sums, average
    return [*attention_gradient(*given, *masks, **attributes), *[None] * len(masks)]


attention.define_gradient(_attention_gradient, operands=3)

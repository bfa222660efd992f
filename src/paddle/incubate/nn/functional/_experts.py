"""Parts of a mixture of experts."""

from __future__ import annotations

from typing import Any

from paddle import tensor as T
from paddle._core.dtype import DTypeLike
from paddle._core.following import beside_operands
from paddle._core.handle import require_tensors
from paddle._core.static_mode import one_op
from paddle.incubate.nn.functional._elementwise import widened
from paddle.nn.functional.sdpa import require_rank
from paddle.tensor.tensor import Tensor

__all__ = ["cal_aux_loss", "int_bincount", "moe_combine"]


@one_op
@beside_operands
def cal_aux_loss(
    gate_prob: Tensor,
    dispatch_mask: Tensor,
    tokens_mask: Tensor | None,
    dispatch_tokens_mask: Tensor | None,
    num_experts: Any,
    use_group: bool,
    moe_k: int,
    clip_min: float,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The loss that balances the experts, the number of tokens, and each expert's share of them.

    The loss is `num_experts` times the dot product of the shares and the mean [tokens, experts]
    probabilities, and over `moe_k` if `use_group`. `dispatch_mask` counts each expert's tokens. The
    masks say how many tokens there are. If they differ in length, the loss's value, but not its
    gradient, is that of probabilities averaged by `tokens_mask`.
    """
    require_rank("cal_aux_loss", 2, gate_prob)
    probabilities = widened(gate_prob)
    dtype, counted = probabilities.dtype, dispatch_tokens_mask
    counted = tokens_mask if counted is None else counted
    if counted is None:
        tokens = T.numel(gate_prob).astype(dtype) / int(num_experts)
    else:
        tokens = counted.detach().astype(dtype).sum()
    divisor = tokens.clip(clip_min)
    shares = dispatch_mask.detach().astype(dtype).reshape([-1, gate_prob.shape[1]]).sum(0) / divisor
    factor = int(num_experts) / (moe_k if use_group else 1)
    loss = (probabilities.sum(0) * shares).sum() * factor / divisor
    if tokens_mask is not None and counted is not None and counted.shape[0] != gate_prob.shape[0]:
        ratio = tokens / tokens_mask.detach().astype(dtype).sum().clip(clip_min)
        loss = loss + loss.detach() * (ratio - 1)
    return loss.astype(gate_prob.dtype), divisor, shares


@beside_operands
def int_bincount(
    x: Tensor, low: int, high: int, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """How often each integer from `low` to before `high` is in `x`. Others are not counted."""
    require_tensors("int_bincount", x)
    if high < low or x.is_floating_point():
        raise ValueError(
            f"int_bincount: integers and low <= high are needed, not {x.dtype}, {low} and {high}."
        )
    bins, size = x.flatten().astype("int64") - low, high - low
    bins = bins.masked_fill((bins < 0) | (bins >= size), size)
    counts = T.zeros([size + 1], "int64").index_add(bins, 0, T.ones_like(bins))
    return counts[:size].astype(x.dtype if dtype is None else dtype)


def moe_combine(
    x: Tensor, combine_weights: Tensor, scatter_index: Tensor, name: str | None = None
) -> Tensor:
    """For each token, a weighted sum of rows of `x`. Weights and row numbers are [tokens, k]."""
    require_rank("moe_combine", 2, x, combine_weights, scatter_index)
    if scatter_index.shape != combine_weights.shape:
        raise ValueError(
            "moe_combine: the weights and the index must both be [tokens, k], "
            f"but are {list(combine_weights.shape)} and {list(scatter_index.shape)}."
        )
    rows = widened(x)[scatter_index]
    return (rows * combine_weights.astype(rows.dtype)[:, :, None]).sum(1).astype(x.dtype)

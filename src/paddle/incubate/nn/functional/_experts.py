"""Parts of a mixture of experts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle import tensor as T
from paddle._core.accidents import explained
from paddle._core.dtype import DTypeLike
from paddle._core.following import beside_operands
from paddle._core.handle import require_tensors
from paddle._core.requirements import require_rank
from paddle._core.static_mode import one_op
from paddle.incubate.nn.functional._elementwise import plus, widened
from paddle.tensor.tensor import Tensor

__all__ = [
    "build_src_rank_and_local_expert_id",
    "cal_aux_loss",
    "expand_modality_expert_id",
    "int_bincount",
    "moe_combine",
    "moe_gate_dispatch",
    "moe_gate_dispatch_permute",
]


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
@explained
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


@one_op
@beside_operands
def moe_gate_dispatch(
    x: Tensor,
    gate_logits: Tensor,
    corr_bias: Tensor | None,
    k: int,
    capacity: int,
    use_pad: bool,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Send each token to the `k` experts for which `gate_logits + corr_bias` is greatest.

    It gives the experts' inputs as [experts * capacity, features], the chosen `gate_logits` as
    [tokens, k], the rows that the tokens went to as [k, tokens], the running total of the experts'
    requests, and the chosen experts as [tokens, k]. All first choices come before any second one.
    A choice that finds its expert full has the weight 0 and the row 0.
    """
    require_rank("moe_gate_dispatch", 2, x, gate_logits)
    if not use_pad:
        raise NotImplementedError("moe_gate_dispatch: use_pad must be True.")
    tokens, experts = gate_logits.shape
    if x.shape[0] != tokens or capacity < 0:
        raise ValueError(
            "moe_gate_dispatch: x and gate_logits need a row for each token, and capacity must not "
            f"be negative, but they are {list(x.shape)}, {list(gate_logits.shape)} and {capacity}."
        )
    chosen = plus(gate_logits, corr_bias).detach().topk(k, 1)[1]
    asks = (chosen.T.reshape([-1, 1]) == T.arange(experts)).astype("int64")
    turns = (asks.cumsum(0) * asks).sum(1).reshape([k, tokens]) - 1
    is_late, rows, room = turns >= capacity, chosen.T * capacity + turns, experts * capacity
    # The late choices are added up in a row past the end.
    targets = rows.masked_fill(is_late, room).flatten()
    inputs = x.new_zeros([room + 1, x.shape[1]]).index_add(targets, 0, x.tile([k, 1]))
    return (
        inputs[:room],
        widened(gate_logits).take_along_axis(chosen, 1).masked_fill(is_late.T, 0),
        rows.masked_fill(is_late, 0).astype("int32"),
        asks.sum(0).cumsum(0),
        chosen.astype("int32"),
    )


@one_op
def moe_gate_dispatch_permute(
    x: Tensor,
    gate_logits: Tensor,
    corr_bias: Tensor | None,
    k: int,
    capacity: int,
    world_size: int,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """`moe_gate_dispatch`, with the inputs as [experts of a rank, ranks, capacity, features].

    The rows that the tokens went to are still numbered by expert.
    """
    if world_size < 1:
        raise ValueError(f"moe_gate_dispatch_permute: world_size is {world_size}, not positive.")
    inputs, weights, rows, totals, chosen = moe_gate_dispatch(
        x, gate_logits, corr_bias, k, capacity, True
    )
    by_rank = inputs.reshape([world_size, gate_logits.shape[1] // world_size, capacity, x.shape[1]])
    return T.moveaxis(by_rank, 0, 1), weights, rows, totals, chosen


@one_op
@beside_operands
def expand_modality_expert_id(
    expert_id: Tensor,
    num_expert_per_modality: int,
    group_size: int,
    modality_offset: int,
    is_group_expert: bool,
    name: str | None = None,
) -> Tensor:
    """[tokens, k] experts of one of two modalities, numbered among those of both.

    A rank has `num_expert_per_modality` of each in turn, or with 0 there is one modality. If
    `is_group_expert`, choice `i` counts from the start of the `i`th group.
    """
    require_tensors("expand_modality_expert_id", expert_id)
    if is_group_expert:
        choices = T.arange(expert_id.shape[1], dtype=expert_id.dtype)
        expert_id = expert_id + choices.reshape([-1, *[1] * (expert_id.ndim - 2)]) * group_size
    if num_expert_per_modality <= 0:
        return expert_id.clone()
    ranks = expert_id // num_expert_per_modality
    return expert_id + (ranks + modality_offset) * num_expert_per_modality


@beside_operands
@explained
def build_src_rank_and_local_expert_id(
    expert_num_global_tensor: Tensor,
    expert_num_global: Sequence[int],
    num_local_experts: int,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """For tokens in order of expert, given each expert's count: its rank, and its number there."""
    require_rank("build_src_rank_and_local_expert_id", 1, expert_num_global_tensor)
    ends = expert_num_global_tensor.astype("int64").cumsum(0)
    tokens = T.arange(sum(map(int, expert_num_global)))
    experts = T.searchsorted(ends, tokens, out_int32=True, right=True)
    return experts // num_local_experts, experts % num_local_experts

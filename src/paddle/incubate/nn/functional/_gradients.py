"""Backward passes that libraries call from their own `PyLayer`s."""

from __future__ import annotations

from paddle import tensor as T
from paddle._core.following import beside_operands
from paddle._core.handle import require_tensors
from paddle._core.static_mode import one_op
from paddle.incubate.nn.functional._elementwise import widened
from paddle.tensor.tensor import Tensor

__all__ = [
    "cross_entropy_with_softmax_bwd_w_downcast",
    "embedding_grad_add_to_",
    "fused_swiglu_weighted_bwd",
]


@one_op
@beside_operands
def cross_entropy_with_softmax_bwd_w_downcast(
    label: Tensor, softmax: Tensor, loss_grad: Tensor, name: str | None = None
) -> Tensor:
    """The gradient of cross entropy by the logits, as bfloat16. A negative label gives zeros."""
    require_tensors("cross_entropy_with_softmax_bwd_w_downcast", label, softmax, loss_grad)
    column = [*softmax.shape[:-1], 1]
    label, wide = label.reshape(column).astype("int64"), widened(softmax)
    error = wide - (label == T.arange(softmax.shape[-1])).astype(wide.dtype)
    return (error * loss_grad.reshape(column)).masked_fill(label < 0, 0).astype("bfloat16")


def embedding_grad_add_to_(
    token_indices: Tensor, main_grad_: Tensor, out_grad: Tensor, name: str | None = None
) -> Tensor:
    """Add the gradient of each token's embedding to that token's row of `main_grad_`."""
    require_tensors("embedding_grad_add_to_", token_indices, main_grad_, out_grad)
    rows = out_grad.detach().reshape([-1, main_grad_.shape[1]]).astype(main_grad_.dtype)
    return main_grad_.index_add_(token_indices.flatten(), 0, rows)


@one_op
def fused_swiglu_weighted_bwd(
    o1: Tensor, do2_s: Tensor, unzipped_probs: Tensor, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `swiglu(o1) * unzipped_probs` by each, given `do2_s`, and that product."""
    require_tensors("fused_swiglu_weighted_bwd", o1, do2_s, unzipped_probs)
    (gate, value), grad = widened(o1).chunk(2, -1), widened(do2_s)
    weights = unzipped_probs.reshape([*o1.shape[:-1], 1]).astype(gate.dtype)
    opening = gate.sigmoid()
    silu, weighted = gate * opening, grad * weights
    by_input = T.concat([weighted * value * (opening + silu * (1 - opening)), weighted * silu], -1)
    return (
        by_input.astype(o1.dtype),
        (grad * silu * value).sum(-1),
        (silu * value * weights).astype(o1.dtype),
    )

"""Norms of a sum with a bias and a residual."""

from __future__ import annotations

from paddle._core.accidents import explained
from paddle._core.handle import require_tensors
from paddle._core.static_mode import one_op
from paddle._ops import normalization
from paddle.incubate.nn.functional._elementwise import narrowed, plus, widened
from paddle.nn import functional as F
from paddle.tensor.tensor import Tensor

__all__ = [
    "fast_ln",
    "fast_rms_norm",
    "fused_bias_dropout_residual_layer_norm",
    "fused_layer_norm",
    "fused_rms_norm",
    "fused_rms_norm_ext",
]


def normalized(x: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: float) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], scale, bias, epsilon)


@one_op
def fused_rms_norm(
    x: Tensor,
    norm_weight: Tensor,
    norm_bias: Tensor | None,
    epsilon: float,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, Tensor | None]:
    """The RMS norm of `x + bias + residual`, and that sum if there is a residual.

    The norm is over the axes from `begin_norm_axis`, and is int8 if `quant_scale` is positive.
    """
    require_tensors("fused_rms_norm", x)
    total, shape = plus(plus(widened(x), bias), residual), x.shape[begin_norm_axis:]
    result = F.rms_norm(total, shape, norm_weight, epsilon)[0]
    result = plus(result, None if norm_bias is None else norm_bias.reshape(shape))
    rounding = quant_scale, quant_round_type, quant_max_bound, quant_min_bound
    return narrowed(result, x.dtype, *rounding), None if residual is None else total.astype(x.dtype)


@one_op
def fused_layer_norm(
    x: Tensor,
    norm_weight: Tensor | None,
    norm_bias: Tensor | None,
    epsilon: float,
    residual_alpha: float = 1.0,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, Tensor | None, Tensor, Tensor]:
    """The layer norm of `x + bias + residual_alpha * residual`, that sum, and two statistics.

    They are the mean of each row, and 1 over its deviation. The sum is None without a residual.
    With neither weight of the norm, nothing is normalised.
    """
    require_tensors("fused_layer_norm", x)
    total = plus(widened(x), bias)
    total = total if residual is None else plus(total, widened(residual) * residual_alpha)
    result, mean, variance = normalization.layer_norm(
        total, norm_weight, norm_bias, x.shape[begin_norm_axis:], epsilon
    )
    result = total if norm_weight is None and norm_bias is None else result
    return (
        narrowed(result, x.dtype, quant_scale, quant_round_type, quant_max_bound, quant_min_bound),
        None if residual is None else total.astype(x.dtype),
        mean.flatten(),
        (variance.flatten() + epsilon).rsqrt(),
    )


@one_op
def fused_rms_norm_ext(
    x: Tensor, scale: Tensor, epsilon: float = 1e-05, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The RMS norm over the last axis, in the dtype of `scale`, and 1 over each row's root."""
    require_tensors("fused_rms_norm_ext", x, scale)
    wide = x if x.dtype == scale.dtype else widened(x)
    result, inverse = F.rms_norm(wide, x.shape[-1:], scale, epsilon)
    return result.astype(scale.dtype), inverse


def fast_rms_norm(x: Tensor, scale: Tensor, epsilon: float = 1e-05) -> tuple[Tensor, Tensor]:
    """The same as `fused_rms_norm_ext`."""
    return fused_rms_norm_ext(x, scale, epsilon)


@one_op
def fast_ln(
    x: Tensor, scale: Tensor, bias: Tensor, epsilon: float = 1e-05
) -> tuple[Tensor, Tensor, Tensor]:
    """The layer norm over the last axis, each row's mean, and 1 over its deviation."""
    require_tensors("fast_ln", x, scale)
    result, mean, variance = normalization.layer_norm(x, scale, bias, x.shape[-1:], epsilon)
    return result.astype(scale.dtype), mean, (variance + epsilon).rsqrt()


@explained
def fused_bias_dropout_residual_layer_norm(
    x: Tensor,
    residual: Tensor,
    bias: Tensor | None = None,
    ln_scale: Tensor | None = None,
    ln_bias: Tensor | None = None,
    dropout_rate: float = 0.5,
    ln_epsilon: float = 1e-05,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """`layer_norm(residual + dropout(x + bias))` over the last axis."""
    require_tensors("fused_bias_dropout_residual_layer_norm", x, residual)
    dropped = F.dropout(plus(widened(x), bias), dropout_rate, training=training, mode=mode)
    return normalized(plus(dropped, residual), ln_scale, ln_bias, ln_epsilon).astype(x.dtype)

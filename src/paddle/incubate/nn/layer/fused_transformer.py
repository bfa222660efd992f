"""The parts of a Transformer's encoder, with the parameters of Paddle's fused layers."""

from __future__ import annotations

from typing import Any

from oarlock.base import dtypes
from paddle._core.dtype import to_engine
from paddle.framework import get_default_dtype
from paddle.framework.param_attr import ParamAttrLike
from paddle.incubate.nn.functional._blocks import (
    fused_feedforward,
    fused_multi_head_attention,
    require_one_rank,
)
from paddle.incubate.nn.functional._norms import fused_bias_dropout_residual_layer_norm
from paddle.nn import Layer
from paddle.nn.initializer import Constant
from paddle.nn.layer.transformer import _convert_param_attr_to_list, _require_positive
from paddle.tensor.tensor import Tensor


class _Block(Layer):
    """A layer with norms, whose weights stay float32 where the others have 16 bits."""

    def __init__(self, nranks: int = 1, ring_id: int = -1) -> None:
        super().__init__(dtype=get_default_dtype())
        require_one_rank(type(self).__name__, ring_id, nranks)

    def _head_size(self, embed_dim: int, num_heads: int) -> int:
        _require_positive(self, embed_dim=embed_dim, num_heads=num_heads)
        if embed_dim % num_heads:
            raise AssertionError(
                f"{type(self).__name__}: {num_heads} heads do not divide embed_dim, {embed_dim}."
            )
        return embed_dim // num_heads

    def _norm(
        self, size: int, scale_attr: Any, bias_attr: Any, is_used: bool = True
    ) -> tuple[Any, Any]:
        if not is_used:
            return None, None
        dtype = dtypes.computed_in(to_engine(self._dtype)).name
        return (
            self.create_parameter([size], scale_attr, dtype, default_initializer=Constant(1.0)),
            self.create_parameter([size], bias_attr, dtype, is_bias=True),
        )


class FusedBiasDropoutResidualLayerNorm(_Block):
    """`layer_norm(residual + dropout(x + linear_bias))`."""

    def __init__(
        self,
        embed_dim: int,
        dropout_rate: float = 0.5,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        epsilon: float = 1e-05,
        name: str | None = None,
    ) -> None:
        super().__init__()
        _require_positive(self, embed_dim=embed_dim)
        self.embed_dim, self.dropout_rate = embed_dim, dropout_rate
        self._epsilon, self.name = epsilon, name
        linear_attr, norm_attr = _convert_param_attr_to_list(bias_attr, 2)
        self.linear_bias = self.create_parameter([embed_dim], linear_attr, is_bias=True)
        self.ln_scale, self.ln_bias = self._norm(embed_dim, weight_attr, norm_attr)

    def forward(self, x: Tensor, residual: Tensor) -> Tensor:
        weights = self.linear_bias, self.ln_scale, self.ln_bias
        return fused_bias_dropout_residual_layer_norm(
            x, residual, *weights, self.dropout_rate, self._epsilon, self.training
        )


class FusedMultiHeadAttention(_Block):
    """Self-attention with its projections, a residual, and a norm before or after them."""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout_rate: float = 0.5,
        attn_dropout_rate: float = 0.5,
        kdim: int | None = None,
        vdim: int | None = None,
        normalize_before: bool = False,
        need_weights: bool = False,
        qkv_weight_attr: ParamAttrLike = None,
        qkv_bias_attr: ParamAttrLike = None,
        linear_weight_attr: ParamAttrLike = None,
        linear_bias_attr: ParamAttrLike = None,
        pre_ln_scale_attr: ParamAttrLike = None,
        pre_ln_bias_attr: ParamAttrLike = None,
        ln_scale_attr: ParamAttrLike = None,
        ln_bias_attr: ParamAttrLike = None,
        epsilon: float = 1e-05,
        nranks: int = 1,
        ring_id: int = -1,
        transpose_qkv_wb: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(nranks, ring_id)
        if need_weights:
            raise AssertionError("FusedMultiHeadAttention: need_weights must be False.")
        self.num_heads = num_heads
        self.embed_dim, self.head_dim = embed_dim, self._head_size(embed_dim, num_heads)
        self.dropout_rate, self.attn_dropout_rate = dropout_rate, attn_dropout_rate
        self.kdim, self.vdim, self.need_weights = kdim, vdim, need_weights
        self.normalize_before, self.transpose_qkv_wb = normalize_before, transpose_qkv_wb
        self._epsilon, self.name = epsilon, name
        outputs = [3 * embed_dim] if transpose_qkv_wb else [3, self.num_heads, self.head_dim]
        shape = [embed_dim, *outputs] if transpose_qkv_wb else [*outputs, embed_dim]
        self.qkv_weight = self.create_parameter(shape, qkv_weight_attr)
        self.qkv_bias = self.create_parameter(outputs, qkv_bias_attr, is_bias=True)
        self.linear_weight = self.create_parameter([embed_dim, embed_dim], linear_weight_attr)
        self.linear_bias = self.create_parameter([embed_dim], linear_bias_attr, is_bias=True)
        self.pre_ln_scale, self.pre_ln_bias = self._norm(
            embed_dim, pre_ln_scale_attr, pre_ln_bias_attr, normalize_before
        )
        self.ln_scale, self.ln_bias = self._norm(
            embed_dim, ln_scale_attr, ln_bias_attr, not normalize_before
        )

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Tensor | None = None,
    ) -> Any:
        """As in Paddle, `key` and `value` are unused. With a `cache`, the longer one comes too."""
        return fused_multi_head_attention(
            query,
            self.qkv_weight,
            self.linear_weight,
            self.normalize_before,
            self.pre_ln_scale,
            self.pre_ln_bias,
            self.ln_scale,
            self.ln_bias,
            self._epsilon,
            self.qkv_bias,
            self.linear_bias,
            cache,
            attn_mask,
            self.dropout_rate,
            self.attn_dropout_rate,
            self._epsilon,
            self.training,
            num_heads=self.num_heads,
            transpose_qkv_wb=self.transpose_qkv_wb,
        )


class FusedFeedForward(_Block):
    """Two linear maps around an activation, with a residual, and a norm before or after them."""

    def __init__(
        self,
        d_model: int,
        dim_feedforward: int,
        dropout_rate: float = 0.1,
        epsilon: float = 1e-05,
        activation: str = "relu",
        act_dropout_rate: float | None = None,
        normalize_before: bool = False,
        linear1_weight_attr: ParamAttrLike = None,
        linear1_bias_attr: ParamAttrLike = None,
        linear2_weight_attr: ParamAttrLike = None,
        linear2_bias_attr: ParamAttrLike = None,
        ln1_scale_attr: ParamAttrLike = None,
        ln1_bias_attr: ParamAttrLike = None,
        ln2_scale_attr: ParamAttrLike = None,
        ln2_bias_attr: ParamAttrLike = None,
        nranks: int = 1,
        ring_id: int = -1,
        name: str | None = None,
    ) -> None:
        super().__init__(nranks, ring_id)
        _require_positive(self, d_model=d_model, dim_feedforward=dim_feedforward)
        width = dim_feedforward
        self._d_model, self._dim_feedforward = d_model, width
        self._dropout_rate, self._act_method = dropout_rate, activation
        self._act_dropout_rate = dropout_rate if act_dropout_rate is None else act_dropout_rate
        self._normalize_before, self._epsilon, self.name = normalize_before, epsilon, name
        self._linear1_weight = self.create_parameter([d_model, width], linear1_weight_attr)
        self._linear1_bias = self.create_parameter([width], linear1_bias_attr, is_bias=True)
        self._linear2_weight = self.create_parameter([width, d_model], linear2_weight_attr)
        self._linear2_bias = self.create_parameter([d_model], linear2_bias_attr, is_bias=True)
        self._ln1_scale, self._ln1_bias = self._norm(
            d_model, ln1_scale_attr, ln1_bias_attr, normalize_before
        )
        self._ln2_scale, self._ln2_bias = self._norm(
            d_model, ln2_scale_attr, ln2_bias_attr, not normalize_before
        )

    def forward(self, src: Tensor, cache: Tensor | None = None) -> Tensor:
        return fused_feedforward(
            src,
            self._linear1_weight,
            self._linear2_weight,
            self._linear1_bias,
            self._linear2_bias,
            self._ln1_scale,
            self._ln1_bias,
            self._ln2_scale,
            self._ln2_bias,
            self._act_dropout_rate,
            self._dropout_rate,
            self._act_method,
            self._epsilon,
            self._epsilon,
            self._normalize_before,
            self.training,
        )


class FusedTransformerEncoderLayer(Layer):
    """`FusedMultiHeadAttention`, then `FusedFeedForward`. An attr may be a pair, one for each."""

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout_rate: float = 0.1,
        activation: str = "relu",
        attn_dropout_rate: float | None = None,
        act_dropout_rate: float | None = None,
        normalize_before: bool = False,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
    ) -> None:
        # `TransformerEncoder` makes its other layers from this.
        config = {name: value for name, value in locals().items() if name[0] != "_"}
        super().__init__()
        self._config = {name: value for name, value in config.items() if value is not self}
        self.normalize_before = normalize_before
        weights, biases = (
            [_convert_param_attr_to_list(attr, 2) for attr in _convert_param_attr_to_list(both, 2)]
            for both in (weight_attr, bias_attr)
        )
        self.fused_attn = FusedMultiHeadAttention(
            d_model,
            nhead,
            dropout_rate,
            dropout_rate if attn_dropout_rate is None else attn_dropout_rate,
            normalize_before=normalize_before,
            qkv_weight_attr=weights[0][0],
            qkv_bias_attr=biases[0][0],
            linear_weight_attr=weights[0][1],
            linear_bias_attr=biases[0][1],
        )
        self.ffn = FusedFeedForward(
            d_model,
            dim_feedforward,
            dropout_rate,
            activation=activation,
            act_dropout_rate=act_dropout_rate,
            normalize_before=normalize_before,
            linear1_weight_attr=weights[1][0],
            linear1_bias_attr=biases[1][0],
            linear2_weight_attr=weights[1][1],
            linear2_bias_attr=biases[1][1],
        )

    def forward(
        self, src: Tensor, src_mask: Tensor | None = None, cache: Tensor | None = None
    ) -> Any:
        if cache is None:
            return self.ffn(self.fused_attn(src, attn_mask=src_mask))
        attended, cache = self.fused_attn(src, attn_mask=src_mask, cache=cache)
        return self.ffn(attended), cache

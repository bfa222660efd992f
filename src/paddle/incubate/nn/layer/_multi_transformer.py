"""A stack of Transformer layers as one layer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.base import dtypes
from paddle._core.dtype import to_engine
from paddle.incubate.nn.functional._stack import fused_multi_transformer
from paddle.incubate.nn.layer.fused_transformer import _Block
from paddle.nn.initializer import Constant
from paddle.nn.layer.transformer import _convert_param_attr_to_list, _require_positive
from paddle.tensor.tensor import Tensor


class FusedMultiTransformer(_Block):
    """`fused_multi_transformer` with its weights. An attr may be a list, with one for each layer.

    As in Paddle, a bias exists only if its attr is given, and a parameter's key is its name.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dim_feedforward: int,
        dropout_rate: float = 0.0,
        activation: str = "gelu",
        normalize_before: bool = True,
        ln_scale_attrs: Any = None,
        ln_bias_attrs: Any = None,
        qkv_weight_attrs: Any = None,
        qkv_bias_attrs: Any = None,
        linear_weight_attrs: Any = None,
        linear_bias_attrs: Any = None,
        ffn_ln_scale_attrs: Any = None,
        ffn_ln_bias_attrs: Any = None,
        ffn1_weight_attrs: Any = None,
        ffn1_bias_attrs: Any = None,
        ffn2_weight_attrs: Any = None,
        ffn2_bias_attrs: Any = None,
        epsilon: float = 1e-05,
        residual_alpha: float = 1.0,
        num_layers: int = -1,
        nranks: int = 1,
        trans_qkvw: bool = True,
        ring_id: int = -1,
        norm_type: str = "layernorm",
        use_neox_rotary_style: bool = False,
        gqa_group_size: int = -1,
        name: str | None = None,
    ) -> None:
        super().__init__(nranks, ring_id)
        num_layers = (
            len(qkv_weight_attrs) if isinstance(qkv_weight_attrs, list | tuple) else num_layers
        )
        _require_positive(self, dim_feedforward=dim_feedforward, num_layers=num_layers)
        self.embed_dim, self.num_heads, self.name = embed_dim, num_heads, name
        self.head_dim = self._head_size(embed_dim, num_heads)
        self._options: dict[str, Any] = {
            "pre_layer_norm": normalize_before,
            "epsilon": epsilon,
            "residual_alpha": residual_alpha,
            "dropout_rate": dropout_rate,
            "activation": activation,
            "trans_qkvw": trans_qkvw,
            "norm_type": norm_type,
            "use_neox_rotary_style": use_neox_rotary_style,
            "gqa_group_size": gqa_group_size,
        }
        heads = [num_heads + 2 * gqa_group_size] if gqa_group_size > 0 else [3, num_heads]
        qkv, width = [*heads, self.head_dim], [embed_dim]
        inner = dim_feedforward * (2 if activation.endswith("glu") else 1)
        kinds = {
            "ln_scales": (ln_scale_attrs, width),
            "ln_biases": (ln_bias_attrs, width),
            "qkv_weights": (qkv_weight_attrs, [*qkv, *width] if trans_qkvw else [*width, *qkv]),
            "qkv_biases": (qkv_bias_attrs, qkv),
            "linear_weights": (linear_weight_attrs, width * 2),
            "linear_biases": (linear_bias_attrs, width),
            "ffn_ln_scales": (ffn_ln_scale_attrs, width),
            "ffn_ln_biases": (ffn_ln_bias_attrs, width),
            "ffn1_weights": (ffn1_weight_attrs, [embed_dim, inner]),
            "ffn1_biases": (ffn1_bias_attrs, [inner]),
            "ffn2_weights": (ffn2_weight_attrs, [dim_feedforward, embed_dim]),
            "ffn2_biases": (ffn2_bias_attrs, width),
        }
        self._kinds = tuple(kinds)
        for kind in kinds:
            setattr(self, kind, [])
        for layer in range(num_layers):
            for kind, (attrs, shape) in kinds.items():
                if attrs is not None or not kind.endswith("biases"):
                    attr = _convert_param_attr_to_list(attrs, num_layers)[layer]
                    getattr(self, kind).append(self._made(kind, shape, attr))

    def _made(self, kind: str, shape: list[int], attr: Any) -> Any:
        dtype = to_engine(self._dtype)
        dtype = dtypes.computed_in(dtype) if "ln_" in kind else dtype
        first = Constant(1.0) if kind.endswith("scales") else None
        made = self.create_parameter(shape, attr, dtype.name, kind.endswith("biases"), first)
        if made is not None:
            self._parameters[made.name] = made
        return made

    def forward(
        self,
        src: Tensor,
        attn_mask: Tensor | None = None,
        caches: Sequence[Tensor] | None = None,
        pre_caches: Sequence[Tensor] | None = None,
        rotary_embs: Tensor | None = None,
        rotary_emb_dims: int = 0,
        beam_offset: Tensor | None = None,
        seq_lens: Tensor | None = None,
        time_step: Tensor | None = None,
    ) -> Any:
        return fused_multi_transformer(
            src,
            **{kind: getattr(self, kind) for kind in self._kinds},
            cache_kvs=caches,
            beam_offset=beam_offset,
            pre_caches=pre_caches,
            seq_lens=seq_lens,
            rotary_embs=rotary_embs,
            time_step=time_step,
            attn_mask=attn_mask,
            rotary_emb_dims=rotary_emb_dims,
            training=self.training,
            **self._options,
        )

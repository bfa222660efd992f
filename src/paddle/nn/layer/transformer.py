"""Multi-head attention, and the Transformer's encoder and decoder."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock.base import dtypes
from paddle._core.dtype import DTypeLike, to_engine
from paddle._core.following import beside, beside_operands
from paddle._core.requirements import require_rank
from paddle._ops.attention import attention
from paddle.framework.param_attr import ParamAttr, ParamAttrLike
from paddle.nn import functional
from paddle.nn._arguments import activation_in, require_sizes, require_tensor
from paddle.nn.layer.common import Dropout, Linear
from paddle.nn.layer.container import LayerList
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.norm import LayerNorm
from paddle.tensor.attribute import sizes_of
from paddle.tensor.creation import full, zeros
from paddle.tensor.diagonals import triu
from paddle.tensor.manipulation import cast, concat, flatten, reshape, transpose
from paddle.tensor.tensor import Tensor

__all__ = [
    "MultiHeadAttention",
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
]


class Cache(NamedTuple):
    """The keys and values of the steps so far, as [batch, heads, length, features]."""

    k: Tensor
    v: Tensor


class StaticCache(NamedTuple):
    """Keys and values that are the same at every step, such as an encoder's."""

    k: Tensor
    v: Tensor


def _convert_param_attr_to_list(param_attr: ParamAttrLike, n: int) -> list[Any]:
    """An attr for each of `n` parts. Where one is repeated, its name is numbered."""
    if isinstance(param_attr, list | tuple):
        if len(param_attr) != n:
            raise AssertionError(f"A list of {n} attrs is needed, but got {len(param_attr)}.")
        return ParamAttr._to_attr(param_attr)
    attrs = [copy.deepcopy(ParamAttr._to_attr(param_attr)) for _ in range(n)]
    for number, attr in enumerate(attrs):
        if attr and attr.name:
            attr.name += f"_{number}"
    return attrs


def _convert_attention_mask(attn_mask: Tensor | None, dtype: DTypeLike) -> Tensor | None:
    """A mask to add to the scores. Of a bool or integer one, 0 hides a key."""
    if attn_mask is None:
        return None
    require_tensor("attn_mask", attn_mask)
    if attn_mask._impl.dtype == to_engine(dtype):
        return attn_mask
    if attn_mask._impl.dtype in dtypes.FLOATS:
        return cast(attn_mask, dtype)
    return (cast(attn_mask, dtype) - 1) * (6e4 if to_engine(dtype) == dtypes.float16 else 1e9)


def _require_positive(layer: Layer, **sizes: int) -> None:
    require_sizes(layer, **sizes)
    for name, size in sizes.items():
        if size <= 0:
            raise AssertionError(f"{type(layer).__name__}: {name} must be positive, not {size}.")


class MultiHeadAttention(Layer):
    """Attention in `num_heads` parts between [batch, length, features] tensors."""

    Cache = Cache
    StaticCache = StaticCache

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
    ) -> None:
        super().__init__()
        _require_positive(self, embed_dim=embed_dim, num_heads=num_heads)
        if embed_dim % num_heads:
            raise AssertionError(
                f"MultiHeadAttention: num_heads, {num_heads}, must divide embed_dim, {embed_dim}."
            )
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout, self.need_weights = dropout, need_weights
        self.q_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)
        self.k_proj = Linear(self.kdim, embed_dim, weight_attr, bias_attr)
        self.v_proj = Linear(self.vdim, embed_dim, weight_attr, bias_attr)
        self.out_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)

    def _by_head(self, x: Tensor) -> Tensor:
        require_rank("MultiHeadAttention", 3, x)
        return transpose(
            reshape(x, [*sizes_of(x)[:2], self.num_heads, self.head_dim]), [0, 2, 1, 3]
        )

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """The projected keys and values, as [batch, heads, length, features]."""
        return self._by_head(self.k_proj(key)), self._by_head(self.v_proj(value))

    def _prepare_qkv(
        self, query: Tensor, key: Tensor, value: Tensor, cache: Any = None
    ) -> tuple[Any, ...]:
        q = self._by_head(self.q_proj(query))
        k, v = cache if isinstance(cache, self.StaticCache) else self.compute_kv(key, value)
        if isinstance(cache, self.Cache):
            # An empty cache was made before it was known what mixed precision would give.
            k, v = cache = self.Cache(
                concat([cast(cache.k, k.dtype), k], 2), concat([cast(cache.v, v.dtype), v], 2)
            )
        return (q, k, v) if cache is None else (q, k, v, cache)

    @beside_operands
    def gen_cache(self, key: Tensor, value: Tensor | None = None, type: Any = Cache) -> Any:
        """A cache for decoding step by step.

        A `StaticCache` holds the projections of `key` and `value`. A `Cache` holds the two as
        they are, or without `value` is empty, with the batch size of `key`.
        """
        if type is self.StaticCache:
            return self.StaticCache(*self.compute_kv(key, key if value is None else value))
        if value is not None:
            return self.Cache(key, value)
        shape = [sizes_of(key)[0], self.num_heads, 0, self.head_dim]
        return self.Cache(zeros(shape, key.dtype), zeros(shape, key.dtype))

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        """The result, then the weights with `need_weights`, then the next cache if one is given.

        `key` and `value` are `query` by default. `attn_mask` broadcasts to [batch, heads, queries,
        keys]: a float one is added to the scores, and any other hides a key where it is 0.
        """
        key, value = query if key is None else key, query if value is None else value
        q, k, v, *caches = self._prepare_qkv(query, key, value, cache)
        mask = _convert_attention_mask(attn_mask, dtypes.computed_in(q._impl.dtype))
        rate, also = self.dropout if self.training else 0.0, "weights" if self.need_weights else ""
        mixed, *weights = attention(q, k, v, mask, rate, None, 0.0, also)
        result = self.out_proj(flatten(transpose(mixed, [0, 2, 1, 3]), 2))
        return (result, *weights, *caches) if weights or caches else result


class _TransformerLayer(Layer):
    """Some attentions and then a feed-forward network, each with a residual and a norm."""

    _attentions: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        layer_norm_eps: float = 1e-05,
    ) -> None:
        #: The arguments, from which a stack makes more layers like this one.
        self._config = {
            name: value for name, value in locals().items() if name not in ("self", "__class__")
        }
        super().__init__()
        _require_positive(self, d_model=d_model, nhead=nhead, dim_feedforward=dim_feedforward)
        self.normalize_before = normalize_before
        self.activation = activation_in(functional, self, activation)
        parts = range(1, len(self._attentions) + 2)
        weights = _convert_param_attr_to_list(weight_attr, len(parts))
        biases = _convert_param_attr_to_list(bias_attr, len(parts))
        rate = dropout if attn_dropout is None else attn_dropout
        for name, weight, bias in zip(self._attentions, weights, biases, strict=False):
            layer = MultiHeadAttention(d_model, nhead, rate, weight_attr=weight, bias_attr=bias)
            self.add_sublayer(name, layer)
        self.linear1 = Linear(d_model, dim_feedforward, weights[-1], biases[-1])
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, weights[-1], biases[-1])
        for part in parts:
            self.add_sublayer(f"norm{part}", LayerNorm(d_model, layer_norm_eps))
        for part in parts:
            self.add_sublayer(f"dropout{part}", Dropout(dropout))

    def _attend(
        self, parts: Sequence[Layer], x: Tensor, memory: Tensor | None, mask: Any, cache: Any
    ) -> tuple[Tensor, Any]:
        layer, norm, dropout = parts
        query = norm(x) if self.normalize_before else x
        source = query if memory is None else memory
        result = layer(query, source, source, mask, cache)
        if cache is not None:
            result, cache = result
        x = x + dropout(result)
        return x if self.normalize_before else norm(x), cache

    def _feed_forward(self, x: Tensor, norm: Layer, dropout: Layer) -> Tensor:
        hidden = self.activation(self.linear1(norm(x) if self.normalize_before else x))
        x = x + dropout(self.linear2(self.dropout(hidden)))
        return x if self.normalize_before else norm(x)


class TransformerEncoderLayer(_TransformerLayer):
    """Self-attention and a feed-forward network. A list of attrs has one for each of the two."""

    _attentions = ("self_attn",)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        """The result, and the next cache if one is given."""
        x, cache = self._attend(
            (self.self_attn, self.norm1, self.dropout1), src, None, src_mask, cache
        )
        x = self._feed_forward(x, self.norm2, self.dropout2)
        return x if cache is None else (x, cache)

    @beside_operands
    def gen_cache(self, src: Tensor) -> Any:
        """An empty cache."""
        return self.self_attn.gen_cache(src, type=self.self_attn.Cache)


class TransformerDecoderLayer(_TransformerLayer):
    """Self-attention, attention to `memory`, and a feed-forward network."""

    _attentions = ("self_attn", "cross_attn")

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        """The result, and the next caches if some are given."""
        own, fixed = (None, None) if cache is None else cache
        x, own = self._attend((self.self_attn, self.norm1, self.dropout1), tgt, None, tgt_mask, own)
        x, fixed = self._attend(
            (self.cross_attn, self.norm2, self.dropout2), x, memory, memory_mask, fixed
        )
        x = self._feed_forward(x, self.norm3, self.dropout3)
        return x if cache is None else (x, (own, fixed))

    @beside_operands
    def gen_cache(self, memory: Tensor) -> tuple[Any, Any]:
        """An empty cache for the self-attention, and a static one of `memory`."""
        return (
            self.self_attn.gen_cache(memory, type=self.self_attn.Cache),
            self.cross_attn.gen_cache(memory, memory, type=self.cross_attn.StaticCache),
        )


class _Stack(Layer):
    def __init__(self, first: Layer, num_layers: int, norm: Layer | None) -> None:
        super().__init__()
        require_sizes(self, num_layers=num_layers)
        if num_layers > 1 and not hasattr(first, "_config"):
            raise AttributeError(
                f"{type(self).__name__}: the layer must be an instance of TransformerEncoderLayer "
                f"or TransformerDecoderLayer, or keep its arguments in _config, but is {first!r}."
            )
        self.layers = LayerList(
            type(first)(**first._config) if number else first for number in range(num_layers)
        )
        self.num_layers, self.norm = num_layers, norm

    def _run(self, x: Tensor, cache: Any, *args: Any, **kwargs: Any) -> Any:
        caches = []
        for number, layer in enumerate(self.layers):
            if cache is None:
                x = layer(x, *args, **kwargs)
            else:
                x, later = layer(x, *args, **kwargs, cache=cache[number])
                caches.append(later)
        x = x if self.norm is None else self.norm(x)
        return x if cache is None else (x, caches)


class TransformerEncoder(_Stack):
    """`encoder_layer`, more layers made with its arguments, and then `norm`."""

    def __init__(self, encoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        """The result, and the next caches if some are given."""
        return self._run(src, cache, src_mask=src_mask)

    @beside_operands
    def gen_cache(self, src: Tensor) -> list[Any]:
        """A cache for each layer."""
        return [layer.gen_cache(src) for layer in self.layers]


class TransformerDecoder(_Stack):
    """`decoder_layer`, more layers made with its arguments, and then `norm`."""

    def __init__(self, decoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        """The result, and the next caches if some are given."""
        return self._run(tgt, cache, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    @beside_operands
    def gen_cache(self, memory: Tensor, do_zip: bool = False) -> list[Any]:
        """A pair of caches for each layer, or with `do_zip` a tuple of each kind."""
        caches = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*caches, strict=True)) if do_zip else caches


def _for_each_stack(attr: ParamAttrLike) -> tuple[Any, Any]:
    """What the encoder's layers and the decoder's get of the Transformer's attr."""
    if not isinstance(attr, list | tuple):
        return attr, attr
    if not 1 <= len(attr) <= 3:
        raise AssertionError(f"Transformer: a list must hold 1 to 3 attrs, but has {len(attr)}.")
    return [attr[0], attr[-1]], [attr[0], attr[len(attr) // 3], attr[-1]]


class Transformer(Layer):
    """An encoder and a decoder, without embeddings or an output layer.

    A list of attrs has one for all parts, two (attention, feed-forward), or three (self-attention,
    attention to the encoder, feed-forward).
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        custom_encoder: Layer | None = None,
        custom_decoder: Layer | None = None,
    ) -> None:
        super().__init__()
        _require_positive(self, d_model=d_model, nhead=nhead, dim_feedforward=dim_feedforward)
        self.d_model, self.nhead = d_model, nhead
        weights, biases = _for_each_stack(weight_attr), _for_each_stack(bias_attr)
        sizes = d_model, nhead, dim_feedforward
        options = (*sizes, dropout, activation, attn_dropout, act_dropout, normalize_before)
        first: Layer
        if custom_encoder is None:
            first = TransformerEncoderLayer(*options, weights[0], biases[0])
            custom_encoder = TransformerEncoder(first, num_encoder_layers, LayerNorm(d_model))
        if custom_decoder is None:
            first = TransformerDecoderLayer(*options, weights[1], biases[1])
            custom_decoder = TransformerDecoder(first, num_decoder_layers, LayerNorm(d_model))
        self.encoder, self.decoder = custom_encoder, custom_decoder

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Tensor:
        memory = self.encoder(src, src_mask=src_mask)
        return self.decoder(tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def generate_square_subsequent_mask(self, length: int | Tensor) -> Tensor:
        """The float mask that hides later positions from each."""
        with beside(self.parameters()):
            return triu(full([length, length], -math.inf), 1)

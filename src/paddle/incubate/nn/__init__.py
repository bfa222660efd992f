"""Layers that Paddle runs as one kernel each. Here the compiler does the fusing."""

from paddle.incubate.nn import functional as functional, layer as layer
from paddle.incubate.nn.layer._multi_transformer import FusedMultiTransformer
from paddle.incubate.nn.layer.fused_dropout_add import FusedDropoutAdd
from paddle.incubate.nn.layer.fused_linear import FusedLinear
from paddle.incubate.nn.layer.fused_transformer import (
    FusedBiasDropoutResidualLayerNorm,
    FusedFeedForward,
    FusedMultiHeadAttention,
    FusedTransformerEncoderLayer,
)

__all__ = [
    "FusedBiasDropoutResidualLayerNorm",
    "FusedDropoutAdd",
    "FusedFeedForward",
    "FusedLinear",
    "FusedMultiHeadAttention",
    "FusedMultiTransformer",
    "FusedTransformerEncoderLayer",
]

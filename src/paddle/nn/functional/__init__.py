"""The ops of neural networks, as functions."""

from paddle.nn.functional.activation import gelu, log_softmax, relu, silu, softmax, swish
from paddle.nn.functional.common import dropout, linear, pad
from paddle.nn.functional.norm import layer_norm
from paddle.tensor.ops import sigmoid, tanh

__all__ = [
    "dropout",
    "gelu",
    "layer_norm",
    "linear",
    "log_softmax",
    "pad",
    "relu",
    "sigmoid",
    "silu",
    "softmax",
    "swish",
    "tanh",
]

"""Control flow that can be a part of a graph, and layers as functions that make their weights."""

from paddle.nn.initializer._defaults import create_parameter as create_parameter
from paddle.static._host import py_func
from paddle.static.nn.common import (
    batch_norm,
    bilinear_tensor_product,
    conv2d,
    conv2d_transpose,
    conv3d,
    conv3d_transpose,
    deform_conv2d,
    embedding,
    fc,
    group_norm,
    instance_norm,
    layer_norm,
    prelu,
    spectral_norm,
)
from paddle.static.nn.control_flow import case, cond, static_pylayer, switch_case, while_loop

__all__ = [
    "batch_norm",
    "bilinear_tensor_product",
    "case",
    "cond",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "deform_conv2d",
    "embedding",
    "fc",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "prelu",
    "py_func",
    "spectral_norm",
    "static_pylayer",
    "switch_case",
    "while_loop",
]

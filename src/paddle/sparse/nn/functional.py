"""The functions behind the layers for sparse tensors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from paddle._core.accidents import explained
from paddle._core.handle import require_tensors
from paddle._ops.arguments import to_axis
from paddle.nn import functional as F
from paddle.sparse._pattern import grouped
from paddle.sparse._tensor import SparseTensor, distinct, pooled, taken
from paddle.sparse.multiary import masked_matmul, matmul
from paddle.sparse.nn._windows import convolved, greatest_in_windows
from paddle.tensor.tensor import Tensor

__all__ = [
    "attention",
    "conv2d",
    "conv3d",
    "leaky_relu",
    "max_pool3d",
    "relu",
    "relu6",
    "softmax",
    "subm_conv2d",
    "subm_conv2d_igemm",
    "subm_conv3d",
    "subm_conv3d_igemm",
]


def relu(x: Tensor, name: str | None = None) -> Tensor:
    """Of each entry. One that becomes zero stays stored."""
    x = distinct(x, "relu")
    return x._with(F.relu(x._values))


def relu6(x: Tensor, name: str | None = None) -> Tensor:
    """Each entry, kept between 0 and 6."""
    x = distinct(x, "relu6")
    return x._with(F.relu6(x._values))


def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """Each entry, times `negative_slope` if it is negative."""
    x = distinct(x, "leaky_relu")
    return x._with(F.leaky_relu(x._values, negative_slope))


def softmax(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """Over the entries along `axis`. An element that is not stored counts as minus infinity."""
    x = distinct(x, "softmax")
    pattern, values, axis = x._pattern, x._values, to_axis(axis, x.ndim)
    if axis >= pattern.rank:
        return x._with(F.softmax(values, axis - pattern.rank + 1))
    lines, groups = grouped(np.delete(pattern.coordinates, axis, 0))
    peaks = pooled(values.detach(), groups, lines.shape[1], "max")
    weights = (values - taken(peaks, groups)).exp()
    return x._with(weights / taken(pooled(weights, groups, lines.shape[1]), groups))


@explained
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_mask: Tensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Attention of `[batch, heads, length, width]`, at the entries of `sparse_mask` alone.

    That is `[batch * heads, length, length]`. A zero in `key_padding_mask`, `[batch, length]`, or
    in `attn_mask`, `[length, length]`, removes an entry too. A query with none left gives zeros.
    """
    require_tensors("attention", query, key, value)
    if {query.ndim, key.ndim, value.ndim} != {4}:
        raise ValueError("attention: query, key and value must have four axes.")
    mask = distinct(sparse_mask, "attention")
    (batch, heads, length, width), keys = query.shape, key.shape[2]
    if mask.shape != [batch * heads, length, keys] or mask.dense_dim():
        raise ValueError(f"attention: sparse_mask must be {[batch * heads, length, keys]}.")
    matrices, rows, columns = coordinates = mask._pattern.coordinates
    is_kept = np.ones(len(rows), bool)
    for given, lines, size in (
        (key_padding_mask, matrices // heads, batch),
        (attn_mask, rows, length),
    ):
        if given is not None and given.shape != [size, keys]:
            raise ValueError(f"attention: a mask must be {[size, keys]}, not {list(given.shape)}.")
        is_kept &= True if given is None else (given != 0).numpy()[lines, columns]
    if not is_kept.all():
        pattern = mask._pattern.moved(coordinates[:, is_kept])
        mask = SparseTensor(pattern, taken(mask._values, np.flatnonzero(is_kept)))
    scores = masked_matmul(query.flatten(0, 1) / math.sqrt(width), key.flatten(0, 1).mT, mask)
    return matmul(softmax(scores), value.flatten(0, 1)).reshape([batch, heads, length, -1])


def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NHWC",
    name: str | None = None,
) -> Tensor:
    """`weight` is `[height, width, in, out]`. A window that holds an entry gives one."""
    return convolved(2, x, weight, bias, stride, padding, dilation, groups, data_format, False)


def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """`weight` is `[depth, height, width, in, out]`. A window that holds an entry gives one."""
    return convolved(3, x, weight, bias, stride, padding, dilation, groups, data_format, False)


def subm_conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NHWC",
    key: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`conv2d` with a window centred on each entry, whatever `stride` and `padding` are."""
    return convolved(2, x, weight, bias, stride, padding, dilation, groups, data_format, True)


def subm_conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NDHWC",
    key: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`conv3d` with a window centred on each entry, whatever `stride` and `padding` are."""
    return convolved(3, x, weight, bias, stride, padding, dilation, groups, data_format, True)


subm_conv2d_igemm, subm_conv3d_igemm = subm_conv2d, subm_conv3d


def max_pool3d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    data_format: str = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """The greatest of the entries in each window that holds any."""
    return greatest_in_windows(
        x, kernel_size, stride or kernel_size, padding, ceil_mode, data_format
    )

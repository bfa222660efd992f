"""Weights as 8-bit or 4-bit integers, in the bytes that Paddle writes for sm_75 and later."""

from __future__ import annotations

from typing import Any

from oarlock.base import dtypes
from paddle import tensor as T
from paddle._core.dtype import DTypeLike
from paddle._core.handle import require_tensors
from paddle._core.place import count_of, device_of_kind
from paddle._core.static_mode import one_op
from paddle.nn.functional.common import linear
from paddle.tensor.tensor import Tensor

__all__ = ["llm_int8_linear", "weight_dequantize", "weight_only_linear", "weight_quantize"]

_BITS = {"weight_only_int8": 8, "weight_only_int4": 4, "llm.int8": 8}
_TILE_INPUTS = 64


def _get_arch_info() -> int:
    """The GPU's compute capability, such as 90, or 0 if there is no GPU."""
    if not count_of("gpu"):
        return 0
    major, minor = device_of_kind("gpu", None).properties.version
    return major * 10 + minor


def _check(op: str, algo: str, arch: int | None, group_size: int) -> None:
    if algo not in _BITS:
        raise ValueError(f"{op}: the algorithm must be one of {list(_BITS)}, but is {algo!r}.")
    if group_size not in (-1, 64, 128):
        raise AssertionError(f"{op}: group_size must be -1, 64 or 128, but is {group_size}.")
    if arch and arch < 75:
        raise NotImplementedError(f"{op}: arch must be 75 or later, but is {arch}.")


def _reordered(codes: Tensor, bits: int, into_tiles: bool) -> Tensor:
    """Move [outputs, inputs] codes into or out of tiles, if they fill whole ones.

    A tile is 16 / bits outputs by 64 inputs. Within it, runs of 8 inputs are interleaved.
    """
    (outputs, inputs), rows = codes.shape, 16 // bits
    if outputs % rows or inputs % _TILE_INPUTS:
        return codes
    shape = [outputs // rows, rows, inputs // _TILE_INPUTS, 8 // rows, rows, 8]
    order = [0, 2, 1, 3, 5, 4]  # It is its own inverse.
    shape = shape if into_tiles else [shape[axis] for axis in order]
    return codes.reshape(shape).transpose(order).reshape([outputs, inputs])


def _packed(levels: Tensor, algo: str) -> Tensor:
    if algo == "llm.int8":
        return levels.astype("int8")
    bits = _BITS[algo]
    codes = _reordered(levels.astype("int32") + 2 ** (bits - 1), bits, into_tiles=True)
    if bits == 4:
        pairs = codes.reshape([codes.shape[0] // 2, codes.shape[1], 2])
        codes = pairs[..., 0] + 16 * pairs[..., 1]
    return (((codes + 128) & 255) - 128).astype("int8")


def _levels(op: str, weight: Tensor, algo: str) -> Tensor:
    """The signed integers of a packed weight, as float32 [outputs, inputs]."""
    if weight.ndim != 2 or weight._impl.dtype != dtypes.int8:
        raise ValueError(
            f"{op}: the weight must be an int8 matrix, but is {weight._impl.dtype} "
            f"of shape {list(weight.shape)}."
        )
    if algo == "llm.int8":
        return weight.astype("float32")
    bits, codes = _BITS[algo], weight.astype("int32") & 255
    if bits == 4:
        pairs = T.stack([codes & 15, codes >> 4], -1)
        codes = pairs.reshape([weight.shape[0] * 2, weight.shape[1]])
    return (_reordered(codes, bits, into_tiles=False) - 2 ** (bits - 1)).astype("float32")


def _spread(op: str, scale: Tensor, inputs: Any, outputs: Any, group_size: int) -> Tensor:
    """The scale of each element of an [inputs, outputs] weight, or of each column."""
    needed = [outputs] if group_size == -1 else [(inputs + group_size - 1) // group_size, outputs]
    if list(scale.shape) != needed:
        raise ValueError(f"{op}: the scale must be {needed}, but is {list(scale.shape)}.")
    scale = scale.astype("float32")
    if group_size == -1:
        return scale
    return scale[:, None].expand([-1, group_size, -1]).flatten(0, 1)[:inputs]


def _dequantized(op: str, weight: Tensor, scale: Any, algo: str, group_size: int) -> Tensor:
    require_tensors(op, weight, scale)
    levels = _levels(op, weight, algo).T
    return levels * _spread(op, scale, levels.shape[0], levels.shape[1], group_size)


def _nearest(x: Tensor, step: Tensor) -> Tensor:
    """How many steps make `x`. Ties go away from zero, and a step of zero gives zero."""
    ratio = x / T.where(step == 0, T.ones_like(step), step)
    return (ratio.abs() + 0.5).floor() * ratio.sign()


@one_op
def weight_quantize(
    x: Tensor, algo: str = "weight_only_int8", arch: int | None = None, group_size: int = -1
) -> tuple[Tensor, Tensor]:
    """An [inputs, outputs] weight as int8 [outputs, inputs], and its scales. Int4 halves the rows.

    There is a scale for each output, or for each `group_size` inputs of each output.
    """
    op = "weight_quantize"
    _check(op, algo, arch, group_size)
    require_tensors(op, x)
    if x.ndim != 2 or x._impl.dtype not in dtypes.FLOATS or (_BITS[algo] == 4 and x.shape[1] % 2):
        raise ValueError(
            f"{op}: x must be a matrix of floats, with an even number of columns for int4, "
            f"but is {x._impl.dtype} of shape {list(x.shape)}."
        )
    (inputs, outputs), wide = x.shape, x.detach().astype("float32")
    if group_size == -1:
        peaks = wide.abs().amax(0)
    else:
        filled = T.concat([wide, wide.new_zeros([-inputs % group_size, outputs])])
        peaks = filled.abs().reshape([-1, group_size, outputs]).amax(1)
    top = 2 ** (_BITS[algo] - 1) - 1
    scale = peaks / top if algo == "llm.int8" else (peaks / top).astype(x.dtype)
    levels = _nearest(wide, _spread(op, scale, inputs, outputs, group_size)).clip(-top, top)
    return _packed(levels.T, algo), scale


@one_op
def weight_dequantize(
    x: Tensor,
    scale: Tensor,
    algo: str = "weight_only_int8",
    out_dtype: DTypeLike = "float16",
    group_size: int = -1,
) -> Tensor:
    """The [inputs, outputs] weight that `x` stands for. It has the dtype of `scale`.

    The scales of "llm.int8" are float32 for any weight, so there it has `out_dtype`.
    """
    _check("weight_dequantize", algo, None, group_size)
    weight = _dequantized("weight_dequantize", x, scale, algo, group_size)
    return weight.astype(out_dtype if algo == "llm.int8" else scale.dtype)


@one_op
def weight_only_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    weight_scale: Tensor | None = None,
    weight_dtype: str = "int8",
    arch: int | None = None,
    group_size: int = -1,
) -> Tensor:
    """`x` times the weight that `weight_quantize` packed, plus `bias`."""
    op, algo = "weight_only_linear", f"weight_only_{weight_dtype}"
    _check(op, algo, arch, group_size)
    require_tensors(op, x)
    return linear(x, _dequantized(op, weight, weight_scale, algo, group_size).astype(x.dtype), bias)


@one_op
def llm_int8_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    weight_scale: Tensor | None = None,
    threshold: float = 6.0,
) -> Tensor:
    """`x` times an "llm.int8" weight, plus `bias`, with each row of `x` rounded to 8 bits too.

    A feature that exceeds `threshold` in any row is not rounded. Gradients pass the rounding.
    """
    require_tensors("llm_int8_linear", x)
    weight = _dequantized("llm_int8_linear", weight, weight_scale, "llm.int8", -1)
    wide = x.astype("float32")
    values = wide.detach()
    is_large = values.abs() > threshold
    step = values.abs().masked_fill(is_large, 0).amax(-1, keepdim=True) / 127
    is_kept = is_large.reshape([-1, x.shape[-1]]).any(0)
    rounded = wide + (_nearest(values, step) * step - values).masked_fill(is_kept, 0)
    return linear(rounded, weight, None if bias is None else bias.astype("float32")).astype(x.dtype)

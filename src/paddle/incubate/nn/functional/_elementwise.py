"""Biases, activations, dropout and rounding to int8."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock.base import dtypes
from paddle._core.accidents import explained
from paddle._core.handle import require_tensors
from paddle.nn import functional as F
from paddle.tensor.tensor import Tensor

__all__ = ["fused_bias_act", "fused_dropout_add"]

_COMPUTE_DTYPES = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32"}


def widened(x: Tensor) -> Tensor:
    """16-bit floats as float32, so that a fused function rounds only its result."""
    return x.astype("float32") if x._impl.dtype in dtypes.HALVES else x


def plus(x: Tensor, term: Tensor | None) -> Tensor:
    return x if term is None else x + term.astype(x.dtype)


def _geglu(x: Tensor) -> Tensor:
    gate, value = x.chunk(2, -1)
    return F.gelu(gate) * value


def activated(op: str, x: Tensor, activation: str) -> Tensor:
    known: dict[str, Callable[[Tensor], Tensor]]
    known = {"relu": F.relu, "gelu": F.gelu, "geglu": _geglu, "swiglu": F.swiglu}
    if activation not in known:
        raise ValueError(f"{op}: the activation must be in {list(known)}, but is {activation!r}.")
    return known[activation](x)


def dequantized(op: str, x: Tensor, scales: Any, compute_dtype: str) -> tuple[Tensor, Any]:
    """`x` as wide floats, and the dtype of the result. Integers are multiplied by their scales."""
    require_tensors(op, x)
    if x._impl.dtype in dtypes.FLOATS:
        return widened(x), x.dtype
    if scales is None or compute_dtype not in _COMPUTE_DTYPES:
        raise ValueError(
            f"{op}: an x of {x._impl.dtype} needs scales, and a compute_dtype "
            f"in {list(_COMPUTE_DTYPES)}."
        )
    return x.astype("float32") * scales.astype("float32").flatten(), _COMPUTE_DTYPES[compute_dtype]


def smoothed(x: Tensor, shift: Tensor | None, smooth: Tensor | None) -> Tensor:
    x = plus(x, shift)
    return x if smooth is None else x * smooth.astype(x.dtype)


def narrowed(x: Tensor, dtype: Any, scale: float, ties: int, high: float, low: float) -> Tensor:
    """`x` as `dtype` or, if `scale` is positive, `x * scale * high` rounded to int8.

    `ties` is 0 for rounding to even, and 1 for rounding away from zero.
    """
    if scale <= 0:
        return x.astype(dtype)
    if not -128 <= low < high <= 127:
        raise ValueError(f"The bounds of an int8 result must be in its range, not {low}, {high}.")
    x = x * (high * scale)
    return (
        ((x.abs() + 0.5).floor() * x.sign() if ties else x.round()).clip(low, high).astype("int8")
    )


def fused_dropout_add(
    x: Tensor,
    y: Tensor,
    p: float = 0.5,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """`dropout(x) + y`."""
    return F.dropout(x, p, training=training, mode=mode) + y


@explained
def fused_bias_act(
    x: Tensor,
    bias: Tensor | None = None,
    dequant_scales: Tensor | None = None,
    shift: Tensor | None = None,
    smooth: Tensor | None = None,
    act_method: str = "gelu",
    compute_dtype: str = "default",
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> Tensor:
    """`(activation(x + bias) + shift) * smooth`, as int8 if `quant_scale` is positive.

    "geglu" and "swiglu" halve the last axis. An integer `x` is first scaled by `dequant_scales`.
    """
    wide, dtype = dequantized("fused_bias_act", x, dequant_scales, compute_dtype)
    result = smoothed(activated("fused_bias_act", plus(wide, bias), act_method), shift, smooth)
    return narrowed(result, dtype, quant_scale, quant_round_type, quant_max_bound, quant_min_bound)

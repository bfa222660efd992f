"""Legacy ops of quantised models, which keep whole numbers in floats.

A scale is the size that the greatest level stands for. Scales stay as they were saved. In the ops
that a quantised model is trained with, a gradient passes through the rounding.
"""

from __future__ import annotations

from typing import Any

from oarlock.base.errors import ArgumentError
from paddle import tensor as T
from paddle._legacy.table import Ints, Tensors, direct, legacy
from paddle.tensor.tensor import Tensor


def _top(bits: int) -> int:
    if not 2 <= bits <= 32:
        raise ArgumentError(f"the number of bits must be from 2 to 32, but is {bits}.")
    return (1 << bits - 1) - 1


def _along(scale: Tensor, x: Tensor, axis: int) -> Tensor:
    """One scale, or one for each position on `axis`."""
    if scale.size != 1 and axis < -x.ndim:
        raise ArgumentError(f"quant_axis is {axis}, but the rank is {x.ndim}.")
    shape = [] if scale.size == 1 else [-1] + [1] * (-1 - axis if axis < 0 else x.ndim - 1 - axis)
    return scale.detach().astype(x.dtype).reshape(shape)


def _levels(x: Tensor, scale: Tensor, top: int, round_type: int) -> Tensor:
    """With a `round_type` of 0, halves go to even numbers, and there is one more negative level."""
    exact = x.detach() * top / T.where(scale <= 1e-30, scale + 1e-6, scale)
    if round_type == 0:
        return exact.round().clip(-top - 1, top)
    return (exact.sign() * (exact.abs() + 0.5).floor()).clip(-top, top)


def _coarsened(x: Tensor, scale: Tensor, top: int, round_type: int) -> Tensor:
    return _levels(x, scale, top, round_type) * scale / top + (x - x.detach())


def _linear(quantizes: bool) -> Any:
    def linear(
        X: Tensor,
        Scale: Tensor,
        ZeroPoint: Tensor | None = None,
        InAccum: Tensor | None = None,
        InState: Tensor | None = None,
        *,
        quant_axis: int = 0,
        bit_length: int = 8,
        qmin: int = -128,
        qmax: int = 127,
        round_type: int = 0,
        is_test: bool = True,
        only_observer: bool = False,
        moving_rate: float = 0.9,
    ) -> Any:
        if qmax > 2 * _top(bit_length) + 1:
            raise NotImplementedError(f"a qmax of {qmax} asks for float8, which is absent.")
        x, top = X.astype(Scale.dtype), min(qmax, _top(bit_length))
        scale = _along(Scale, x, quant_axis)
        if only_observer:
            return x, None, None, None
        if not quantizes:
            return x * scale / top, None, None, None
        through = (x - x.detach()) * top / scale.clip(min=1e-30)
        return _levels(x, scale, top, round_type) + through, None, None, None

    return linear


legacy("Y OutState OutAccum OutScale", type="quantize_linear")(_linear(True))
legacy("Y OutState OutAccum OutScale", type="dequantize_linear")(_linear(False))


def _by_greatest(change: Any) -> Any:
    def apply(x: Tensor, bits: int, round_type: int, axis: int = -1) -> Any:
        scale = x.detach().abs().max([n for n in range(x.ndim) if n != axis]).reshape([-1])
        return change(x, _along(scale, x, axis), _top(bits), round_type), scale

    return apply


def _by_saved(change: Any) -> Any:
    def apply(
        X: Tensor,
        InScale: Tensor,
        InAccum: Tensor | None = None,
        InState: Tensor | None = None,
        Iter: Tensor | None = None,
        *,
        moving_rate: float = 0.9,
        bit_length: int = 8,
        is_test: bool = False,
        round_type: int = 1,
        window_size: int = 10000,
    ) -> Tensor:
        return change(X, _along(InScale, X, 0), _top(bit_length), round_type)

    return apply


for _name, _change in (("quantize", _levels), ("quantize_dequantize", _coarsened)):
    _shared = _by_greatest(_change), "X -> Out OutScale"
    direct(f"fake_{_name}_abs_max", *_shared, bit_length=8, round_type=1)
    direct(f"fake_channel_wise_{_name}_abs_max", *_shared, bit_length=8, round_type=1, quant_axis=0)
    legacy(type=f"fake_{_name}_moving_average_abs_max")(_by_saved(_change))
legacy(type="fake_quantize_range_abs_max")(_by_saved(_levels))
direct(
    *("moving_average_abs_max_scale", lambda x, *rest: x.clone(), "X InAccum? InState?"),
    moving_rate=0.9,
)
direct(
    *("fake_dequantize_max_abs", lambda x, scale, top: x * _along(scale, x, 0) / top, "X Scale"),
    max_range=float,
)


@legacy()
def fake_channel_wise_dequantize_max_abs(
    X: Tensor,
    Scales: Tensors,
    *,
    quant_bits: Ints = (8,),
    quant_axis: int = 0,
    x_num_col_dims: int = 1,
) -> Tensor:
    """With a second scale, `X` is the product of quantised weights and quantised inputs."""
    out, axis = X, quant_axis if len(Scales) == 1 else x_num_col_dims
    for scale, bits in zip(Scales, quant_bits, strict=False):
        out = out * _along(scale, X, axis) / _top(bits)
    return out

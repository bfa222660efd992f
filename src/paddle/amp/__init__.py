"""Automatic mixed precision: training with 16-bit floats where they are accurate enough."""

from paddle.amp import debugging as debugging
from paddle.amp._decoration import decorate
from paddle.amp.amp_lists import black_list, white_list
from paddle.amp.auto_cast import (
    amp_guard,
    auto_cast,
    autocast,
    get_autocast_cpu_dtype,
    get_autocast_dtype,
    get_autocast_gpu_dtype,
    is_autocast_enabled,
    is_bfloat16_supported,
    is_float16_supported,
)
from paddle.amp.grad_scaler import AmpScaler, GradScaler, OptimizerState

amp_decorate = decorate

__all__ = [
    "AmpScaler",
    "GradScaler",
    "OptimizerState",
    "amp_decorate",
    "amp_guard",
    "auto_cast",
    "autocast",
    "black_list",
    "decorate",
    "get_autocast_cpu_dtype",
    "get_autocast_dtype",
    "get_autocast_gpu_dtype",
    "is_autocast_enabled",
    "is_bfloat16_supported",
    "is_float16_supported",
    "white_list",
]

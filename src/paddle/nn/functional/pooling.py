"""Pooling."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from paddle._core.aliases import aliased, input_alias
from paddle._ops import pooling
from paddle._ops.arguments import ShapeLike
from paddle._ops.images import PaddingLike

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "fractional_max_pool2d",
    "fractional_max_pool3d",
    "lp_pool1d",
    "lp_pool2d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
]

_input_and_indices = aliased(input="x", return_indices="return_mask")


def _chosen(results: list[Tensor], return_mask: bool) -> Any:
    return tuple(results) if return_mask else results[0]


def _divisor(exclusive: bool, override: float | None = None) -> float | str:
    return override if override is not None else "inside" if exclusive else "padded"


def _lp_window(kernel_size: Any, stride: Any, padding: Any, ceil_mode: bool) -> tuple[Any, ...]:
    # PyTorch has no padding here, and its fifth argument is ceil_mode.
    if isinstance(padding, bool):
        return kernel_size, stride, 0, padding
    return kernel_size, stride, padding, ceil_mode


def max_pool1d(
    x: Tensor,
    kernel_size: ShapeLike,
    stride: ShapeLike = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """The maximum of each window of [N, C, L]."""
    window = (kernel_size, stride, padding, ceil_mode)
    if return_mask:
        return tuple(pooling.max_pool1d_with_index(x, False, None, window, True))
    return pooling.pool1d(x, "max", None, window)


def max_pool2d(
    x: Tensor,
    kernel_size: ShapeLike,
    stride: ShapeLike = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """The maximum of each window of [N, C, H, W].

    The stride is the kernel's size unless given, and `ceil_mode` keeps a last window that hangs
    over the end. `return_mask` adds each first maximum's offset in its image, as int32.
    """
    window = (kernel_size, stride, padding, ceil_mode)
    if return_mask:
        return tuple(pooling.max_pool2d_with_index(x, False, data_format, window, True))
    return pooling.pool2d(x, "max", data_format, window)


def max_pool3d(
    x: Tensor,
    kernel_size: ShapeLike,
    stride: ShapeLike = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """The maximum of each window of [N, C, D, H, W]."""
    window = (kernel_size, stride, padding, ceil_mode)
    if return_mask:
        return tuple(pooling.max_pool3d_with_index(x, False, data_format, window, True))
    return pooling.pool3d(x, "max", data_format, window)


def avg_pool1d(
    x: Tensor,
    kernel_size: ShapeLike,
    stride: ShapeLike = None,
    padding: PaddingLike = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Tensor:
    """The mean of each window of [N, C, L]. If `exclusive`, padding does not count."""
    window = (kernel_size, stride, padding, ceil_mode)
    return pooling.pool1d(x, "avg", None, window, _divisor(exclusive))


def avg_pool2d(
    x: Tensor,
    kernel_size: ShapeLike,
    stride: ShapeLike = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The mean of each window of [N, C, H, W]. If `exclusive`, padding does not count."""
    window = (kernel_size, stride, padding, ceil_mode)
    return pooling.pool2d(x, "avg", data_format, window, _divisor(exclusive, divisor_override))


def avg_pool3d(
    x: Tensor,
    kernel_size: ShapeLike,
    stride: ShapeLike = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """The mean of each window of [N, C, D, H, W]. If `exclusive`, padding does not count."""
    window = (kernel_size, stride, padding, ceil_mode)
    return pooling.pool3d(x, "avg", data_format, window, _divisor(exclusive, divisor_override))


@input_alias
def lp_pool1d(
    x: Tensor,
    norm_type: float,
    kernel_size: ShapeLike,
    stride: ShapeLike = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """`sum(x ** norm_type) ** (1 / norm_type)` over each window of [N, C, L]."""
    window = _lp_window(kernel_size, stride, padding, ceil_mode)
    return pooling.lp_pool1d(x, norm_type, data_format, window)


@input_alias
def lp_pool2d(
    x: Tensor,
    norm_type: float,
    kernel_size: ShapeLike,
    stride: ShapeLike = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """`sum(x ** norm_type) ** (1 / norm_type)` over each window of [N, C, H, W]."""
    window = _lp_window(kernel_size, stride, padding, ceil_mode)
    return pooling.lp_pool2d(x, norm_type, data_format, window)


@input_alias
def adaptive_avg_pool1d(x: Tensor, output_size: ShapeLike, name: str | None = None) -> Tensor:
    """The means of `output_size` bins that cover [N, C, L]."""
    return pooling.pool1d(x, "adaptive_avg", None, output_size)


@input_alias
def adaptive_avg_pool2d(
    x: Tensor, output_size: ShapeLike, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """The means of `output_size` bins that cover [N, C, H, W]. None keeps a size."""
    return pooling.pool2d(x, "adaptive_avg", data_format, output_size)


@input_alias
def adaptive_avg_pool3d(
    x: Tensor, output_size: ShapeLike, data_format: str = "NCDHW", name: str | None = None
) -> Tensor:
    """The means of `output_size` bins that cover [N, C, D, H, W]. None keeps a size."""
    return pooling.pool3d(x, "adaptive_avg", data_format, output_size)


@_input_and_indices
def adaptive_max_pool1d(
    x: Tensor, output_size: ShapeLike, return_mask: bool = False, name: str | None = None
) -> Any:
    """The maxima of `output_size` bins that cover [N, C, L]."""
    results = pooling.max_pool1d_with_index(x, True, None, output_size, return_mask)
    return _chosen(results, return_mask)


@_input_and_indices
def adaptive_max_pool2d(
    x: Tensor, output_size: ShapeLike, return_mask: bool = False, name: str | None = None
) -> Any:
    """The maxima of `output_size` bins that cover [N, C, H, W]. None keeps a size."""
    results = pooling.max_pool2d_with_index(x, True, None, output_size, return_mask)
    return _chosen(results, return_mask)


@_input_and_indices
def adaptive_max_pool3d(
    x: Tensor, output_size: ShapeLike, return_mask: bool = False, name: str | None = None
) -> Any:
    """The maxima of `output_size` bins that cover [N, C, D, H, W]. None keeps a size."""
    results = pooling.max_pool3d_with_index(x, True, None, output_size, return_mask)
    return _chosen(results, return_mask)


def fractional_max_pool2d(
    x: Tensor,
    output_size: ShapeLike,
    kernel_size: ShapeLike = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """The maxima of unevenly spaced bins of [N, C, H, W], which `random_u` places.

    Without a `kernel_size`, each bin ends where the next one starts.
    """
    results = pooling.fractional_max_pool2d(x, output_size, kernel_size, random_u)
    return _chosen(results, return_mask)


def fractional_max_pool3d(
    x: Tensor,
    output_size: ShapeLike,
    kernel_size: ShapeLike = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """The maxima of unevenly spaced bins of [N, C, D, H, W], which `random_u` places.

    Without a `kernel_size`, each bin ends where the next one starts.
    """
    results = pooling.fractional_max_pool3d(x, output_size, kernel_size, random_u)
    return _chosen(results, return_mask)


def max_unpool1d(
    x: Tensor,
    indices: Tensor,
    kernel_size: ShapeLike,
    stride: ShapeLike = None,
    padding: ShapeLike = 0,
    data_format: str = "NCL",
    output_size: ShapeLike = None,
    name: str | None = None,
) -> Tensor:
    """Zeros, with the maxima of `max_pool1d` back where its mask, `indices`, found them."""
    return pooling.unpool1d(x, indices, data_format, (kernel_size, stride, padding), output_size)


def max_unpool2d(
    x: Tensor,
    indices: Tensor,
    kernel_size: ShapeLike,
    stride: ShapeLike = None,
    padding: ShapeLike = 0,
    data_format: str = "NCHW",
    output_size: ShapeLike = None,
    name: str | None = None,
) -> Tensor:
    """Zeros, with the maxima of `max_pool2d` back where its mask, `indices`, found them."""
    return pooling.unpool2d(x, indices, data_format, (kernel_size, stride, padding), output_size)


def max_unpool3d(
    x: Tensor,
    indices: Tensor,
    kernel_size: ShapeLike,
    stride: ShapeLike = None,
    padding: ShapeLike = 0,
    data_format: str = "NCDHW",
    output_size: ShapeLike = None,
    name: str | None = None,
) -> Tensor:
    """Zeros, with the maxima of `max_pool3d` back where its mask, `indices`, found them."""
    return pooling.unpool3d(x, indices, data_format, (kernel_size, stride, padding), output_size)

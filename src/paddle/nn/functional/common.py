"""Linear maps, dropout and padding."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from oarlock.base.errors import AssertedError
from paddle._core.aliases import input_alias
from paddle._core.handle import unwrap
from paddle._core.static_mode import one_op
from paddle._ops import manipulation, neural, patches
from paddle._ops.arguments import Axes
from paddle.tensor._results import in_place

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "alpha_dropout",
    "bilinear",
    "dropout",
    "dropout1d",
    "dropout2d",
    "dropout3d",
    "feature_alpha_dropout",
    "linear",
    "pad",
    "zeropad2d",
]


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`x @ weight + bias`, where `weight` is [in, out]."""
    return neural.linear(x, weight, bias)


def bilinear(
    x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`x1[n] @ weight[k] @ x2[n] + bias[0, k]`, for each row `n` and output `k`."""
    return neural.bilinear(x1, x2, weight, bias)


def _channel_axes(name: str, x: Tensor, data_format: str, formats: tuple[str, str]) -> list[int]:
    if data_format not in formats:
        raise ValueError(f"{name}: data_format must be one of {formats}, but is {data_format!r}.")
    if unwrap(x, name).ndim != len(data_format):
        raise ValueError(f"{name}: x must have {len(data_format)} axes, but is {list(x.shape)}.")
    return [0, data_format.index("C")]


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of a [channels, length] or [batch, channels, length] tensor."""
    rank = unwrap(input, "dropout1d").ndim
    if rank not in (2, 3):
        raise RuntimeError(f"dropout1d: 2 or 3 axes are needed, but got {list(input.shape)}.")
    return dropout(input, p, list(range(rank - 1)), training, inplace)


def dropout2d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """`dropout` of whole channels of images."""
    return dropout(x, p, _channel_axes("dropout2d", x, data_format, ("NCHW", "NHWC")), training)


def dropout3d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """`dropout` of whole channels of volumes."""
    return dropout(x, p, _channel_axes("dropout3d", x, data_format, ("NCDHW", "NDHWC")), training)


def alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """Dropout for SELU networks, which keeps a mean of 0 and a variance of 1."""
    return neural.alpha_dropout(x, p, None, training)


def feature_alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """`alpha_dropout` of whole channels, which are the second axis."""
    if unwrap(x, "feature_alpha_dropout").ndim < 2:
        raise ValueError(f"feature_alpha_dropout: x needs 2 axes or more, but is {list(x.shape)}.")
    return neural.alpha_dropout(x, p, [0, 1], training)


@input_alias
def dropout(
    x: Tensor,
    p: float | Tensor = 0.5,
    axis: Axes = None,
    training: bool = True,
    inplace: bool = False,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """In training, zero each element, or each slice along `axis`, with probability `p`.

    "upscale_in_train" divides the others by `1 - p`. "downscale_in_infer" multiplies by `1 - p`
    outside training instead.
    """
    if mode not in ("upscale_in_train", "downscale_in_infer"):
        raise ValueError(
            f"dropout: mode must be 'upscale_in_train' or 'downscale_in_infer', but is {mode!r}."
        )
    arguments = (p, axis, training, mode == "upscale_in_train")
    return (
        in_place("dropout", neural.dropout, x, *arguments)
        if inplace
        else neural.dropout(x, *arguments)
    )


@input_alias
@one_op
def pad(
    x: Tensor,
    pad: Any,
    mode: str = "constant",
    value: float = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
    name: str | None = None,
) -> Tensor:
    """`x` with elements before and after it, by pairs of widths. A negative width crops.

    They are a "constant" `value`, or "reflect", "replicate" or "circular" ones of `x`. With a pair
    for every axis, the first is for the first axis. With fewer, it is for the last axis.
    `data_format` counts only with a pair for each axis of space, and then skips the channels.
    """
    if mode not in ("constant", "reflect", "replicate", "circular"):
        raise AssertedError(
            f"pad: mode must be constant, reflect, replicate or circular, not {mode!r}."
        )
    rank = unwrap(x, "pad").ndim
    numbers = list(pad)
    pairs = list(zip(numbers[::2], numbers[1::2], strict=False))
    layout = str(data_format).upper() if data_format and len(pairs) == rank - 2 else "NCHW"
    if layout not in ("NCL", "NCW", "NCHW", "NCDHW", "NLC", "NWC", "NHWC", "NDHWC"):
        raise AssertedError(f"pad: data_format must be like NCHW or NHWC, not {data_format!r}.")
    after = [(0, 0)] * layout.endswith("C")
    if len(numbers) % 2 or len(pairs) > rank:
        raise ValueError(f"pad: at most {rank} pairs of widths are needed, but got {pad}.")
    if len(pairs) < rank or not pad_from_left_axis:
        pairs = [(0, 0)] * (rank - len(pairs) - len(after)) + pairs[::-1] + after
    if mode == "constant":
        return manipulation.pad(x, pairs, value)
    return patches.pad_from_inside(x, pairs, mode)


def zeropad2d(
    x: Tensor, padding: Any, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """`pad` of images with zeros, on the left, right, top and bottom."""
    return pad(x, padding, data_format=data_format)

"""Linear maps, dropout and padding."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from paddle._core.handle import Handle, unwrap
from paddle._ops import manipulation, neural
from paddle._ops.arguments import Axes
from paddle.tensor._results import in_place

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = ["dropout", "linear", "pad"]


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`x @ weight + bias`, where `weight` is [in, out]."""
    return neural.linear(x, weight, bias)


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


def pad(
    x: Tensor,
    pad: Any,
    mode: str = "constant",
    value: float = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
    name: str | None = None,
) -> Tensor:
    """`x` with `value` before and after it, by pairs of widths. Only the constant mode is built.

    With a pair for every axis, the first is for the first axis. With fewer, the first is for the
    last axis that is not the channels'.
    """
    if mode != "constant":
        raise NotImplementedError(f"pad: only the mode 'constant' is built, not {mode!r}.")
    rank = unwrap(x, "pad").ndim
    numbers = pad.tolist() if isinstance(pad, Handle) else list(pad)  # type: ignore[attr-defined]
    pairs = list(zip(numbers[::2], numbers[1::2], strict=False))
    after = [(0, 0)] * (len(pairs) < rank and data_format in ("NLC", "NHWC", "NDHWC"))
    if len(numbers) % 2 or len(pairs) > rank:
        raise ValueError(f"pad: at most {rank} pairs of widths are needed, but got {numbers}.")
    if len(pairs) < rank or not pad_from_left_axis:
        pairs = [(0, 0)] * (rank - len(pairs) - len(after)) + pairs[::-1] + after
    return manipulation.pad(x, pairs, value)

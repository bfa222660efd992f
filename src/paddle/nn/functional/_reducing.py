"""From the losses of elements or rows to what a loss function returns."""

from __future__ import annotations

from itertools import zip_longest

from paddle.tensor.tensor import Tensor


def reduced(name: str, losses: Tensor, reduction: str | None) -> Tensor:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(
            f"{name}: reduction must be 'mean', 'sum' or 'none', but is {reduction!r}."
        )
    return losses if reduction == "none" else losses.mean() if reduction == "mean" else losses.sum()


def weighted(losses: Tensor, weight: Tensor | None) -> Tensor:
    return losses if weight is None else losses * weight


def require_shapes(name: str, holds: bool, needed: str, *tensors: Tensor) -> None:
    if not holds:
        shapes = ", ".join(str(list(tensor.shape)) for tensor in tensors)
        raise ValueError(f"{name}: {needed}, but the shapes are {shapes}.")


def require_paired(name: str, input: Tensor, label: Tensor) -> None:
    """Refuse shapes like [n, 1] and [n], with which every row would meet every label."""
    if isinstance(input, Tensor) and isinstance(label, Tensor) and input.ndim != label.ndim:
        pairs = list(zip_longest(input.shape[::-1], label.shape[::-1], fillvalue=1))
        crosses = any(a == 1 != b for a, b in pairs) and any(a != 1 == b for a, b in pairs)
        require_shapes(name, not crosses, "each input needs its own label", input, label)

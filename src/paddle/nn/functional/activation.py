"""Activation functions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle._core.dtype import DTypeLike, to_engine
from paddle._ops import elementwise, neural
from paddle.tensor._results import deliver, in_place

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = ["gelu", "log_softmax", "relu", "silu", "softmax", "swish"]


def relu(x: Tensor, name: str | None = None) -> Tensor:
    """`x` where it is positive, and 0 elsewhere."""
    return neural.relu(x)


def gelu(x: Tensor, approximate: bool | str = False, name: str | None = None) -> Tensor:
    """`x` times the normal distribution function of `x`, or its approximation by tanh."""
    if approximate not in (True, False, "tanh", "none"):
        raise ValueError(
            f"gelu: approximate must be a bool, 'tanh' or 'none', but is {approximate!r}."
        )
    return neural.gelu(x, approximate in (True, "tanh"))


def silu(x: Tensor, inplace: bool = False, name: str | None = None) -> Tensor:
    """`x * sigmoid(x)`."""
    return in_place("silu", neural.silu, x) if inplace else neural.silu(x)


def swish(x: Tensor, name: str | None = None) -> Tensor:
    """The same as `silu`."""
    return neural.silu(x)


def softmax(
    x: Tensor,
    axis: int = -1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`exp(x)`, scaled to sum to 1 along `axis`."""
    return deliver(neural.softmax(_in_dtype(x, dtype), axis), out)


def log_softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    return neural.log_softmax(_in_dtype(x, dtype), axis)


def _in_dtype(x: Tensor, dtype: DTypeLike | None) -> Tensor:
    return x if dtype is None else elementwise.cast(x, to_engine(dtype))

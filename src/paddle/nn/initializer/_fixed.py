"""Initializers that draw nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from paddle._core.handle import Handle
from paddle.nn.initializer.initializer import Initializer
from paddle.tensor.creation import full, to_tensor

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor


class Constant(Initializer):
    """The same value everywhere."""

    def __init__(self, value: float = 0.0) -> None:
        if value is None:
            raise ValueError("Constant: the value must not be None.")
        self._value = value

    def _values(self, shape: list[int], dtype: Any) -> Tensor:
        return full(shape, self._value, dtype)


class Assign(Initializer):
    """A copy of an array, a list or a tensor. The parameter takes its shape too."""

    def __init__(self, value: Any, name: str | None = None) -> None:
        if not isinstance(value, np.ndarray | list | tuple | Handle):
            raise TypeError(
                f"Assign: the value must be an array, list or Tensor, not {type(value).__name__}."
            )
        self._value = np.asarray(value)

    def _values(self, shape: list[int], dtype: Any) -> Tensor:
        return to_tensor(self._value, dtype)


class Bilinear(Initializer):
    """Kernels with which a transposed 2-d convolution interpolates."""

    def _values(self, shape: list[int], dtype: Any) -> Tensor:
        if len(shape) != 4 or shape[2] != shape[3]:
            raise ValueError(f"Bilinear: the shape must be [in, out, k, k], but is {shape}.")
        size = shape[3]
        tent = 1 - np.abs(np.arange(size) - (size - 1) / 2) / ((size + 1) // 2)
        return to_tensor(np.broadcast_to(np.outer(tent, tent), shape), dtype)


class Dirac(Initializer):
    """Kernels with which a convolution passes on as many channels of each group as it can."""

    def __init__(self, groups: int = 1, name: str | None = None) -> None:
        if not isinstance(groups, int) or groups < 1:
            raise AssertionError(f"Dirac: groups must be a positive integer, but is {groups!r}.")
        self._groups = groups

    def _values(self, shape: list[int], dtype: Any) -> Tensor:
        if not 3 <= len(shape) <= 5 or shape[0] % self._groups:
            raise AssertionError(
                f"Dirac: the shape must have 3 to 5 sizes, the first a multiple of {self._groups}, "
                f"but is {shape}."
            )
        kernels = np.zeros(shape, np.float32)
        if kernels.size:
            identity = np.eye(shape[0] // self._groups, shape[1])
            centre: Any = (..., *(size // 2 for size in shape[2:]))
            kernels[centre] = np.vstack([identity] * self._groups)
        return to_tensor(kernels, dtype)

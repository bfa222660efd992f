"""Penalties on the size of parameters, which an optimizer adds to their gradients."""

from typing import Any

from paddle.tensor.ops import sign
from paddle.tensor.tensor import Tensor

__all__ = ["L1Decay", "L2Decay"]


class WeightDecayRegularizer:
    """The base of regularizers. A call gives the term to add to a parameter's gradient."""

    def __call__(self, param: Tensor, grad: Tensor, block: Any = None) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define __call__.")


class _Decay(WeightDecayRegularizer):
    def __init__(self, coeff: float | Tensor = 0.0) -> None:
        if coeff is None:
            raise AssertionError(f"{type(self).__name__}: coeff must be a number, but is None.")
        self._coeff = coeff

    def __str__(self) -> str:
        return f"{type(self).__name__}, coeff={self._coeff:f}"


class L1Decay(_Decay):
    """The penalty `coeff * sum(abs(param))`, which drives weights to zero."""

    def __call__(self, param: Tensor, grad: Tensor, block: Any = None) -> Tensor:
        return sign(param) * self._coeff


class L2Decay(_Decay):
    """The penalty `coeff / 2 * sum(param ** 2)`, which keeps weights small."""

    def __call__(self, param: Tensor, grad: Tensor, block: Any = None) -> Tensor:
        return param * self._coeff

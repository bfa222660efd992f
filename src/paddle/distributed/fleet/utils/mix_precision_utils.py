"""Gradients of 16-bit parameters that add up in float32, under the name `main_grad`."""

from __future__ import annotations

from typing import Any

from oarlock.autodiff.tensor_state import keep_gradient, kept_gradient
from oarlock.primitives.conversion import widened
from paddle._core.handle import unwrap, wrap
from paddle.amp._decoration import has_wide_gradient, keep_wide_gradient
from paddle.distributed._sharded import ParallelOptimizer
from paddle.distributed.parallel import Wrapper
from paddle.framework.parameter import EagerParamBase
from paddle.nn.layer.layers import Layer
from paddle.tensor.tensor import Tensor


class _WithMainGrad(EagerParamBase):
    """Libraries tell such a parameter by `hasattr`, and then expect its `grad` to be None."""

    __slots__ = ()

    @property
    def grad(self) -> Tensor | None:
        return None

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        self.main_grad = grad

    @property
    def main_grad(self) -> Tensor | None:
        return None if (grad := kept_gradient(self._impl)) is None else wrap(grad)

    @main_grad.setter
    def main_grad(self, grad: Tensor | None) -> None:
        impl = None if grad is None else widened(unwrap(grad, "main_grad"))
        if impl is not None and impl.shape != self._impl.shape:
            raise ValueError(f"main_grad: {impl.type} does not fit {self._impl.type}.")
        keep_gradient(self._impl, impl)


class MixPrecisionLayer(Wrapper):
    """Changes the parameters of `layers` in place, so the wrapper itself need not be used."""

    def __init__(self, layers: Layer, dtype: str = "float16") -> None:
        if dtype not in ("float16", "bfloat16"):
            raise AssertionError(f"MixPrecisionLayer: dtype must be a 16-bit float, not {dtype!r}.")
        super().__init__(layers)
        self._dtype = dtype
        for parameter in layers.parameters():
            if not has_wide_gradient(parameter._impl):
                keep_wide_gradient(parameter)
            if type(parameter) is EagerParamBase:
                parameter.__class__ = _WithMainGrad


class MixPrecisionOptimizer(ParallelOptimizer):
    """Takes the steps of `optimizer`, which reads `main_grad` by itself."""

    def __init__(self, optimizer: Any) -> None:
        if isinstance(optimizer, ParallelOptimizer):
            vars(self).update(vars(optimizer))
        else:
            super().__init__(optimizer)


class MixPrecisionScaler:
    """Stands for `scaler`, which unscales `main_grad` by itself."""

    def __init__(self, scaler: Any) -> None:
        self._inner_scaler = scaler

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_inner_scaler"), name)

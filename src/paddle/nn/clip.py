"""Limits on gradients, which an optimizer takes as `grad_clip`.

A parameter whose `need_clip` is false is left out.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from oarlock.base import dtypes
from oarlock.base.state import state
from oarlock.composites import scaling
from oarlock.core.tensor import Tensor as EngineTensor
from oarlock.core.writes import replace
from oarlock.primitives.sources import full
from paddle._core.handle import unwrap, wrap
from paddle.tensor.tensor import Tensor

__all__ = ["ClipGradByGlobalNorm", "ClipGradByNorm", "ClipGradByValue"]

#: Parameters with their gradients, which may be None.
Pairs: TypeAlias = Sequence[tuple[Tensor, Any]]


class ClipGradBase:
    """Maps pairs of a parameter and its gradient to new pairs. Subclasses have `_dygraph_clip`."""

    def __call__(self, params_grads: Pairs) -> Pairs:
        with state.using(grad_enabled=False):
            return self._dygraph_clip(params_grads)

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        raise NotImplementedError(f"{type(self).__name__} must define _dygraph_clip.")


GradientClipBase = ClipGradBase


def _squared_l2_norm(x: Tensor) -> Tensor:
    """The sum of the squares, with the shape [1]. Libraries' own clips and gates call this."""
    return (x * x).sum().reshape([1])


def _needs_clip(param: Tensor) -> bool:
    return getattr(param, "need_clip", True)


def _each(params_grads: Pairs, clip: Callable[[EngineTensor], EngineTensor]) -> Pairs:
    return [
        (param, wrap(clip(unwrap(grad, "grad_clip"))) if _needs_clip(param) else grad)
        for param, grad in params_grads
        if grad is not None
    ]


class ClipGradByValue(ClipGradBase):
    """Keeps each element of a gradient from `min`, which is `-max` by default, to `max`."""

    def __init__(self, max: float, min: float | None = None) -> None:
        if min is None and not max > 0:
            raise AssertionError(f"ClipGradByValue: with no min, max must be positive, not {max}.")
        self.max, self.min = float(max), float(-max if min is None else min)
        if self.min > self.max:
            raise ValueError(f"ClipGradByValue: min must not exceed max, but {min} > {max}.")

    def __str__(self) -> str:
        return f"Clip Gradient By Value, min = {self.min:f}, max={self.max:f}"

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        return _each(
            params_grads, lambda grad: scaling.clip_by_value(grad, least=self.min, most=self.max)
        )


class ClipGradByNorm(ClipGradBase):
    """Scales each gradient down so that its own L2 norm is at most `clip_norm`."""

    def __init__(self, clip_norm: float) -> None:
        self.clip_norm = float(clip_norm)

    def __str__(self) -> str:
        return f"Gradient Clip By Norm, clip_norm={self.clip_norm:f}"

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        return _each(params_grads, lambda grad: scaling.clip_by_norm(grad, limit=self.clip_norm))


class ClipGradByGlobalNorm(ClipGradBase):
    """Scales all gradients alike, in place, so that their joint L2 norm is at most `clip_norm`.

    With `auto_skip_clip` the norm is read, and gradients within the limit are not touched.
    """

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        self.clip_norm = float(clip_norm)
        self.group_name, self.auto_skip_clip = group_name, auto_skip_clip

    def __str__(self) -> str:
        return f"Gradient Clip By GlobalNorm, global_norm={self.clip_norm:f}"

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        pairs = [(param, grad) for param, grad in params_grads if grad is not None]
        return self._clipped(pairs) if _to_clip(pairs) else params_grads

    def _squares(self, pairs: Pairs) -> EngineTensor:
        squares = full((), 0, dtypes.float64)
        for grad in _to_clip(pairs):
            squares = scaling.add_squares(squares, grad)
        return squares

    def _clipped(self, pairs: Pairs) -> Pairs:
        factor = scaling.shrinkage(self._squares(pairs), limit=self.clip_norm)
        if not (self.auto_skip_clip and wrap(factor).item() == 1):
            for grad in dict.fromkeys(_to_clip(pairs)):
                replace(grad, scaling.scaled(grad, factor))
        return pairs


def _to_clip(pairs: Pairs) -> list[EngineTensor]:
    return [unwrap(grad, "grad_clip") for param, grad in pairs if _needs_clip(param)]

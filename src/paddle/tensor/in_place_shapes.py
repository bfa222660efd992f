"""Giving a tensor itself another shape or dtype. Views that were taken earlier keep theirs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from oarlock.autodiff import tensor_state
from oarlock.base.state import state
from paddle._core.dtype import DTypeLike
from paddle._core.handle import unwrap
from paddle._ops.arguments import Axes, ShapeLike
from paddle.tensor.manipulation import cast, flatten, reshape, squeeze, t, transpose, unsqueeze

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = ["cast_", "flatten_", "reshape_", "squeeze_", "t_", "transpose_", "unsqueeze_"]


def _become(function: Callable[..., Tensor], x: Tensor, *arguments: Any) -> Tensor:
    name = f"{function.__name__}_"
    impl = unwrap(x, name)
    is_trained = tensor_state.requires_grad(impl) and tensor_state.is_leaf(impl)
    if is_trained and state.grad_enabled:
        raise ValueError(
            f"{name}: a leaf tensor with stop_gradient=False cannot be changed in place. "
            "Change a clone, or make the change under paddle.no_grad()."
        )
    # Even under no_grad, a leaf stays a leaf that needs a gradient, and others keep their history.
    with state.using(grad_enabled=not is_trained):
        x._impl = function(x, *arguments)._impl
    if is_trained:
        tensor_state.set_requires_grad(x._impl, True)
    return x


def cast_(x: Tensor, dtype: DTypeLike) -> Tensor:
    """`cast`, in place."""
    return _become(cast, x, dtype)


def reshape_(x: Tensor, shape: ShapeLike, name: str | None = None) -> Tensor:
    """`reshape`, in place."""
    return _become(reshape, x, shape)


def flatten_(
    x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None
) -> Tensor:
    """`flatten`, in place."""
    return _become(flatten, x, start_axis, stop_axis)


def squeeze_(x: Tensor, axis: Axes = None, name: str | None = None) -> Tensor:
    """`squeeze`, in place."""
    return _become(squeeze, x, axis)


def unsqueeze_(x: Tensor, axis: Axes, name: str | None = None) -> Tensor:
    """`unsqueeze`, in place."""
    return _become(unsqueeze, x, axis)


def transpose_(x: Tensor, perm: Sequence[int], name: str | None = None) -> Tensor:
    """`transpose`, in place."""
    return _become(transpose, x, perm)


def t_(input: Tensor, name: str | None = None) -> Tensor:
    """`t`, in place."""
    return _become(t, input)

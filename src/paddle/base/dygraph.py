"""An older path to eager mode."""

from typing import Any

from paddle._core.dtype import DTypeLike
from paddle._core.place import PlaceLike, require_cpu
from paddle.autograd.backward_mode import grad
from paddle.autograd.grad_mode import no_grad
from paddle.base.framework import in_dygraph_mode as enabled
from paddle.nn import Layer
from paddle.static._builder import in_mode
from paddle.tensor.creation import to_tensor

__all__ = ["Layer", "enabled", "grad", "guard", "no_grad", "to_variable"]


def guard(place: PlaceLike | None = None) -> Any:
    """Eager mode, inside a `with` block."""
    require_cpu(place)
    return in_mode(static=False)


def to_variable(
    value: Any, name: str | None = None, zero_copy: Any = None, dtype: DTypeLike | None = None
) -> Any:
    """`paddle.to_tensor`."""
    return to_tensor(value, dtype)

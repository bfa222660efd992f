"""Many parameters, or their gradients, treated as one vector."""

from __future__ import annotations

import math
from collections.abc import Iterable

from oarlock.base import dtypes
from oarlock.base.state import state
from paddle.tensor.creation import assign, zeros
from paddle.tensor.manipulation import concat, flatten, reshape, stack
from paddle.tensor.math import clip, isfinite
from paddle.tensor.norms import vector_norm
from paddle.tensor.tensor import Tensor


def parameters_to_vector(parameters: Iterable[Tensor], name: str | None = None) -> Tensor:
    """A copy of all the elements, end to end, which is a leaf that needs a gradient."""
    with state.using(grad_enabled=False):
        vector = concat([flatten(parameter) for parameter in parameters])
    vector.stop_gradient = False
    return vector


def vector_to_parameters(
    vec: Tensor, parameters: Iterable[Tensor], name: str | None = None
) -> None:
    """Copy the elements of `vec` into the parameters, in order."""
    parameters, start = list(parameters), 0
    count = sum(parameter.size for parameter in parameters)
    if vec.shape != [count]:
        raise ValueError(f"vector_to_parameters: vec must be [{count}], but is {list(vec.shape)}.")
    for parameter in parameters:
        parameter.set_value(reshape(vec[start : start + parameter.size], parameter.shape))
        start += parameter.size


def _gradients(parameters: Iterable[Tensor] | Tensor) -> list[Tensor]:
    parameters = [parameters] if isinstance(parameters, Tensor) else parameters
    return [grad for parameter in parameters if (grad := parameter.grad) is not None]


def clip_grad_norm_(
    parameters: Iterable[Tensor] | Tensor,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scale the gradients down until their joint norm is at most `max_norm`. Returns the old."""
    order, grads = float(norm_type), _gradients(parameters)
    if order < 0 or math.isnan(order):
        raise ValueError(f"clip_grad_norm_: norm_type must not be negative, but is {norm_type}.")
    if not grads:
        return zeros([])
    has_doubles = any(grad._impl.dtype == dtypes.float64 for grad in grads)
    with state.using(grad_enabled=False, amp=None):
        wide = [grad.astype("float64" if has_doubles else "float32") for grad in grads]
        norm = vector_norm(stack([vector_norm(flatten(grad), order) for grad in wide]), order)
        if error_if_nonfinite and not isfinite(norm):
            raise RuntimeError(f"clip_grad_norm_: the norm of the gradients is {float(norm)}.")
        factor = clip(float(max_norm) / (norm + 1e-6), max=1.0)
        for grad, widened in zip(grads, wide, strict=True):
            assign((widened * factor).astype(grad.dtype), grad)
    return norm


def clip_grad_value_(parameters: Iterable[Tensor] | Tensor, clip_value: float) -> None:
    """Limit each element of the gradients to between `-clip_value` and `clip_value`."""
    with state.using(grad_enabled=False):
        for grad in _gradients(parameters):
            assign(clip(grad, -float(clip_value), float(clip_value)), grad)

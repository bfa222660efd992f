"""Making tensors. `pin_memory` has no effect, as there is no device to copy to."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from oarlock.base import dtypes
from paddle._core.dtype import DTypeLike, optional_dtype, to_engine
from paddle._core.handle import Handle, unwrap
from paddle._core.place import PlaceLike
from paddle._ops import creation as ops, elementwise
from paddle._ops.arguments import ShapeLike
from paddle.tensor._results import created, deliver

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "arange",
    "assign",
    "clone",
    "empty",
    "empty_like",
    "full",
    "full_like",
    "ones",
    "ones_like",
    "shape",
    "to_tensor",
    "zeros",
    "zeros_like",
]


def to_tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool = True,
) -> Tensor:
    """A copy of `data`. Arrays keep their dtype, and Python floats get the default one."""
    result = ops.to_tensor({"data": data}, optional_dtype(dtype))
    return created(result, None, place, not stop_gradient)


def full(
    shape: ShapeLike,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor with `fill_value` everywhere."""
    natural = {bool: dtypes.bool_, complex: dtypes.complex128}.get(type(fill_value))
    result = ops.full(shape, fill_value, to_engine(dtype, natural))
    return created(result, out, device, requires_grad)


def zeros(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor of zeros."""
    return created(ops.full(shape, 0, to_engine(dtype)), out, device, requires_grad)


def ones(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor of ones."""
    return created(ops.full(shape, 1, to_engine(dtype)), out, device, requires_grad)


def empty(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor whose elements are to be written before they are read."""
    return created(ops.full(shape, 0, to_engine(dtype)), out, device, requires_grad)


def full_like(
    x: Tensor,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor like `x`, with `fill_value` everywhere."""
    shape, kind = unwrap(x, "full_like").type
    return created(ops.full(shape, fill_value, to_engine(dtype, kind)), None, device, requires_grad)


def zeros_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Zeros in the shape and dtype of `x`."""
    shape, kind = unwrap(x, "zeros_like").type
    return created(ops.full(shape, 0, to_engine(dtype, kind)), None, device, requires_grad)


def ones_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Ones in the shape and dtype of `x`."""
    shape, kind = unwrap(x, "ones_like").type
    return created(ops.full(shape, 1, to_engine(dtype, kind)), None, device, requires_grad)


def empty_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`empty` with the shape and dtype of `x`."""
    shape, kind = unwrap(x, "empty_like").type
    return created(ops.full(shape, 0, to_engine(dtype, kind)), None, device, requires_grad)


def arange(
    start: Any = 0,
    end: Any = None,
    step: Any = 1,
    dtype: DTypeLike | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
    name: str | None = None,
) -> Tensor:
    """The numbers from `start` up to, but not at, `end`. Given one number, it is the end."""
    start, end = (0, start) if end is None else (start, end)
    return created(ops.arange(start, end, step, optional_dtype(dtype)), out, device, requires_grad)


def clone(x: Tensor, name: str | None = None) -> Tensor:
    """A copy that gradients flow through."""
    return elementwise.assign(x)


def assign(x: Any, output: Tensor | None = None) -> Tensor:
    """A copy of a tensor or of other data, in `output` if that is given."""
    return deliver(clone(x) if isinstance(x, Handle) else to_tensor(x), output)  # type: ignore[arg-type]


def shape(input: Tensor) -> Tensor:
    """The shape, as an int64 tensor."""
    return ops.shape(input)

"""Sharing a tensor's memory with NumPy, PyTorch, JAX and whatever else speaks DLPack."""

from __future__ import annotations

from typing import Any, Protocol

from oarlock.core.writes import borrowed
from oarlock.primitives.sources import MAX_RANK
from paddle._core import capsules
from paddle._core.capsules import DLDeviceType as DLDeviceType
from paddle._core.handle import wrap
from paddle._core.place import PlaceLike, exists, name_of, to_device
from paddle.tensor.creation import to_tensor
from paddle.tensor.tensor import Tensor

__all__ = ["from_dlpack", "to_dlpack"]


class SupportDLPack(Protocol):
    """An array of any library that can share its memory."""

    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...

    def __dlpack_device__(self) -> tuple[int, int | None]: ...


def to_dlpack(x: Tensor) -> Any:
    """A capsule over the memory of `x`, for one library's `from_dlpack` to take."""
    if not isinstance(x, Tensor):
        raise TypeError(f"to_dlpack: x must be a Tensor, but is {type(x).__name__}.")
    return x.detach().__dlpack__()


def from_dlpack(
    dlpack: SupportDLPack | object, *, device: PlaceLike | None = None, copy: bool | None = None
) -> Tensor:
    """A tensor over the memory of another library's array, or of a capsule.

    Each side sees what the other writes. Memory on a device, or for one, is copied instead:
    `copy=False` makes that an error, and `copy=True` always copies.
    """
    if isinstance(dlpack, Tensor):
        tensor, home, obstacle = dlpack.detach(), name_of(dlpack._impl.device), None
    else:
        capsule, home, obstacle = _capsule_of(dlpack, copy)
        array = capsules.from_capsule(capsule)
        if array.ndim > MAX_RANK:
            raise ValueError(f"from_dlpack: the rank is {array.ndim}, but the most is {MAX_RANK}.")
        if not array.flags.aligned:
            array, obstacle = array.copy(), "its elements are not aligned"
        tensor = wrap(borrowed(array))
    target = to_device(home if device is None else device)
    if target is not tensor._impl.device:
        obstacle = f"it is wanted on {name_of(target)}"
    if obstacle and copy is False:
        raise BufferError(f"from_dlpack: copy is False, but a copy is needed, as {obstacle}.")
    return to_tensor(tensor, place=name_of(target)) if copy or obstacle else tensor


def _capsule_of(source: Any, copy: bool | None) -> tuple[Any, str, str | None]:
    """A capsule on the host, the place that the tensor belongs in, and why it is a copy."""
    if not hasattr(source, "__dlpack__"):
        return source, "cpu", None
    kind, index = source.__dlpack_device__()
    if kind not in (DLDeviceType.kDLCPU, DLDeviceType.kDLCUDAHost):
        if copy is False:
            raise BufferError("from_dlpack: copy is False, but a device's memory cannot be shared.")
        capsule = source.__dlpack__(
            max_version=capsules.VERSION, dl_device=(DLDeviceType.kDLCPU, 0), copy=True
        )
        is_here = kind == DLDeviceType.kDLCUDA and exists(f"gpu:{index}")
        return capsule, f"gpu:{index}" if is_here else "cpu", None
    try:
        return source.__dlpack__(max_version=capsules.VERSION), "cpu", None
    except TypeError:
        # The protocol's way to find a producer from before version 1.
        return source.__dlpack__(), "cpu", None

"""Copies between a device and the host, which here are done by the time that they return."""

from __future__ import annotations

from paddle._core.handle import require_tensors
from paddle.device import get_device
from paddle.tensor.tensor import Tensor

__all__ = ["async_offload", "async_offload_with_offset", "async_reload", "create_async_load"]


class _Finished:
    """The task of a copy that has been made, so that there is nothing to wait for."""

    def is_completed(self) -> bool:
        return True

    def wait(self) -> None:
        """Return at once."""

    cpu_wait = cuda_wait = xpu_wait = synchronize = wait


class _Loader:
    """Makes the copies."""

    def copy(self, tensor: Tensor, device: str) -> tuple[Tensor, _Finished]:
        require_tensors("a copy between a device and the host", tensor)
        source = tensor.detach()
        moved = source.to(device)
        return moved.clone() if moved.place == source.place else moved, _Finished()


def create_async_load() -> _Loader:
    """A loader, which the other functions here take."""
    return _Loader()


def async_offload(src_tensor: Tensor, async_load: _Loader) -> tuple[Tensor, _Finished]:
    """A copy of a tensor on the host, and its task."""
    return async_load.copy(src_tensor, "cpu")


def async_reload(src_tensor: Tensor, async_load: _Loader) -> tuple[Tensor, _Finished]:
    """A copy of a tensor on the current device, and its task."""
    return async_load.copy(src_tensor, get_device())


def async_offload_with_offset(
    src_tensor: Tensor,
    dst_tensor: Tensor,
    src_offset: int,
    dst_offset: int,
    offload_size: int,
    async_loader: _Loader,
) -> _Finished:
    """Copy `offload_size` elements of one vector into another, which is on the host."""
    op = "async_offload_with_offset"
    require_tensors(op, src_tensor, dst_tensor)
    if src_tensor.dtype != dst_tensor.dtype:
        raise ValueError(f"{op}: the dtypes differ: {src_tensor.dtype} and {dst_tensor.dtype}.")
    for tensor, offset in ((src_tensor, src_offset), (dst_tensor, dst_offset)):
        if tensor.ndim != 1 or not 0 <= offset <= offset + offload_size <= tensor.shape[0]:
            raise ValueError(
                f"{op}: a vector with {offload_size} elements from {offset} is needed, "
                f"but the shape is {list(tensor.shape)}."
            )
    part, task = async_loader.copy(src_tensor[src_offset : src_offset + offload_size], "cpu")
    dst_tensor.detach()[dst_offset : dst_offset + offload_size] = part
    return task

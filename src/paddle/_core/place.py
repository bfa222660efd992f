"""Where a tensor lives."""

from __future__ import annotations

from typing import Self, TypeAlias


class Place:
    """A device. The CPU is the only one."""

    def __repr__(self) -> str:
        return "Place(cpu)"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place)

    def __hash__(self) -> int:
        return hash("cpu")

    def is_cpu_place(self) -> bool:
        return True

    def is_gpu_place(self) -> bool:
        return False

    is_xpu_place = is_cuda_pinned_place = is_custom_place = is_gpu_place


class CPUPlace(Place):
    """The host's processor and memory."""


class CUDAPlace(Place):
    """A GPU. There is none, so making one raises."""

    def __init__(self, device_id: int = 0) -> None:
        require_cpu(f"gpu:{device_id}")


class XPUPlace(Place):
    """An XPU. There is none, so making one raises."""

    def __init__(self, device_id: int = 0) -> None:
        require_cpu(f"xpu:{device_id}")


class Device(str):
    """The name of a device, with its `type` and `index` as PyTorch has them."""

    index = None  # type: ignore[assignment]

    def __new__(cls, type: PlaceLike | None = None, index: int | None = None) -> Self:
        require_cpu(type)
        return super().__new__(cls, "cpu")

    @property
    def type(self) -> str:
        return str(self)


PlaceLike: TypeAlias = Place | str


def require_cpu(place: PlaceLike | None) -> None:
    if not (place is None or isinstance(place, Place) or str(place).lower() in ("cpu", "cpu:0")):
        raise ValueError(f"The only device is 'cpu', but {place!r} was asked for.")

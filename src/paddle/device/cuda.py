"""What `paddle.device` has, for NVIDIA GPUs alone."""

from __future__ import annotations

from paddle._core.place import count_of
from paddle.device import _inquiry, _memory, _streams
from paddle.device._choice import DeviceLike
from paddle.device._one_kind import generator_of_kind, only_for, place_of_kind
from paddle.device._streams import Event, stream_guard
from paddle.framework.random import GeneratorState

__all__ = [
    "Event",
    "Stream",
    "current_stream",
    "device_count",
    "empty_cache",
    "get_device_capability",
    "get_device_name",
    "get_device_properties",
    "get_rng_state",
    "manual_seed",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "memory_summary",
    "reset_max_memory_allocated",
    "reset_max_memory_reserved",
    "set_rng_state",
    "stream_guard",
    "synchronize",
]

current_stream = only_for("gpu", _streams.current_stream)
synchronize = only_for("gpu", _streams.synchronize)
max_memory_allocated = only_for("gpu", _memory.max_memory_allocated)
max_memory_reserved = only_for("gpu", _memory.max_memory_reserved)
memory_allocated = only_for("gpu", _memory.memory_allocated)
memory_reserved = only_for("gpu", _memory.memory_reserved)
reset_max_memory_allocated = only_for("gpu", _memory.reset_max_memory_allocated)
reset_max_memory_reserved = only_for("gpu", _memory.reset_max_memory_reserved)
get_device_capability = only_for("gpu", _inquiry.get_device_capability)
get_device_name = only_for("gpu", _inquiry.get_device_name)
get_device_properties = only_for("gpu", _inquiry.get_device_properties)


class Stream(_streams.Stream):
    """`paddle.device.Stream`, on a GPU."""

    def __init__(self, device: DeviceLike = None, priority: int = 2) -> None:
        super().__init__(place_of_kind("gpu", device), priority)


def device_count() -> int:
    """How many GPUs can be used."""
    return count_of("gpu")


def empty_cache() -> None:
    """Give the driver back all the memory that no tensor holds."""
    _memory.empty_caches_of("gpu")


def get_rng_state(device: DeviceLike = None) -> GeneratorState:
    return generator_of_kind("gpu", device).get_state()


def set_rng_state(new_state: GeneratorState, device: DeviceLike = None) -> None:
    generator_of_kind("gpu", device).set_state(new_state)


def manual_seed(seed: int) -> None:
    """Seed the device in use."""
    generator_of_kind("gpu", None).manual_seed(seed)


def memory_summary(device: DeviceLike = None) -> None:
    """Print the bytes that are allocated and reserved, and their peaks."""
    print(f"allocated: {memory_allocated(device)} (at most {max_memory_allocated(device)})")
    print(f"reserved: {memory_reserved(device)} (at most {max_memory_reserved(device)})")

"""Keeps freed device memory for reuse, as a driver's own calls are slow and wait for the device."""

from __future__ import annotations

import gc
import os
import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from oarlock.backends.gpu.driver import Driver
from oarlock.base.errors import DeviceMemoryError

_SMALLEST = 512
#: Sizes are rounded up to so many bits, which wastes at most an eighth.
_SIGNIFICANT_BITS = 4
_REMEMBERED_PARTS = 4096


class Block:
    """A driver's buffer."""

    __slots__ = ("buffer", "parts", "size", "stream")

    def __init__(self, buffer: Any, size: int) -> None:
        self.buffer, self.size = buffer, size
        self.parts: dict[tuple[int, int], Any] = {}
        #: The stream that used it last.
        self.stream: Any = None


class Memory:
    """The use of a block, which ends with the last reference to this."""

    __slots__ = ("_allocator", "_counted", "block")

    def __init__(self, allocator: Allocator, block: Block, counted: int) -> None:
        self._allocator, self.block, self._counted = allocator, block, counted

    def __del__(self) -> None:
        self._allocator.take_back(self.block, self._counted)


class Gauge:
    """A number of bytes, and the most that it has been."""

    def __init__(self) -> None:
        self.now = self.peak = 0

    def add(self, size: int) -> None:
        self.now += size
        self.peak = max(self.peak, self.now)

    def reset_peak(self) -> None:
        self.peak = self.now


class Allocator:
    def __init__(self, driver: Driver, name: str, make_room: Callable[[], None]) -> None:
        """`make_room` drops whatever memory is kept only to save time."""
        self._driver, self._name, self._make_room = driver, name, make_room
        self._spare: defaultdict[int, list[Block]] = defaultdict(list)
        # Reentrant, as the garbage collector may free memory at any point.
        self._lock = threading.RLock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew_lock)
        #: What tensors hold, and what the driver has given.
        self.allocated, self.reserved = Gauge(), Gauge()
        self.limit = driver.properties.total_memory

    def _renew_lock(self) -> None:
        """A forked child still frees tensors, and lacks any thread that held the lock."""
        self._lock = threading.RLock()

    def take(self, size: int, is_counted: bool = True) -> Memory:
        step = max(_SMALLEST, 1 << max(0, size.bit_length() - _SIGNIFICANT_BITS))
        rounded = max(1, -(-size // step)) * step
        with self._lock:
            spare = self._spare.get(rounded)
            block = spare.pop() if spare else self._new_block(rounded)
            self.allocated.add(rounded * is_counted)
        return Memory(self, block, rounded * is_counted)

    def take_back(self, block: Block, counted: int) -> None:
        with self._lock:
            self._spare[block.size].append(block)
            self.allocated.now -= counted

    def part(self, block: Block, offset: int, size: int = 0) -> Any:
        """The driver's buffer for some bytes of `block` from an aligned offset on, or for all."""
        if not (offset or size):
            return block.buffer
        if (found := block.parts.get((offset, size))) is None:
            if len(block.parts) > _REMEMBERED_PARTS:
                block.parts = {}
            found = self._driver.part(block.buffer, offset, size or block.size - offset)
            block.parts[offset, size] = found
        return found

    def release_spare(self) -> None:
        with self._lock:
            spare, self._spare = self._spare, defaultdict(list)
            for block in (block for blocks in spare.values() for block in blocks):
                block.parts.clear()
                self._driver.free(block.buffer)
                self.reserved.now -= block.size

    def _new_block(self, size: int) -> Block:
        largest = min(self._driver.properties.largest_buffer, self.limit)
        if size > largest:
            raise self._error(size, f"one tensor can have at most {_shown(largest)}")
        buffer = self._try(size)
        if buffer is None:
            gc.collect()
            self._make_room()
            buffer = self._try(size)
        if buffer is None:
            used = _shown(self.allocated.now)
            raise self._error(size, f"tensors hold {used} of its {_shown(self.limit)}")
        self.reserved.add(size)
        return Block(buffer, size)

    def _try(self, size: int) -> Any:
        # Some drivers promise any amount, and fail only when the memory is used.
        if self.reserved.now + size > self.limit:
            return None
        try:
            return self._driver.allocate(size)
        except MemoryError:
            return None

    def _error(self, size: int, reason: str) -> Exception:
        return DeviceMemoryError(
            f"{self._name} is out of memory: {_shown(size)} are needed, but {reason}."
        )


def _shown(size: int) -> str:
    return f"{size / 2**30:.4g} GiB" if size >= 2**30 else f"{size / 2**20:.4g} MiB"

"""Aligned arrays whose memory is reused once nothing refers to it.

Fresh memory from the system costs a page fault for each page, which takes longer than most kernels
take to fill it.
"""

import itertools
import math
import weakref
from collections import deque

import numpy as np

from oarlock.base.dtypes import Array, DType

#: Arrays of this many bytes or more are pooled, and aligned to `ALIGNMENT`.
POOLED_BYTES = 1 << 16
ALIGNMENT = 64
#: The most idle memory that the pool holds on to.
IDLE_LIMIT = 1 << 30

_PAGE = 4096


class BufferPool:
    """Idle blocks by size class. Each step is one atomic operation, so threads need no lock."""

    def __init__(self, idle_limit: int) -> None:
        self._idle_limit = idle_limit
        self._idle: dict[int, deque[memoryview]] = {}
        self._leases: dict[int, tuple[weakref.ref[Array], memoryview]] = {}
        self._made = itertools.count()

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        """An uninitialised C-ordered array."""
        count = math.prod(shape)
        size = count * dtype.itemsize
        if size < POOLED_BYTES:
            return np.empty(shape, dtype)
        # Eight classes to each doubling waste at most an eighth, and let nearby sizes share.
        step = 1 << (size.bit_length() - 4)
        try:
            block = self._take(-(-size // step) * step)
        except (MemoryError, ValueError):
            raise MemoryError(
                f"There is no room for a {dtype} tensor of shape {list(shape)}, which takes "
                f"{size / 2**30:,.1f} GiB."
            ) from None
        # Every view of the result keeps `owner` alive, as NumPy sees no array behind it.
        owner = np.frombuffer(block, dtype, count)
        lease = weakref.ref(owner, self._give_back)
        self._leases[id(lease)] = lease, block
        return owner.reshape(shape)

    def idle_bytes(self) -> int:
        return sum(size * len(blocks) for size, blocks in list(self._idle.items()))

    def _take(self, size: int) -> memoryview:
        try:
            return self._idle[size].pop()
        except (KeyError, IndexError):
            pass
        # The job's sizes have changed, so give up as much idle memory as is about to be taken.
        self._trim(max(self._idle_limit // 4, self.idle_bytes() - size))
        try:
            memory = np.empty(size + 2 * _PAGE, np.uint8)
        except MemoryError:
            self._trim(0)
            memory = np.empty(size + 2 * _PAGE, np.uint8)
        # Blocks start at different places in a page, or the streams of one kernel would all
        # compete for the same cache sets.
        start = -memory.ctypes.data % _PAGE + next(self._made) * 5 * ALIGNMENT % _PAGE
        return memory.data[start : start + size]

    def _give_back(self, lease: weakref.ref[Array]) -> None:
        _, block = self._leases.pop(id(lease))
        self._idle.setdefault(len(block), deque()).append(block)
        self._trim(self._idle_limit)

    def _trim(self, limit: int) -> None:
        excess = self.idle_bytes() - limit
        if excess <= 0:
            return
        for size in list(self._idle):
            blocks = self._idle.pop(size, deque())
            while blocks and excess > 0:
                excess -= size
                blocks.popleft()
            if blocks:
                self._idle[size] = blocks


pool = BufferPool(IDLE_LIMIT)
empty = pool.empty


def aligned(shape: tuple[int, ...], dtype: DType) -> Array:
    """Like `empty`, but aligned however small it is."""
    size = math.prod(shape) * dtype.itemsize
    if size >= POOLED_BYTES:
        return empty(shape, dtype)
    memory = np.empty(size + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % ALIGNMENT)


def bytes_of(array: Array) -> Array:
    """A flat view of the bytes of a C-ordered array."""
    return array.reshape(-1).view(np.uint8)


def copy_of(array: Array) -> Array:
    """A C-ordered, writable copy."""
    if array.nbytes < POOLED_BYTES:
        return array.copy()
    result = empty(array.shape, array.dtype)
    np.copyto(result, array)
    return result

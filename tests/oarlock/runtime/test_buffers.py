"""The buffer pool reuses memory, but never any that is still in use."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from oarlock.base.dtypes import float32, uint8
from oarlock.runtime import buffers
from oarlock.runtime.buffers import ALIGNMENT, POOLED_BYTES, BufferPool

MEGABYTE = 1 << 20


def test_memory_is_reused_for_a_nearby_size_and_another_dtype():
    pool = BufferPool(8 * MEGABYTE)
    address = pool.empty((MEGABYTE,), uint8).ctypes.data
    assert pool.idle_bytes() == MEGABYTE
    again = pool.empty((511, 512), float32)
    assert (again.ctypes.data, again.shape, again.dtype) == (address, (511, 512), float32)
    assert pool.idle_bytes() == 0


def test_a_view_keeps_its_memory_out_of_the_pool():
    pool = BufferPool(8 * MEGABYTE)
    view = memoryview(pool.empty((1024, 1024), uint8).T[5:].T[1])
    assert pool.idle_bytes() == 0
    assert not np.shares_memory(view, pool.empty((MEGABYTE,), uint8))
    del view
    assert pool.idle_bytes() == 2 * MEGABYTE


def test_idle_memory_is_bounded():
    pool = BufferPool(3 * MEGABYTE)
    arrays = [pool.empty((MEGABYTE,), uint8) for _ in range(8)]
    arrays.clear()
    assert pool.idle_bytes() == 3 * MEGABYTE
    for size in range(POOLED_BYTES, 4 * MEGABYTE, 99_999):
        pool.empty((size,), uint8)
        assert pool.idle_bytes() <= 3 * MEGABYTE


def test_arrays_are_aligned_and_writable():
    arrays = [buffers.aligned((size,), uint8) for size in (1, 3, 100, POOLED_BYTES + 1) * 20]
    assert {(x.ctypes.data % ALIGNMENT, x.flags.writeable) for x in arrays} == {(0, True)}


def test_threads_never_hold_the_same_memory():
    pool = BufferPool(4 * POOLED_BYTES)

    def is_left_alone(number):
        array = pool.empty((POOLED_BYTES * (1 + number % 2),), uint8)
        array.fill(number % 256)
        return bool((array == number % 256).all())

    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(is_left_alone, range(2000)))

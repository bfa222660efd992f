"""Allocations that fail, and thousands of shapes in flat memory."""

import gc
import itertools
import resource
import sys
from pathlib import Path

import numpy as np
import pytest

import child_process
import paddle
from oarlock.backends.cpu import jit, segment
from oarlock.base import dims
from oarlock.composites import composite
from oarlock.execute import graph_version, segment_versions, segments, whole_graph
from oarlock.runtime import buffers
from paddle.jit import to_static
from paddle.nn import functional

MEGABYTE = 1 << 20


def pages(field):
    return int(Path("/proc/self/statm").read_text().split()[field]) * resource.getpagesize()


def run_out_of_memory():
    def outer(x):
        return x[:, None] + x

    weight = paddle.nn.Parameter(paddle.zeros([50_000]))
    optimizer = paddle.optimizer.SGD(1.0, [weight])

    def step(x):
        (weight.sum() * -1).backward()
        optimizer.step()
        optimizer.clear_grad()
        return outer(x)

    whole_step = to_static(step, full_graph=True)
    functions = [outer, to_static(outer), to_static(outer, full_graph=True), whole_step]
    cap = pages(0) + 1000 * MEGABYTE
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    for function in functions:
        with pytest.raises(MemoryError, match=r"shape .100000, 100000."):
            function(paddle.ones([100_000]))
        assert function(paddle.ones([2])).tolist() == [[2, 2], [2, 2]]
    # Only the step that had room was taken.
    assert np.unique(weight.numpy()).tolist() == [1]

    # What the pool keeps idle is given back before an allocation is refused.
    room = cap - pages(0)
    buffers.empty((200 * MEGABYTE,), np.dtype(np.uint8))
    assert buffers.pool.idle_bytes() >= 200 * MEGABYTE
    size = (room - 100 * MEGABYTE) // (64 * MEGABYTE) * 64 * MEGABYTE
    return buffers.empty((size,), np.dtype(np.uint8)).size == size


def test_work_goes_on_after_an_allocation_that_is_too_large():
    assert child_process.call(run_out_of_memory, OARLOCK_NUM_THREADS=1)


def softmax(x):
    return functional.softmax(x * 2)


def compiled_with_gradients(full_graph):
    function = to_static(softmax, full_graph=full_graph)
    return lambda n: function(paddle.ones([n, 3], requires_grad=True)).sum().backward()


def eager_kernels():
    return lambda n: softmax(paddle.ones([6000 + n, 3]))


def executor():
    program, runner = paddle.static.Program(), paddle.static.Executor()
    paddle.enable_static()
    with paddle.static.program_guard(program):
        y = softmax(paddle.static.data("x", [-1, 3]))
    paddle.disable_static()
    return lambda n: runner.run(program, {"x": np.ones([n, 3], np.float32)}, [y])


WAYS = {
    "whole": lambda: compiled_with_gradients(True),
    "segments": lambda: compiled_with_gradients(False),
    "eager": eager_kernels,
    "executor": executor,
}


def held_after(run, sizes):
    """Python's live blocks, the kernels that are loaded, and the dimensions that are interned."""
    for size in sizes:
        run(size)
    gc.collect()
    (sys._clear_internal_caches if sys.version_info >= (3, 13) else sys._clear_type_cache)()
    return np.array([sys.getallocatedblocks(), len(jit._trackers), len(dims._interned)])


@pytest.mark.parametrize("way", WAYS)
def test_new_shapes_compile_nothing_and_leave_nothing(way, sized, monkeypatch):
    # Tables of sizes fill up and are emptied. Small ones leave no room for a leak to hide in.
    monkeypatch.setattr(graph_version, "_REMEMBERED_SHAPES", 2)
    monkeypatch.setattr("paddle.jit._static_function._REMEMBERED_CALLS", 2)
    monkeypatch.setattr(segment_versions, "_REMEMBERED_SIZES", 2)
    monkeypatch.setattr(segment, "_REMEMBERED_LAYOUTS", 2)
    monkeypatch.setattr(composite, "_REMEMBERED_BODIES", 2)
    monkeypatch.setattr(segments, "MAX_SEGMENTS", 2)
    run, count = WAYS[way](), sized(200, 10_000)
    before, compiled = held_after(run, range(4, 30)), jit.counters.total()
    blocks, *others = held_after(run, range(30, 30 + count)) - before
    assert jit.counters.total() == compiled
    assert blocks < 150
    assert max(others) <= 0


def recompile_for_each_size(count):
    whole_graph.MAX_VERSIONS, sizes = 4, itertools.count(2)
    # Python reads the size, so no version serves another.
    function = to_static(lambda x: x.reshape([int(x.shape[0])]).sum(), full_graph=True)

    def run(size):
        assert function(paddle.ones([size])).item() == size

    before, resident = held_after(run, itertools.islice(sizes, 6 + count // 10)), pages(1)
    blocks, _, interned = held_after(run, itertools.islice(sizes, count)) - before
    assert function._history.compile_count > count
    loaded = len(jit._trackers) - len(jit._unused)
    return int(blocks), loaded, int(interned), pages(1) - resident


def test_the_code_of_evicted_versions_is_unloaded(sized):
    count = sized(10, 600)
    blocks, loaded, interned, resident = child_process.call(recompile_for_each_size, count)
    assert loaded <= 4 + 1
    assert interned <= 0
    assert blocks < 2000
    # LLVM keeps a record of each library that it has ever loaded.
    assert resident < 2 * MEGABYTE + count * 25_000

"""A forked child computes and compiles, whatever the parent's other threads were doing."""

import gc
import os
import signal
import threading
import time

import numpy as np

import child_process
import paddle
from native_graphs import graph_of
from oarlock.autodiff import backward
from oarlock.backends.cpu import jit
from oarlock.backends.cpu.pool import thread_pool
from oarlock.base import collector, dims
from oarlock.compiler.options import Options
from oarlock.compiler.patterns import Hints
from oarlock.execute.plan import Plan
from oarlock.loops import expressions
from paddle.framework.random import generator

square_sums = paddle.jit.to_static(lambda x: (x * x + 1).sum(1), full_graph=True)


def is_right(rows):
    return bool((square_sums(paddle.full([rows, 1024], 2.0)).numpy() == 5120).all())


def status_of_a_child(number):
    """It calls what is compiled, compiles for new sizes and a new op, draws and differentiates."""
    if not (child := os.fork()):
        signal.alarm(30)
        try:
            x = paddle.rand([3], requires_grad=True)
            paddle.jit.to_static(lambda x: x * number)(x).backward()
            has_pool = is_right(1024) and is_right(700) and thread_pool()._memory[1] == 3
            os._exit(0 if has_pool and np.all(x.grad.numpy() == number) else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1]


def fork_beside_locks():
    assert is_right(1024)
    locks = [square_sums._graphs._compiling, backward._accumulating, generator._lock]
    locks += [jit._lock, expressions._interning, dims._interning]
    held = threading.Event()

    def hold(lock):
        with lock:
            held.set()
            time.sleep(0.05)

    statuses = []
    for lock in locks:
        held.clear()
        (thread := threading.Thread(target=hold, args=[lock])).start()
        held.wait()
        statuses.append(status_of_a_child(2))
        thread.join()
    return statuses


def test_while_another_thread_holds_a_lock():
    assert child_process.call(fork_beside_locks, OARLOCK_NUM_THREADS=3) == [0] * 6


def fork_beside_work(count):
    done, results = threading.Event(), []

    def keep_compiling():
        while not done.is_set():
            size = len(results) + 2
            total = paddle.jit.to_static(lambda x: (x + 1).sum())(paddle.ones([size])).item()
            results.append(total == 2 * size)

    def keep_calling():
        while not done.is_set():
            if not is_right(1024):
                results.append(False)

    threads = [threading.Thread(target=work) for work in (keep_compiling, keep_calling)]
    assert is_right(1024)
    for thread in threads:
        thread.start()
    statuses = [status_of_a_child(3) for _ in range(count)]
    done.set()
    for thread in threads:
        thread.join()
    return statuses, sorted(set(results))


def test_while_other_threads_compile_and_call(sized):
    count = sized(2, 60)
    found = child_process.call(fork_beside_work, count, OARLOCK_NUM_THREADS=3)
    assert found == [[0] * count, [True]]


def fork_while_the_collector_is_paused():
    with collector.paused():
        if not (child := os.fork()):
            os._exit(not gc.isenabled())
        return gc.isenabled(), os.waitpid(child, 0)[1]


def test_a_child_has_its_collector_back():
    assert child_process.call(fork_while_the_collector_is_paused) == [False, 0]


def fork_with_kernels_half_compiled():
    arrays = [np.full(size, 3.0, "float32") for size in range(1, 9)]
    plans = [Plan(graph_of(lambda x: x * x, x), Options(), Hints({})) for x in arrays]

    def are_right():
        return all((plan([x], {})[0] == 9).all() for plan, x in zip(plans, arrays, strict=True))

    if not (child := os.fork()):
        signal.alarm(30)
        os._exit(not are_right())
    return are_right(), os.waitpid(child, 0)[1]


def test_both_sides_finish_what_was_being_compiled(tmp_path):
    found = child_process.call(fork_with_kernels_half_compiled, OARLOCK_CACHE_DIR=tmp_path)
    assert found == [True, 0]

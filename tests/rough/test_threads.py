"""Eight threads that compile and call one function at once."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import child_process
import paddle
from oarlock.execute.executable import Executable
from oarlock.execute.whole_graph import WholeGraph

THREADS = 8


def together(work):
    """`work(number)` on each thread, all starting at once and switching as often as they can."""
    start, interval = threading.Barrier(THREADS), sys.getswitchinterval()

    def run(number):
        start.wait()
        return work(number)

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(THREADS) as threads:
            return list(threads.map(run, range(THREADS)))
    finally:
        sys.setswitchinterval(interval)


def calls_of(monkeypatch, owner, name):
    calls, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or method(*given))
    return calls


@pytest.mark.parametrize("full_graph", [True, False], ids=["whole", "segments"])
def test_changing_shapes_and_a_shared_gradient(full_graph, sized, monkeypatch):
    backward_compiles = calls_of(monkeypatch, Executable, "_compile_backward")
    weight = paddle.full([16], 3.0, requires_grad=True)
    function = paddle.jit.to_static(lambda x: (x * x * weight).sum(1), full_graph=full_graph)

    def work(number):
        random, total = np.random.default_rng(number), 0
        for _ in range(sized(10, 300)):
            given = random.integers(-2, 3, (random.integers(2, 40), 16)).astype(np.float32)
            x = paddle.to_tensor(given, stop_gradient=False)
            y = function(x)
            y.sum().backward()
            np.testing.assert_array_equal(y.numpy(), (3 * given**2).sum(1))
            np.testing.assert_array_equal(x.grad.numpy(), 6 * given)
            total += (given**2).sum(0)
        return total

    total = sum(together(work))
    np.testing.assert_array_equal(weight.grad.numpy(), total)
    # One version is for the first size and one for any. In segments, 16 rows may be told apart.
    assert 2 <= function._history.compile_count <= (2 if full_graph else 3)
    assert len(backward_compiles) == function._history.compile_count


def test_eager_kernels(sized, monkeypatch):
    compiles = calls_of(monkeypatch, WholeGraph, "_compile")

    def work(number):
        for turn in range(sized(3, 100)):
            given = np.random.default_rng(number).normal(size=(1, 1, 200 + number + turn, 1, 97))
            x = paddle.to_tensor(given, stop_gradient=False)
            y = paddle.nn.functional.softmax(x)
            (y * y).sum().backward()
            wanted = np.exp(given) / np.exp(given).sum(-1, keepdims=True)
            slope = 2 * wanted * (wanted - (wanted**2).sum(-1, keepdims=True))
            np.testing.assert_allclose(y.numpy(), wanted, atol=1e-12)
            np.testing.assert_allclose(x.grad.numpy(), slope, atol=1e-12)

    together(work)
    ops = [given[0] for given in compiles]
    assert ops
    assert max(map(ops.count, ops)) <= 2


def share_the_pool():
    function = paddle.jit.to_static(lambda x: (x * x + 1).sum(1), full_graph=True)

    def work(number):
        sums = [function(paddle.full([1024, 1024], number)).numpy() for _ in range(10)]
        return np.unique(sums).tolist()

    return together(work)


def test_threads_share_the_pool_of_native_ones():
    wanted = [[1024 * (n * n + 1)] for n in range(THREADS)]
    assert child_process.call(share_the_pool, OARLOCK_NUM_THREADS=3) == wanted

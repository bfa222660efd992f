"""The tape: depth, lifetime and threads."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import paddle


def test_a_chain_of_100000_ops_is_differentiated_and_freed():
    x = paddle.to_tensor(1.0, "float64", stop_gradient=False)
    factor = paddle.to_tensor(1.00001, "float64")
    y = x * 1
    watched = y.register_hook(hook := lambda grad: None) and weakref.ref(hook)
    del hook
    for _ in range(100_000):
        y = y * factor
    y.backward(retain_graph=True)
    assert x.grad.item() == pytest.approx(1.00001**100_000)
    assert watched() is not None
    del y
    assert watched() is None


@pytest.mark.parametrize("full_graph", [None, True, False], ids=["eager", "whole", "segments"])
def test_tensors_are_freed_without_the_cycle_collector(full_graph):
    def function(x):
        y = paddle.nn.functional.softmax(x.exp())
        z = y * 1
        z[0].add_(x[1])
        return z.T, y.tanh()

    if full_graph is not None:
        function = paddle.jit.to_static(function, full_graph=full_graph)

    def step():
        x = paddle.randn([2, 3])
        x.stop_gradient = False
        a, b = function(x)
        a.retain_grads()
        (slope,) = paddle.grad(a.sum() + b.sum(), x, create_graph=True)
        (slope.sum() + a.sum()).backward(retain_graph=True)
        return [weakref.ref(t._impl.value) for t in (x, a, b, slope, x.grad, a.grad)]

    gc.disable()
    try:
        for _ in range(3):
            assert [reference() for reference in step()] == [None] * 6
    finally:
        gc.enable()


def test_backward_releases_what_was_saved():
    x = paddle.ones([3], requires_grad=True)
    middle = x * 2
    saved, y = weakref.ref(middle._impl.value), middle.sin()
    del middle
    assert saved() is not None
    y.backward()
    assert saved() is None


def test_threads_add_to_one_gradient():
    x = paddle.ones([20_000], requires_grad=True)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: (x * 2).backward(), range(400)))
    assert np.unique(x.grad.numpy()).tolist() == [800]

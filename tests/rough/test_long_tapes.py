"""Tapes and chains of views far deeper than any stack: gone through, and just dropped."""

import math
import threading
import weakref

import pytest

import child_process
import paddle


def sines(count):
    x = y = paddle.full([], 0.5, "float64", requires_grad=True)
    for _ in range(count):
        y = y.sin()
    return x, y


def reversals(count):
    x = paddle.ones([2], requires_grad=True)
    whole = view = x * 2
    for _ in range(count):
        view = view[::-1]
    return x, whole, view


def test_first_and_second_derivatives(sized):
    count = sized(3000, 100_000)
    value, slope, curve = 0.5, 1.0, 0.0
    for _ in range(count):
        sine, cosine = math.sin(value), math.cos(value)
        value, slope, curve = sine, cosine * slope, cosine * curve - sine * slope**2
    x, y = sines(count)
    (first,) = paddle.grad(y, x, create_graph=True)
    first.backward()
    assert [y.item(), first.item(), x.grad.item()] == pytest.approx([value, slope, curve], 1e-8)


def test_a_write_through_a_chain_of_views_and_its_gradient(sized):
    x, whole, view = reversals(sized(1501, 100_001))
    view[0] = 7
    view.backward()
    assert (whole.tolist(), view.tolist(), x.grad.tolist()) == ([2, 7], [7, 2], [2, 0])


def drop(count):
    """On a stack so small that freeing by recursion would overflow it."""
    freed = []

    def work():
        for make in (sines, reversals):
            x, *later = make(count)
            x.register_hook(hook := lambda _: None)
            watched = weakref.ref(hook)
            del x, hook
            freed.append(watched() is None)
            del later
            freed.append(watched() is None)

    threading.stack_size(128 << 10)
    (thread := threading.Thread(target=work)).start()
    thread.join()
    return freed


def test_dropping_them_frees_them(sized):
    assert child_process.call(drop, sized(5000, 100_000)) == [False, True] * 2

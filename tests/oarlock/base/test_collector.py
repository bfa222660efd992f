"""Compiling leaves Python's cycle collector as it found it."""

import gc

import pytest

import paddle
from oarlock.base import collector


@pytest.mark.parametrize("is_on", [True, False])
def test_a_compiled_call_leaves_it_as_it_was(is_on):
    x = paddle.ones([3], requires_grad=True)
    (gc.enable if is_on else gc.disable)()
    try:
        paddle.jit.to_static(lambda x: x * x, full_graph=True)(x).backward()
        assert gc.isenabled() is is_on
    finally:
        gc.enable()


def test_only_the_outermost_pause_ends_it_even_on_an_error():
    with pytest.raises(KeyError), collector.paused():
        with collector.paused():
            pass
        assert not gc.isenabled()
        raise KeyError
    assert gc.isenabled()

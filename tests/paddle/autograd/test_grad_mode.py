"""Switching the tape on and off."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import paddle


def is_taped():
    return not (paddle.ones([1], requires_grad=True) * 2).stop_gradient


def test_blocks_nest_and_survive_an_exception():
    with pytest.raises(KeyError), paddle.no_grad():
        with paddle.enable_grad():
            assert is_taped()
        assert not is_taped()
        raise KeyError
    assert is_taped()


@pytest.mark.parametrize(
    "decorate", [paddle.no_grad, paddle.no_grad(), lambda f: paddle.set_grad_enabled(False)(f)]
)
def test_decorators(decorate):
    function = decorate(is_taped)
    assert (is_taped(), function(), function.__name__) == (True, False, "is_taped")


def test_a_decorated_generator_leaves_its_caller_alone():
    @paddle.no_grad()
    def items():
        yield is_taped()
        yield is_taped()

    assert [(inside, is_taped()) for inside in items()] == [(False, True)] * 2


def test_a_decorated_generator_handles_exceptions_and_ends_in_its_mode():
    seen = []

    @paddle.no_grad()
    def items():
        try:
            yield
        except KeyError:
            yield is_taped()
        finally:
            seen.append(is_taped())

    generator = items()
    next(generator)
    assert generator.throw(KeyError()) is False
    generator.close()
    assert seen == [False]


def test_set_grad_enabled_as_a_call_and_as_a_block():
    paddle.set_grad_enabled(False)
    try:
        with paddle.set_grad_enabled(True):
            assert paddle.is_grad_enabled()
        assert not paddle.is_grad_enabled()
    finally:
        paddle.set_grad_enabled(True)


def test_each_thread_has_its_own_mode():
    with paddle.no_grad(), ThreadPoolExecutor(1) as thread:
        assert (thread.submit(is_taped).result(), is_taped()) == (True, False)


def test_one_set_grad_enabled_decorates_several_functions():
    decorate = paddle.set_grad_enabled(False)
    first, second = decorate(is_taped), decorate(is_taped)
    assert (first(), second(), is_taped()) == (False, False, True)

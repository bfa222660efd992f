"""A compiled call acts like eager code: gradients, effects and shared memory, in both modes."""

import math

import numpy as np
import pytest

import paddle
from oarlock.backends.cpu.segment import Segment
from oarlock.base.state import state
from oarlock.primitives.conversion import cast


@pytest.fixture(params=[True, False], ids=["whole", "segments"])
def compiled(request):
    return paddle.jit.to_static(full_graph=request.param)


@pytest.fixture
def native_calls(monkeypatch):
    """A list that grows by one each time that native code is entered."""
    calls, run = [], Segment.__call__
    monkeypatch.setattr(Segment, "__call__", lambda *args: calls.append(1) or run(*args))
    return calls


def leaf(values):
    return paddle.to_tensor(values, "float64", stop_gradient=False)


def close(tensor, expected):
    np.testing.assert_allclose(tensor.numpy(), expected, rtol=1e-10, atol=1e-12)


def test_gradients_through_a_call_are_native(compiled, native_calls):
    function, at = compiled(lambda x, w: (x * w).sin()), np.array([[0.1, 0.2], [0.3, 0.4]])
    for _ in range(3):
        x, w = leaf(at), leaf([2.0, 3.0])
        native_calls.clear()
        function(x, w).backward()
        assert len(native_calls) == 2
        close(x.grad, np.cos(at * [2, 3]) * [2, 3])
        close(w.grad, (np.cos(at * [2, 3]) * at).sum(0))


@pytest.mark.parametrize(
    ("reduce", "seed"),
    [
        (lambda y: y.sum(), 1),
        (lambda y: y.sum(0) * paddle.arange(3.0, dtype="float64"), [0, 1, 2]),
        (lambda y: y.sum(1) * paddle.arange(2.0, dtype="float64"), [[0], [1]]),
        (lambda y: y.T * paddle.arange(2.0, dtype="float64"), [[0], [1]]),
    ],
)
def test_seeds_that_repeat_or_are_strided(compiled, reduce, seed):
    at = np.arange(6.0).reshape(2, 3)
    x = leaf(at)
    close(paddle.grad(reduce(compiled(lambda x: x * x)(x)), x)[0], 2 * at * seed)
    close(paddle.grad(reduce(compiled(lambda x: x + 1)(x)), x)[0], np.ones((2, 3)) * seed)


def test_three_derivatives_through_a_call(compiled):
    x = leaf(0.7)
    y = compiled(lambda x: (x * 2).exp())(x)
    for order in (1, 2, 3):
        (y,) = paddle.grad(y, x, create_graph=True)
        close(y, 2**order * math.exp(1.4))


def test_derivatives_inside_are_one_native_call_and_have_a_gradient(compiled, native_calls):
    @compiled
    def function(x):
        (slope,) = paddle.grad(x**4, x, create_graph=True)
        return paddle.grad(slope, x, create_graph=True)[0]

    x = leaf([1.0, 2.0])
    y = function(x)
    assert len(native_calls) == 1
    close(y, [12, 48])
    close(paddle.grad(y, x)[0], [24, 48])


def test_backward_inside_reaches_leaves_outside(compiled):
    @compiled
    def function(y):
        loss = (y * y).sum()
        loss.backward()
        return loss

    x = leaf([1.0, 2.0])
    for calls in (1, 2, 3):
        loss = function(x * 3)
        close(x.grad, [18 * calls, 36 * calls])
    assert (loss.item(), loss.stop_gradient) == (45, False)
    with pytest.raises(SystemError, match="retain_graph"):
        loss.backward()


def test_stop_gradient_set_inside_stays_set(compiled):
    @compiled
    def function(x):
        x.stop_gradient = False
        return paddle.grad(x * x, x)[0]

    for _ in range(2):
        x = paddle.to_tensor([3.0])
        assert (function(x).item(), x.stop_gradient) == (6, False)


def test_a_new_leaf_inside_is_a_leaf_outside(compiled):
    @compiled
    def function(x):
        y = (x * 2).detach()
        y.stop_gradient = False
        return y

    for x in (leaf([1.0]), paddle.ones([1], "float64")):
        y = function(x)
        assert (y.stop_gradient, y.is_leaf) == (False, True)
        (y * y).backward()
        assert (y.grad.item(), x.grad) == (4, None)


def test_a_new_leaf_keeps_the_gradient_that_it_got_inside(compiled):
    @compiled
    def function(x):
        y = x * 2
        y.stop_gradient = False
        (y * y).backward()
        return y

    for _ in range(2):
        y = function(paddle.ones([1]))
        (y * 3).backward()
        assert y.grad.item() == 4 + 3


def test_a_training_step_on_captured_tensors(compiled, native_calls):
    random = np.random.default_rng(0)
    features, targets, weights = (random.normal(size=shape) for shape in ((8, 3), (8,), (3,)))
    w = leaf(weights)

    @compiled
    def step(x, y, rate):
        loss = (((x * w).sum(1) - y) ** 2).mean()
        (grad,) = paddle.grad(loss, w)
        with paddle.no_grad():
            w.subtract_(grad * rate)
        return loss

    for rate in (0.1, 0.09, 0.08, 0.07):
        native_calls.clear()
        loss = step(paddle.to_tensor(features), paddle.to_tensor(targets), rate)
        assert len(native_calls) == 1
        errors = features @ weights - targets
        weights = weights - rate * errors @ features / 4
        close(loss, (errors**2).mean())
        close(w, weights)
    assert w.is_leaf and not w.stop_gradient


def test_equal_outputs_share_memory_until_one_is_written(compiled):
    a, b, c = compiled(lambda x: (x.exp(), x.exp(), x.exp()))(paddle.zeros([4]))
    assert np.shares_memory(a._impl.value, b._impl.value)
    a[0] = 7
    b.zero_()
    assert (a.tolist(), b.tolist(), c.tolist()) == ([7, 1, 1, 1], [0] * 4, [1] * 4)


def test_a_copy_of_an_input_is_contiguous_and_separate(compiled):
    function = compiled(lambda x: x.clone())
    for x in (paddle.ones([2, 3]), paddle.ones([2, 3]).T):
        first, second = function(x), function(x)
        first.reshape([-1])[0] = 5
        x[1] = 9
        assert (first.sum().item(), second.sum().item()) == (10, 6)
        assert x[0, 0].item() == 1


def test_writes_after_a_call_spoil_nothing_that_it_saved(compiled):
    x, w = leaf([1.0, 2.0]), paddle.to_tensor([3.0, 4.0], "float64")
    y = compiled(lambda x, w: (x * w).exp())(x, w)
    total = y.sum()
    with paddle.no_grad():
        for tensor in (x, w, y):
            tensor[0] = 0
    close(paddle.grad(total, x)[0], np.exp([3, 8]) * [3, 4])


def test_inputs_swap_their_elements(compiled):
    @compiled
    def swap(a, b):
        kept = a.clone()
        a[...] = b
        b[...] = kept
        return a.clone()

    a, b = paddle.zeros([2]), paddle.ones([2])
    copy = swap(a, b)
    a[0] = 5
    assert (a.tolist(), b.tolist(), copy.tolist()) == ([5, 1], [0, 0], [1, 1])


def test_a_write_inside_invalidates_as_in_eager_code(compiled):
    x, w = leaf([1.0]), paddle.ones([1], "float64")
    y = x * w
    compiled(lambda w: w.set_value(w * 5))(w)
    assert paddle.grad(y, x, retain_graph=True)[0].item() == 5
    compiled(lambda w: w.zero_())(w)
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()


def test_a_leaf_cannot_be_written_inside(compiled):
    x = leaf([1.0])
    with pytest.raises(ValueError, match="leaf"):
        compiled(lambda x: x.scale_(2.0))(x)
    assert x.item() == 1


def chain(x):
    y = x * 2
    z = y * y
    return z * 5, y, z


def test_the_gradient_of_a_result_that_others_come_from(compiled):
    x = leaf(3.0)
    last, y, z = compiled(chain)(x)
    y.retain_grads()
    assert [g.item() for g in paddle.grad(last + y, [x, y, z], retain_graph=True)] == [122, 61, 5]
    assert paddle.grad(last + y, x, retain_graph=True, no_grad_vars=[z])[0].item() == 2
    last.backward()
    assert y.grad.item() == 60


def test_hooks_on_results_that_others_come_from(compiled):
    x, seen = leaf(3.0), []
    last, y, z = compiled(chain)(x)
    y.register_hook(lambda grad: seen.append(grad.item()) or grad + 1)
    z.register_hook(lambda grad: seen.append(grad.item()) or grad * 2)
    (last + y).backward()
    assert (seen, x.grad.item()) == ([5, 121], 244)


def test_results_with_separate_histories_have_separate_backward_passes(compiled):
    x = leaf(3.0)
    a, b, c = compiled(lambda x: ((y := x * x) * 2, y * 3, x * 5))(x)
    a.backward()
    with pytest.raises(SystemError, match="retain_graph"):
        b.backward()
    c.backward()
    assert x.grad.item() == 17


def test_an_unused_result_adds_no_nan(compiled):
    x = leaf(0.0)
    used, _ = compiled(lambda x: (x * 2, x.sqrt()))(x)
    assert paddle.grad(used, x)[0].item() == 2


def test_random_draws_are_those_of_eager_code(compiled):
    def draw(x):
        dropped = paddle.nn.functional.dropout(x, 0.5)
        return dropped + paddle.rand([64]), paddle.rand([64]), paddle.randint(0, 99, [64])

    def draws(function):
        paddle.seed(3)
        x = paddle.ones([64])
        tensors = [tensor for _ in range(3) for tensor in function(x)]
        return [tensor.tolist() for tensor in (*tensors, paddle.rand([2]))]

    assert draws(compiled(draw)) == draws(draw)


def test_a_constant_is_made_anew_on_each_call(compiled):
    function, x = compiled(lambda x: paddle.to_tensor([1.0]).add_(x)), paddle.ones([1])
    constant = compiled(lambda: paddle.to_tensor([1.0]))
    assert [function(x).add_(x).item() for _ in range(3)] == [3] * 3
    assert [constant().add_(x).item() for _ in range(3)] == [2] * 3


def test_mixed_precision_is_a_part_of_the_kind_of_call(compiled):
    def widen(name, operands):
        return [cast(x, np.dtype("float64")) if name == "exp" else x for x in operands]

    function, x = compiled(lambda x: x.exp()), paddle.ones([2])
    for amp in (None, None, widen, widen, None):
        with state.using(amp=amp):
            assert function(x).dtype == (paddle.float64 if amp else paddle.float32)

    @compiled
    def partly(x, scale):
        with state.using(amp=widen):
            y = x.exp()
        return y * scale

    for scale in (1, 1, 2):
        close(partly(x, scale), [math.e * scale] * 2)

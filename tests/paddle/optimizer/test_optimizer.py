"""Optimizers, against figures from real Paddle and against NumPy."""

import gc
import json
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import paddle
from paddle import nn, optimizer as opt
from paddle.regularizer import L2Decay, WeightDecayRegularizer
from training_runs import (
    OPTIMIZERS,
    RECORDED,
    flat,
    loss_at,
    parameter,
    parameters,
    run_optimizer,
    train,
)

FIGURES = json.loads(RECORDED.read_text())
#: Paddle rounds hyperparameters to float32.
CLOSE = {"rtol": 5e-5, "atol": 1e-5}
ONE_OF_EACH = [name for name in OPTIMIZERS if "-" not in name]


def stepped(optimizer, param, *grads):
    for grad in grads:
        param.grad = paddle.to_tensor(grad).astype(param.dtype)
        optimizer.step()
    return np.array(flat([param]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_steps_and_state_are_paddles(name, dtype):
    found, expected = run_optimizer(name, dtype), FIGURES[name]
    assert_allclose(found["trail"], expected["trail"], **CLOSE)
    assert list(found["shapes"].items()) == list(expected["shapes"].items())
    assert_allclose(found["state"], expected["state"], **CLOSE)


@pytest.mark.parametrize("has_stepped", [False, True])
@pytest.mark.parametrize("name", [*ONE_OF_EACH, "sgd-schedule", "adamw-groups"])
def test_training_goes_on_from_a_state(name, has_stepped):
    params, copies = parameters(), parameters()
    first, second = OPTIMIZERS[name](params), OPTIMIZERS[name](copies)
    train(first, params, range(3))
    train(second, copies, range(has_stepped))
    saved = first.state_dict()
    if has_stepped:
        saved = {key: x.numpy() if isinstance(x, paddle.Tensor) else x for key, x in saved.items()}
    second.set_state_dict(saved)
    assert len(second.state_dict()) == len(saved)
    for copy, param in zip(copies, params, strict=True):
        copy.set_value(param)
    train(first, params, range(2))
    assert_allclose(train(second, copies, range(3, 8)), FIGURES[name]["trail"][3:], **CLOSE)


@pytest.mark.parametrize("name", [*ONE_OF_EACH, "sgd-global-norm", "sgd-schedule"])
def test_a_compiled_step_is_the_same(name):
    params = parameters()
    optimizer = OPTIMIZERS[name](params)
    optimizer.step = paddle.jit.to_static(optimizer.step)
    assert_allclose(train(optimizer, params, range(8)), FIGURES[name]["trail"], **CLOSE)


@pytest.mark.parametrize("name", ["sgd-schedule", "adam"])
def test_a_whole_graph_follows_the_learning_rate(name):
    params = parameters()
    optimizer = OPTIMIZERS[name](params)

    @paddle.jit.to_static(full_graph=True)
    def step(number):
        grads = paddle.grad(loss_at(number, params), params)
        optimizer.apply_gradients(list(zip(params, grads, strict=True)))

    for number, expected in enumerate(FIGURES[name]["trail"]):
        step(number % 3)
        assert_allclose(flat(params), expected, **CLOSE)
        if name == "sgd-schedule":
            optimizer._learning_rate.step()
    if name == "adam":
        optimizer.set_lr(0)
        step(0)
        assert_allclose(flat(params), expected, **CLOSE)


def test_a_large_parameter_against_numpy():
    random = np.random.default_rng(0)
    weight, *grads = random.normal(size=(5, 300, 257))
    param = parameter("w", weight, "float32")
    optimizer = opt.AdamW(0.01, parameters=[param], weight_decay=0.1, lr_ratio=lambda param: 0.5)
    first = second = 0
    for count, grad in enumerate(grads, 1):
        first, second = 0.9 * first + 0.1 * grad, 0.999 * second + 0.001 * grad**2
        direction = first / (1 - 0.9**count) / (np.sqrt(second / (1 - 0.999**count)) + 1e-8)
        weight = weight - 0.005 * (direction + 0.1 * weight)
    assert_allclose(stepped(optimizer, param, *grads), weight.ravel(), atol=2e-6)


@pytest.mark.parametrize("shape", [(), (0, 2)])
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_scalars_and_empty_parameters(name, shape):
    param, vector = parameter("a", np.ones(shape)), parameter("a", [1.0])
    found = stepped(OPTIMIZERS[name]([param]), param, *[np.full(shape, 0.5)] * 2)
    expected = stepped(OPTIMIZERS[name]([vector]), vector, [0.5], [0.5])
    assert param.shape == list(shape)
    assert_array_equal(found, expected[: param.size])


def test_momentum_rescales_the_gradient_but_not_the_decay():
    param = parameter("w", [1.0])
    optimizer = opt.Momentum(0.1, 0.9, [param], weight_decay=0.5, rescale_grad=4.0)
    assert_allclose(stepped(optimizer, param, [0.25]), 1 - 0.1 * (1 + 0.5))


def test_hyperparameters_may_be_tensors():
    params, beta = parameters(), paddle.to_tensor(0.9, "float64")
    optimizer = opt.Adam(0.1, beta, paddle.to_tensor([0.999], "float64"), parameters=params)
    assert_allclose(train(optimizer, params, range(8)), FIGURES["adam"]["trail"], **CLOSE)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("kind", [opt.SGD, opt.Momentum, opt.Adam, opt.AdamW, opt.Lamb, opt.ASGD])
def test_master_weights_keep_small_steps(kind, dtype):
    narrow, wide = parameter("w", [1.0, -2.0], dtype), parameter("w", [1.0, -2.0], "float32")
    grads = [[0.5, -0.25]] * 30
    with paddle.utils.unique_name.guard():
        optimizer = kind(2e-4, parameters=[narrow], multi_precision=True)
        stepped(optimizer, narrow, *grads)
    stepped(kind(2e-4, parameters=[wide]), wide, *grads)
    saved = optimizer.state_dict()
    assert flat([saved["master_weights"]["w"]]) == flat([wide])
    assert flat([narrow]) == flat([wide.astype(dtype)]) != [1.0, -2.0]
    assert all(key.startswith("w_fp32_master_0_") for key in list(saved)[:-1])

    resumed = kind(2e-4, parameters=[narrow], multi_precision=True)
    resumed.set_state_dict(saved)
    for each in (optimizer, resumed):
        stepped(each, narrow, grads[0])
    assert flat(resumed._master_weights.values()) == flat(optimizer._master_weights.values())


@pytest.mark.parametrize(("is_low", "dtype"), [(False, paddle.float32), (True, paddle.float16)])
def test_the_dtype_of_moments(is_low, dtype):
    param = parameter("w", [1.0], "float16")
    optimizer = opt.AdamW(0.25, parameters=[param], weight_decay=0, use_lowprecision_moment=is_low)
    assert stepped(optimizer, param, [0.5]) == 0.75
    assert optimizer._get_accumulator("moment1", param).dtype == dtype


@pytest.mark.parametrize(
    ("sparse", "lazy", "moves"), [(True, True, False), (True, False, True), (False, True, True)]
)
def test_lazy_mode_leaves_unused_rows(sparse, lazy, moves):
    table = nn.Embedding(3, 2, sparse=sparse)
    optimizer = opt.Adam(0.1, parameters=table.parameters(), lazy_mode=lazy)
    for row in (0, 1):
        before = table.weight.numpy()
        table(paddle.to_tensor([row])).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    assert (table.weight.numpy() != before).all(axis=1).tolist() == [moves, True, False]


def test_minimize_chooses_parameters():
    a, b, c = params = [parameter(name, [1.0]) for name in "abc"]
    optimizer = opt.SGD(0.25, [{"params": [a], "learning_rate": 2.0}, {"params": [b, c]}])
    loss = (a + b + c).sum()
    assert optimizer.minimize(loss) == ([], [])
    loss.backward()
    _, pairs = optimizer.minimize(loss, no_grad_set={b})
    assert [param.name for param, _ in pairs] == ["a", "c"]
    optimizer.minimize(loss, parameters=[c])
    assert flat(params) == [0.5, 1.0, 0.5]


def test_frozen_and_unused_parameters_stay():
    params = frozen, _, used = parameters()
    optimizer = opt.AdamW(0.1, parameters=params)
    (frozen.sum() + used.sum()).backward()
    frozen.stop_gradient = True
    optimizer.step()
    assert flat(params)[:3] == [1.0, -2.0, 0.75]
    assert list(optimizer._accumulators["moment1"]) == ["c"]


def test_a_step_reaches_views_but_not_copies():
    param = parameter("w", [1.0, 2.0])
    view, copy = param.detach()[1:], param.clone()
    stepped(opt.SGD(0.5, [param]), param, [1.0, 1.0])
    assert flat([view, copy]) == [1.5, 1.0, 2.0]


def test_cleared_gradients_are_independent_zeros():
    a, b = params = [parameter(name, [1.0, 2.0]) for name in "ab"]
    optimizer = opt.SGD(0.1, params)
    (a * b).sum().backward()
    held = a.grad
    optimizer.clear_grad()
    assert flat([held]) == [0, 0] and held.is_contiguous()
    a.grad.reshape([2, 1])[0] = 5
    assert flat([b.grad]) == [0, 0]
    (a + b).sum().backward()
    assert flat([held, b.grad]) == [6, 1, 1, 1]
    optimizer.clear_grad()
    seed = paddle.ones([2], "float64")
    (a + b).backward(seed)
    a.grad.add_(seed)
    assert flat([a.grad, b.grad, seed]) == [2, 2, 1, 1, 1, 1]
    optimizer.zero_grad()
    assert a.grad is None


def test_setting_the_learning_rate():
    optimizer = opt.SGD(0.1, parameters())
    optimizer.set_lr(2)
    assert optimizer.get_lr() == 2.0
    optimizer.set_lr_scheduler(opt.lr.StepDecay(0.5, 1))
    assert optimizer.state_dict() == {"LR_Scheduler": {"last_epoch": 0, "last_lr": 0.5}}
    with pytest.raises(RuntimeError, match="scheduler"):
        optimizer.set_lr(0.1)
    with pytest.raises(AssertionError, match="LR_Scheduler"):
        optimizer.set_state_dict({})


def test_a_subclass_sees_clipped_and_regularized_gradients():
    seen = []

    class Spy(opt.SGD):
        def _append_optimize_op(self, block, param_and_grad):
            seen.extend(flat([param_and_grad[1], self._create_param_lr(param_and_grad)]))
            super()._append_optimize_op(block, param_and_grad)

    param = parameter("w", [2.0], learning_rate=0.5)
    optimizer = Spy(0.5, [param], L2Decay(0.25), nn.ClipGradByValue(1.0))
    assert stepped(optimizer, param, [9.0]) == 2 - 0.25 * 1.5
    assert seen == [1.5, 0.25]


def test_a_regularizer_of_ones_own():
    class Cubic(WeightDecayRegularizer):
        def __call__(self, param, grad, block):
            return param**3

    param = parameter("w", [2.0])
    assert stepped(opt.SGD(0.125, [param], Cubic()), param, [1.0]) == 2 - 9 / 8


def test_a_state_for_other_parameters_is_refused():
    a, b, c = parameters()
    first = opt.Momentum(0.1, parameters=[a, b])
    stepped(first, a, [[1.0, 1.0]])
    saved = first.state_dict()

    resumed = opt.Momentum(0.25, parameters=[a, b])
    resumed.set_state_dict(saved)
    assert stepped(resumed, b, [1.0]) == 0.5

    other = opt.Momentum(0.1, parameters=[c])
    other.set_state_dict(saved)
    with pytest.raises(AssertionError, match="c_velocity_0"):
        stepped(other, c, [1.0])
    with pytest.raises(ValueError, match=r"shape \[1, 2\]"):
        first.set_state_dict({"a_velocity_0": np.zeros(3)})
    assert flat([c, *first.state_dict().values()]) == [-1.5, 1.0, 1.0]


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda p: opt.SGD(0.1), AttributeError),
        (lambda p: opt.SGD(1, p), TypeError),
        (lambda p: opt.SGD(0.1, p[0]), TypeError),
        (lambda p: opt.SGD(0.1, [("name", p[0])]), TypeError),
        (lambda p: opt.SGD(0.1, [{"params": set(p)}]), TypeError),
        (lambda p: opt.SGD(0.1, [{"params": p}, {"params": p[0]}]), ValueError),
        (lambda p: opt.SGD(0.1, p, "0.1"), TypeError),
        (lambda p: opt.SGD(0.1, p, grad_clip=1.0), TypeError),
        (lambda p: opt.SGD(0.1, p).apply_gradients([(p[0], p[1])]), ValueError),
        (lambda p: opt.Optimizer(0.1, p).apply_gradients([(p[1], p[1])]), NotImplementedError),
        (lambda p: opt.Adam(0.1, 1.0, parameters=p), ValueError),
        (lambda p: opt.AdamW(0.1, parameters=p, weight_decay=L2Decay(0.1)), TypeError),
        (lambda p: opt.RMSProp(0.1, -1, parameters=p), ValueError),
        (lambda p: opt.Rprop(100.0, parameters=p), ValueError),
        (lambda p: opt.ASGD(0.1, 0, p), ValueError),
    ],
)
def test_bad_arguments(make, error):
    with pytest.raises(error, match=r"must|more than one"):
        make(parameters())


def test_memory_stays_flat_over_ten_thousand_steps():
    model, x = nn.Linear(2, 1), paddle.to_tensor([[1.0, 2.0], [3.0, -1.0]])
    schedule = opt.lr.ExponentialDecay(0.01, 0.9999)
    optimizer = opt.Momentum(schedule, parameters=model.parameters())

    def blocks_after(count):
        for _ in range(count):
            error = model(x) - 1
            (error * error).sum().backward()
            optimizer.step()
            optimizer.clear_grad()
            schedule.step()
        return sys.getallocatedblocks()

    # With the collector off, a reference cycle in a step counts as a leak.
    gc.disable()
    try:
        settled = blocks_after(1000)
        assert blocks_after(9000) - settled < 500
    finally:
        gc.enable()
    assert_allclose(model(x).numpy(), 1, atol=1e-4)

"""A whole step of training, with its backward pass and its optimizer, as one graph."""

import copy
import tracemalloc

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from oarlock.runtime import buffers
from paddle import nn, optimizer

OPTIMIZERS = {
    "sgd": lambda **given: optimizer.SGD(0.1, **given),
    "momentum": lambda **given: optimizer.Momentum(
        0.05, weight_decay=0.01, grad_clip=nn.ClipGradByNorm(0.3), **given
    ),
    "adamw": lambda **given: optimizer.AdamW(
        0.01, epsilon=1e-4, grad_clip=nn.ClipGradByGlobalNorm(0.5), **given
    ),
    "scheduled": lambda **given: optimizer.RMSProp(
        optimizer.lr.StepDecay(0.01, 2, 0.3), epsilon=1e-3, **given
    ),
}


def network():
    layers = (
        nn.Conv2D(3, 8, 3, bias_attr=False),
        nn.BatchNorm2D(8),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(128, 5),
    )
    net = nn.Sequential(*layers)
    net.unused, net[1].bias.stop_gradient = net.create_parameter([3]), True
    return net


def usual(net, opt, x, y):
    loss = F.cross_entropy(net(x), y)
    loss.backward()
    opt.step()
    opt.clear_grad()
    return loss


def cleared_first(net, opt, x, y):
    opt.clear_grad()
    loss = F.cross_entropy(net(x), y)
    loss.backward()
    opt.step()
    return loss


def dropped(net, opt, x, y):
    loss = F.cross_entropy(net(x), y)
    loss.backward()
    opt.minimize(loss)
    opt.zero_grad()
    return loss


def never_cleared(net, opt, x, y):
    F.cross_entropy(net(x), y).backward()
    opt.step()
    return net[4].bias.grad.sum()


def in_two_halves(net, opt, x, y):
    F.cross_entropy(net(x[:3]), y[:3]).backward()
    net[4].weight.grad = net[4].weight.grad * 0.5
    F.cross_entropy(net(x[3:]), y[3:]).backward()
    norm = nn.utils.clip_grad_norm_(net.parameters(), 1.0)
    opt.step()
    net.clear_gradients()
    return norm


def state_after(net, make_optimizer, step, compile, steps=5):
    """All that the steps give or change. The step that was run is last."""
    net, random, found = copy.deepcopy(net), np.random.default_rng(0), []
    opt = make_optimizer(parameters=net.parameters())
    run = compile(lambda x, y: step(net, opt, x, y))
    for _ in range(steps):
        batch = random.normal(size=(6, 3, 6, 6)).astype("f"), random.integers(0, 5, 6)
        found.append(run(*map(paddle.to_tensor, batch)).numpy())
        if isinstance(opt._learning_rate, optimizer.lr.LRScheduler):
            opt._learning_rate.step()
    found += [x.numpy() for x in net.state_dict().values()]
    return [*found, *(p.gradient() for p in net.parameters()), run]


def whole(function):
    return paddle.jit.to_static(function, full_graph=True)


def assert_alike(found, wanted):
    assert [x is None for x in found] == [x is None for x in wanted]
    for a, b in zip(found, wanted, strict=True):
        if a is not None:
            np.testing.assert_allclose(a, b, 2e-4, 2e-5)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_the_usual_step_is_one_plan_that_is_compiled_once(name):
    net = network()
    *found, step = state_after(net, OPTIMIZERS[name], usual, whole)
    assert_alike(found, state_after(net, OPTIMIZERS[name], usual, lambda f: f)[:-1])
    report = paddle.jit.explain(step, paddle.randn([6, 3, 6, 6]), paddle.zeros([6], "int64"))
    assert (len(report.forward), report.backward, report.recompiles) == (1, [], [])


@pytest.mark.parametrize("step", [cleared_first, dropped, never_cleared, in_two_halves])
def test_other_ways_with_gradients(step):
    net = network()
    found, wanted = (
        state_after(net, OPTIMIZERS["sgd"], step, way)[:-1] for way in (whole, lambda f: f)
    )
    assert_alike(found, wanted)


def test_gradients_from_before_the_call_count_and_stay_the_same_tensors():
    weight = nn.Parameter(paddle.ones([3]))
    opt = optimizer.SGD(1.0, [weight])

    @whole
    def finish(x):
        (weight * x).sum().backward()
        opt.step()
        opt.clear_grad()

    finish(paddle.full([3], 2.0))
    (weight * 5).sum().backward()
    held = weight.grad
    finish(paddle.full([3], 2.0))
    finish(paddle.full([3], 2.0))
    assert (weight.tolist(), held.tolist()) == ([-10] * 3, [0] * 3)


def test_the_rate_may_be_set_or_scheduled_anew():
    weight = nn.Parameter(paddle.zeros([1]))
    opt = optimizer.SGD(1.0, [weight])

    @whole
    def step():
        weight.sum().backward()
        opt.step()
        opt.clear_grad()

    step()
    opt.set_lr(10.0)
    step()
    opt.set_lr_scheduler(optimizer.lr.StepDecay(100.0, 5))
    step()
    assert weight.item() == -111


def test_a_schedule_stepped_inside_is_refused():
    schedule = optimizer.lr.StepDecay(1.0, 1)
    with pytest.raises(RuntimeError, match="Do it outside"):
        whole(lambda x: schedule.step() or x + 1)(paddle.ones([1]))
    assert schedule.last_epoch == 0


def test_a_gradient_that_goes_through_a_hook_is_refused():
    weight = nn.Parameter(paddle.ones([1]))
    read = whole(lambda x: (weight * x).sum().backward() or weight.grad + 0)
    assert read(paddle.ones([1])).item() == 1
    weight.register_hook(lambda grad: grad * 2)
    with pytest.raises(RuntimeError, match="grad of a tensor from outside"):
        read(paddle.ones([1]))


def test_a_gradient_that_also_comes_by_way_of_an_argument_is_whole():
    weight = nn.Parameter(paddle.ones([1]))
    read = whole(lambda x: (weight * x).sum().backward() or weight.grad + 0)
    with pytest.warns(UserWarning, match="without compiling"):
        assert read(weight * 3).item() == 6


def test_a_deep_step_recomputes_what_is_cheap_and_gives_the_same(monkeypatch):
    def block():
        return nn.Sequential(nn.Conv2D(16, 16, 1, bias_attr=False), nn.BatchNorm2D(16), nn.GELU())

    blocks, x = 24, paddle.randn([8, 16, 32, 32])
    nets = [nn.Sequential(*(block() for _ in range(blocks)))]
    nets.append(copy.deepcopy(nets[0]))

    def gradients(number):
        loss = nets[number](x).sin().mean()
        return paddle.grad(loss, [p for p in nets[number].parameters() if p.trainable])

    compiled = whole(gradients)
    for found, wanted in zip(compiled(0), gradients(1), strict=True):
        np.testing.assert_allclose(
            found.numpy(), wanted.numpy(), 0, 2e-3 * wanted.abs().max().item()
        )
    monkeypatch.setattr(buffers.pool, "_idle", {})
    tracemalloc.start()
    compiled(0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Each block keeps its convolution's result, and not those of its norm or its activation.
    assert blocks < peak / (4 * x.size) < 1.75 * blocks


def test_repeated_layers_share_their_kernels():
    def kernels_of(layers):
        model = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 2, 64, dropout=0.0), layers)
        opt = optimizer.AdamW(parameters=model.parameters())

        def step(x):
            model(x).mean().backward()
            opt.step()
            opt.clear_grad()

        routines = (
            paddle.jit.explain(whole(step), paddle.randn([2, 20, 32])).forward[0].stage("loops")
        )
        return routines.split("\n\n")

    few, many = kernels_of(4), kernels_of(8)
    assert len(many) > 1.8 * len(few) and len(set(many)) == len(set(few))


def test_a_rate_set_inside_is_refused_and_one_read_inside_is_the_present_one():
    opt, x = optimizer.SGD(1.0, [nn.Parameter(paddle.ones([1]))]), paddle.ones([1])
    with pytest.raises(RuntimeError, match="set_lr would not happen"):
        whole(lambda x: opt.set_lr(2.0) or x + 1)(x)
    scaled = whole(lambda x: x * opt.get_lr())
    assert scaled(x).item() == 1
    opt.set_lr(3.0)
    assert scaled(x).item() == 3


def test_a_schedule_may_be_made_inside():
    assert whole(lambda x: x * optimizer.lr.StepDecay(2.0, 1)())(paddle.ones([1])).item() == 2


def test_new_parameters_and_new_factors_on_the_rate_count():
    first, second = (nn.Parameter(paddle.zeros([1])) for _ in range(2))
    opt = optimizer.SGD(1.0, [{"params": [first]}])

    @whole
    def step():
        (first + second).sum().backward()
        opt.step()
        first.clear_grad()
        second.clear_grad()

    step()
    opt._add_param_group({"params": [second]})
    step()
    first.optimize_attr["learning_rate"] = 0.0
    step()
    assert (first.item(), second.item()) == (-2, -2)


def test_one_gradient_left_to_two_leaves_is_refused():
    first, second = (nn.Parameter(paddle.zeros([1])) for _ in range(2))

    def tie():
        first.sum().backward()
        second.grad = first.grad

    with pytest.raises(RuntimeError, match="one and the same grad"):
        whole(tie)()

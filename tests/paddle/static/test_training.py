"""Gradients and optimizers in programs, against eager code."""

import copy

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle import nn, optimizer, static
from static_programs import fresh_programs, run, start

X = np.array([1.0, 2.0], "float32")


def watched(name="x", shape=(2,)):
    x = static.data(name, shape)
    x.stop_gradient = False
    return x


def test_derivatives_of_three_orders(main):
    x = watched()
    derivatives = [x**4]
    for _ in range(3):
        derivatives += static.gradients(derivatives[-1], x)
    assert run(derivatives[1:], x=X) == [[4, 32], [12, 48], [24, 48]]


def test_what_has_no_gradient(main):
    x, fixed, unused = watched(), static.data("fixed", [2]), watched("unused")
    assert static.gradients(x * fixed, [fixed, unused]) == [None, None]
    assert static.gradients(x.detach() * 2, x) == [None]
    assert static.gradients(x.argmax().astype("float32"), x) == [None]
    with paddle.no_grad():
        y = x * 2
    assert static.gradients(y, x) == [None]


def test_stop_gradient_counts_as_it_is_when_gradients_are_asked_for(main):
    x = static.data("x", [2])
    middle = x * 3
    y = middle * x
    x.stop_gradient = False
    whole = static.gradients(y, [x, middle])
    left_out = static.gradients(y, x, no_grad_set={middle.name})
    middle.stop_gradient = True
    stopped = static.gradients(y, x, target_gradients=x)
    assert run(whole + left_out + stopped, x=X) == [[6, 12], [1, 2], [3, 6], [3, 12]]


def test_a_gradient_uses_the_value_that_the_op_saw(main):
    x, factor = watched(), paddle.full([2], 2.0)
    y = x * factor
    factor[0] = 100
    z = y * 1
    z[1] = x[0] * 5
    assert run(static.gradients(z, x), x=X) == [[7, 0]]


def constant_linear():
    return nn.Linear(2, 1, nn.initializer.Constant(1), bias_attr=False)


def test_two_optimizers_share_a_forward_pass(main):
    layer = constant_linear()
    y = layer(static.data("x", [2])).sum()
    optimizer.SGD(0.5).minimize(y * y)
    optimizer.SGD(0.25).minimize(y)
    start()
    assert run([layer.weight.flatten()], x=X) == [(1 - 0.5 * 6 * X - 0.25 * X).tolist()]


def untaped(change):
    return paddle.no_grad()(change)


@pytest.mark.parametrize(
    "triple",
    [
        lambda x: paddle.assign(x * 3, x),
        lambda x: x.scale_(3),
        lambda x: x.__setitem__(slice(None), x * 3),
        lambda x: static.nn.cond(x.sum() > 0, lambda: paddle.assign(x * 3, x), lambda: x),
        untaped(lambda x: paddle.assign(x * 3, x)),
        untaped(lambda x: x.scale_(3)),
    ],
)
@pytest.mark.parametrize("reads_a_value", [False, True], ids=["whole", "segments"])
def test_a_gradient_sums_over_the_values_that_a_variable_has_held(main, triple, reads_a_value):
    x = watched()
    before = x * x
    triple(x)
    if reads_a_value:
        static.py_func(lambda value: value, before, main.global_block().create_var(shape=[2]))
    after = x * x
    triple(x)
    found = [static.gradients(y, x)[0] for y in (before, after, before + after)]
    assert run(found, x=X) == [[2, 4], [6, 12], [8, 16]]


def test_a_barrier_holds_after_it_is_overwritten(main):
    x = watched()
    middle = x * 3
    y = middle * x
    paddle.assign(x * 5, middle)
    assert run(static.gradients(y, x, no_grad_set={middle}), x=X) == [[3, 6]]


def test_an_embedding_that_renormalizes_itself(main):
    table = nn.Embedding(3, 1, max_norm=0.5, weight_attr=nn.initializer.Constant(1))
    ids = static.data("ids", [-1], "int64")
    found = static.gradients(table(ids).sum() + 2 * table(ids).sum(), table.weight)
    start()
    assert run(found, ids=np.array([0, 1, 1])) == [[[3], [6], [0]]]


def test_a_variable_that_has_changed_its_type_since_the_targets_used_it(main):
    middle = watched() * 2
    y = middle.sum()
    paddle.assign(paddle.zeros([3]), middle)
    with pytest.raises(ValueError, match=r"as float32\[2\], but it has since become float32\[3\]"):
        run(static.gradients(y, middle), x=X)


def test_append_backward_names_gradients(main):
    weight = paddle.create_parameter(
        [2], "float32", "w", default_initializer=nn.initializer.Constant(3)
    )
    paddle.create_parameter([2], "float32", "unused")
    ((parameter, grad),) = static.append_backward((watched() * weight).sum())
    start()
    assert (parameter.name, grad.name) == ("w", "w@GRAD")
    assert run([grad, "x@GRAD"], x=X) == [[1, 2], [3, 3]]


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv2D(1, 4, 3, bias_attr=False), nn.BatchNorm2D(4), nn.ReLU(), nn.MaxPool2D(2)),
            nn.Dropout(0.2),
        )
        self.mixer = nn.TransformerEncoderLayer(4, 2, 8)
        self.memory, self.head = nn.GRU(4, 5), nn.Linear(5, 3)

    def forward(self, x):
        tokens = self.mixer(self.features(x).flatten(2).transpose([0, 2, 1]))
        return self.head(self.memory(tokens)[0][:, -1])


def batches(sizes, features):
    rng = np.random.default_rng(0)
    return [
        (rng.normal(size=(n, *features)).astype("float32"), rng.integers(0, 3, n)) for n in sizes
    ]


def eager_losses(make_net, make_optimizer, data):
    paddle.seed(3)
    net, losses = make_net(), []
    trainer, schedule = make_optimizer(net.parameters())
    for x, labels in data:
        loss = F.cross_entropy(net(paddle.to_tensor(x)), paddle.to_tensor(labels))
        loss.backward()
        trainer.step()
        trainer.clear_grad()
        schedule.step()
        losses.append(loss.item())
    return losses, net.eval()(paddle.to_tensor(data[0][0])).numpy()


def static_losses(make_net, make_optimizer, data):
    with fresh_programs() as (main, _):
        logits = make_net()(static.data("x", [-1, *data[0][0].shape[1:]]))
        loss = F.cross_entropy(logits, static.data("labels", [-1], "int64"))
        trainer, schedule = make_optimizer(None)
        trainer.minimize(loss)
        testing, losses = main.clone(for_test=True), []
        paddle.seed(3)
        start()
        for x, labels in data:
            losses += run([loss], x=x, labels=labels)
            schedule.step()
        first, again = (run([logits], testing, x=data[0][0], labels=data[0][1]) for _ in range(2))
        assert first == again
        return losses, first[0]


def with_schedule(kind, **options):
    def make(parameters):
        schedule = optimizer.lr.StepDecay(0.05, 2, 0.5)
        return kind(learning_rate=schedule, parameters=parameters, **options), schedule

    return make


def test_a_network_trains_as_its_eager_twin():
    make = with_schedule(
        optimizer.Momentum, grad_clip=nn.ClipGradByGlobalNorm(1.0), weight_decay=0.01
    )
    arguments = Net, make, batches([8, 8, 8, 5, 8, 6], [1, 6, 6])
    for found, wanted in zip(static_losses(*arguments), eager_losses(*arguments), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "kind",
    [
        "SGD",
        "Adam",
        "AdamW",
        "Adamax",
        "Adagrad",
        "Adadelta",
        "RMSProp",
        "Lamb",
        "NAdam",
        "RAdam",
        "Rprop",
        "ASGD",
    ],
)
def test_each_optimizer(kind):
    def make_net():
        return nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 3))

    arguments = make_net, with_schedule(getattr(optimizer, kind)), batches([8] * 5, [4])
    for found, wanted in zip(static_losses(*arguments), eager_losses(*arguments), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5)


def test_the_startup_program_resets_the_optimizer(main):
    loss = static.nn.fc(static.data("x", [1, 2]), 1).square().sum()
    optimizer.Adam(0.1).minimize(loss)
    runs = []
    for _ in range(2):
        paddle.seed(1)
        start()
        runs.append([run([loss], x=X[None]) for _ in range(3)])
    assert runs[0] == runs[1]
    assert len(main.state_dict("opt")) == 8


def test_master_weights(main):
    weight = paddle.create_parameter([1], "float16", default_initializer=nn.initializer.Constant(1))
    optimizer.SGD(1e-4, multi_precision=True).minimize(weight.sum())
    start()
    assert [run([weight]) for _ in range(10)][-1] == [[np.float16(0.999)]]


def test_a_moving_average_of_parameters(main):
    weight = paddle.create_parameter([1], "float32", is_bias=True)
    optimizer.SGD(1.0).minimize(-weight.sum())
    average, executor = static.ExponentialMovingAverage(0.5), static.Executor()
    average.update()
    testing = main.clone(for_test=True)
    start()
    assert run([weight]) + run([weight]) == [[1], [2]]
    with average.apply(executor):
        assert run([weight], testing) == [[pytest.approx((0.25 * 1 + 0.5 * 2) / 0.75)]]
    assert run([weight], testing) == [[2]]


def test_append_backward_covers_persistable_variables_but_minimize_does_not(main):
    weight = paddle.create_parameter([2], "float32", "w", is_bias=True)
    free, fixed = (static.create_global_var([2], 3, "float32", True, name=x) for x in "ab")
    free.stop_gradient = False
    loss = ((weight + watched()) * free * fixed).sum()
    pairs = static.append_backward(loss)
    assert [x.name for x, _ in optimizer.SGD(1.0).minimize(loss)[1]] == ["w"]
    start()
    assert [x.name for x, _ in pairs] == ["w", "a"]
    assert run([grad for _, grad in pairs], x=X) == [[9, 9], [3, 6]]


def test_a_scheduler_comes_too_late_after_minimize(main):
    trainer = optimizer.SGD(1.0)
    trainer.set_lr_scheduler(optimizer.lr.StepDecay(0.5, 1))
    weight = paddle.create_parameter([1], "float32", is_bias=True)
    trainer.minimize(weight.sum())
    start()
    assert run([weight]) == [[-0.5]]
    with pytest.raises(AssertionError, match="before minimize"):
        trainer.set_lr_scheduler(optimizer.lr.StepDecay(0.1, 1))


@pytest.mark.parametrize("reparameterize", [nn.utils.weight_norm, nn.utils.spectral_norm])
def test_a_reparameterized_layer_trains_as_its_eager_twin(reparameterize):
    def make_net():
        return reparameterize(nn.Linear(4, 3))

    arguments = make_net, with_schedule(optimizer.SGD), batches([8] * 4, [4])
    for found, wanted in zip(static_losses(*arguments), eager_losses(*arguments), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5)


def test_weight_norm_cannot_be_removed(main):
    with pytest.raises(NotImplementedError, match="static mode"):
        nn.utils.remove_weight_norm(nn.utils.weight_norm(nn.Linear(2, 1)))


@pytest.mark.parametrize(
    ("dtype", "change"),
    [
        ("float64", lambda layer: layer.to(dtype="float64")),
        ("float64", lambda layer: copy.deepcopy(layer.double())),
        ("float16", lambda layer: paddle.amp.decorate(layer, level="O2")),
    ],
)
def test_a_layer_trains_after_it_changes_its_dtype(main, dtype, change):
    layer = change(constant_linear())
    loss = layer(static.data("x", [2], dtype)).sum()
    optimizer.SGD(0.125).minimize(loss)
    for _ in range(2):
        start()
        assert [run([loss], x=X.astype(dtype)) for _ in range(3)] == [[3], [2.375], [1.75]]
    assert np.array(layer.weight.get_value()).dtype == dtype


def test_a_layer_in_use_cannot_change_its_dtype(main):
    layer = constant_linear()
    layer(static.data("x", [2]))
    with pytest.raises(NotImplementedError, match="already uses it as float32"):
        layer.to(dtype="float64")


@pytest.mark.parametrize(
    "build",
    [
        lambda x, training: F.dropout(x, 0.5, training=training),
        lambda x, training: F.alpha_dropout(x, 0.5, training=training),
        lambda x, training: F.rrelu(x, training=training),
        lambda x, training: nn.BatchNorm2D(2).train(training)(x),
        lambda x, training: F.scaled_dot_product_attention(x, x, x, None, 0.5, training=training),
    ],
)
def test_a_clone_for_testing_acts_as_evaluation_does(main, build):
    x, value = static.data("x", [2] * 4), np.linspace(-2, 2, 16, dtype="float32").reshape([2] * 4)
    fetches = [build(x, True), build(x, False)]
    start()
    switched, evaluated = run(fetches, main.clone(for_test=True), x=value)
    assert switched == evaluated != run(fetches, x=value)[0]

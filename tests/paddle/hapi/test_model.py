"""`paddle.Model`. The figures are those of Paddle 3.3.1 for the same calls."""

import numpy as np
import pytest

import jobs
import paddle
import paddle.nn.functional as F
from models_to_fit import DATA, Fields, Recorder, X, Y, linear, prepared
from paddle import nn
from paddle.metric import Accuracy
from paddle.static import InputSpec


def close(expected):
    return pytest.approx(expected, abs=1e-5)


class Stream(paddle.io.IterableDataset):
    def __iter__(self):
        return zip(X, Y, strict=True)


class Pair(nn.Layer):
    def __init__(self):
        super().__init__()
        self.inner = linear()

    def forward(self, x, shift=None):
        y = self.inner(x if shift is None else x + shift)
        return y, y.sum(-1)


def test_fit_calls_back_in_order_with_the_logs():
    seen = Recorder()
    options = {"eval_freq": 2, "shuffle": False, "verbose": 0, "callbacks": seen}
    assert prepared(Accuracy((1, 2))).fit(DATA, DATA, 4, 2, **options) is None
    training = ["epoch_begin", *["train_batch_begin", "train_batch_end"] * 3, "epoch_end"]
    evaluation = ["eval_begin", *["eval_batch_begin", "eval_batch_end"] * 3, "eval_end"]
    order = ["train_begin", *training, *evaluation, *training, "train_end"]
    assert [name for name, _ in seen.calls] == order
    names = ["loss", "acc_top1", "acc_top2"]
    assert seen.params == {"batch_size": None, "epochs": 2, "steps": 3, "verbose": 0} | {
        "metrics": names
    }
    assert seen.logs("eval_begin") == [{"steps": 3, "metrics": names}]
    assert seen.losses() == close([1.039991, 0.925270, 1.043256, 1.024688, 0.897607, 0.967553])
    assert seen.logs("eval_end") == [
        {"loss": close([0.964351]), "acc_top1": 0.5, "acc_top2": 0.7, "step": 2, "batch_size": 2}
    ]


@pytest.mark.parametrize("data", [DATA, Stream()], ids=["indexed", "stream"])
def test_gradients_add_up_until_the_last_batch_and_num_iters_ends_the_run(data):
    seen, options = Recorder(), {"accumulate_grad_batches": 2, "num_iters": 4}
    prepared().fit(data, None, 4, 3, verbose=0, shuffle=False, callbacks=seen, **options)
    assert seen.losses() == close([1.039991, 0.898506, 1.044447, 1.020569])


def test_num_iters_overrides_epochs_and_does_not_count_evaluations():
    seen = Recorder()
    prepared().fit(DATA, DATA, [4, 10], verbose=0, callbacks=seen, num_iters=7)
    assert (len(seen.losses()), len(seen.logs("eval_batch_end"))) == (7, 3)


def test_evaluate():
    model = prepared(Accuracy())
    assert model.evaluate(DATA, 6, verbose=0) == {"loss": close([0.976707]), "acc": 0.5}
    assert model.evaluate(DATA, 2, verbose=0, num_iters=2)["loss"] == close([1.306743])
    assert model.evaluate([(X, Y)], verbose=0)["loss"] == close([0.984558])
    model.prepare(metrics=Accuracy())
    assert model.evaluate(paddle.io.DataLoader(DATA, batch_size=6), verbose=0) == {"acc": 0.5}


def test_what_a_batch_returns():
    loss = close([0.984558])
    assert prepared().train_batch([X], [Y]) == loss
    assert prepared(Accuracy()).train_batch(X, Y) == (loss, [0.5])
    assert prepared([Accuracy((1, 2)), Accuracy()]).eval_batch(X, Y) == (loss, [[0.5, 0.7], 0.5])
    two = prepared(loss=lambda out, y: [F.cross_entropy(out, y), (out * out).mean()])
    assert two.evaluate(DATA, 5, verbose=0) == {"loss": close([0.943366, 2.359113])}


def test_several_inputs_outputs_and_losses():
    def loss(y, total, label):
        return F.cross_entropy(y, label), total.square().mean()

    model, twin = prepared(loss=loss, network=Pair()), Pair()
    model.fit(Fields(X, X, Y), batch_size=10, verbose=0)
    sum(loss(*twin(paddle.to_tensor(2 * X)), paddle.to_tensor(Y))).backward()
    weight = twin.inner.weight
    np.testing.assert_allclose(model.parameters()[0], weight - 0.1 * weight.grad, atol=1e-5)


def test_predict():
    expected = X @ linear().weight.numpy()
    model = paddle.Model(Pair(), {"x": InputSpec([None, 4])})
    outputs, totals = model.predict(DATA, 6, verbose=0)
    assert [x.shape for x in outputs + totals] == [(6, 3), (4, 3), (6,), (4,)]
    outputs, totals = model.predict(DATA, 6, stack_outputs=True, verbose=0)
    np.testing.assert_allclose(outputs, expected, atol=1e-6)
    np.testing.assert_allclose(totals, expected.sum(1), atol=1e-5)
    np.testing.assert_allclose(model.predict_batch(X)[0], expected, atol=1e-6)


def test_nested_outputs_are_stacked_field_by_field():
    class Nested(nn.Layer):
        def forward(self, x):
            return {"same": x, "more": [x[:, 0], None]}

    (found,) = paddle.Model(Nested()).predict(DATA, 6, stack_outputs=True, verbose=0)
    np.testing.assert_equal(found, {"same": X, "more": [X[:, 0], None]})


def test_an_optional_argument_leaves_the_label_to_the_loss():
    class Masked(Pair):
        def forward(self, x, mask=None):
            return super().forward(x, mask)[0]

    assert prepared(network=Masked()).evaluate(DATA, 10, verbose=0)["loss"] == close([0.984558])


@pytest.mark.parametrize(
    "configs", [{"level": "O1", "init_loss_scaling": 8.0}, {"level": "O2", "dtype": "bfloat16"}]
)
def test_mixed_precision(configs, tmp_path):
    model, plain = prepared(amp_configs=configs), prepared()
    found, expected = ([x.train_batch(X, Y)[0] for _ in range(3)] for x in (model, plain))
    assert found != expected
    np.testing.assert_allclose(found, expected, atol=0.01)
    np.testing.assert_allclose(model.predict_batch(X), plain.predict_batch(X), atol=0.05)
    model.save(tmp_path / "a")
    other = prepared(amp_configs=configs | {"init_loss_scaling": 2.0})
    other.load(tmp_path / "a")
    assert other._scaler.state_dict()["scale"] == model._scaler.state_dict()["scale"]


def test_a_new_model_goes_on_from_a_checkpoint(tmp_path):
    model, other, afresh = (prepared(optimizer=paddle.optimizer.Adam) for _ in range(3))
    model.train_batch(X, Y)
    model.save(tmp_path / "a")
    other.load(tmp_path / "a.pdparams")
    afresh.load(tmp_path / "a", reset_optimizer=True)
    losses = [[x.train_batch(X[:5], Y[:5]) for _ in "12"] for x in (model, other, afresh)]
    assert losses[0] == losses[1] != losses[2]
    assert losses[0][0] == losses[2][0]


def test_weights_that_do_not_fit(tmp_path):
    paddle.Model(nn.Sequential(linear(), nn.Linear(3, 5))).save(tmp_path / "a")
    model = paddle.Model(nn.Sequential(nn.Linear(4, 3), nn.Linear(3, 2, bias_attr=False)))
    before = [x.tolist() for x in model.parameters()]
    with pytest.raises(ValueError, match=r"1.weight has the shape \[3, 5\]"):
        model.load(tmp_path / "a")
    assert [x.tolist() for x in model.parameters()] == before
    with pytest.warns(UserWarning, match="Skip loading for 1.weight"):
        model.load(tmp_path / "a", skip_mismatch=True)
    assert [x.tolist() for x in model.parameters()] == [linear().weight.tolist(), *before[1:]]
    with pytest.raises(FileNotFoundError, match=r"b\.pdparams"):
        model.load(tmp_path / "b")


def test_saving_for_inference(tmp_path):
    model = paddle.Model(nn.Sequential(linear(), nn.Dropout(), nn.Flatten()))
    with pytest.raises(RuntimeError, match="needs the shapes"):
        model.save(tmp_path / "a", training=False)
    (expected,) = model.predict_batch(X)
    model.network.train()
    with pytest.warns(UserWarning, match="first batch"):
        model.save(tmp_path / "a", training=False)
    assert sorted(x.name for x in tmp_path.iterdir()) == ["a.json", "a.pdiparams"]
    found = paddle.jit.load(str(tmp_path / "a"))(paddle.to_tensor(X[:3]))
    np.testing.assert_allclose(found, expected[:3], atol=1e-6)


def test_static_mode_gives_the_same(tmp_path):
    def run():
        weight = nn.initializer.Assign(np.linspace(-1, 1, 12, dtype="float32").reshape(4, 3))
        network = nn.Sequential(nn.Linear(4, 3, weight), nn.BatchNorm1D(3))
        listed = network.parameters() if paddle.in_dynamic_mode() else None
        optimizer = paddle.optimizer.Momentum(0.1, parameters=listed)
        model = paddle.Model(network, InputSpec([None, 4], name="x"), InputSpec([None, 1], "int64"))
        model.prepare(optimizer, nn.CrossEntropyLoss(paddle.arange(1.0, 4.0)), Accuracy())
        model.fit(paddle.io.DataLoader(DATA, batch_size=10), epochs=2, verbose=0)
        model.save(tmp_path / "a")
        model.load(tmp_path / "a")
        model.save(tmp_path / "b", training=False)
        return model.evaluate(DATA, 10, verbose=0)

    expected = run()
    paddle.enable_static()
    try:
        with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
            assert run() == expected
            assert not paddle.in_dynamic_mode()
    finally:
        paddle.disable_static()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: paddle.Model(len), TypeError, "must be a Layer"),
        (lambda: paddle.Model(linear(), [3]), AssertionError, "InputSpecs"),
        (lambda: paddle.Model(linear()).fit(DATA, verbose=0), AssertionError, "call prepare"),
        (lambda: prepared(loss=3), TypeError, "loss must be"),
        (lambda: prepared(3), AssertionError, "must be a Metric"),
        (lambda: prepared(amp_configs="O3"), ValueError, "O3"),
        (lambda: prepared(amp_configs={"x": 1}), ValueError, "no option 'x'"),
        (lambda: prepared().fit(), AssertionError, "train_data"),
        (lambda: prepared().fit(X, Y), TypeError, "TensorDataset"),
        (lambda: prepared().fit(DATA, num_iters=0), AssertionError, "num_iters"),
        (lambda: prepared().fit(DATA, callbacks=[Recorder]), TypeError, "instance"),
        (lambda: prepared().fit(iter([(X, Y)]), epochs=2), ValueError, "epoch 2"),
        (lambda: prepared().evaluate([]), ValueError, "no batch"),
        (lambda: prepared().save("folder/"), ValueError, "a name for the files"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_two_ranks(tmp_path):
    jobs.check(tmp_path, 2, "fitting")
    assert (tmp_path / "log/workerlog.1").read_text() == "checked\n"

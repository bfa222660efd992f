"""The callbacks. The sequences of decisions and of calls are those of Paddle 3.3.1."""

import io
import re
import sys
from unittest import mock

import pytest

import paddle
from models_to_fit import DATA, Recorder, prepared
from paddle import callbacks
from paddle.metric import Accuracy
from paddle.optimizer import lr


def driven(callback, values, key="loss", **options):
    """Whether training stops, and the learning rate, after each of some evaluations."""
    model, found = prepared(**options), []
    callback.set_model(model)
    callback.on_train_begin()
    for value in values:
        callback.on_eval_end({key: [value]})
        found.append((model.stop_training, model._optimizer.get_lr()))
    return [list(column) for column in zip(*found, strict=True)]


def test_lines(capsys):
    prepared(Accuracy()).fit(DATA, DATA, [4, 10], log_freq=2, shuffle=False)
    assert re.sub(r" - \d+[mu]?s/step", "", capsys.readouterr().out).splitlines()[1:] == [
        "Epoch 1/1",
        "step 2/3 - loss: 0.9253 - acc: 0.3750",
        "step 3/3 - loss: 1.0433 - acc: 0.4000",
        "Eval begin...",
        "step 1/1 - loss: 0.9512 - acc: 0.5000",
        "Eval samples: 10",
    ]


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_bar_is_drawn_only_where_it_can_be_redrawn(is_terminal, monkeypatch):
    monkeypatch.setattr(sys, "stdout", out := io.StringIO())
    out.isatty = lambda: is_terminal
    prepared().evaluate(DATA, 6, log_freq=1, verbose=1)
    assert ("\r" in out.getvalue()) == is_terminal
    assert re.findall(r"step \d/2 - loss: [\d.]+", out.getvalue()) == ["step 2/2 - loss: 0.9767"]


def test_verbose_zero_is_silent(capsys):
    prepared().fit(DATA, DATA, 10, verbose=0)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("optimizer", "suffixes"), [("SGD", ["pdparams"]), ("Adam", ["pdopt", "pdparams"])]
)
def test_checkpoints(optimizer, suffixes, tmp_path):
    model = prepared(optimizer=getattr(paddle.optimizer, optimizer))
    options = {"save_dir": tmp_path / "模型 1", "callbacks": callbacks.EarlyStopping(patience=5)}
    model.fit(DATA, DATA, 10, 3, save_freq=2, verbose=0, **options)
    names = [f"{name}.{end}" for name in ("0", "2", "best_model", "final") for end in suffixes]
    assert sorted(x.name for x in options["save_dir"].iterdir()) == names


@pytest.mark.parametrize(("given", "count"), [(None, 4), (callbacks.LRScheduler(False, True), 2)])
def test_a_scheduler_steps_by_batch_or_by_epoch(given, count):
    schedule = lr.StepDecay(0.1, 1)
    prepared(rate=schedule).fit(DATA, None, 5, 2, verbose=0, callbacks=given)
    assert schedule.last_epoch == count


def test_a_scheduler_that_watches_gets_the_loss():
    schedule, seen = lr.ReduceOnPlateau(0.1), Recorder()
    prepared(rate=schedule).fit(DATA, None, 5, verbose=0, callbacks=seen)
    assert schedule.best == min(seen.losses())


def test_early_stopping():
    stopping = callbacks.EarlyStopping(patience=2, min_delta=0.2, baseline=2.5)
    assert driven(stopping, [3, 2, 1.9, 1.7, 1.8, 1.9])[0] == [False] * 5 + [True]
    assert driven(callbacks.EarlyStopping("acc"), [1, 2, 2], "acc")[0] == [False, False, True]
    with pytest.warns(UserWarning, match="no 'loss' among"):
        driven(stopping, [1], "acc")


def test_early_stopping_ends_one_fit_and_not_the_next():
    model, seen = prepared(rate=0.0), Recorder()
    model.fit(DATA, DATA, 10, 9, verbose=0, callbacks=[callbacks.EarlyStopping(patience=2), seen])
    assert len(seen.losses()) == 3
    model.fit(DATA, None, 10, 2, verbose=0, callbacks=seen)
    assert len(seen.losses()) == 5


def test_reducing_the_learning_rate():
    reducing = callbacks.ReduceLROnPlateau(patience=2, cooldown=2, min_lr=0.002)
    assert driven(reducing, [3, *[2] * 9])[1] == pytest.approx([0.1] * 3 + [0.01] * 3 + [0.002] * 4)
    with pytest.warns(UserWarning, match="must be a float"):
        driven(reducing, [1], rate=lr.StepDecay(0.1, 1))


def fit_with(callback):
    prepared(Accuracy()).fit(DATA, DATA, 5, verbose=0, shuffle=False, callbacks=callback)


def test_visualdl(monkeypatch):
    monkeypatch.setitem(sys.modules, "visualdl", package := mock.MagicMock())
    fit_with(callbacks.VisualDL("logs"))
    package.LogWriter.assert_called_once_with("logs")
    *scalars, last = package.LogWriter.return_value.mock_calls
    assert [(x.kwargs["tag"], x.kwargs["step"], round(x.kwargs["value"], 3)) for x in scalars] == [
        *[("train/loss", 1, 1.026), ("train/acc", 1, 0.4), ("train/loss", 2, 0.957)],
        *[("train/acc", 2, 0.5), ("eval/loss", 0, 0.911), ("eval/acc", 0, 0.5)],
    ]
    assert last == mock.call.close()


def test_wandb(monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", package := mock.MagicMock(run=None))
    fit_with(callbacks.WandbCallback("p", tags=["a"]))
    assert package.init.call_args.kwargs.items() >= {"project": "p", "tags": ["a"]}.items()
    run = package.init.return_value
    assert [call.args[0] for call in run.log.mock_calls][1:] == [
        pytest.approx({"train/step": 2, "train/loss": 0.957430, "train/acc": 0.5}),
        pytest.approx({"epoch": 0, "eval/loss": 0.910728, "eval/acc": 0.5}),
    ]
    run.finish.assert_called_once_with()


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(ImportError, match="pip install wandb"):
        callbacks.WandbCallback()

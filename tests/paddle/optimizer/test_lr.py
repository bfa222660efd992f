"""Learning-rate schedules."""

import json
import math
import pickle

import numpy as np
import pytest

import paddle
from paddle.optimizer import lr
from training_runs import METRICS, PLATEAUS, RECORDED, SCHEDULES, run_schedule

FIGURES = json.loads(RECORDED.read_text())


def approx(name, start=0):
    return pytest.approx(FIGURES[name][start:], rel=1e-6, abs=1e-12)


def test_every_schedule_is_recorded():
    made = {type(make()).__name__ for make in (SCHEDULES | PLATEAUS).values()}
    assert made == set(lr.__all__) - {"LRScheduler"}


@pytest.mark.parametrize("name", SCHEDULES)
def test_rates_are_paddles(name):
    assert run_schedule(SCHEDULES[name]()) == approx(name)


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_goes_on_from_its_state(name):
    first, second = SCHEDULES[name](), SCHEDULES[name]()
    run_schedule(first, [()] * 5)
    second.set_state_dict(pickle.loads(pickle.dumps(first.state_dict())))
    assert run_schedule(second, [()] * 7) == approx(name, 5)


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_jumps_to_an_epoch(name):
    schedule = SCHEDULES[name]()
    first = schedule.last_epoch
    for epoch in (9, 2):
        schedule.step(first + epoch)
        assert schedule() == pytest.approx(FIGURES[name][epoch], rel=1e-6, abs=1e-12)


@pytest.mark.parametrize("form", [float, np.float32, np.array, paddle.to_tensor])
@pytest.mark.parametrize("name", PLATEAUS)
def test_plateaus_are_paddles(name, form):
    first, second = PLATEAUS[name](), PLATEAUS[name]()
    rates = run_schedule(first, zip(map(form, METRICS[:4])))
    second.set_state_dict(first.state_dict())
    assert rates + run_schedule(second, zip(map(form, METRICS[4:])))[1:] == approx(name)


def test_last_epoch_starts_in_the_middle():
    assert lr.CosineAnnealingDecay(1.0, 10, last_epoch=4)() == pytest.approx(0.5)
    assert lr.LinearLR(1.0, 10, 0.5, last_epoch=4)() == pytest.approx(0.75)
    assert lr.CosineAnnealingWarmRestarts(1.0, 3, 2, last_epoch=4)() == pytest.approx(0.75)


def test_restarts_take_fractions_of_an_epoch():
    schedule = lr.CosineAnnealingWarmRestarts(1.0, 3, 2)
    schedule.step(10.5)
    assert schedule.last_epoch == 10
    assert schedule() == pytest.approx((1 + math.cos(math.pi * 1.5 / 12)) / 2)


def test_a_subclass_adds_state(capsys):
    class Halving(lr.LRScheduler):
        def get_lr(self):
            self.calls = getattr(self, "calls", 0) + 1
            return self.base_lr * 0.5**self.last_epoch

        def state_keys(self):
            self.keys = ["last_epoch", "last_lr", "calls"]

    schedule = Halving(2.0, verbose=True)
    schedule.step()
    assert schedule.state_dict() == {"last_epoch": 1, "last_lr": 1.0, "calls": 2}
    assert capsys.readouterr().out.endswith("Epoch 1: Halving set learning rate to 1.0.\n")


def test_a_state_that_does_not_fit():
    schedule = lr.StepDecay(1.0, 2)
    with pytest.raises(RuntimeError, match="last_lr"):
        schedule.set_state_dict({"last_epoch": 3})
    assert schedule.last_epoch == 0
    with pytest.warns(UserWarning, match="extra"):
        schedule.set_dict({"last_epoch": 3, "last_lr": 0.1, "extra": 0})


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: lr.LRScheduler(), NotImplementedError),
        (lambda: lr.StepDecay("0.1", 1), TypeError),
        (lambda: lr.StepDecay(-1.0, 1), ValueError),
        (lambda: lr.StepDecay(1.0, 0), AssertionError),
        (lambda: lr.MultiStepDecay(1.0, [2, 1]), ValueError),
        (lambda: lr.PiecewiseDecay([1, 2], [1, 2]), ValueError),
        (lambda: lr.LinearWarmup(1.0, 2, 1, 1), AssertionError),
        (lambda: lr.LambdaDecay(1.0, 1), TypeError),
        (lambda: lr.CosineAnnealingWarmRestarts(1.0, 0), ValueError),
        (lambda: lr.CosineAnnealingWarmRestarts(1.0, 1, 2).step(math.inf), ValueError),
        (lambda: lr.OneCycleLR(1.0, 10, last_epoch=10), ValueError),
        (lambda: lr.CyclicLR(0.1, 1.0, 2, mode="square"), ValueError),
        (lambda: lr.ReduceOnPlateau(1.0).step(paddle.ones([2])), AssertionError),
        (lambda: lr.ReduceOnPlateau(1.0).step("low"), TypeError),
    ],
)
def test_bad_arguments(make, error):
    with pytest.raises(error, match="must"):
        make()

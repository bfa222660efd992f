"""What the usual mistakes with optimizers and schedules are told."""

import pytest

import paddle
from paddle import nn
from paddle.optimizer import SGD, Adam, AdamW, Momentum, lr

MISTAKES = [
    (TypeError, r"^SGD: .*model\.parameters\(\)", lambda model: SGD(0.1, model)),
    (TypeError, r"^SGD: .*model\.parameters\(\)", lambda model: SGD(0.1, model.parameters)),
    (KeyError, "SGD: a group needs 'params'", lambda model: SGD(0.1, [{"weights": []}])),
    (TypeError, "^Adam: beta1 must be a number", lambda model: Adam(0.1, (0.9, 0.99))),
    (TypeError, "^Adam: epsilon must be a number", lambda model: Adam(epsilon="1e-8")),
    (TypeError, "^LinearWarmup: end_lr", lambda model: lr.LinearWarmup(0.1, 2, 0, "1e-4")),
    (TypeError, "^PolynomialDecay: end_lr", lambda model: lr.PolynomialDecay(0.1, 2, "1e-4")),
    (ValueError, r"paddle\.load", lambda model: SGD(0.1, []).set_state_dict("a.pdopt")),
]


@pytest.mark.parametrize(("error", "message", "call"), MISTAKES)
def test_a_mistake_is_named(error, message, call):
    with pytest.raises(error, match=message):
        call(nn.Linear(1, 1))


@pytest.mark.parametrize(("kind", "option"), [(AdamW, "weight_decay"), (Momentum, "momentum")])
def test_none_for_a_number_of_a_group_leaves_the_weights_alone(kind, option):
    weight = nn.Parameter(paddle.ones([1]))
    optimizer = kind(parameters=[{"params": [weight], option: None}])
    weight.sum().backward()
    with pytest.raises(TypeError, match=f"^{kind.__name__}: a group's {option} must not be None"):
        optimizer.step()
    assert weight.tolist() == [1]


def test_a_container_of_parameters_is_a_list():
    weights = nn.ParameterList([paddle.ones([1])])
    weights[0].sum().backward()
    SGD(0.25, weights).step()
    assert weights[0].tolist() == [0.75]

"""The laws of the random ops, against SciPy's, and the generator's state."""

import numpy as np
import pytest
from scipy import stats

import paddle

N = 20_000
#: A draw that follows its law falls below this one time in ten thousand.
UNLIKELY = 1e-4


def blank(dtype="float64"):
    return paddle.zeros([N], dtype)


CONTINUOUS = {
    "rand": (lambda: paddle.rand([N]), stats.uniform()),
    "randn": (lambda: paddle.randn(N), stats.norm()),
    "log_normal": (lambda: paddle.log_normal(0.5, 0.25, [N]), stats.lognorm(0.25, 0, np.e**0.5)),
    "standard_gamma": (lambda: paddle.standard_gamma(blank() + 0.5), stats.gamma(0.5)),
    "uniform_": (lambda: blank().uniform_(-1, 3), stats.uniform(-1, 4)),
    "normal_": (lambda: blank().normal_(2, 3), stats.norm(2, 3)),
    "log_normal_": (lambda: blank().log_normal_(0, 0.5), stats.lognorm(0.5)),
    "exponential_": (lambda: blank().exponential_(4), stats.expon(scale=0.25)),
    "cauchy_": (lambda: blank().cauchy_(1, 2), stats.cauchy(1, 2)),
    "complex": (lambda: paddle.randn([N], "complex64").imag(), stats.norm(scale=0.5**0.5)),
}
WEIGHTS = [1.0, 0.0, 2.0, 5.0]
BY_WEIGHT = stats.rv_discrete(values=(range(4), np.divide(WEIGHTS, 8)))
DISCRETE = {
    "randint": (lambda: paddle.randint(-2, 5, [N]), stats.randint(-2, 5)),
    "random_": (lambda: blank("int32").random_(6), stats.randint(0, 6)),
    "bernoulli": (lambda: paddle.bernoulli(blank() + 0.3), stats.bernoulli(0.3)),
    "bernoulli_": (lambda: blank().bernoulli_(0.8), stats.bernoulli(0.8)),
    "binomial": (lambda: paddle.binomial(blank("int32") + 9, blank() + 0.4), stats.binom(9, 0.4)),
    "poisson": (lambda: paddle.poisson(blank() + 3), stats.poisson(3)),
    "geometric_": (lambda: blank().geometric_(0.3), stats.geom(0.3)),
    "replaced": (lambda: paddle.multinomial(paddle.to_tensor(WEIGHTS), N, True), BY_WEIGHT),
    "first of two": (lambda: paddle.to_tensor([WEIGHTS] * N).multinomial(2)[:, 0], BY_WEIGHT),
    "gumbel_softmax": (
        lambda: paddle.nn.functional.gumbel_softmax(paddle.to_tensor([WEIGHTS] * N).log()).argmax(
            1
        ),
        BY_WEIGHT,
    ),
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_law(name):
    draw, law = CONTINUOUS[name]
    assert stats.kstest(draw().numpy(), law.cdf).pvalue > UNLIKELY


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_law(name):
    draw, law = DISCRETE[name]
    values, counts = np.unique(draw().numpy(), return_counts=True)
    assert law.pmf(values).all()
    assert np.abs(np.cumsum(counts) / N - law.cdf(values)).max() < 2.3 / N**0.5


def test_a_permutation_has_every_number_and_no_favourite_place():
    firsts = [paddle.randperm(4).tolist() for _ in range(2000)]
    assert all(sorted(order) == [0, 1, 2, 3] for order in firsts)
    assert stats.chisquare(np.bincount([order[0] for order in firsts])).pvalue > UNLIKELY


@pytest.mark.parametrize("weights", [[0.0, 0.0], [1.0, -1.0], [1.0, np.nan]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="multinomial"):
        paddle.multinomial(paddle.to_tensor(weights))


def test_a_state_repeats_the_draws_that_follow_it():
    assert paddle.seed(5).initial_seed() == 5
    paddle.rand([3])
    saved, first = paddle.get_rng_state(), paddle.poisson(blank() + 9).tolist()
    assert paddle.poisson(blank() + 9).tolist() != first
    paddle.set_rng_state(saved)
    assert paddle.poisson(blank() + 9).tolist() == first


def test_a_parameter_can_be_filled():
    weight = paddle.nn.Linear(2, 2).weight.uniform_(5, 6)
    assert weight.min() >= 5 and weight.is_leaf and not weight.stop_gradient

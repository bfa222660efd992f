"""Distributions in programs, with a batch size that only a run knows."""

import numpy as np
import pytest

import paddle
from paddle import distribution as laws, static
from static_programs import fresh_programs, run

MAKERS = {
    "Bernoulli": laws.Bernoulli,
    "Beta": lambda x: laws.Beta(x, 2.0),
    "Binomial": lambda x: laws.Binomial(5, x),
    "Categorical": laws.Categorical,
    "Cauchy": lambda x: laws.Cauchy(x, 1.0),
    "Chi2": laws.Chi2,
    "ContinuousBernoulli": laws.ContinuousBernoulli,
    "Dirichlet": laws.Dirichlet,
    "Exponential": laws.Exponential,
    "Gamma": lambda x: laws.Gamma(x, x),
    "Geometric": laws.Geometric,
    "Gumbel": lambda x: laws.Gumbel(x, x),
    "Independent": lambda x: laws.Independent(laws.Normal(x, x), 1),
    "LKJCholesky": lambda x: laws.LKJCholesky(3, x),
    "Laplace": lambda x: laws.Laplace(x, x),
    "LogNormal": lambda x: laws.LogNormal(x, x),
    "Multinomial": lambda x: laws.Multinomial(4, x),
    "MultivariateNormal": lambda x: laws.MultivariateNormal(x, paddle.eye(2)),
    "Normal": lambda x: laws.Normal(x.mean(0, keepdim=True), x),
    "Poisson": laws.Poisson,
    "StudentT": lambda x: laws.StudentT(3.0, x, x),
    "Uniform": lambda x: laws.Uniform(0.0, x),
}


@pytest.mark.parametrize("name", MAKERS)
def test_a_program_draws_what_eager_code_draws(name):
    value = np.random.default_rng(0).uniform(0.2, 0.8, (4, 2)).astype("float32")
    paddle.seed(1)
    expected = MAKERS[name](paddle.to_tensor(value)).sample([3]).numpy()
    with fresh_programs():
        drawn = MAKERS[name](static.data("x", [-1, 2])).sample([3])
        assert drawn.shape == [3, -1, *expected.shape[2:]]
        paddle.seed(1)
        np.testing.assert_allclose(run([drawn], x=value)[0], expected, rtol=1e-4, atol=1e-5)

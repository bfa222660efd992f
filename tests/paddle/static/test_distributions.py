"""Distributions in programs, with a batch size that only a run knows."""

import numpy as np
import pytest

import paddle
from paddle import distribution as D, static
from static_programs import fresh_programs, run

MAKERS = {
    "Bernoulli": D.Bernoulli,
    "Beta": lambda x: D.Beta(x, 2.0),
    "Binomial": lambda x: D.Binomial(5, x),
    "Categorical": D.Categorical,
    "Cauchy": lambda x: D.Cauchy(x, 1.0),
    "Chi2": D.Chi2,
    "ContinuousBernoulli": D.ContinuousBernoulli,
    "Dirichlet": D.Dirichlet,
    "Exponential": D.Exponential,
    "Gamma": lambda x: D.Gamma(x, x),
    "Geometric": D.Geometric,
    "Gumbel": lambda x: D.Gumbel(x, x),
    "Independent": lambda x: D.Independent(D.Normal(x, x), 1),
    "LKJCholesky": lambda x: D.LKJCholesky(3, x),
    "Laplace": lambda x: D.Laplace(x, x),
    "LogNormal": lambda x: D.LogNormal(x, x),
    "Multinomial": lambda x: D.Multinomial(4, x),
    "MultivariateNormal": lambda x: D.MultivariateNormal(x, paddle.eye(2)),
    "Normal": lambda x: D.Normal(x.mean(0, keepdim=True), x),
    "Poisson": D.Poisson,
    "StudentT": lambda x: D.StudentT(3.0, x, x),
    "Uniform": lambda x: D.Uniform(0.0, x),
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

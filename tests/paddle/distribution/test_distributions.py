"""The distributions, against SciPy's."""

import numpy as np
import pytest
from scipy import integrate, stats

import paddle
from paddle import distribution as d

N = 20_000


def double(value):
    return paddle.to_tensor(value, "float64")


def tilted(p):
    """The continuous Bernoulli distribution for p below a half."""
    rate = np.log((1 - p) / p)
    return stats.truncexpon(rate, scale=1 / rate)


#: Ours and SciPy's for some parameters, and two sets of those.
SCALAR = {
    d.Normal: (stats.norm, (1, 2), (0, 3)),
    d.Laplace: (stats.laplace, (1, 2), (0, 3)),
    d.Cauchy: (stats.cauchy, (1, 2), (0, 3)),
    d.Gumbel: (stats.gumbel_r, (1, 2), None),
    d.Uniform: (lambda a, b: stats.uniform(a, b - a), (1, 2), (0, 3)),
    d.LogNormal: (lambda m, s: stats.lognorm(s, scale=np.exp(m)), (1, 0.5), (0, 1)),
    d.Exponential: (lambda rate: stats.expon(scale=1 / rate), (2,), (3,)),
    d.Gamma: (lambda a, rate: stats.gamma(a, scale=1 / rate), (2.5, 2), (1.5, 3)),
    d.Chi2: (stats.chi2, (3,), (5,)),
    d.Beta: (stats.beta, (2, 3.5), (1.5, 2)),
    d.StudentT: (stats.t, (5, 1, 2), None),
    d.ContinuousBernoulli: (tilted, (0.2,), (0.4999,)),
    d.Bernoulli: (stats.bernoulli, (0.3,), (0.6,)),
    d.Geometric: (lambda p: stats.geom(p, -1), (0.3,), (0.4,)),
    d.Binomial: (stats.binom, (9, 0.3), (12, 0.5)),
    d.Poisson: (stats.poisson, (70,), (60,)),
}
KINDS = pytest.mark.parametrize("kind", SCALAR, ids=lambda kind: kind.__name__)


def logs(law, x):
    return law.logpmf(x) if hasattr(law.dist, "pmf") else law.logpdf(x)


@KINDS
def test_density_moments_and_entropy(kind):
    reference, *choices = SCALAR[kind]
    for parameters in filter(None, choices):
        ours, law = kind(*map(double, parameters)), reference(*parameters)
        points = law.ppf([0.1, 0.5, 0.95])
        assert ours.log_prob(double(points)).numpy() == pytest.approx(logs(law, points), abs=1e-9)
        assert ours.entropy().item() == pytest.approx(law.entropy(), abs=1e-9)
        if kind is not d.Cauchy:
            assert [ours.mean.item(), ours.variance.item()] == pytest.approx(law.stats(), 1e-4)
        if hasattr(ours, "cdf"):
            assert ours.cdf(double(points)).numpy() == pytest.approx(law.cdf(points))


@KINDS
def test_samples(kind):
    reference, parameters, _ = SCALAR[kind]
    ours = kind(*(paddle.full([2], value) for value in parameters))
    drawn = ours.sample([N // 2])
    assert (drawn.shape, drawn.dtype, ours.batch_shape) == ([N // 2, 2], paddle.float32, (2,))
    values, counts = np.unique(drawn.numpy(), return_counts=True)
    assert np.abs(np.cumsum(counts) / N - reference(*parameters).cdf(values)).max() < 2.3 / N**0.5


@pytest.mark.parametrize("kind", [kind for kind in SCALAR if SCALAR[kind][2]])
def test_divergence(kind):
    reference, *both = SCALAR[kind]
    p, q = (reference(*parameters) for parameters in both)
    found = d.kl_divergence(*(kind(*map(double, parameters)) for parameters in both))
    ends = {"lb": p.ppf(1e-13), "ub": p.ppf(1 - 1e-13)} if kind is d.Laplace else {}
    expected = p.expect(lambda x: logs(p, x) - logs(q, x), **ends)
    assert found.item() == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("kind", [d.Normal, d.Gamma, d.Beta, d.Exponential, d.LogNormal])
def test_rsample_has_the_gradient_of_the_mean(kind):
    parameters = [double(value).requires_grad_() for value in SCALAR[kind][1]]
    found = paddle.grad(kind(*parameters).rsample([N]).mean(), parameters)
    mean = kind(*parameters).mean + sum(parameters) * 0
    assert list(map(float, found)) == pytest.approx(
        list(map(float, paddle.grad(mean, parameters))), 0.08, 0.02
    )


COVARIANCE = [[2, 0.5], [0.5, 1]]
VECTOR = {
    "Dirichlet": (lambda: d.Dirichlet(double([1, 2, 4])), stats.dirichlet([1, 2, 4])),
    "Multinomial": (lambda: d.Multinomial(6, double([1, 3])), stats.multinomial(6, [0.25, 0.75])),
    "Normal": (
        lambda: d.MultivariateNormal(double([1, 2]), double(COVARIANCE)),
        stats.multivariate_normal([1, 2], COVARIANCE),
    ),
    "by precision": (
        lambda: d.MultivariateNormal(double([1, 2]), None, double(np.linalg.inv(COVARIANCE))),
        stats.multivariate_normal([1, 2], COVARIANCE),
    ),
    "Independent": (
        lambda: d.Independent(d.Normal(double([1, 2]), double([3, 1])), 1),
        stats.multivariate_normal([1, 2], [9, 1]),
    ),
}


@pytest.mark.parametrize("name", VECTOR)
def test_distribution_of_vectors(name):
    ours, law = VECTOR[name][0](), VECTOR[name][1]
    drawn = ours.sample([N])
    expected = [(getattr(law, "logpdf", None) or law.logpmf)(x) for x in drawn[:5].numpy()]
    assert ours.log_prob(drawn[:5]).numpy() == pytest.approx(np.array(expected))
    assert ours.entropy().item() == pytest.approx(float(law.entropy()))
    assert -ours.log_prob(drawn).mean().item() == pytest.approx(law.entropy(), abs=0.04)
    assert ours.mean.numpy() == pytest.approx(drawn.mean(0).numpy(), abs=0.08)
    assert ours.variance.numpy() == pytest.approx(drawn.var(0).numpy(), 0.05)


def test_divergences_of_vectors_are_mean_log_ratios():
    pairs = [
        (
            VECTOR["Normal"][0](),
            d.MultivariateNormal(double([0, 1]), scale_tril=double([[1, 0], [1, 2]])),
        ),
        (VECTOR["Dirichlet"][0](), d.Dirichlet(double([2, 2, 2]))),
    ]
    for p, q in pairs:
        drawn = p.sample([N])
        estimate = (p.log_prob(drawn) - q.log_prob(drawn)).mean().item()
        assert p.kl_divergence(q).item() == pytest.approx(estimate, abs=0.05)


def test_categorical():
    ours, shares = d.Categorical(double([[1, 3], [2, 2]])), np.exp([1, 3]) / np.exp([1, 3]).sum()
    assert ours.sample([N]).astype("float64").mean(0).numpy() == pytest.approx(
        [shares[1], 0.5], abs=0.02
    )
    assert ours.entropy().numpy() == pytest.approx([stats.entropy(shares), np.log(2)])
    assert ours.probs(paddle.to_tensor([[1], [0]])).tolist() == [[0.75], [0.5]]
    even = d.Categorical(double([0, 0]))
    assert ours.kl_divergence(even).numpy().ravel() == pytest.approx(
        [stats.entropy(shares, [1, 1]), 0]
    )


def test_lkj_correlations_follow_a_beta_law():
    factors = d.LKJCholesky(4, double(2)).sample([N])
    correlations = (factors @ factors.mT).numpy()
    assert correlations[:, 2, 2] == pytest.approx(1)
    assert stats.kstest(correlations[:, 3, 1], stats.beta(3, 3, -1, 2).cdf).pvalue > 1e-4

    def density(r):
        return d.LKJCholesky(2, double(2)).prob(double([[1, 0], [r, (1 - r * r) ** 0.5]])).item()

    assert integrate.quad(density, -1, 1)[0] == pytest.approx(1)


def test_an_exponential_family_needs_only_its_normalizer():
    class Wait(d.ExponentialFamily):
        _mean_carrier_measure = 0

        def __init__(self, rate):
            super().__init__()
            self.rate = double(rate)

        _natural_parameters = property(lambda self: [-self.rate])

        def _log_normalizer(self, x):
            return -paddle.log(-x)

    assert Wait(2).entropy().item() == pytest.approx(stats.expon(scale=0.5).entropy())
    assert d.kl_divergence(Wait(2), Wait(4)).item() == pytest.approx(1 - np.log(2))
    with pytest.raises(NotImplementedError, match="register_kl"):
        d.kl_divergence(Wait(2), d.Normal(0, 1))
    d.register_kl(Wait, d.Normal)(lambda p, q: "registered")
    assert d.kl_divergence(Wait(2), d.Normal(0, 1)) == "registered"


TRANSFORMS = [
    d.ExpTransform(),
    d.SigmoidTransform(),
    d.TanhTransform(),
    d.PowerTransform(double(2.5)),
    d.AffineTransform(double(1), double([2, -3, 4])),
    d.StickBreakingTransform(),
    d.ReshapeTransform([3], [1, 3]),
    d.IndependentTransform(d.AffineTransform(double(1), double(2)), 1),
    d.ChainTransform([d.AffineTransform(double(1), double(2)), d.StickBreakingTransform()]),
    d.StackTransform([d.ExpTransform(), d.TanhTransform(), d.SigmoidTransform()]),
]


@pytest.mark.parametrize("transform", TRANSFORMS, ids=lambda one: type(one).__name__)
def test_transform_inverts_and_knows_its_jacobian(transform):
    x, step = np.array([0.3, 1.2, 0.7]), 1e-6
    y = transform(double(x))
    assert transform.inverse(y).numpy() == pytest.approx(x)
    assert tuple(transform.forward_shape([3])) == tuple(y.shape)
    moved = [
        (transform(double(x + h)) - transform(double(x - h))).flatten()[:3]
        for h in np.eye(3) * step
    ]
    expected = np.linalg.slogdet(np.array(moved) / (2 * step))[1]
    assert transform.forward_log_det_jacobian(double(x)).sum().item() == pytest.approx(
        expected, abs=1e-6
    )
    assert transform.inverse_log_det_jacobian(y).sum().item() == pytest.approx(-expected, abs=1e-6)


def test_a_transformed_distribution():
    ours = d.AffineTransform(double(1), double(2))(d.Gumbel(double([0, 0]), 1))
    assert ours.log_prob(double([0.5, 3])).numpy() == pytest.approx(
        stats.gumbel_r(1, 2).logpdf([0.5, 3])
    )
    assert ours.rsample([4]).shape == [4, 2]

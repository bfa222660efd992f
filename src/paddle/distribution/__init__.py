"""Probability distributions."""

from paddle._core.module_paths import also_under as _also_under
from paddle.distribution import transform as transform
from paddle.distribution._counts import *
from paddle.distribution._derived import *
from paddle.distribution._gamma_family import *
from paddle.distribution._located import *
from paddle.distribution._multivariate import *
from paddle.distribution._unit_interval import *
from paddle.distribution.distribution import (
    Distribution as Distribution,
    ExponentialFamily as ExponentialFamily,
)
from paddle.distribution.kl import kl_divergence as kl_divergence, register_kl as register_kl
from paddle.distribution.transform import *

_also_under(
    __name__,
    """bernoulli beta binomial categorical cauchy chi2 continuous_bernoulli dirichlet exponential
    exponential_family gamma geometric gumbel independent laplace lkj_cholesky lognormal multinomial
    multivariate_normal normal poisson student_t transformed_distribution uniform""",
)

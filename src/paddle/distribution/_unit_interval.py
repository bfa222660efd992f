"""The continuous Bernoulli distribution."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from paddle import tensor as T
from paddle.distribution.distribution import Distribution, Numbers, fractions, tensors
from paddle.framework.limits import finfo
from paddle.tensor.tensor import Tensor

__all__ = ["ContinuousBernoulli"]

#: Nearer to zero than this, a function of the logit comes from its series.
_SMALL = 1e-3


class ContinuousBernoulli(Distribution):
    """From 0 to 1, with a density in proportion to `probs ** x * (1 - probs) ** (1 - x)`.

    It is computed in float64, which needs no special treatment between the `lims`.
    """

    probs: Any

    def __init__(self, probs: Numbers, lims: tuple[float, float] = (0.499, 0.501)) -> None:
        (probs,) = tensors([probs] if isinstance(probs, int | float) else probs)
        margin = finfo(probs.dtype).eps
        self.probs, self.lims = T.clip(probs, margin, 1 - margin), lims
        self._logit = T.logit(self.probs.astype("float64"))
        super().__init__(probs.shape)

    def _either(
        self, series: Callable[[Tensor], Tensor], exact: Callable[[Tensor], Tensor]
    ) -> Tensor:
        is_small = self._logit.abs() < _SMALL
        return T.where(is_small, series(self._logit), exact(T.where(is_small, 1.0, self._logit)))

    def _narrowed(self, x: Tensor) -> Tensor:
        return x.astype(self.probs.dtype)

    def _log_area(self) -> Tensor:
        return self._either(lambda t: t / 2 + t * t / 24, lambda t: T.log(T.expm1(t) / t))

    def _mean(self) -> Tensor:
        return self._either(lambda t: 0.5 + t / 12, lambda t: -1 / T.expm1(-t) - 1 / t)

    def _log_density(self, x: Tensor) -> Tensor:
        return self._logit * x - self._log_area()

    @property
    def mean(self) -> Tensor:
        return self._narrowed(self._mean())

    @property
    def variance(self) -> Tensor:
        found = self._either(
            lambda t: 1 / 12 - t * t / 240, lambda t: t**-2 - (T.sinh(t / 2) * 2) ** -2
        )
        return self._narrowed(found)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return self.icdf(fractions(self._extend_shape(shape), self.probs))

    def log_prob(self, value: Tensor) -> Tensor:
        return self._narrowed(self._log_density(value.astype("float64")))

    def cdf(self, value: Tensor) -> Tensor:
        x = T.clip(value.astype("float64"), 0, 1)
        found = self._either(
            lambda t: x + t * x * (x - 1) * (0.5 + t * (2 * x - 1) / 12),
            lambda t: T.expm1(t * x) / T.expm1(t),
        )
        return self._narrowed(found)

    def icdf(self, value: Tensor) -> Tensor:
        u = value.astype("float64")
        found = self._either(
            lambda t: u + t * u * (1 - u) * (0.5 + t * (1 - 2 * u) / 6),
            lambda t: T.log1p(u * T.expm1(t)) / t,
        )
        return self._narrowed(found)

    def entropy(self) -> Tensor:
        return self._narrowed(-self._log_density(self._mean()))

    def _divergence(self, other: ContinuousBernoulli) -> Tensor:
        return self._narrowed(self._log_density(self._mean()) - other._log_density(self._mean()))

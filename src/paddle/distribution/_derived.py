"""Distributions that are made from others."""

from __future__ import annotations

from collections.abc import Sequence

from paddle import tensor as T
from paddle.distribution._located import Normal
from paddle.distribution.distribution import Distribution, Numbers
from paddle.distribution.transform import ChainTransform, ExpTransform, Transform, summed
from paddle.tensor.tensor import Tensor

__all__ = ["Independent", "LogNormal", "TransformedDistribution"]


class Independent(Distribution):
    """`base`, with the last axes of its batch taken as one event."""

    def __init__(self, base: Distribution, reinterpreted_batch_rank: int) -> None:
        if not isinstance(base, Distribution):
            raise TypeError(
                f"Independent: a Distribution is needed, but got {type(base).__name__}."
            )
        self._base, self._rank = base, reinterpreted_batch_rank
        if not 0 < self._rank <= len(base.batch_shape):
            raise ValueError(f"Independent: the batch {base.batch_shape} lacks {self._rank} axes.")
        batch = base.batch_shape
        super().__init__(batch[: -self._rank], batch[-self._rank :] + base.event_shape)

    @property
    def mean(self) -> Tensor:
        return self._base.mean

    @property
    def variance(self) -> Tensor:
        return self._base.variance

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        return self._base.sample(shape)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return self._base.rsample(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return summed(self._base.log_prob(value), self._rank)

    def entropy(self) -> Tensor:
        return summed(self._base.entropy(), self._rank)

    def _divergence(self, other: Independent) -> Tensor:
        if self._rank != other._rank:
            raise self._lacks("divergence from one whose events have another rank")
        return summed(self._base.kl_divergence(other._base), self._rank)


class TransformedDistribution(Distribution):
    """The distribution of draws from `base` that have been through `transforms`, in order."""

    def __init__(self, base: Distribution, transforms: Sequence[Transform]) -> None:
        if not isinstance(base, Distribution):
            raise TypeError(f"A Distribution is needed, but got {type(base).__name__}.")
        self._base, self._chain = base, ChainTransform(transforms)
        whole, (taken, given) = base.batch_shape + base.event_shape, self._chain._event_ranks
        if len(whole) < taken:
            raise ValueError(f"The transforms need {taken} axes, but a sample is {list(whole)}.")
        self._base_rank = max(taken, len(base.event_shape))
        shape = tuple(self._chain.forward_shape(whole))
        cut = len(shape) - (self._base_rank - taken + given)
        super().__init__(shape[:cut], shape[cut:])

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        return self._chain.forward(self._base.sample(shape)).detach()

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return self._chain.forward(self._base.rsample(shape))

    def log_prob(self, value: Tensor) -> Tensor:
        x, rank = self._chain.inverse(value), self._base_rank
        stretch = summed(
            self._chain.forward_log_det_jacobian(x), rank - self._chain._event_ranks[0]
        )
        return summed(self._base.log_prob(x), rank - len(self._base.event_shape)) - stretch


class LogNormal(TransformedDistribution):
    """The distribution of `exp` of a `Normal`."""

    def __init__(self, loc: Numbers, scale: Numbers) -> None:
        normal = Normal(loc, scale)
        self.loc, self.scale = normal.loc, normal.scale
        super().__init__(normal, [ExpTransform()])

    @property
    def mean(self) -> Tensor:
        return T.exp(self.loc + self.scale.square() / 2)

    @property
    def variance(self) -> Tensor:
        return T.expm1(self.scale.square()) * self.mean.square()

    def entropy(self) -> Tensor:
        return self._base.entropy() + self.loc

    def _divergence(self, other: LogNormal) -> Tensor:
        return self._base.kl_divergence(other._base)

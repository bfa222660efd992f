"""Losses that compare each element with its target. `reduction` is "mean", "sum" or "none"."""

from __future__ import annotations

import math

from oarlock.base.state import state
from paddle import tensor as T
from paddle._core.aliases import aliased, target_alias
from paddle._core.static_mode import one_op
from paddle._ops import losses
from paddle.nn._arguments import require_tensor
from paddle.nn.functional._reducing import reduced, require_paired, require_shapes, weighted
from paddle.tensor._derived import rounded_once
from paddle.tensor.tensor import Tensor

__all__ = [
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "gaussian_nll_loss",
    "kl_div",
    "l1_loss",
    "log_loss",
    "mse_loss",
    "poisson_nll_loss",
    "sigmoid_focal_loss",
    "smooth_l1_loss",
    "square_error_cost",
]


def square_error_cost(input: Tensor, label: Tensor) -> Tensor:
    """`(input - label) ** 2`."""
    return losses.squared_error(input, label)


@target_alias
def mse_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """The squared error."""
    return reduced("mse_loss", losses.squared_error(input, label), reduction)


@target_alias
def l1_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """The absolute error."""
    return reduced("l1_loss", losses.absolute_error(input, label), reduction)


@target_alias
def smooth_l1_loss(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    is_huber: bool = True,
    name: str | None = None,
) -> Tensor:
    """Half the squared error up to `delta`, and linear from there.

    Its slope there is `delta` if `is_huber`, and otherwise 1.
    """
    require_paired("smooth_l1_loss", input, label)
    if not is_huber and delta == 0:
        return l1_loss(input, label, reduction)
    found = losses.huber(input, label, float(delta))
    return reduced("smooth_l1_loss", found if is_huber else found / delta, reduction)


@target_alias
def binary_cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The cross entropy of probabilities. A logarithm counts as at least -100."""
    found = losses.binary_cross_entropy(input, label)
    return reduced("binary_cross_entropy", weighted(found, weight), reduction)


@aliased(input="logit", target="label")
def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`binary_cross_entropy` of `sigmoid(logit)`, with the positive term times `pos_weight`."""
    found = losses.logistic_loss(logit, label, pos_weight)
    return reduced("binary_cross_entropy_with_logits", weighted(found, weight), reduction)


@rounded_once
@one_op
def sigmoid_focal_loss(
    logit: Tensor,
    label: Tensor,
    normalizer: Tensor | None = None,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: str = "sum",
    name: str | None = None,
) -> Tensor:
    """The binary cross entropy, times the probability of the wrong answer to the power `gamma`.

    Positive labels weigh `alpha` and negative ones `1 - alpha`, both over `normalizer`.
    """
    found, p = losses.logistic_loss(logit, label, None), T.sigmoid(logit)
    found = found * (alpha * label + (1 - alpha) * (1 - label))
    found = found * (p * (1 - label) + (1 - p) * label) ** gamma
    if normalizer is not None:
        require_shapes(
            "sigmoid_focal_loss", normalizer.size == 1, "one normalizer is needed", normalizer
        )
        found = found / normalizer.reshape([])
    return reduced("sigmoid_focal_loss", found, reduction)


@rounded_once
def log_loss(
    input: Tensor, label: Tensor, epsilon: float = 0.0001, name: str | None = None
) -> Tensor:
    """The binary cross entropy of each probability, with `epsilon` added inside each logarithm."""
    require_paired("log_loss", input, label)
    return (label - 1) * T.log(1 - input + epsilon) - label * T.log(input + epsilon)


@target_alias
@one_op
def kl_div(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    log_target: bool = False,
    name: str | None = None,
) -> Tensor:
    """`label * (log(label) - input)`. "batchmean" divides the sum by the first size."""
    require_paired("kl_div", input, label)
    found = losses.kl_divergence(input, label, bool(log_target))
    if reduction == "batchmean":
        return found.sum() / (found.shape[0] if found.ndim else 1)
    return reduced("kl_div", found, reduction)


@rounded_once
def poisson_nll_loss(
    input: Tensor,
    label: Tensor,
    log_input: bool = True,
    full: bool = False,
    epsilon: float = 1e-08,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Minus the log likelihood of counts. `full` adds Stirling's estimate of `log(label!)`."""
    if not epsilon > 0:
        raise ValueError(f"poisson_nll_loss: epsilon must be positive, but is {epsilon}.")
    require_paired("poisson_nll_loss", input, label)
    found = T.exp(input) - label * input if log_input else input - label * T.log(input + epsilon)
    if full:
        count = T.clip(label, 1)
        stirling = count * T.log(count) - count + T.log(count * (2 * math.pi)) * 0.5
        found = found + T.where(label > 1, stirling, 0.0)
    return reduced("poisson_nll_loss", found, reduction)


@rounded_once
def gaussian_nll_loss(
    input: Tensor,
    label: Tensor,
    variance: Tensor,
    full: bool = False,
    epsilon: float = 1e-06,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Minus the log likelihood of normal values, without its constant unless `full`.

    `variance` counts as at least `epsilon`, and may lack the last axis.
    """
    for operand in (input, variance):
        require_tensor("gaussian_nll_loss", operand)
    variance = variance.unsqueeze(-1) if variance.ndim < input.ndim else variance
    if state.trace is None and (variance < 0).any():
        raise ValueError("gaussian_nll_loss: no variance may be negative, but one is.")
    variance = T.clip(variance.detach(), epsilon) + (variance - variance.detach())
    found = T.log(variance) + losses.squared_error(input, label) / variance
    return reduced("gaussian_nll_loss", (found + full * math.log(2 * math.pi)) * 0.5, reduction)

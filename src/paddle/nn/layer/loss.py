"""Losses as layers."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from paddle._core.aliases import target_alias
from paddle.nn import functional as F
from paddle.nn.layer._configured import Configured
from paddle.tensor.tensor import Tensor

__all__ = [
    "BCELoss",
    "BCEWithLogitsLoss",
    "CTCLoss",
    "CosineEmbeddingLoss",
    "CrossEntropyLoss",
    "GaussianNLLLoss",
    "HingeEmbeddingLoss",
    "HuberLoss",
    "KLDivLoss",
    "L1Loss",
    "MSELoss",
    "MarginRankingLoss",
    "MultiLabelMarginLoss",
    "MultiLabelSoftMarginLoss",
    "MultiMarginLoss",
    "NLLLoss",
    "PoissonNLLLoss",
    "RNNTLoss",
    "SmoothL1Loss",
    "SoftMarginLoss",
    "TripletMarginLoss",
    "TripletMarginWithDistanceLoss",
]


def _modern(init: Callable[..., None]) -> Callable[..., None]:
    """Refuses PyTorch's old switches, and a reduction that there is none of."""

    @functools.wraps(init)
    def call(self: Any, *args: Any, **kwargs: Any) -> None:
        name = type(self).__name__
        if kwargs.keys() & {"size_average", "reduce"}:
            raise ValueError(f"{name}: give reduction instead of size_average and reduce.")
        init(self, *args, **kwargs)
        if self.reduction not in ("mean", "sum", "none", "batchmean"):
            raise ValueError(
                f"{name}: reduction must be 'mean', 'sum' or 'none', not {self.reduction!r}."
            )

    return call


class _Loss(Configured):
    _shown = ()


class CrossEntropyLoss(_Loss):
    """`paddle.nn.functional.cross_entropy` as a layer."""

    @_modern
    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        soft_label: bool = False,
        axis: int = -1,
        use_softmax: bool = True,
        label_smoothing: float = 0.0,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.weight, self.ignore_index = weight, ignore_index
        self.reduction, self.soft_label = reduction, soft_label
        self.axis, self.use_softmax = axis, use_softmax
        self.label_smoothing = label_smoothing

    @target_alias
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.cross_entropy(
            input,
            label,
            self.weight,
            self.ignore_index,
            self.reduction,
            self.soft_label,
            self.axis,
            self.use_softmax,
            self.label_smoothing,
        )


class NLLLoss(_Loss):
    """`paddle.nn.functional.nll_loss` as a layer."""

    @_modern
    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.weight, self.ignore_index, self.reduction = weight, ignore_index, reduction

    @target_alias
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.nll_loss(input, label, self.weight, self.ignore_index, self.reduction)


class MSELoss(_Loss):
    """`paddle.nn.functional.mse_loss` as a layer."""

    @_modern
    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = reduction

    @target_alias
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.mse_loss(input, label, self.reduction)


class L1Loss(_Loss):
    """`paddle.nn.functional.l1_loss` as a layer."""

    @_modern
    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(name)
        self.reduction = reduction

    @target_alias
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.l1_loss(input, label, self.reduction)


class SmoothL1Loss(_Loss):
    """`paddle.nn.functional.smooth_l1_loss` as a layer."""

    @_modern
    def __init__(
        self,
        reduction: str = "mean",
        delta: float = 1.0,
        is_huber: bool = True,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.reduction, self.delta, self.is_huber = reduction, delta, is_huber

    @target_alias
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.smooth_l1_loss(input, label, self.reduction, self.delta, self.is_huber)


class BCELoss(_Loss):
    """`paddle.nn.functional.binary_cross_entropy` as a layer."""

    @_modern
    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(name)
        self.weight, self.reduction = weight, reduction

    @target_alias
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.binary_cross_entropy(input, label, self.weight, self.reduction)


class KLDivLoss(_Loss):
    """`paddle.nn.functional.kl_div` as a layer."""

    @_modern
    def __init__(self, reduction: str = "mean", log_target: bool = False) -> None:
        super().__init__()
        self.reduction, self.log_target = reduction, log_target

    @target_alias
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.kl_div(input, label, self.reduction, self.log_target)


class PoissonNLLLoss(_Loss):
    """`paddle.nn.functional.poisson_nll_loss` as a layer."""

    full: Any

    @_modern
    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        epsilon: float = 1e-08,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.log_input, self.full = log_input, full
        self.epsilon, self.reduction = epsilon, reduction

    @target_alias
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.poisson_nll_loss(
            input, label, self.log_input, self.full, self.epsilon, self.reduction
        )


class HingeEmbeddingLoss(_Loss):
    """`paddle.nn.functional.hinge_embedding_loss` as a layer."""

    @_modern
    def __init__(
        self, margin: float = 1.0, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(name)
        self.margin, self.reduction = margin, reduction

    @target_alias
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.hinge_embedding_loss(input, label, self.margin, self.reduction)


class SoftMarginLoss(_Loss):
    """`paddle.nn.functional.soft_margin_loss` as a layer."""

    @_modern
    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(name)
        self.reduction = reduction

    @target_alias
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.soft_margin_loss(input, label, self.reduction)


class MultiLabelSoftMarginLoss(_Loss):
    """`paddle.nn.functional.multi_label_soft_margin_loss` as a layer."""

    @_modern
    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(name)
        self.weight, self.reduction = weight, reduction

    @target_alias
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.multi_label_soft_margin_loss(input, label, self.weight, self.reduction)


class MultiMarginLoss(_Loss):
    """`paddle.nn.functional.multi_margin_loss` as a layer."""

    @_modern
    def __init__(
        self,
        p: int = 1,
        margin: float = 1.0,
        weight: Tensor | None = None,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.p, self.margin = p, margin
        self.weight, self.reduction = weight, reduction

    @target_alias
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.multi_margin_loss(input, label, self.p, self.margin, self.weight, self.reduction)


class MultiLabelMarginLoss(_Loss):
    """`paddle.nn.functional.multi_label_margin_loss` as a layer."""

    @_modern
    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(name)
        self.reduction = reduction

    @target_alias
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.multi_label_margin_loss(input, label, self.reduction)


class BCEWithLogitsLoss(_Loss):
    """`paddle.nn.functional.binary_cross_entropy_with_logits` as a layer."""

    @_modern
    def __init__(
        self,
        weight: Tensor | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.weight, self.reduction, self.pos_weight = weight, reduction, pos_weight

    @target_alias
    def forward(self, logit: Tensor, label: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(
            logit, label, self.weight, self.reduction, self.pos_weight
        )


class GaussianNLLLoss(_Loss):
    """`paddle.nn.functional.gaussian_nll_loss` as a layer."""

    full: Any

    @_modern
    def __init__(
        self,
        full: bool = False,
        epsilon: float = 1e-06,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.full, self.epsilon, self.reduction = full, epsilon, reduction

    @target_alias
    def forward(self, input: Tensor, label: Tensor, variance: Tensor) -> Tensor:
        return F.gaussian_nll_loss(input, label, variance, self.full, self.epsilon, self.reduction)


class MarginRankingLoss(_Loss):
    """`paddle.nn.functional.margin_ranking_loss` as a layer."""

    @_modern
    def __init__(
        self, margin: float = 0.0, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(name)
        self.margin, self.reduction = margin, reduction

    @target_alias
    def forward(self, input: Tensor, other: Tensor, label: Tensor) -> Tensor:
        return F.margin_ranking_loss(input, other, label, self.margin, self.reduction)


class CosineEmbeddingLoss(_Loss):
    """`paddle.nn.functional.cosine_embedding_loss` as a layer."""

    @_modern
    def __init__(self, margin: float = 0, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(name)
        self.margin, self.reduction = margin, reduction

    @target_alias
    def forward(self, input1: Tensor, input2: Tensor, label: Tensor) -> Tensor:
        return F.cosine_embedding_loss(input1, input2, label, self.margin, self.reduction)


class TripletMarginLoss(_Loss):
    """`paddle.nn.functional.triplet_margin_loss` as a layer."""

    @_modern
    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        epsilon: float = 1e-06,
        swap: bool = False,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.margin, self.p = margin, p
        self.epsilon, self.swap = epsilon, swap
        self.reduction = reduction

    def forward(self, input: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return F.triplet_margin_loss(
            input, positive, negative, self.margin, self.p, self.epsilon, self.swap, self.reduction
        )


class TripletMarginWithDistanceLoss(_Loss):
    """`paddle.nn.functional.triplet_margin_with_distance_loss` as a layer."""

    @_modern
    def __init__(
        self,
        distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
        margin: float = 1.0,
        swap: bool = False,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.distance_function, self.margin = distance_function, margin
        self.swap, self.reduction = swap, reduction

    def forward(self, input: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return F.triplet_margin_with_distance_loss(
            input,
            positive,
            negative,
            self.distance_function,
            self.margin,
            self.swap,
            self.reduction,
        )


class RNNTLoss(_Loss):
    """`paddle.nn.functional.rnnt_loss` as a layer."""

    @_modern
    def __init__(
        self,
        blank: int = 0,
        fastemit_lambda: float = 0.001,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.blank, self.fastemit_lambda, self.reduction = blank, fastemit_lambda, reduction

    @target_alias
    def forward(
        self, input: Tensor, label: Tensor, input_lengths: Tensor, label_lengths: Tensor
    ) -> Tensor:
        return F.rnnt_loss(
            input,
            label,
            input_lengths,
            label_lengths,
            self.blank,
            self.fastemit_lambda,
            self.reduction,
        )


class CTCLoss(_Loss):
    """`paddle.nn.functional.ctc_loss` as a layer."""

    @_modern
    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__()
        self.blank, self.reduction, self.zero_infinity = blank, reduction, zero_infinity

    def forward(
        self,
        log_probs: Tensor,
        labels: Tensor,
        input_lengths: Tensor,
        label_lengths: Tensor,
        norm_by_times: bool = False,
    ) -> Tensor:
        return F.ctc_loss(
            log_probs,
            labels,
            input_lengths,
            label_lengths,
            self.blank,
            self.reduction,
            norm_by_times,
            self.zero_infinity,
        )


HuberLoss = SmoothL1Loss

"""Losses that want one score or distance to beat another by a margin."""

from __future__ import annotations

import functools
from collections.abc import Callable

from paddle import tensor as T
from paddle._core.static_mode import one_op
from paddle.nn.functional._reducing import reduced, require_shapes, weighted
from paddle.nn.functional.activation import log_sigmoid, relu
from paddle.nn.functional.distance import pairwise_distance
from paddle.nn.functional.input import one_hot
from paddle.tensor._derived import rounded_once
from paddle.tensor.tensor import Tensor

__all__ = [
    "cosine_embedding_loss",
    "hinge_embedding_loss",
    "margin_ranking_loss",
    "multi_label_margin_loss",
    "multi_label_soft_margin_loss",
    "multi_margin_loss",
    "soft_margin_loss",
    "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]


@rounded_once
def margin_ranking_loss(
    input: Tensor,
    other: Tensor,
    label: Tensor,
    margin: float = 0.0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`max(0, margin - label * (input - other))`."""
    return reduced("margin_ranking_loss", relu((other - input) * label + margin), reduction)


@rounded_once
def hinge_embedding_loss(
    input: Tensor,
    label: Tensor,
    margin: float = 1.0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`input` where the label is 1, and `max(0, margin - input)` where it is -1."""
    found = T.where(label == 1, input, T.where(label == -1, relu(margin - input), 0.0))
    return reduced("hinge_embedding_loss", found, reduction)


@rounded_once
@one_op
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    label: Tensor,
    margin: float = 0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """For two rows, `1 - cos` if their label is 1, and `max(0, cos - margin)` if it is -1."""
    fits = label.ndim == 1 and input1.shape == input2.shape and input1.ndim <= 2
    needed = "two vectors or matrices alike, and a vector of labels, are needed"
    require_shapes("cosine_embedding_loss", fits, needed, input1, input2, label)
    lengths = (input1.square().sum(-1) + 1e-11) * (input2.square().sum(-1) + 1e-11)
    cosine = (input1 * input2).sum(-1) / T.sqrt(lengths)
    found = T.where(label == 1, 1 - cosine, T.where(label == -1, relu(cosine - margin), 0.0))
    return reduced("cosine_embedding_loss", found, reduction)


@rounded_once
@one_op
def soft_margin_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """`log(1 + exp(-label * input))`."""
    require_shapes("soft_margin_loss", input.shape == label.shape, "they must match", input, label)
    return reduced("soft_margin_loss", -log_sigmoid(input * label.astype(input.dtype)), reduction)


@rounded_once
@one_op
def multi_label_soft_margin_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The mean over the last axis of the binary cross entropy of logits."""
    name = "multi_label_soft_margin_loss"
    require_shapes(name, input.shape == label.shape, "they must match", input, label)
    label = label.astype(input.dtype)
    found = (label - 1) * log_sigmoid(-input) - label * log_sigmoid(input)
    return reduced(name, weighted(found, weight).mean(-1), reduction)


@rounded_once
@one_op
def multi_margin_loss(
    input: Tensor,
    label: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The mean over classes of `max(0, margin - the label's score + another's) ** p`."""
    fits = input.ndim == 2 and label.size == input.shape[0]
    require_shapes("multi_margin_loss", fits, "a label is needed for each row", input, label)
    label = label.reshape([-1])
    is_label = one_hot(label, input.shape[1]).astype("bool")
    gaps = relu(margin - T.index_sample(input, label.unsqueeze(1)) + input) ** p
    found = T.where(is_label, 0.0, gaps).mean(1)
    return reduced(
        "multi_margin_loss", found if weight is None else found * weight[label], reduction
    )


@rounded_once
@one_op
def multi_label_margin_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """`max(0, 1 - a label's score + another class's)`, over all such pairs, by the class count.

    A row's labels are those before its first -1.
    """
    name = "multi_label_margin_loss"
    fits = input.ndim == 2 and input.shape == label.shape
    require_shapes(name, fits, "two matrices alike are needed", input, label)
    counts = T.cumsum(label < 0, 1) == 0
    label = T.where(counts, label, 0)
    is_label = T.any(one_hot(label, input.shape[1]).astype("bool") & counts.unsqueeze(2), 1)
    gaps = relu(1 - T.index_sample(input, label).unsqueeze(2) + input.unsqueeze(1))
    found = T.where(counts.unsqueeze(2) & ~is_label.unsqueeze(1), gaps, 0.0).sum([1, 2])
    return reduced(name, found / input.shape[1], reduction)


def _triplet(
    name: str,
    distance: Callable[..., Tensor],
    margin: float,
    swap: bool,
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
) -> Tensor:
    if margin < 0:
        raise ValueError(f"{name}: margin must not be negative, but is {margin}.")
    fits = anchor.shape == positive.shape == negative.shape
    require_shapes(name, fits, "all three must match", anchor, positive, negative)
    far = distance(anchor, negative)
    far = T.minimum(far, distance(positive, negative)) if swap else far
    return relu(distance(anchor, positive) - far + margin)


@rounded_once
@one_op
def triplet_margin_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    epsilon: float = 1e-06,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """How far `negative` is from being `margin` further from `input` than `positive` is.

    With `swap`, its distance from `positive` counts if that is less.
    """
    distance = functools.partial(pairwise_distance, p=p, epsilon=epsilon)
    found = _triplet("triplet_margin_loss", distance, margin, swap, input, positive, negative)
    return reduced("triplet_margin_loss", found, reduction)


@rounded_once
@one_op
def triplet_margin_with_distance_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`triplet_margin_loss` by any distance."""
    name, distance = "triplet_margin_with_distance_loss", distance_function or pairwise_distance
    return reduced(
        name, _triplet(name, distance, margin, swap, input, positive, negative), reduction
    )

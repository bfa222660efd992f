"""Losses for a choice among classes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from oarlock.base.state import state
from paddle import tensor as T
from paddle._core.accidents import explained
from paddle._core.aliases import target_alias
from paddle._core.following import beside_operands
from paddle._core.handle import require_tensors
from paddle._core.static_mode import one_op
from paddle._ops import losses
from paddle.nn.functional._reducing import reduced, require_shapes
from paddle.nn.functional.activation import log_softmax, softmax, softplus
from paddle.nn.functional.common import linear
from paddle.nn.functional.input import embedding, one_hot
from paddle.tensor._derived import rounded_once
from paddle.tensor.tensor import Tensor

__all__ = [
    "adaptive_log_softmax_with_loss",
    "cross_entropy",
    "ctc_loss",
    "dice_loss",
    "hsigmoid_loss",
    "margin_cross_entropy",
    "nll_loss",
    "npair_loss",
    "rnnt_loss",
    "softmax_with_cross_entropy",
]


def _by_weight(name: str, found: Tensor, weights: Tensor, reduction: str) -> Tensor:
    if reduction != "mean":
        return reduced(name, found, reduction)
    whole = weights.sum()
    return found.sum() / T.where(whole == 0, 1.0, whole)


def _like(result: Tensor, x: Tensor) -> Tensor:
    """Under mixed precision a loss stays in float32."""
    return result if state.amp is not None else result.astype(x.dtype)


@target_alias
@explained
def cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """The cross entropy of logits, or without `use_softmax` of probabilities, along `axis`.

    Labels are classes, or with `soft_label` distributions. `weight` has one for each class. The
    mean is weighted, and leaves out the rows whose label is `ignore_index`.
    """
    require_tensors("cross_entropy", input, label)
    if not 0 <= label_smoothing <= 1:
        raise ValueError(
            f"cross_entropy: label_smoothing must be from 0 to 1, not {label_smoothing}."
        )
    is_soft = soft_label or (label_smoothing > 0 and label.is_floating_point())
    form = "logits" if use_softmax else "probabilities"
    found, weights = losses.cross_entropy(
        input, label, weight, form, axis, None if is_soft else ignore_index, label_smoothing
    )
    if reduction == "none" and label.ndim < input.ndim and not label_smoothing:
        found = found.squeeze(axis)
    return _like(_by_weight("cross_entropy", found, weights, reduction), input)


def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Any:
    """`cross_entropy` of each row, with size one on `axis`. It is always computed stably."""
    ignored = None if soft_label else ignore_index
    found = _like(losses.cross_entropy(logits, label, None, "logits", axis, ignored, 0)[0], logits)
    return (found, softmax(logits, axis)) if return_softmax else found


@target_alias
def nll_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`cross_entropy` of log probabilities, whose classes are the second axis."""
    found, weights = losses.nll_loss(input, label, weight, "logarithms", 1, ignore_index, 0)
    return _like(_by_weight("nll_loss", found.squeeze(1), weights, reduction), input)


@rounded_once
@one_op
@beside_operands
def margin_cross_entropy(
    logits: Tensor,
    label: Tensor,
    margin1: float = 1.0,
    margin2: float = 0.5,
    margin3: float = 0.0,
    scale: float = 64.0,
    group: Any = None,
    return_softmax: bool = False,
    reduction: str | None = "mean",
) -> Any:
    """ArcFace's loss on cosines. The label's becomes `cos(margin1 * angle + margin2) - margin3`."""
    if group not in (None, False) and getattr(group, "nranks", 0) != 1:
        raise NotImplementedError("margin_cross_entropy: groups of processes are not supported.")
    require_shapes("margin_cross_entropy", logits.ndim == 2, "a matrix is needed", logits)
    label = label.reshape([-1, 1])
    cosines = T.take_along_axis(logits, label, 1)
    moved = T.cos(T.acos(cosines) * margin1 + margin2) - margin3
    scaled = T.where(T.arange(logits.shape[1]) == label.astype("int64"), moved, logits) * scale
    found = softmax_with_cross_entropy(scaled, label)
    found = reduced("margin_cross_entropy", found, reduction or "none")
    return (found, softmax(scaled)) if return_softmax else found


@rounded_once
@one_op
def dice_loss(
    input: Tensor, label: Tensor, epsilon: float = 1e-05, name: str | None = None
) -> Tensor:
    """The mean over a batch of 1 less the Dice coefficient. The classes are the last axis."""
    fits = input.ndim > 1 and label.shape == [*input.shape[:-1], 1]
    require_shapes(
        "dice_loss", fits, "the labels must be like the input, but end in 1", input, label
    )
    chosen = one_hot(label.squeeze(-1), input.shape[-1]).astype(input.dtype)
    axes = list(range(1, input.ndim))
    return (1 - (input * chosen).sum(axes) * 2 / ((input + chosen).sum(axes) + epsilon)).mean()


@rounded_once
def npair_loss(anchor: Tensor, positive: Tensor, labels: Tensor, l2_reg: float = 0.002) -> Tensor:
    """The cross entropy of each anchor's products with all positives, plus a penalty on lengths."""
    alike = (labels.reshape([-1, 1]) == labels.reshape([1, -1])).astype(anchor.dtype)
    shares = alike / alike.sum(1, keepdim=True)
    penalty = (anchor.square().sum(1).mean() + positive.square().sum(1).mean()) * (l2_reg / 4)
    return cross_entropy(anchor @ positive.T, shares, soft_label=True) + penalty


@rounded_once
@beside_operands
def hsigmoid_loss(
    input: Tensor,
    label: Tensor,
    num_classes: int,
    weight: Tensor,
    bias: Tensor | None = None,
    path_table: Tensor | None = None,
    path_code: Tensor | None = None,
    is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The binary cross entropies on the way down a tree to each label, added up.

    The tree is complete, unless `path_table` has each row's nodes, padded with -1, and `path_code`
    its turns. As in Paddle, each step by which a path is shorter than the longest costs `log(2)`.
    """
    if path_table is None or path_code is None:
        if num_classes < 2:
            raise ValueError(f"hsigmoid_loss: 2 classes or more are needed, not {num_classes}.")
        leaves = label.reshape([-1, 1]).astype("int64") + num_classes
        nodes = leaves >> T.arange((num_classes - 1).bit_length())
        path_table, path_code = (nodes >> 1) - 1, nodes % 2
    on_path, nodes = path_table >= 0, T.clip(path_table, 0)
    logits = (embedding(nodes, weight) * input.unsqueeze(1)).sum(-1)
    if bias is not None:
        logits = logits + embedding(nodes, bias.reshape([-1, 1])).squeeze(-1)
    logits = T.where(on_path, T.clip(logits, -40, 40), 0.0)
    return (softplus(logits, threshold=40) - logits * path_code.astype(logits.dtype)).sum(
        1, keepdim=True
    )


@rounded_once
@one_op
@beside_operands
def adaptive_log_softmax_with_loss(
    input: Tensor,
    label: Tensor,
    head_weight: Tensor,
    tail_weights: Sequence[Sequence[Tensor]],
    cutoffs: Sequence[int],
    head_bias: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Each label's log probability, and minus their mean, by a softmax in two levels.

    The head has the classes below the first cutoff, and then one entry for each later cluster. A
    cluster's own two matrices are applied only to the rows whose labels are in it.
    """
    name = "adaptive_log_softmax_with_loss"
    fits = label.ndim < 2 and label.shape == input.shape[:-1]
    require_shapes(name, fits, "a label is needed for each row of the input", input, label)
    rows, labels = T.atleast_2d(input), label.reshape([-1]).astype("int64")
    cutoffs = list(itertools.accumulate([cutoffs[0], *(last.shape[1] for _, last in tail_weights)]))
    if state.trace is None and ((labels < 0) | (labels >= cutoffs[-1])).any():
        raise ValueError(f"{name}: each label must be from 0 to {cutoffs[-1] - 1}, but one is not.")
    found, entries = T.zeros(labels.shape, rows.dtype), labels
    for number, (first, second) in enumerate(tail_weights):
        inside = (labels >= cutoffs[number]) & (labels < cutoffs[number + 1])
        chosen = T.nonzero(inside, as_tuple=True)[0]
        scores = log_softmax(rows[chosen] @ first.astype(rows.dtype) @ second.astype(rows.dtype))
        within = T.index_sample(scores, labels[chosen].unsqueeze(1) - cutoffs[number])
        found = T.index_add(found, chosen, 0, within.squeeze(1))
        entries = T.where(inside, cutoffs[0] + number, entries)
    found = found - cross_entropy(linear(rows, head_weight, head_bias), entries, reduction="none")
    return found.reshape(label.shape), -found.mean()


def ctc_loss(
    log_probs: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
    zero_infinity: bool = False,
) -> Tensor:
    """Connectionist temporal classification, on [time, batch, classes] logits.

    The mean is of each loss over its label's length. `norm_by_times` divides only the gradients by
    the input lengths. Labels that cannot fit cost nothing, so no loss is infinite.
    """
    found = losses.ctc(log_probs, labels, input_lengths, label_lengths, blank, norm_by_times)
    if reduction == "mean":
        found = found / T.clip(label_lengths.reshape([-1]), 1).astype(found.dtype)
    return reduced("ctc_loss", found, reduction)


def rnnt_loss(
    input: Tensor,
    label: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    fastemit_lambda: float = 0.001,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The transducer's loss, on [batch, time, labels + 1, classes] log probabilities.

    The gradients of labels, but not of blanks, are multiplied by `1 + fastemit_lambda`.
    """
    found = losses.transducer(input, label, input_lengths, label_lengths, blank, fastemit_lambda)
    return reduced("rnnt_loss", found, reduction)

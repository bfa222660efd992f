"""Loss ops. Each gives the loss of every element or row, for the caller to reduce."""

import math
from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim
from oarlock.base.errors import ArgumentError
from oarlock.composites import activations, alignments, losses
from oarlock.composites.alignments import IMPOSSIBLE
from oarlock.composites.composite import Composite
from oarlock.core.tensor import Tensor
from oarlock.primitives.arithmetic import floor_divide, maximum, remainder
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.elementwise import lift, require_dtype
from oarlock.primitives.extern import checked
from oarlock.primitives.indexing import coordinates, gather_p, take_along_p
from oarlock.primitives.logic import bit_not, equal, not_equal, select
from oarlock.primitives.movement import broadcast, concat, flattened, narrow, replaced, reshape
from oarlock.primitives.reduction import total
from oarlock.primitives.sources import full, iota, zeros
from oarlock.primitives.transcendental import log
from paddle._core.promotion import promote, to_inexact
from paddle._ops.arguments import to_axis
from paddle._ops.neural import scaled_gradient
from paddle._ops.table import Op, op
from paddle._ops.tokens import checked_ids

#: What the logarithm of a probability of zero counts as, in cross entropy.
_LEAST_LOG = -1e20


def _of_pairs(name: str, composite: Composite, *attributes: str) -> Op:
    @op(name, tensors=2)
    def apply(x: Tensor, target: Tensor, *values: Any) -> Tensor:
        x, target = promote(x, target)
        return composite(to_inexact(x), target, **dict(zip(attributes, values, strict=True)))

    return apply


squared_error = _of_pairs("square_error_cost", losses.squared_error)
absolute_error = _of_pairs("l1_loss", losses.absolute_error)
huber = _of_pairs("huber_loss", losses.huber, "delta")
kl_divergence = _of_pairs("kldiv_loss", losses.kl_divergence, "is_log")


def _require_alike(x: Tensor, target: Tensor) -> None:
    require_dtype(x.dtype, dtypes.FLOATS)
    if x.shape != target.shape:
        raise ArgumentError(
            f"the labels must have the input's shape, {dims.show(x.shape)}, "
            f"but are {dims.show(target.shape)}."
        )


@op("bce_loss", tensors=2)
def binary_cross_entropy(p: Tensor, target: Tensor) -> Tensor:
    _require_alike(p, target)
    p = checked(p, bit_not((p < 0) | (p > 1)), message="each probability must be from 0 to 1.")
    return losses.binary_cross_entropy(p, target)


@op("sigmoid_cross_entropy_with_logits", tensors=2)
def logistic_loss(logit: Tensor, target: Tensor, positive_weight: Tensor | None) -> Tensor:
    _require_alike(logit, target)
    return losses.logistic_loss(logit, target, positive_weight or full((), 1, logit.dtype))


def _logarithms(x: Tensor, form: str, axis: int) -> Tensor:
    """The log probabilities that "logits", "probabilities" or "logarithms" stand for."""
    if form == "probabilities":
        return select(equal(x, 0), _LEAST_LOG, log(select(equal(x, 0), 1, x)))
    return activations.log_softmax(x, axis=axis) if form == "logits" else x


def _class_weights(weights: Tensor, x: Tensor, axis: int) -> Tensor:
    if weights.shape != (x.shape[axis],):
        raise ArgumentError(
            f"there must be a weight for each of {x.shape[axis]} classes, "
            f"but they are {dims.show(weights.shape)}."
        )
    return cast(reshape(weights, replaced((1,) * x.ndim, axis, x.shape[axis])), x.dtype)


def _hard_labels(x: Tensor, labels: Tensor, axis: int, ignored: int) -> tuple[Tensor, Tensor]:
    """Each row's class, with size one on the axis, and whether the row counts."""
    shape = replaced(x.shape, axis, 1)
    if labels.shape not in (shape, replaced(x.shape, axis)):
        raise ArgumentError(
            f"the labels must be {dims.show(replaced(x.shape, axis))}, or have size one on axis "
            f"{axis}, but are {dims.show(labels.shape)}."
        )
    require_dtype(labels.dtype, dtypes.INTEGERS)
    labels = cast(reshape(labels, shape), dtypes.int64)
    counts = not_equal(labels, ignored)
    return checked_ids(select(counts, labels, 0), x.shape[axis], "label"), counts


def _cross_entropy(name: str) -> Op:
    @op(name, tensors=2)
    def apply(
        x: Tensor,
        labels: Tensor,
        weights: Tensor | None,
        form: str,
        axis: Any,
        ignored: int | None,
        smoothing: float,
    ) -> list[Tensor]:
        """Each row's weighted loss, and its weight. If nothing is `ignored`, labels are soft."""
        require_dtype(x.dtype, dtypes.FLOATS)
        if x.ndim == 0:
            raise ArgumentError("the input needs an axis of classes, but is 0-d.")
        x, axis = widened(x), to_axis(axis, x.ndim)
        counts = full(replaced(x.shape, axis, 1), True, dtypes.bool_)
        if ignored is None:
            _require_alike(x, labels)
            shares = cast(labels, x.dtype)
        else:
            labels, counts = _hard_labels(x, labels, axis, ignored)
        if ignored is not None and not smoothing:
            if form == "logits":
                found = losses.cross_entropy(x, labels, axis=axis)
            else:
                found = -_logarithms(take_along_p(x, labels, axis=axis), form, axis)
            if weights is None:
                return [select(counts, found, 0), cast(counts, x.dtype)]
            picked = gather_p(
                flattened(_class_weights(weights, x, axis)), flattened(labels), axis=0
            )
            weight = reshape(picked, labels.shape)
        else:
            if ignored is not None:
                shares = cast(equal(coordinates(x.shape, axis), labels), x.dtype)
            shares = shares * (1 - smoothing) + lift(smoothing, (), x.dtype) / x.shape[axis]
            logarithms = _logarithms(x, form, axis)
            is_absent = equal(shares, 0) & equal(logarithms, -math.inf)
            found = -total(shares * select(is_absent, 0, logarithms), [axis])
            weight = cast(counts, x.dtype)
            if weights is not None:
                weight = total(shares * _class_weights(weights, x, axis), [axis])
        return [select(counts, found * weight, 0), select(counts, weight, 0)]

    return apply


cross_entropy, nll_loss = map(_cross_entropy, ("softmax_with_cross_entropy", "nll_loss"))


def _lengths(given: Tensor, batch: Dim, most: Dim, name: str, least: int = 0) -> Tensor:
    """As an int64 column."""
    if dims.product(given.shape) != batch:
        raise ArgumentError(f"{batch} {name} are needed, but they are {dims.show(given.shape)}.")
    require_dtype(given.dtype, dtypes.INTEGERS)
    column = cast(reshape(given, (batch, 1)), dtypes.int64)
    message = f"the {name} must be at least {least}, and no more than their tensor holds."
    return checked(column, (column >= least) & (column <= most), message=message)


def _require_ranks(x: Tensor, rank: int, labels: Tensor, batch_axis: int, blank: int) -> None:
    require_dtype(x.dtype, dtypes.FLOATS)
    if (x.ndim, labels.ndim) != (rank, 2) or x.shape[batch_axis] != labels.shape[0]:
        raise ArgumentError(
            f"the input needs {rank} axes, and the labels a row for each sequence, but they are "
            f"{dims.show(x.shape)} and {dims.show(labels.shape)}."
        )
    if not 0 <= blank < x.shape[-1]:
        raise ArgumentError(f"blank must be from 0 to {x.shape[-1] - 1}, but is {blank}.")


def _sequences(labels: Tensor, lengths: Tensor, classes: Dim, blank: int) -> Tensor:
    """The labels, with blanks past each row's length and in one more column."""
    padded = concat([cast(labels, dtypes.int64), full(lengths.shape, blank, dtypes.int64)], 1)
    return checked_ids(select(iota(padded.shape[1]) < lengths, padded, blank), classes, "label")


@op("warpctc", tensors=4)
def ctc(
    logits: Tensor, labels: Tensor, frames: Tensor, lengths: Tensor, blank: int, by_frames: bool
) -> Tensor:
    """As in Paddle, labels that cannot fit in their frames cost nothing."""
    _require_ranks(logits, 3, labels, 1, blank)
    (time, batch, classes), longest = logits.shape, labels.shape[1]
    frames = _lengths(frames, batch, time, "input lengths")
    lengths = _lengths(lengths, batch, longest, "label lengths")
    # The states are a blank, and then each label and a blank after it.
    states = iota(2 * longest + 1)
    named = gather_p(_sequences(labels, lengths, classes, blank), floor_divide(states, 2), axis=1)
    path = select(equal(remainder(states, 2), 1), named, blank)
    can_skip = not_equal(path, gather_p(path, maximum(states - 2, 0), axis=1))
    is_end = (states <= lengths * 2) & (states >= lengths * 2 - 1)
    free = full(path.shape, 0, dtypes.float64)
    logarithms = activations.log_softmax(widened(logits), axis=2)
    scores = take_along_p(logarithms, broadcast(path, (time, *path.shape)), axis=2)
    found = alignments.ctc(
        maximum(cast(scores, dtypes.float64), IMPOSSIBLE),
        *(select(allowed, free, IMPOSSIBLE) for allowed in (can_skip, is_end)),
        frames,
    )[0]
    found = select(found > -IMPOSSIBLE / 2, zeros(found), found)
    if by_frames:
        found = scaled_gradient(found, 1 / cast(maximum(flattened(frames), 1), found.dtype))
    return cast(found, logits.dtype)


@op("warprnnt", tensors=4)
def transducer(
    x: Tensor, labels: Tensor, frames: Tensor, lengths: Tensor, blank: int, eagerness: float
) -> Tensor:
    _require_ranks(x, 4, labels, 0, blank)
    batch, time, columns, classes = x.shape
    if labels.shape[1] + 1 != columns:
        raise ArgumentError(f"there must be {columns - 1} labels a row, not {labels.shape[1]}.")
    frames = _lengths(frames, batch, time, "input lengths", least=1)
    lengths = _lengths(lengths, batch, columns - 1, "label lengths")
    named = reshape(_sequences(labels, lengths, classes, blank), (batch, 1, columns, 1))
    moves = narrow(x, 3, blank, 1), take_along_p(x, broadcast(named, (*x.shape[:3], 1)), axis=3)
    # The bound keeps the differences of running sums accurate.
    blanks, emits = (maximum(cast(reshape(n, x.shape[:3]), dtypes.float64), -1e6) for n in moves)
    finished = alignments.transducer(blanks, scaled_gradient(emits, 1 + eagerness)) + blanks
    last = (frames - 1) * columns + lengths
    found = take_along_p(reshape(finished, (batch, time * columns)), last, axis=1)
    return cast(-flattened(found), x.dtype)

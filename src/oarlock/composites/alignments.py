"""The total probability of all the ways to align labels with frames: CTC and the transducer.

Both work on float64 logarithms, in which a large negative number stands for an impossible path, so
that no derivative meets infinity.
"""

from typing import Any

import numpy as np

from oarlock.autodiff.replay import pull_back
from oarlock.base.dtypes import Array
from oarlock.core.tape import Gradients
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.primitives.extern import extern
from oarlock.primitives.indexing import coordinates
from oarlock.primitives.logic import select
from oarlock.primitives.movement import concat, flattened, narrow, reshape
from oarlock.primitives.scan import running_logsumexp, running_sum
from oarlock.primitives.sources import full
from oarlock.primitives.transcendental import logaddexp

IMPOSSIBLE = -1e30


def _ctc_types(scores: TensorType, *others: TensorType) -> dict[str, TensorType]:
    return {"loss": TensorType(scores.shape[1:2], scores.dtype), "shares": scores}


def _spread(totals: Array, skips: Array) -> Array:
    """What reaches each state from itself, from the one before, and by a skip."""
    reached = totals.copy()
    np.logaddexp(reached[:, 1:], totals[:, :-1], out=reached[:, 1:])
    np.logaddexp(reached[:, 2:], totals[:, :-2] + skips, out=reached[:, 2:])
    return reached


@extern(_ctc_types)
def ctc(scores: Array, skips: Array, ends: Array, lengths: Array) -> tuple[Array, Array]:
    """Each sequence's loss, and the share of its paths that is in each state at each frame.

    `scores` is [frames, batch, states]. A path starts in one of the first two states. `skips` and
    `ends` are 0 for a state that it can reach from two before, and end in, and else IMPOSSIBLE.
    """
    forward, backward = np.empty_like(scores), np.empty_like(scores)
    totals = np.where(np.arange(scores.shape[2]) == 0, 0, np.full_like(ends, IMPOSSIBLE))
    for frame, score in enumerate(scores):
        forward[frame] = _spread(totals, skips[:, 2:]) + score
        totals = np.where(frame < lengths, forward[frame], totals)
    whole = np.logaddexp.reduce(totals + ends, 1, keepdims=True)
    totals = ends
    for frame in reversed(range(len(scores))):
        backward[frame] = np.where(frame < lengths, totals, IMPOSSIBLE)
        earlier = _spread((totals + scores[frame])[:, ::-1], skips[:, :1:-1])[:, ::-1]
        totals = np.where(frame < lengths, earlier, totals)
    return -whole[:, 0], np.exp(np.minimum(forward + backward - whole, 0))


def _ctc_by_primitives(
    scores: Tensor, skips: Tensor, ends: Tensor, lengths: Tensor
) -> list[Tensor]:
    batch, states = ends.shape
    totals = select(coordinates(ends.shape, 1) < 1, 0, full(ends.shape, IMPOSSIBLE, ends.dtype))
    for frame in range(scores.shape[0]):
        padded = concat([full((batch, 2), IMPOSSIBLE, ends.dtype), totals], 1)
        near, far = narrow(padded, 1, 1, states), narrow(padded, 1, 0, states) + skips
        score = reshape(narrow(scores, 0, frame, 1), ends.shape)
        totals = select(lengths > frame, logaddexp(logaddexp(totals, near), far) + score, totals)
    return [-flattened(narrow(running_logsumexp(totals + ends, 1), 1, states - 1, 1))]


@ctc.define_gradient
def _ctc_gradient(
    grads: Gradients, scores: Tensor, skips: Tensor, ends: Tensor, lengths: Tensor, shares: Tensor
) -> Gradients:
    loss_grad, shares_grad = grads
    found = full(scores.shape, 0, scores.dtype)
    if loss_grad is not None:
        found = -shares * reshape(loss_grad, (*loss_grad.shape, 1))
    if shares_grad is not None:
        # Only a higher derivative gets here. The shares are the slopes of minus the loss.
        def shares_of(scores: Tensor) -> Any:
            seed = full(ends.shape[:1], -1, ends.dtype)
            return pull_back(_ctc_by_primitives, [scores, skips, ends, lengths], [seed], needed)[:1]

        needed = [True, False, False, False]
        found = found + pull_back(shares_of, [scores], [shares_grad], [True])[0]
    return found, None, None, None


def transducer(blanks: Tensor, labels: Tensor) -> Tensor:
    """The log probability of reaching each node of a [batch, frames, labels + 1] lattice.

    A blank moves to the next frame, and a label to the next column.
    """
    waited = running_sum(blanks, 1) - blanks
    columns = [narrow(waited, 2, 0, 1)]
    for column in range(1, blanks.shape[2]):
        so_far = narrow(waited, 2, column, 1)
        arriving = columns[-1] + narrow(labels, 2, column - 1, 1)
        columns.append(running_logsumexp(arriving - so_far, 1) + so_far)
    return concat(columns, 2)

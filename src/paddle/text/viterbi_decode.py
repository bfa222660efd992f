"""The best path through a linear-chain model."""

from __future__ import annotations

from paddle import tensor as T
from paddle._core.following import beside_operands
from paddle._core.handle import require_tensors
from paddle._core.static_mode import one_op
from paddle.nn.layer.layers import Layer
from paddle.static.nn import while_loop
from paddle.tensor.tensor import Tensor

__all__ = ["ViterbiDecoder", "viterbi_decode"]


@one_op
@beside_operands
def viterbi_decode(
    potentials: Tensor,
    transition_params: Tensor,
    lengths: Tensor,
    include_bos_eos_tag: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The best score of each sequence, and its tags as [batch, longest length], filled with 0.

    `potentials` are [batch, steps, tags], and `transition_params[i, j]` scores `j` after `i`. With
    `include_bos_eos_tag`, its last row scores the first tag, and the row before it the last tag.
    """
    require_tensors("viterbi_decode", potentials, transition_params, lengths)
    shapes = [list(one.shape) for one in (potentials, transition_params, lengths)]
    if potentials.ndim != 3 or shapes[1:] != [shapes[0][2:] * 2, shapes[0][:1]] or not shapes[0][1]:
        raise ValueError(
            "viterbi_decode: the potentials, transitions and lengths must be [batch, steps, tags], "
            f"[tags, tags] and [batch], with a step or more, but are {shapes}."
        )
    potentials, transitions = potentials.detach(), transition_params.detach()
    best = potentials[:, 0] + transitions[-1] if include_bos_eos_tag else potentials[:, 0]
    lengths = lengths.astype("int64")
    # Both passes are loops of the graph, so that one graph serves any number of steps.
    longest = T.concat([lengths, T.ones([1], "int64")]).max()

    def advance(step: Tensor, best: Tensor, origins: Tensor) -> list[Tensor]:
        candidates = best[:, :, None] + transitions
        origins[:, step] = candidates.argmax(1)
        later = candidates.amax(1) + potentials[:, step]
        return [step + 1, T.where(lengths[:, None] > step, later, best), origins]

    def retrace(step: Tensor, tags: Tensor, path: Tensor) -> list[Tensor]:
        is_within = lengths > step
        path[:, step] = tags.masked_fill(~is_within, 0)
        before = origins[:, step].take_along_axis(tags[:, None], 1)[:, 0]
        return [step - 1, T.where(is_within, before, tags), path]

    start = [T.ones_like(longest), best, T.zeros_like(potentials, "int64")]
    _, best, origins = while_loop(lambda step, *_: step < longest, advance, start)
    if include_bos_eos_tag:
        best = T.where(lengths[:, None] > 0, best + transitions[-2], best)
    end = [longest - 1, best.argmax(1), T.zeros_like(origins[:, :, 0])]
    _, _, path = while_loop(lambda step, *_: step >= 0, retrace, end)
    return best.amax(1), path[:, (T.arange(path.shape[1]) < lengths[:, None]).any(0)]


class ViterbiDecoder(Layer):
    """`viterbi_decode` with given transitions."""

    def __init__(
        self, transitions: Tensor, include_bos_eos_tag: bool = True, name: str | None = None
    ) -> None:
        super().__init__()
        self.transitions = transitions
        self.include_bos_eos_tag, self.name = include_bos_eos_tag, name

    def forward(self, potentials: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return viterbi_decode(potentials, self.transitions, lengths, self.include_bos_eos_tag)

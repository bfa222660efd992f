"""The best path through a linear-chain model."""

from __future__ import annotations

from paddle import tensor as T
from paddle._core.handle import require_tensors
from paddle._core.static_mode import one_op
from paddle.nn.layer.layers import Layer
from paddle.tensor.tensor import Tensor

__all__ = ["ViterbiDecoder", "viterbi_decode"]


@one_op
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
    origins = []
    for step in range(1, potentials.shape[1]):
        candidates = best[:, :, None] + transitions
        origins.append(candidates.argmax(1))
        best = T.where(lengths[:, None] > step, candidates.amax(1) + potentials[:, step], best)
    if include_bos_eos_tag:
        best = T.where(lengths[:, None] > 0, best + transitions[-2], best)
    tags = [best.argmax(1)]
    for step, origin in reversed(list(enumerate(origins, 1))):
        before = origin.take_along_axis(tags[-1][:, None], 1)[:, 0]
        tags.append(T.where(lengths > step, before, tags[-1]))
    path = T.stack(tags[::-1], 1)
    is_past = T.ones_like(path).cumsum(1) > lengths.astype("int64")[:, None]
    return best.amax(1), path.masked_fill(is_past, 0)[:, ~is_past.all(0)]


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

"""Normalisation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.base import dtypes
from paddle._core.aliases import aliased, input_alias
from paddle._core.handle import Handle, require_tensors
from paddle._ops import normalization
from paddle.nn._arguments import require_tensor
from paddle.tensor._calling import or_in_order
from paddle.tensor._results import deliver
from paddle.tensor.math import clip
from paddle.tensor.norms import vector_norm
from paddle.tensor.tensor import Tensor

__all__ = [
    "batch_norm",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "local_response_norm",
    "normalize",
    "rms_norm",
]

_input_and_eps = aliased(input="x", eps="epsilon")


@_input_and_eps
def layer_norm(
    x: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-05,
    name: str | None = None,
) -> Tensor:
    """`x` with mean 0 and variance 1 over its last axes, times `weight`, plus `bias`."""
    return normalization.layer_norm(x, weight, bias, normalized_shape, epsilon)[0]


def rms_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    eps: float = 1e-05,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """`input` over its root mean square on the last axes, times `weight`, and 1 over that root."""
    return tuple(normalization.rms_norm(input, weight, normalized_shape, eps))


@_input_and_eps
def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Normalise each channel, by the running statistics or, in training, by the batch's own.

    The latter then go into the former, of which a share `momentum` stays. `use_global_stats`
    chooses between them whatever `training` says.
    """
    uses_batch = training if use_global_stats is None else not use_global_stats
    running = [running_mean, running_var]
    if not uses_batch:
        require_tensors("batch_norm", *running)
    return normalization.batch_norm(
        x, running, weight, bias, uses_batch, momentum, epsilon, data_format
    )


@input_alias
def instance_norm(
    x: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-05,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalise each channel of each sample. As in Paddle, no running statistics are used."""
    return normalization.instance_norm(x, weight, bias, None, eps, data_format)


@_input_and_eps
@or_in_order(Handle | None, "weight", "bias", "epsilon", "data_format", "name")
def group_norm(
    x: Tensor,
    num_groups: int,
    epsilon: Any = 1e-05,
    weight: Any = None,
    bias: Any = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalise each group of channels of each sample. PyTorch's order of arguments works too."""
    epsilon = 1e-05 if epsilon is None else epsilon
    return normalization.group_norm(x, weight, bias, num_groups, epsilon, data_format)


def local_response_norm(
    x: Tensor,
    size: int,
    alpha: float = 0.0001,
    beta: float = 0.75,
    k: float = 1.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """`x / (k + alpha * m) ** beta`, where `m` is the mean square over `size` channels around."""
    return normalization.local_response_norm(x, size, alpha, beta, k, data_format)


@aliased(input="x", dim="axis", eps="epsilon")
def normalize(
    x: Tensor,
    p: float = 2,
    axis: int = 1,
    epsilon: float = 1e-12,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`x` over its `p`-norm along `axis`, which counts as at least `epsilon`."""
    require_tensor("normalize", x)
    wide = x.astype(dtypes.computed_in(x._impl.dtype))
    return deliver((wide / clip(vector_norm(wide, p, axis, True), epsilon)).astype(x.dtype), out)

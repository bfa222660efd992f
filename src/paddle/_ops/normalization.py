"""Ops that normalise over some axes."""

from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dims import Shape
from oarlock.base.errors import ArgumentError
from oarlock.base.state import state
from oarlock.composites import normalization, pooling
from oarlock.core.tensor import Tensor
from oarlock.core.writes import write
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.movement import replaced, reshape
from oarlock.primitives.sources import full
from oarlock.primitives.transcendental import power
from paddle._ops.arguments import to_dims
from paddle._ops.table import Op, op


def _fitted(x: Tensor, name: str, given: Any, default: int, shape: Shape) -> Tensor:
    """A weight or a statistic in `shape`, which broadcasts to that of `x`."""
    if given is None:
        return full(shape, default, x.dtype)
    if type(given) is not Tensor or dims.product(given.shape) != dims.product(shape):
        found = dims.show(given.shape) if type(given) is Tensor else type(given).__name__
        raise ArgumentError(f"the {name} must have {dims.product(shape)} elements, but is {found}.")
    require_dtype(given.dtype, dtypes.FLOATS)
    return reshape(given, shape)


def _affine(x: Tensor, scale: Any, bias: Any, shape: Shape) -> list[Tensor]:
    require_dtype(x.dtype, dtypes.FLOATS)
    return [_fitted(x, "weight", scale, 1, shape), _fitted(x, "bias", bias, 0, shape)]


def _trailing(x: Tensor, normalized_shape: Any) -> tuple[tuple[int, ...], Shape]:
    """The last axes, which have `normalized_shape`, and that shape with the rank of `x`."""
    shape = to_dims(normalized_shape)
    first = x.ndim - len(shape)
    if not shape or first < 0 or x.shape[first:] != shape:
        raise ArgumentError(
            f"x must end with normalized_shape, {dims.show(shape)}, but is {dims.show(x.shape)}."
        )
    return tuple(range(first, x.ndim)), (1,) * first + shape


def _channel_axis(x: Tensor, data_format: str, least_rank: int = 2) -> int:
    if data_format not in ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC"):
        raise ArgumentError(f"data_format must be like NCHW or NHWC, but is {data_format!r}.")
    if x.ndim < least_rank:
        raise ArgumentError(f"x needs {least_rank} axes or more, but is {dims.show(x.shape)}.")
    return 1 if data_format[1] == "C" else x.ndim - 1


@op("layer_norm")
def layer_norm(x: Tensor, scale: Any, bias: Any, shape: Any, epsilon: float) -> list[Tensor]:
    """The result, and the mean and variance of each row."""
    axes, shape = _trailing(x, shape)
    out, *moments = normalization.standardize(
        x, *_affine(x, scale, bias, shape), axes=axes, epsilon=float(epsilon)
    )
    return [out, *(reshape(moment, x.shape[: axes[0]]) for moment in moments)]


@op("rms_norm")
def rms_norm(x: Tensor, scale: Any, shape: Any, epsilon: float) -> list[Tensor]:
    """The result, and the reciprocal of each row's root mean square."""
    axes, shape = _trailing(x, shape)
    require_dtype(x.dtype, dtypes.FLOATS)
    scale = _fitted(x, "weight", scale, 1, shape)
    out, inverse = normalization.rms_norm(x, scale, axes=axes, epsilon=float(epsilon))
    return [out, reshape(inverse, x.shape[: axes[0]])]


@op("batch_norm")
def batch_norm(
    x: Tensor,
    running: list[Tensor],
    scale: Any,
    bias: Any,
    uses_batch: bool,
    momentum: float,
    epsilon: float,
    data_format: str,
) -> Tensor:
    """`running` are the mean and the biased variance, which the batch's own then update."""
    axis = _channel_axis(x, data_format)
    shape = replaced((1,) * x.ndim, axis, x.shape[axis])
    weights = _affine(x, scale, bias, shape)
    known = [_fitted(x, "running mean or variance", one, n, shape) for n, one in enumerate(running)]
    if not uses_batch or 0 in x.shape:
        return normalization.standardize_by(x, *weights, *known, epsilon=float(epsilon))
    axes = replaced(tuple(range(x.ndim)), axis)
    out, *moments = normalization.standardize(x, *weights, axes=axes, epsilon=float(epsilon))
    with state.using(grad_enabled=False):
        for old, new in zip(running, moments, strict=True):
            if old is not None:
                mixed = cast(old, new.dtype) * momentum + reshape(new, old.shape) * (1 - momentum)
                write(old, cast(mixed, old.dtype), invalidates=False)
    return out


def _in_groups(name: str) -> Op:
    @op(name)
    def apply(
        x: Tensor, scale: Any, bias: Any, groups: Any, epsilon: float, data_format: str
    ) -> Tensor:
        """Without a number of groups, each channel is one."""
        axis = _channel_axis(x, data_format)
        channels = x.shape[axis]
        if groups is not None and (groups < 1 or channels % groups != 0):
            raise ArgumentError(f"num_groups must divide the {channels} channels, but is {groups}.")
        split = (channels, 1) if groups is None else (groups, channels // groups)
        grouped = reshape(x, replaced(x.shape, axis, *split))
        weights = _affine(x, scale, bias, replaced((1,) * x.ndim, axis, *split))
        axes = tuple(number for number in range(1, grouped.ndim) if number != axis)
        out = normalization.standardize(grouped, *weights, axes=axes, epsilon=float(epsilon))[0]
        return reshape(out, x.shape)

    return apply


group_norm, instance_norm = map(_in_groups, ("group_norm", "instance_norm"))


@op("lrn")
def local_response_norm(
    x: Tensor, size: int, alpha: float, beta: float, k: float, data_format: str
) -> Tensor:
    require_dtype(x.dtype, dtypes.FLOATS)
    if size < 1:
        raise ArgumentError(f"size must be positive, but is {size}.")
    across = pooling.Sliding(_channel_axis(x, data_format, 3), size, 1, size // 2, (size - 1) // 2)
    wide = widened(x)
    energy = pooling.avg_pool(wide * wide, slidings=(across,), divisor=float(size))
    return cast(wide / power(energy * alpha + k, beta), x.dtype)

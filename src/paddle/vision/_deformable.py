"""Convolution whose taps move."""

from __future__ import annotations

import math

from paddle import tensor as T
from paddle._core.following import beside_operands
from paddle._core.handle import require_tensors
from paddle._core.static_mode import one_op
from paddle._ops.arguments import ShapeLike
from paddle._ops.images import to_steps
from paddle.framework.param_attr import ParamAttrLike
from paddle.nn import functional as F
from paddle.nn.layer.conv import _ConvNd
from paddle.tensor._derived import rounded_once
from paddle.tensor.tensor import Tensor


@rounded_once
@one_op
@beside_operands
def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: ShapeLike = 1,
    padding: ShapeLike = 0,
    dilation: ShapeLike = 1,
    deformable_groups: int = 1,
    groups: int = 1,
    mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`conv2d`, in which each tap reads between pixels, moved by `offset` and scaled by `mask`.

    The channels of `offset` are, for each of `deformable_groups` and each tap, a (down, across).
    """
    require_tensors("deform_conv2d", x, offset, weight)
    if x.ndim != 4 or weight.ndim != 4 or deformable_groups < 1 or x.shape[1] % deformable_groups:
        raise ValueError(
            f"deform_conv2d: x and the weight need 4 axes, and {deformable_groups} must divide the "
            f"channels, but they are {list(x.shape)} and {list(weight.shape)}."
        )
    (batch, channels, *space), kernel = x.shape, weight.shape[2:]
    strides, gaps = to_steps("stride", stride, 2), to_steps("dilation", dilation, 2)
    widths = to_steps("padding", padding, 2, least=0)
    counts = [
        (space[n] + 2 * widths[n] - gaps[n] * (kernel[n] - 1) - 1) // strides[n] + 1
        for n in range(2)
    ]
    taps, planes = math.prod(kernel), batch * deformable_groups
    for given, each in ((offset, 2), (mask, 1)):
        expected = [batch, deformable_groups * taps * each, *counts]
        if given is not None and given.shape != expected:
            raise ValueError(
                f"deform_conv2d: the {'offset' if each == 2 else 'mask'} must be {expected}, "
                f"but is {list(given.shape)}."
            )
    moves, units = offset.reshape([planes, *kernel, 2, *counts]), []
    for n in (1, 0):
        tap = T.arange(kernel[n], dtype=x.dtype).reshape([-1, *[1] * (3 - n)]) * gaps[n]
        start = T.arange(counts[n], dtype=x.dtype).reshape([-1, *[1] * (1 - n)]) * strides[n]
        units.append(((moves[:, :, :, n] + (tap + start - widths[n])) * 2 + 1) / space[n] - 1)
    grid = T.stack(units, -1).reshape([planes, taps, math.prod(counts), 2])
    read = F.grid_sample(
        x.reshape([planes, channels // deformable_groups, *space]), grid, align_corners=False
    )
    if mask is not None:
        read = read * mask.reshape([planes, 1, taps, math.prod(counts)])
    return F.conv2d(
        read.reshape([batch, channels * taps, *counts]),
        weight.flatten(1)[..., None, None],
        bias,
        groups=groups,
    )


class DeformConv2D(_ConvNd):
    """`deform_conv2d` with its own weight and bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: ShapeLike,
        stride: ShapeLike = 1,
        padding: ShapeLike = 0,
        dilation: ShapeLike = 1,
        deformable_groups: int = 1,
        groups: int = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
    ) -> None:
        super().__init__(2, in_channels, out_channels, groups, "NCHW", None)
        self._deformable_groups = deformable_groups
        self._set_window(kernel_size, stride, padding, dilation)
        self._create_parameters(False, weight_attr, bias_attr)

    def forward(self, x: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        return deform_conv2d(
            *(x, offset, self.weight, self.bias, self._stride, self._padding, self._dilation),
            *(self._deformable_groups, self._groups, mask),
        )

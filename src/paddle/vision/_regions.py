"""Pooling regions of interest. A box is (left, top, right, bottom), and gets no gradient."""

from __future__ import annotations

from paddle._ops import regions
from paddle._ops.arguments import ShapeLike
from paddle.nn.layer.layers import Layer
from paddle.tensor.tensor import Tensor


def roi_align(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: ShapeLike,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
    name: str | None = None,
) -> Tensor:
    """For each bin of each box, the mean of a square of bilinear samples.

    `boxes_num` counts each image's boxes. A `sampling_ratio` of -1 takes about a sample a pixel.
    """
    return regions.roi_align(
        x, boxes, boxes_num, output_size, spatial_scale, sampling_ratio, aligned
    )


def roi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: ShapeLike,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """For each bin of each box, the maximum of its pixels."""
    return regions.roi_pool(x, boxes, boxes_num, output_size, spatial_scale)


def psroi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: ShapeLike,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """For each bin of each box, the mean of its pixels in channels that are that bin's own."""
    return regions.psroi_pool(x, boxes, boxes_num, output_size, spatial_scale)


class _RegionLayer(Layer):
    def __init__(self, output_size: ShapeLike, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._output_size, self._spatial_scale = output_size, spatial_scale

    def extra_repr(self) -> str:
        return f"output_size={self._output_size}, spatial_scale={self._spatial_scale}"


class RoIAlign(_RegionLayer):
    """`roi_align` as a layer."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor, aligned: bool = True) -> Tensor:
        return roi_align(x, boxes, boxes_num, self._output_size, self._spatial_scale, -1, aligned)


class RoIPool(_RegionLayer):
    """`roi_pool` as a layer."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return roi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)


class PSRoIPool(_RegionLayer):
    """`psroi_pool` as a layer."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return psroi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)

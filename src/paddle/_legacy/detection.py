"""Legacy ops that propose, decode, pool and choose among boxes.

Paddle once kept on a tensor of boxes how many each image has. Here that is the input RoisNum,
without which there must be one image.
"""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from oarlock.base.errors import ArgumentError
from paddle import tensor as T
from paddle._legacy.attributes import ints
from paddle._legacy.table import Ints, Tensors, direct, legacy
from paddle.tensor.tensor import Tensor
from paddle.vision import _proposals, ops


def _counts(images: Tensor, boxes: Tensor, counts: Tensor | None) -> Tensor:
    if counts is None and images.shape[0] != 1:
        raise ArgumentError(f"the input RoisNum is needed for {images.shape[0]} images.")
    return T.full([1], boxes.shape[0], "int32") if counts is None else counts


@legacy()
def roi_align(
    X: Tensor,
    ROIs: Tensor,
    RoisNum: Tensor | None = None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    counts, size = _counts(X, ROIs, RoisNum), (pooled_height, pooled_width)
    return ops.roi_align(X, ROIs, counts, size, spatial_scale, sampling_ratio, bool(aligned))


@legacy("Out Argmax~")
def roi_pool(
    X: Tensor,
    ROIs: Tensor,
    RoisNum: Tensor | None = None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
) -> Any:
    size = pooled_height, pooled_width
    return ops.roi_pool(X, ROIs, _counts(X, ROIs, RoisNum), size, spatial_scale), None


@legacy()
def psroi_pool(
    X: Tensor,
    ROIs: Tensor,
    RoisNum: Tensor | None = None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    output_channels: int = 1,
    spatial_scale: float = 1.0,
) -> Tensor:
    size = pooled_height, pooled_width
    return ops.psroi_pool(X, ROIs, _counts(X, ROIs, RoisNum), size, spatial_scale)


@legacy("Output")
@legacy("Output", type="deformable_conv_v1")
def deformable_conv(
    Input: Tensor,
    Offset: Tensor,
    Filter: Tensor,
    Mask: Tensor | None = None,
    *,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    dilations: Ints = (1, 1),
    deformable_groups: int = 1,
    groups: int = 1,
    im2col_step: int = 64,
) -> Tensor:
    window = ints(strides), ints(paddings), ints(dilations)
    return ops.deform_conv2d(Input, Offset, Filter, None, *window, deformable_groups, groups, Mask)


@legacy("Boxes Variances")
def prior_box(
    Input: Tensor,
    Image: Tensor,
    *,
    min_sizes: Any,
    max_sizes: Any = (),
    aspect_ratios: Any = (),
    variances: Any,
    flip: bool = True,
    clip: bool = True,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
) -> Any:
    return ops.prior_box(
        *(Input, Image, min_sizes, max_sizes, aspect_ratios, variances, flip, clip),
        *((step_w, step_h), offset, min_max_aspect_ratios_order),
    )


def _cells(x: Tensor) -> Any:
    """The [H, W, 1, 2] columns and rows of a feature map."""
    return np.stack(np.meshgrid(np.arange(int(x.shape[3])), np.arange(int(x.shape[2]))), -1)[
        :, :, None
    ]


def _with_variances(boxes: Any, variances: Any, like: Tensor) -> tuple[Tensor, Tensor]:
    spread = np.broadcast_to(variances, boxes.shape)
    return T.to_tensor(boxes, like.dtype), T.to_tensor(spread, like.dtype)


@legacy("Boxes Variances")
def density_prior_box(
    Input: Tensor,
    Image: Tensor,
    *,
    variances: Any,
    clip: bool = True,
    flatten_to_2d: bool = False,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    fixed_sizes: Any = (),
    fixed_ratios: Any = (),
    densities: Ints = (),
) -> Any:
    """Each size and ratio gives a square grid of boxes in each cell. They are always clipped."""
    cells, whole = _cells(Input), np.array([int(size) for size in Image.shape[:1:-1]])
    steps = np.array([step_w, step_h]) if step_w and step_h else whole / cells.shape[1::-1]
    span, corners = int(steps.mean()), []
    for (size, density), ratio in itertools.product(
        zip(fixed_sizes, densities, strict=True), fixed_ratios
    ):
        half = np.array([ratio**0.5, ratio**-0.5]) * size / 2
        for row, column in np.ndindex(density, density):
            centre = (np.array([column, row]) + 0.5) * (span // density) - span / 2
            corners.append([*centre - half, *centre + half])
    boxes = (np.tile((cells + offset) * steps, 2) + corners) / np.tile(whole, 2)
    boxes = (
        boxes.clip(0, 1) if clip else boxes.clip([0, 0, -np.inf, -np.inf], [np.inf] * 2 + [1, 1])
    )
    return _with_variances(boxes.reshape(-1, 4) if flatten_to_2d else boxes, variances, Input)


@legacy("Anchors Variances")
def anchor_generator(
    Input: Tensor,
    *,
    anchor_sizes: Any,
    aspect_ratios: Any,
    variances: Any,
    stride: Any = (16.0, 16.0),
    offset: float = 0.5,
) -> Any:
    steps, corners = np.array(stride), []
    for ratio, size in itertools.product(aspect_ratios, anchor_sizes):
        width = np.floor((steps.prod() / ratio) ** 0.5 + 0.5)
        half = (size / steps * [width, np.floor(width * ratio + 0.5)] - 1) / 2
        corners.append([*-half, *half])
    centres = _cells(Input) * steps + offset * (steps - 1)
    return _with_variances(np.tile(centres, 2) + corners, variances, Input)


@legacy("OutputBox")
def box_coder(
    PriorBox: Tensor,
    PriorBoxVar: Tensor | None = None,
    TargetBox: Tensor | None = None,
    *,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    variance: Any = (),
) -> Tensor:
    if TargetBox is None:
        raise ArgumentError("the input TargetBox is missing.")
    spread = list(variance) or None if PriorBoxVar is None else PriorBoxVar
    return ops.box_coder(PriorBox, spread, TargetBox, code_type, bool(box_normalized), axis)


def _yolo_box(x: Tensor, sizes: Tensor, *attributes: Any) -> Any:
    with_name: Any = *attributes[:5], None, *attributes[5:]
    return ops.yolo_box(x, sizes, *with_name)


direct(
    *("yolo_box", _yolo_box, "X ImgSize -> Boxes Scores"),
    **{"anchors": tuple, "class_num": int, "conf_thresh": 0.01, "downsample_ratio": 32},
    **{"clip_bbox": True, "scale_x_y": 1.0, "iou_aware": False, "iou_aware_factor": 0.5},
)
direct("nms", ops.nms, "Boxes -> KeepBoxesIdxs", iou_threshold=1.0)


def _one_kind_of_nms(boxes: Tensor, scores: Tensor, *attributes: Any) -> Tensor:
    """The first form gives [[-1]] if it finds nothing."""
    found = _proposals.multiclass_nms(boxes, scores, None, *attributes)[0]
    return found if len(found) else T.full([1, 1], -1, found.dtype)


_NMS: dict[str, Any] = {
    **{"score_threshold": float, "nms_top_k": int, "keep_top_k": int, "nms_threshold": 0.3},
    **{"normalized": True, "nms_eta": 1.0, "background_label": 0},
}
direct("multiclass_nms", _one_kind_of_nms, "BBoxes Scores", **_NMS)
direct(
    "multiclass_nms2",
    lambda boxes, scores, *rest: _proposals.multiclass_nms(boxes, scores, None, *rest)[:2],
    "BBoxes Scores -> Out Index",
    **_NMS,
)
direct(
    *("multiclass_nms3", _proposals.multiclass_nms),
    "BBoxes Scores RoisNum? -> Out Index NmsRoisNum",
    **_NMS,
)


@legacy("Out Index RoisNum")
def matrix_nms(
    BBoxes: Tensor,
    Scores: Tensor,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    post_threshold: float = 0.0,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
) -> Any:
    found, counts, positions = ops.matrix_nms(
        *(BBoxes, Scores, score_threshold, post_threshold, nms_top_k, keep_top_k),
        *(use_gaussian, gaussian_sigma, background_label, normalized, True),
    )
    return found, positions, counts


direct(
    "generate_proposals_v2",
    lambda *given: ops.generate_proposals(*given, return_rois_num=True),  # type: ignore[misc]
    "Scores BboxDeltas ImShape Anchors Variances -> RpnRois RpnRoiProbs RpnRoisNum",
    "generate_proposals",
    **{"pre_nms_topN": int, "post_nms_topN": int, "nms_thresh": float, "min_size": float},
    **{"eta": 1.0, "pixel_offset": True},
)


@legacy("MultiFpnRois* MultiLevelRoIsNum* RestoreIndex")
def distribute_fpn_proposals(
    FpnRois: Tensor,
    RoisNum: Tensor | None = None,
    *,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = True,
) -> Any:
    levels, order, counts = ops.distribute_fpn_proposals(
        FpnRois, min_level, max_level, refer_level, refer_scale, bool(pixel_offset), RoisNum
    )
    return levels, counts, order


@legacy("FpnRois RoisNum")
def collect_fpn_proposals(
    MultiLevelRois: Tensors,
    MultiLevelScores: Tensors,
    MultiLevelRoIsNum: Tensors | None = None,
    *,
    post_nms_topN: int,
) -> Any:
    """The best boxes of all levels and images, image by image."""
    counts = MultiLevelRoIsNum or [T.full([1], x.shape[0], "int32") for x in MultiLevelRois]
    images = T.concat([T.repeat_interleave(T.arange(x.shape[0]), x) for x in counts])
    best = T.argsort(-T.concat(MultiLevelScores).flatten(), stable=True)[:post_nms_topN]
    best = best[T.argsort(images[best], stable=True)]
    found = T.bincount(images[best], minlength=counts[0].shape[0])
    return T.concat(MultiLevelRois)[best], found.astype("int32")


@legacy("Loss ObjectnessMask~ GTMatchMask~", kernel="yolo_loss")
def yolov3_loss(
    X: Tensor,
    GTBox: Tensor,
    GTLabel: Tensor,
    GTScore: Tensor | None = None,
    *,
    anchors: Ints,
    anchor_mask: Ints,
    class_num: int,
    ignore_thresh: float = 0.7,
    downsample_ratio: int = 32,
    use_label_smooth: bool = True,
    scale_x_y: float = 1.0,
) -> Any:
    model = anchors, anchor_mask, class_num, ignore_thresh, downsample_ratio
    loss = ops.yolo_loss(X, GTBox, GTLabel, *model, GTScore, use_label_smooth, None, scale_x_y)
    return loss, None, None

"""YOLOv3's boxes and loss."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from paddle import tensor as T
from paddle._core.following import beside_operands
from paddle._core.handle import unwrap
from paddle._core.static_mode import one_op
from paddle.nn import functional as F
from paddle.tensor._derived import rounded_once
from paddle.tensor.tensor import Tensor


def _by_cell(name: str, x: Tensor, anchors: int, classes: int, more: int = 0) -> Tensor:
    """[N, anchors, H, W, 5 + classes], from the channels that follow `more` for each anchor."""
    if unwrap(x, name).ndim != 4 or x.shape[1] != anchors * (5 + classes + more):
        raise ValueError(
            f"{name}: x must be [N, {anchors * (5 + classes + more)}, H, W], not {list(x.shape)}."
        )
    return x[:, anchors * more :].unflatten(1, [anchors, 5 + classes]).moveaxis(2, -1)


def _boxes(cells: Tensor, anchors: Tensor, ratio: int, scale: float) -> tuple[Tensor, Tensor]:
    """The centres and sizes that the cells predict, in shares of the image."""
    height, width = cells.shape[2:4]
    across, down = (T.arange(n, dtype=cells.dtype) for n in (width, height))
    grid = T.stack(T.meshgrid(across, down, indexing="xy"), -1)
    counts = T.to_tensor([width, height], cells.dtype)
    centres = (grid + (T.sigmoid(cells[..., :2]) - 0.5) * scale + 0.5) / counts
    return centres, T.exp(cells[..., 2:4]) * anchors.reshape([-1, 1, 1, 2]) / (counts * ratio)


@rounded_once
@one_op
@beside_operands
def yolo_box(
    x: Tensor,
    img_size: Tensor,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """[N, M, 4] boxes in pixels and [N, M, classes] scores. Those below `conf_thresh` are zero."""
    count = len(anchors) // 2
    cells = _by_cell("yolo_box", x, count, class_num, int(iou_aware))
    centres, sizes = _boxes(cells, T.to_tensor(anchors, x.dtype), downsample_ratio, scale_x_y)
    whole = img_size.flip(1).astype(x.dtype).reshape([-1, 1, 1, 1, 2])
    low, high = (centres - sizes / 2) * whole, (centres + sizes / 2) * whole
    if clip_bbox:
        low, high = T.clip(low, 0), T.minimum(high, whole - 1)
    trust = T.sigmoid(cells[..., 4:5])
    if iou_aware:
        trust = (
            trust ** (1 - iou_aware_factor)
            * T.sigmoid(x[:, :count, :, :, None]) ** iou_aware_factor
        )
    found = T.concat([low, high], -1), T.sigmoid(cells[..., 5:]) * trust
    boxes, scores = (T.where(trust < conf_thresh, 0.0, one).flatten(1, 3) for one in found)
    return boxes, scores


def _overlaps(centres: Any, sizes: Tensor, other_centres: Any, other_sizes: Tensor) -> Tensor:
    high = T.minimum(centres + sizes / 2, other_centres + other_sizes / 2)
    common = T.clip(high - T.maximum(centres - sizes / 2, other_centres - other_sizes / 2), 0).prod(
        -1
    )
    return common / (sizes.prod(-1) + other_sizes.prod(-1) - common)


def _logistic_loss(logits: Tensor, targets: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, targets, reduction="none")


@rounded_once
@one_op
@beside_operands
def yolo_loss(
    x: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    anchors: Sequence[int],
    anchor_mask: Sequence[int],
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    gt_score: Tensor | None = None,
    use_label_smooth: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
) -> Tensor:
    """Each image's loss for [N, B, 4] true boxes: centres and sizes in shares of it, or zeros.

    A box is the target of its cell, if the anchor most like it is in `anchor_mask`. Other cells
    should find nothing, unless they overlap a box by more than `ignore_thresh`.
    """
    cells = _by_cell("yolo_loss", x, len(anchor_mask), class_num)
    (batch, _, height, width, _), cell_count = cells.shape, math.prod(cells.shape[1:4])
    counts = T.to_tensor([width, height], x.dtype)
    every = T.to_tensor(anchors, x.dtype).reshape([-1, 2])
    truth, own = gt_box.detach().astype(x.dtype), T.to_tensor(anchor_mask)
    is_box = (truth[..., 2:] > 1e-6).all(-1)
    centres, sizes = truth[..., :2], T.where(is_box.unsqueeze(-1), truth[..., 2:], 1.0)
    pixels = sizes * counts * downsample_ratio
    best = _overlaps(0, pixels.unsqueeze(2), 0, every).argmax(-1)
    matches = best.unsqueeze(-1) == own
    is_target = is_box & matches.any(-1)
    weights = T.where(is_target, x.new_ones([]) if gt_score is None else gt_score.detach(), 0.0)

    corner = T.minimum(T.clip((centres * counts).floor(), 0), counts - 1)
    column, row = corner.astype("int64").unbind(-1)
    places = (matches.astype("int32").argmax(-1) * height + row) * width + column
    flat = cells.flatten(1, 3)
    chosen = flat[T.arange(batch).unsqueeze(1), places]
    misplaced = _logistic_loss(chosen[..., :2], centres * counts - corner)
    misplaced = misplaced + (chosen[..., 2:4] - T.log(pixels / every[best])).abs()
    smoothing = min(1 / class_num, 1 / 40) if use_label_smooth else 0.0
    is_class = gt_label.astype("int64").unsqueeze(-1) == T.arange(class_num)
    targets = T.where(is_class, 1 - smoothing, x.new_full([], smoothing))
    by_box = misplaced.sum(-1) * (2 - sizes.prod(-1)) + _logistic_loss(
        chosen[..., 5:], targets
    ).sum(-1)

    guesses = _boxes(cells.detach(), every[own], downsample_ratio, scale_x_y)
    guessed_centres, guessed_sizes = (one.flatten(1, 3).unsqueeze(2) for one in guesses)
    near = _overlaps(guessed_centres, guessed_sizes, centres[:, None], sizes[:, None])
    is_ignored = ((near > ignore_thresh) & is_box.unsqueeze(1)).any(-1)
    # -1 marks a cell with no box. A box that is no target goes to an extra last cell.
    marks = T.where(is_target, places, cell_count)
    wanted = T.put_along_axis(x.new_full([batch, cell_count + 1], -1), marks, weights, 1)[:, :-1]
    is_found, is_empty = wanted > 1e-5, T.where(wanted < 0, ~is_ignored, wanted <= 1e-5)
    by_cell = _logistic_loss(flat[..., 4], is_found.astype(x.dtype))
    return (by_box * weights).sum(1) + (
        by_cell * T.where(is_found, wanted, is_empty.astype(x.dtype))
    ).sum(1)

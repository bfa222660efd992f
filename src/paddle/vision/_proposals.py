"""Choosing among boxes. A box is (left, top, right, bottom). No gradient flows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.base.state import state
from oarlock.core.tensor import read
from oarlock.primitives.extern import Extern
from paddle import tensor as T
from paddle._core.following import beside_operands
from paddle._core.handle import unwrap, wrap
from paddle._core.static_mode import is_exporting, one_op
from paddle.tensor.tensor import Tensor
from paddle.vision import _selection

_SIZED = "the size of a result depends on a tensor's values"


def _require(name: str, x: Tensor, rank: int, last: Any = None) -> None:
    if unwrap(x, name).ndim != rank or last not in (None, x.shape[-1]):
        ending = f" that end in {last}" if last else ""
        raise ValueError(f"{name}: {rank} axes{ending} are needed, but got {list(x.shape)}.")


def _chosen(routine: Extern, *tensors: Tensor, **options: Any) -> list[Tensor]:
    """The routine's results. In a whole graph their length is a new unknown size."""
    operands = [unwrap(x, routine.name) for x in tensors]
    if state.trace is not None and not state.trace.try_interrupt(_SIZED):
        with state.using(origin=state.trace.sites.note(routine.name)):
            results = routine.replay(operands, {**options, "found_size": state.guards.new_size()})
        return list(map(wrap, results))
    arrays = routine.run([read(x, _SIZED) for x in operands], {**options, "found_size": 0})
    return list(map(T.to_tensor, arrays))


@one_op
@beside_operands
def nms(
    boxes: Tensor,
    iou_threshold: float = 0.3,
    scores: Tensor | None = None,
    category_idxs: Tensor | None = None,
    categories: Sequence[int] | None = None,
    top_k: int | None = None,
) -> Tensor:
    """The positions of the boxes that overlap no better one of their category too much.

    The best come first. Without `scores`, an earlier box is better.
    """
    if is_exporting() and category_idxs is None and boxes.shape[1:] == [4]:
        ranked = T.arange(boxes.shape[0]) if scores is None else (-scores).argsort(stable=True)
        found = state.trace.interceptor.survivors(boxes.detach()[ranked]._impl, iou_threshold)
        return ranked[wrap(found)][:top_k]
    _require("nms", boxes, 2, 4)
    vectors = [T.zeros(boxes.shape[:1]) if scores is None else scores]
    vectors += [] if category_idxs is None else [category_idxs]
    for vector in vectors:
        _require("nms", vector, 1, boxes.shape[0])
    listed = None if categories is None else tuple(map(int, categories))
    options = {"threshold": float(iou_threshold), "categories": listed, "top_k": top_k}
    return _chosen(_selection.nms, boxes, *vectors, **options)[0]


@one_op
@beside_operands
def matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    return_rois_num: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Lower the [N, classes, M] scores of [N, M, 4] boxes by their overlaps, and keep the best.

    Gives rows of (class, score, *box), how many each image has, and each box's flat position.
    """
    _require("matrix_nms", bboxes, 3, 4)
    _require("matrix_nms", scores, 3, bboxes.shape[1])
    rows, positions, counts = _chosen(
        *(_selection.matrix_nms, bboxes, scores),
        score_threshold=float(score_threshold),
        post_threshold=float(post_threshold),
        nms_top_k=int(nms_top_k),
        keep_top_k=int(keep_top_k),
        use_gaussian=bool(use_gaussian),
        gaussian_sigma=float(gaussian_sigma),
        background_label=int(background_label),
        normalized=bool(normalized),
    )
    return rows, counts if return_rois_num else None, positions if return_index else None


@one_op
@beside_operands
def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    img_size: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    pixel_offset: bool = False,
    return_rois_num: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """A region proposal network's boxes, their scores, and how many each image has.

    The best anchors are moved by their deltas, clipped, dropped if small, and thinned by `nms`. An
    image that is left with none gets one box of zeros.
    """
    _require("generate_proposals", scores, 4)
    _require("generate_proposals", bbox_deltas, 4)
    _require("generate_proposals", img_size, 2, 2)
    batch, kinds, *space = scores.shape
    if (
        list(bbox_deltas.shape) != [batch, 4 * kinds, *space]
        or img_size.shape[0] != batch
        or not anchors.size == variances.size == 4 * kinds * space[0] * space[1]
    ):
        shapes = [list(x.shape) for x in (scores, bbox_deltas, img_size, anchors, variances)]
        raise ValueError(
            "generate_proposals: the shapes must be [n, a, h, w], [n, 4 * a, h, w], [n, 2] and "
            f"twice [h, w, a, 4], but are {shapes}."
        )
    boxes, merits, counts = _chosen(
        *(_selection.generate_proposals, scores, bbox_deltas, img_size, anchors, variances),
        pre_nms_top_n=int(pre_nms_top_n),
        post_nms_top_n=int(post_nms_top_n),
        nms_thresh=float(nms_thresh),
        min_size=float(min_size),
        eta=float(eta),
        extra=int(pixel_offset),
    )
    return boxes, merits, counts if return_rois_num else None


@one_op
@beside_operands
def distribute_fpn_proposals(
    fpn_rois: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = False,
    rois_num: Tensor | None = None,
    name: str | None = None,
) -> tuple[list[Tensor], Tensor, list[Tensor] | None]:
    """The boxes of each level: `refer_level + log2(sqrt(area) / refer_scale)` rounded down.

    Also gives each box's row among them all, and for each level how many each image has.
    """
    _require("distribute_fpn_proposals", fpn_rois, 2, 4)
    if not 0 <= max_level - min_level < 1024:
        raise ValueError(
            "distribute_fpn_proposals: there must be from 1 to 1024 levels, but they go from "
            f"{min_level} to {max_level}."
        )
    boxes, scale = fpn_rois.detach(), {"level": refer_level, "scale": refer_scale}
    levels = wrap(
        _selection.fpn_levels(
            boxes._impl, least=min_level, most=max_level, extra=int(pixel_offset), **scale
        )
    )
    members = [levels == level for level in range(min_level, max_level + 1)]
    counts = None
    if rois_num is not None:
        ends, numbers = rois_num.astype("int64").cumsum(0)[:, None], T.arange(boxes.shape[0])
        is_in_image = (numbers < ends) & (numbers >= ends - rois_num.astype("int64")[:, None])
        counts = [(is_in_image & member).sum(1).astype("int32") for member in members]
    rows = levels.argsort(stable=True).argsort()[:, None].astype("int32")
    return [boxes[member] for member in members], rows, counts


@one_op
@beside_operands
def multiclass_nms(
    bboxes: Tensor,
    scores: Tensor,
    rois_num: Tensor | None,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    normalized: bool,
    nms_eta: float,
    background_label: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """`nms` in each class. Gives rows of (class, score, *box), their positions, and their counts.

    [N, M, 4] boxes have [N, classes, M] scores. [M, classes, 4] boxes have [M, classes] scores,
    and `rois_num` says how many of them each image has.
    """
    is_shared = unwrap(scores, "multiclass_nms").ndim == 3
    _require("multiclass_nms", bboxes, 3, 4)
    _require("multiclass_nms", scores, 2 + is_shared, bboxes.shape[1])
    rows, positions, counts = _chosen(
        *(_selection.multiclass_nms3, bboxes, scores),
        *(() if is_shared or rois_num is None else (rois_num,)),
        score_threshold=float(score_threshold),
        nms_top_k=int(nms_top_k),
        keep_top_k=int(keep_top_k),
        nms_threshold=float(nms_threshold),
        normalized=bool(normalized),
        nms_eta=float(nms_eta),
        background_label=int(background_label),
    )
    return rows, positions, counts

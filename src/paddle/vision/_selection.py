"""The host routines that choose among boxes. A box is (left, top, right, bottom).

Each is one node of a graph. `found_size` is the length of its first result, which data decides.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dims import Dim
from oarlock.base.dtypes import Array
from oarlock.ir.graph import TensorType
from oarlock.primitives.extern import extern

#: The most that a proposal's size may grow over its anchor's, as a logarithm.
_MOST_GROWTH = math.log(1000 / 16)


def _wide(*arrays: Array) -> list[Array]:
    return [array.astype(np.float64) for array in arrays]


def _best_first(scores: Array, count: int = -1) -> Array:
    return np.argsort(-scores, kind="stable")[: count if count >= 0 else None]


def _areas(boxes: Array, extra: int) -> Array:
    sides = boxes[..., 2:] - boxes[..., :2]
    return np.where((sides >= 0).all(-1), (sides + extra).prod(-1), 0)


def _overlaps(first: Array, second: Array, extra: int) -> Array:
    """The intersection over the union. `extra` is 1 if the last pixel belongs to a box."""
    corners = (
        np.maximum(first[..., :2], second[..., :2]),
        np.minimum(first[..., 2:], second[..., 2:]),
    )
    common = _areas(np.concatenate(corners, -1), extra)
    union = _areas(first, extra) + _areas(second, extra) - common
    return common / np.where(union > 0, union, 1)


def _survivors(
    boxes: Array, order: Array, threshold: float, extra: int = 0, eta: float = 1
) -> Array:
    """Those of `order` that overlap no earlier survivor by more than a falling threshold."""
    kept, worst = [], np.zeros(len(order))
    while len(order):
        kept.append(order[0])
        worst = np.maximum(worst[1:], _overlaps(boxes[order[0]], boxes[order[1:]], extra))
        order = order[1:]
        threshold *= eta if eta < 1 and threshold > 0.5 else 1
        order, worst = order[worst <= threshold], worst[worst <= threshold]
    return np.array(kept, np.int64)


def _kept_types(*operands: TensorType, found_size: Dim, **options: Any) -> dict[str, TensorType]:
    return {"kept": TensorType((found_size,), dtypes.int64)}


@extern(_kept_types)
def nms(
    boxes: Array,
    scores: Array,
    *kinds: Array,
    threshold: float,
    categories: tuple[int, ...] | None,
    top_k: int | None,
    found_size: Dim,
) -> Array:
    corners, merits = _wide(boxes, scores)
    groups = [order := _best_first(merits)]
    if kinds:
        ranked = kinds[0][order]
        groups = [order[ranked == x] for x in (set(ranked) if categories is None else categories)]
    kept = [_survivors(corners, group, threshold) for group in groups]
    return order[np.isin(order, np.concatenate([[], *kept]))][:top_k]


def _detection_types(
    boxes: TensorType, scores: TensorType, *counts: TensorType, found_size: Dim, **options: Any
) -> dict[str, TensorType]:
    is_shared = len(scores.shape) == 3
    images = scores.shape[0] if is_shared else counts[0].shape[0] if counts else 1
    return {
        "rows": TensorType((found_size, 6), boxes.dtype),
        "positions": TensorType((found_size, 1), dtypes.int32),
        "counts": TensorType((images,), dtypes.int32),
    }


def _decayed(boxes: Array, scores: Array, extra: int, sigma: float | None) -> Array:
    """Scores in falling order, each lowered for the better box that it overlaps most tellingly."""
    overlaps = np.tril(_overlaps(boxes[:, None], boxes, extra), -1)
    own = overlaps.max(1, initial=0)
    with np.errstate(all="ignore"):
        decay = (
            (1 - overlaps) / (1 - own) if sigma is None else np.exp((own**2 - overlaps**2) * sigma)
        )
    return scores * np.fmin.reduce(decay, 1, initial=1, where=np.tri(len(boxes), k=-1, dtype=bool))


@extern(_detection_types)
def matrix_nms(
    bboxes: Array,
    scores: Array,
    *,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool,
    gaussian_sigma: float,
    background_label: int,
    normalized: bool,
    found_size: Dim,
) -> tuple[Any, ...]:
    (corners, merits), found = _wide(bboxes, scores), [np.zeros((0, 7))]
    for image, (boxes, by_class) in enumerate(zip(corners, merits, strict=True)):
        rows = [np.zeros((0, 7))]
        for label in set(range(len(by_class))) - {background_label}:
            order = _best_first(by_class[label], nms_top_k)
            order = order[by_class[label, order] > score_threshold]
            sigma = gaussian_sigma if use_gaussian else None
            lowered = _decayed(boxes[order], by_class[label, order], int(not normalized), sigma)
            table = np.c_[
                np.full(len(order), label), lowered, boxes[order], order + image * len(boxes)
            ]
            rows.append(table[lowered > post_threshold])
        table = np.concatenate(rows)
        found.append(table[_best_first(table[:, 1], keep_top_k)])
    table = np.concatenate(found)
    return table[:, :6], table[:, 6:], [len(one) for one in found[1:]]


@extern(_detection_types)
def multiclass_nms3(
    bboxes: Array,
    scores: Array,
    *counts: Array,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    normalized: bool,
    nms_eta: float,
    background_label: int,
    found_size: Dim,
) -> tuple[Any, ...]:
    (corners, merits), is_shared = _wide(bboxes, scores), scores.ndim == 3
    places = np.arange(corners.size // 4).reshape(corners.shape[:2])
    if is_shared:
        places = np.broadcast_to(places[:, None], merits.shape)
        images = list(zip(merits, places, strict=True))
    else:
        ends = np.cumsum(counts[0]) if counts else [len(merits)]
        images = [(merits[a:b].T, places[a:b].T) for a, b in itertools.pairwise([0, *ends])]
    boxes, found = corners.reshape(-1, 4), [np.zeros((0, 3))]
    for by_class, positions in images:
        rows, passes = [np.zeros((0, 3))], by_class > score_threshold
        for label in sorted(set(np.flatnonzero(passes.any(1))) - {background_label}):
            merit, place = by_class[label, passes[label]], positions[label, passes[label]]
            order = _best_first(merit, nms_top_k)
            kept = _survivors(boxes[place], order, nms_threshold, int(not normalized), nms_eta)
            kept = kept if is_shared else np.sort(kept)
            rows.append(np.c_[np.full(len(kept), label), merit[kept], place[kept]])
        table = np.concatenate(rows)
        found.append(table[np.sort(_best_first(table[:, 1], keep_top_k))])
    table = np.concatenate(found)
    detections = np.c_[table[:, :2], boxes[table[:, 2].astype(np.int64)]]
    return detections, table[:, 2:], [len(one) for one in found[1:]]


def _proposal_types(
    scores: TensorType, *others: TensorType, found_size: Dim, **options: Any
) -> dict[str, TensorType]:
    return {
        "boxes": TensorType((found_size, 4), scores.dtype),
        "scores": TensorType((found_size, 1), scores.dtype),
        "counts": TensorType(scores.shape[:1], dtypes.int32),
    }


@extern(_proposal_types)
def generate_proposals(
    scores: Array,
    bbox_deltas: Array,
    img_size: Array,
    anchors: Array,
    variances: Array,
    *,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    extra: int,
    found_size: Dim,
) -> tuple[Any, ...]:
    merits, deltas = (np.moveaxis(x, 1, -1) for x in _wide(scores, bbox_deltas))
    priors, spreads = (x.reshape(-1, 4) for x in _wide(anchors, variances))
    found = []
    for merit, delta, size in zip(merits, deltas, *_wide(img_size), strict=True):
        order = _best_first(merit.ravel(), pre_nms_top_n or -1)
        prior, code = priors[order], delta.reshape(priors.shape)[order] * spreads[order]
        sides = prior[:, 2:] - prior[:, :2] + extra
        centre = prior[:, :2] + sides * (0.5 + code[:, :2])
        half = np.exp(np.minimum(code[:, 2:], _MOST_GROWTH)) * sides / 2
        boxes = np.c_[centre - half, centre + half - extra].clip(0, np.tile(size[::-1], 2) - extra)
        (kept,) = np.nonzero((boxes[:, 2:] - boxes[:, :2] + extra >= max(min_size, 1)).all(1))
        if nms_thresh > 0:
            kept = _survivors(boxes, kept, nms_thresh, extra, eta)
            kept = kept[:post_nms_top_n] if post_nms_top_n > 0 else kept
        found.append(np.c_[boxes, merit.ravel()[order]][kept] if len(kept) else np.zeros((1, 5)))
    table = np.concatenate([np.zeros((0, 5)), *found])
    return table[:, :4], table[:, 4:], [len(one) for one in found]


def _level_types(boxes: TensorType, **options: Any) -> dict[str, TensorType]:
    return {"levels": TensorType(boxes.shape[:1], dtypes.int64)}


@extern(_level_types)
def fpn_levels(boxes: Array, *, least: int, most: int, level: int, scale: int, extra: int) -> Array:
    ratios = np.sqrt(_areas(boxes.astype(np.float64), extra)) / scale
    return np.floor(np.log2(ratios + 1e-6) + level).clip(least, most)

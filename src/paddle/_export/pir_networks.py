"""How the ops of neural networks that have many attributes are written in a PIR program."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dims import Shape
from oarlock.ir.graph import Node, Value
from paddle._export.pir_rules import is_single, longs, reduced
from paddle._export.registry import Rules
from paddle._export.rewrites import is_static, is_usual_pool, output_padding
from paddle._export.whole_ops import split_rnn_operands

if TYPE_CHECKING:
    from paddle._export.pir_writer import PirWriter

RULES = rule = Rules()


def _is_convolution(node: Node) -> bool:
    is_known = is_static(node.params["padding"]) and len(node.result.shape) in (4, 5)
    return is_known and (node.op.name == "conv" or output_padding(node) is not None)


def _paddings(pairs: Any) -> list[int]:
    is_even = all(before == after for before, after in pairs)
    return [width for pair in pairs for width in pair[: 2 - is_even]]


def _layout(rank: int) -> str:
    return "NCHW" if rank == 2 else "NCDHW"


@rule("conv", "conv_transpose", when=_is_convolution)
def _convolution(w: PirWriter, node: Node, x: Value, weight: Value, **form: Any) -> Value:
    rank, type = len(x.shape) - 2, node.result.type
    named = {
        **{name: list(form[name]) for name in ("strides", "dilations")},
        **{"paddings": _paddings(form["padding"]), "padding_algorithm": "EXPLICIT"},
        **{"groups": form["groups"], "data_format": _layout(rank)},
    }
    if node.op.name == "conv":
        is_depthwise = rank == 2 and form["groups"] > 1 and dims.same(weight.shape[1], 1)
        return w.op(f"{'depthwise_' * is_depthwise}conv{rank}d", [x, weight], type, **named)
    extra = list(output_padding(node) or ())
    named["output_padding"] = extra if any(extra) else []
    if rank == 2:
        return w.op("conv2d_transpose", [x, weight, w.sizes([])], type, **named)
    return w.op("conv3d_transpose", [x, weight], type, **named, output_size=[])


def _pooled(w: PirWriter, node: Node, x: Value, kernel: Any, **given: Any) -> Value:
    rank = len(kernel)
    named = {
        **{"strides": longs([1] * rank), "paddings": longs([0] * rank), "ceil_mode": False},
        **{"exclusive": True, "data_format": _layout(rank), "pooling_type": "avg"},
        **{"global_pooling": False, "adaptive": False, "padding_algorithm": "EXPLICIT"},
        **given,
    }
    if rank == 2:
        return w.op("pool2d", [x, w.sizes(kernel)], node.result.type, **named)
    return w.op("pool3d", [x], node.result.type, kernel_size=longs(kernel), **named)


def _is_pool(node: Node) -> bool:
    overhangs = {along.overhangs for along in node.params["slidings"] if along.step > 1}
    return len(node.result.shape) in (4, 5) and is_usual_pool(node) and len(overhangs) < 2


@rule("max_pool", "avg_pool", when=_is_pool)
def _pool(w: PirWriter, node: Node, x: Value, *, slidings: Any, divisor: str = "inside") -> Value:
    return _pooled(
        *(w, node, x, [along.size for along in slidings]),
        strides=longs(along.step for along in slidings),
        paddings=longs(_paddings([(along.before, along.after) for along in slidings])),
        ceil_mode=any(along.overhangs for along in slidings),
        exclusive=divisor == "inside",
        pooling_type=node.op.name[:3],
    )


@rule("adaptive_avg_pool", when=lambda node: len(node.result.shape) in (4, 5))
def _adaptive_pool(w: PirWriter, node: Node, x: Value, *, counts: Shape) -> Value:
    return _pooled(w, node, x, counts, adaptive=True)


@rule("global_avg_pool")
def _global_pool(w: PirWriter, node: Node, x: Value, *, axes: tuple[int, ...]) -> Value:
    if axes == (2, 3) and len(x.shape) == 4:
        return _pooled(w, node, x, (1, 1), adaptive=True)
    return reduced("mean", w, node, x, axes=axes)


@rule("interpolate", when=is_single)
def _interpolate(w: PirWriter, node: Node, x: Value, *, name: str, sizes: Any, aligns: str) -> Any:
    named = {"data_format": "NCHW", "out_d": -1, "out_h": -1, "out_w": -1, "scale": []}
    factors, given = list(map(dims.exact_divide, sizes, x.shape[2:])), None
    if is_static(sizes):
        named |= {"out_h": sizes[0], "out_w": sizes[1]}
    elif is_static(*factors):
        named["scale"] = list(map(np.float64, factors))
    else:
        given = w.cast(w.sizes(sizes), dtypes.int32)
    named |= {"align_corners": aligns == "corners", "align_mode": int(aligns == "origins")}
    method = name.removesuffix("_interp")
    return w.op(name, [x, given, None, None], node.result.type, **named, interp_method=method)


@rule("idle_dropout")
def _dropout(w: PirWriter, node: Node, x: Value, *, rate: float, upscales: bool) -> Value:
    operands, types = [x, None, w.setting(rate, dtypes.float32)], [x.type, (x.shape, dtypes.uint8)]
    mode = "upscale_in_train" if upscales else "downgrade_in_infer"
    return w.ops("dropout", operands, types, is_test=True, mode=mode, seed=0, fix_seed=False)[0]


@rule("batch_norm")
def _batch_norm(w: PirWriter, node: Node, x: Value, *vectors: Value, **form: Any) -> Value:
    is_updated = w.stored.issuperset(vectors[:2])
    named = {
        **{"is_test": True, "momentum": form["momentum"], "epsilon": form["epsilon"]},
        **{"data_format": form["layout"], "use_global_stats": form["is_frozen"]},
        "trainable_statistics": False,
    }
    types = [x.type, *[vectors[0].type] * 4, ((dims.symbol("reserved"),), dtypes.uint8)]
    return w.ops(f"batch_norm{'_' * is_updated}", [x, *vectors], types, **named)[0]


@rule("layer_norm")
def _layer_norm(w: PirWriter, node: Node, *operands: Value, first: int, epsilon: float) -> Value:
    x = operands[0]
    types = [x.type, *[(x.shape[:first], x.dtype)] * 2]
    return w.ops("layer_norm", operands, types, epsilon=epsilon, begin_norm_axis=first)[0]


@rule("log_softmax")
def _log_softmax(w: PirWriter, node: Node, x: Value, *, axis: int) -> Value:
    return w.op("log_softmax", [x], x.type, axis=axis)


@rule("rnn", when=lambda node: is_static(node.operands[1].shape, node.operands[2].shape))
def _rnn(w: PirWriter, node: Node, x: Value, *others: Value, mode: str) -> list[Value]:
    weights, states, lengths = split_rnn_operands(others, mode)
    starts = [w.reshaped(state, (1, *state.shape)) for state in states]
    lengths = lengths and w.cast(lengths, dtypes.int32)
    # Only outside its test form can the op be trained, and then it writes to this operand. Paddle
    # merges equal constants and runs ops side by side, so each op's has another length.
    scratch = w.scratch()
    named = {
        **{"dropout_prob": 0.0, "is_bidirec": False, "num_layers": 1, "mode": mode},
        **{"input_size": weights[0].shape[1], "hidden_size": weights[1].shape[1]},
        **{"seed": 0, "is_test": False},
    }
    types = [state.type for state in starts]
    outputs, _, last, _ = w.ops(
        "rnn",
        [x, starts, weights, lengths, scratch],
        [node.results[0].type, scratch.type, types, ((), dtypes.uint8)],
        **named,
    )
    return [outputs, *(w.reshaped(x, x.shape[1:]) for x in w.ops("split_list", [last], types))]


@rule("roi_align")
def _roi_align(w: PirWriter, node: Node, x: Value, boxes: Value, counts: Value, **form: Any) -> Any:
    named = {
        **{"pooled_height": node.result.shape[2], "pooled_width": node.result.shape[3]},
        **{"spatial_scale": form["scale"], "sampling_ratio": form["samples"]},
    }
    operands = [x, boxes, w.cast(counts, dtypes.int32)]
    return w.op("roi_align", operands, node.result.type, **named, aligned=form["aligned"])


@rule("survivors")
def _survivors(w: PirWriter, node: Node, boxes: Value, *, threshold: float, found_size: Any) -> Any:
    return w.op("nms", [boxes], node.result.type, threshold=threshold)


@rule("multiclass_nms3", "matrix_nms")
def _detections(w: PirWriter, node: Node, *operands: Value, found_size: Any, **named: Any) -> Any:
    given: list[Any] = [*operands, None][: 3 if node.op.name == "multiclass_nms3" else 2]
    return w.ops(node.op.name, given, [result.type for result in node.results], **named)

"""Ops in terms of others, for a format that lacks them."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Shape
from oarlock.base.dtypes import DType
from oarlock.compiler.algebra import constant_of
from oarlock.composites import activations, attention, normalization, pooling, random
from oarlock.composites.composite import Composite
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import Node, TensorType
from oarlock.primitives.arithmetic import absolute, floor, maximum, minimum, multiply
from oarlock.primitives.complex_parts import as_pairs, from_pairs
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.convolution import conv, conv_transpose
from oarlock.primitives.indexing import coordinates, gather_p, scatter_add_p, scatter_p
from oarlock.primitives.linear import as_column, matmul, swap_last_axes
from oarlock.primitives.logic import equal, select
from oarlock.primitives.movement import (
    broadcast,
    concat,
    flattened,
    move_axis,
    narrow,
    replaced,
    reshape,
    slice_p,
    transpose,
    update_p,
)
from oarlock.primitives.reduction import greatest, total
from oarlock.primitives.sources import full, iota
from oarlock.primitives.taps import Filter, taps_p
from oarlock.primitives.transcendental import logaddexp
from paddle._export.plain import plain
from paddle._export.registry import rewrite

#: The composites that draw random numbers from a key.
DRAWS = ("uniform", "normal", "integers")
#: A position that no axis has.
_NOWHERE = 2**40


def is_static(*items: Any) -> bool:
    """Whether sizes, and tuples of them, are all known."""
    return all(is_static(*x) if isinstance(x, tuple) else isinstance(x, int) for x in items)


rewrite("checked")(lambda x, holds, *, message: x)
rewrite("gate")(lambda flag, x: select(flag, x, 0))
rewrite("late_broadcast")(
    lambda x, *, shape: plain("broadcast")(x, types=[TensorType(shape, x.dtype)])
)


@rewrite("normalize_index")
def _normalized(positions: Tensor, *, size: Dim) -> Tensor:
    """A bad position stays so bad that whatever it is added to, its use fails."""
    counted = select(positions < 0, positions + size, positions)
    return select((counted < 0) | (counted >= size), _NOWHERE, counted)


def as_padding(node: Node) -> dict[str, Any] | None:
    """The parameters of a pad, if the node writes a float tensor into the midst of a constant."""
    if node.op is not update_p or set(node.params["steps"]) != {1}:
        return None
    (x, new), value = node.operands, constant_of(node.operands[0])
    triples = zip(node.params["starts"], x.shape, new.shape, strict=True)
    widths = tuple((start, whole - part - start) for start, whole, part in triples)
    is_plain = is_static(widths) and x.dtype in dtypes.FLOATS and len(widths) <= 6
    is_number = is_plain and value is not None and not math.isnan(value)
    return {"widths": widths, "value": value} if is_number else None


@rewrite("update")
def _updated(x: Tensor, new: Tensor, *, starts: Shape, steps: tuple[int, ...]) -> Tensor:
    partial = (n for n in range(x.ndim) if steps[n] != 1 or not dims.same(x.shape[n], new.shape[n]))
    if (axis := next(partial, None)) is None:
        return new
    start, size, step = starts[axis], new.shape[axis], steps[axis]
    rest = {"starts": replaced(starts, axis, 0), "steps": replaced(steps, axis, 1)}
    part = update_p(narrow(x, axis, start, size, step), new, **rest)
    if step != 1:
        return scatter_p(x, iota(size) * step + start, part, axis=axis)
    after = narrow(x, axis, start + size, x.shape[axis] - start - size)
    return concat([narrow(x, axis, 0, start), part, after], axis)


def _put_along(x: Tensor, positions: Tensor, new: Tensor, *, axis: int, reduction: str) -> Tensor:
    if x.dtype in dtypes.COMPLEX and reduction in ("assign", "add"):
        put = functools.partial(_put_along, axis=axis, reduction=reduction)
        return from_pairs(put(as_pairs(x), positions, as_pairs(new)))
    positions = select(positions < 0, positions + x.shape[axis], positions)
    spread = broadcast(
        reshape(positions, replaced((1,) * x.ndim, axis, *positions.shape)), new.shape
    )
    return plain("put_along")(x, spread, new, types=[x.type], axis=axis, reduction=reduction)


rewrite("scatter")(functools.partial(_put_along, reduction="assign"))
for _kind in ("add", "multiply", "max", "min"):
    rewrite(f"scatter_{_kind}")(functools.partial(_put_along, reduction=_kind))


def _strided_positions(start: Dim, sizes: Shape, steps: Shape) -> Tensor:
    terms = (coordinates(sizes, axis) * step for axis, step in enumerate(steps))
    return flattened(broadcast(sum(terms, full((), start, dtypes.int64)), sizes))


@rewrite("restride")
def _restrided(x: Tensor, *, axis: int, start: Dim, sizes: Shape, steps: Shape) -> Tensor:
    taken = gather_p(x, _strided_positions(start, sizes, steps), axis=axis)
    return reshape(taken, replaced(x.shape, axis, *sizes))


@rewrite("window")
def _windows(x: Tensor, *, axis: int, size: Dim, count: Dim, step: Dim, dilation: int) -> Tensor:
    return _restrided(x, axis=axis, start=0, sizes=(size, count), steps=(dilation, step))


@rewrite("overlap_add", "deep_overlap_add")
def _overlapped(windows: Tensor, *, axis: int, length: Dim, step: Dim, dilation: int) -> Tensor:
    before, after = windows.shape[:axis], windows.shape[axis + 2 :]
    positions = _strided_positions(0, windows.shape[axis : axis + 2], (dilation, step))
    terms = reshape(widened(windows), (*before, *positions.shape, *after))
    sums = scatter_add_p(
        full((*before, length, *after), 0, terms.dtype), positions, terms, axis=axis
    )
    return cast(sums, windows.dtype)


@rewrite("integers", when=lambda node: is_static(span := node.params["span"]) and span <= 2**52)
def _integers(key: Tensor, *, shape: Shape, span: int) -> Tensor:
    return cast(random.uniform(key, shape=shape, dtype=dtypes.float64) * span, dtypes.int64)


def _by_doubling(combine: Any, x: Tensor, *, axis: int, reverse: bool) -> Tensor:
    """Each pass doubles the number of elements that every position has taken in."""
    length, reach = x.shape[axis], 1
    while reach < length:
        early, late = (narrow(x, axis, start, length - reach) for start in (0, reach))
        kept = narrow(x, axis, length - reach if reverse else 0, reach)
        x = concat([kept, combine(early, late)][:: -1 if reverse else 1], axis)
        reach *= 2
    return x


_SCANS = {"cumprod": multiply, "cummax": maximum, "cummin": minimum, "logcumsumexp": logaddexp}
for _name, _combine in _SCANS.items():
    rewrite(_name, when=lambda node: is_static(node.result.shape[node.params["axis"]]))(
        functools.partial(_by_doubling, _combine)
    )


@rewrite("diagonal")
def _diagonal(x: Tensor) -> Tensor:
    size = x.shape[-1]
    flat = reshape(x, (*x.shape[:-2], size * size))
    return gather_p(flat, iota(size) * (size + 1), axis=x.ndim - 2)


@rewrite("is_member")
def _is_member(x: Tensor, members: Tensor) -> Tensor:
    matches = cast(equal(as_column(x), flattened(members)), dtypes.int32)
    return reshape(total(matches, [x.ndim]), x.shape) > 0


@rewrite("search_sorted")
def _searched(ordered: Tensor, values: Tensor, *, right: bool) -> Tensor:
    rows = reshape(ordered, (*ordered.shape[:-1], 1, ordered.shape[-1]))
    rows = ordered if ordered.ndim == 1 else rows
    precedes = rows <= as_column(values) if right else rows < as_column(values)
    return reshape(total(cast(precedes, dtypes.int64), [values.ndim]), values.shape)


@rewrite("taps", when=lambda node: is_static(node.params["source"], node.params["shape"]))
def _known_taps(**params: Any) -> Tensor:
    array = taps_p.compute([], params)
    return plain("literal")(types=[TensorType(array.shape, array.dtype)], array=array)


@rewrite("taps", when=lambda node: not node.params["rule"].is_ragged)
def _computed_taps(*, rule: Filter, source: Dim, shape: Shape, dtype: DType) -> Tensor:
    count, size = shape
    if rule.aligns == "corners":
        spacing = full((), source - 1, dtypes.float64) / dims.maximum(size - 1, 1)
    elif rule.spacing is None:
        spacing = full((), source, dtypes.float64) / size
    else:
        spacing = full((), rule.spacing, dtypes.float64)
    if rule.kind == "nearest":
        places = cast(spacing, dtypes.float32) * cast(iota(size), dtypes.float32)
        return reshape(minimum(cast(places, dtypes.int64), source - 1), shape)
    half = 0.5 * (rule.aligns == "edges")
    places = spacing * (cast(iota(size), dtypes.float64) + half) - half
    positions = floor(places) + as_column(cast(iota(count) + (1 - count // 2), dtypes.float64))
    if dtype == dtypes.int64:
        return minimum(maximum(cast(positions, dtype), 0), source - 1)
    distance = absolute(positions - places)
    if rule.kind == "linear":
        return cast(maximum(1 - distance, 0), dtype)
    near = (distance * 1.25 - 2.25) * distance * distance + 1
    far = (distance - 1) * (distance - 2) * (distance - 2) * -0.75
    return cast(select(distance <= 1, near, far), dtype)


def _padded_images(x: Tensor, padding: Sequence[tuple[Dim, Dim]]) -> Tensor:
    space = [size + sum(pair) for size, pair in zip(x.shape[2:], padding, strict=True)]
    starts = (0, 0, *(before for before, _ in padding))
    return update_p(full((*x.shape[:2], *space), 0, x.dtype), x, starts=starts, steps=(1,) * x.ndim)


def _with_height(x: Tensor) -> Tensor:
    return reshape(x, replaced(x.shape, 2, 1, x.shape[2]))


def _on_two_axes(op: Any, x: Tensor, weight: Tensor, *, groups: int, **form: Any) -> Tensor:
    form = {name: ((0, 0) if name == "padding" else 1, *given) for name, given in form.items()}
    result = op(_with_height(x), _with_height(weight), groups=groups, **form)
    return reshape(result, replaced(result.shape, 2))


@rewrite("conv", when=lambda node: not is_static(node.params["padding"]))
def _padded_first(x: Tensor, weight: Tensor, *, padding: Any, **form: Any) -> Tensor:
    return conv(_padded_images(x, padding), weight, padding=((0, 0),) * len(padding), **form)


def _spanned(y: Any, weight: Any, strides: Shape, dilations: Shape) -> Shape:
    """The size of a transposed convolution's result, without padding."""
    quads = zip(y.shape[2:], weight.shape[2:], strides, dilations, strict=True)
    return tuple((count - 1) * step + (taps - 1) * gap + 1 for count, taps, step, gap in quads)


def output_padding(node: Node) -> Shape | None:
    """What a transposed convolution adds after each axis, if a format can say that."""
    form = node.params
    spanned = _spanned(node.operands[0], node.operands[1], form["strides"], form["dilations"])
    triples = zip(form["space"], spanned, form["padding"], strict=True)
    extra = tuple(size + sum(pair) - whole for size, whole, pair in triples)
    if not is_static(extra, form["padding"]):
        return None
    return extra if all(0 <= n < k for n, k in zip(extra, form["strides"], strict=True)) else None


@rewrite("conv_transpose", when=lambda node: output_padding(node) is None)
def _cropped_after(y: Tensor, weight: Tensor, *, space: Shape, padding: Any, **form: Any) -> Tensor:
    spanned = _spanned(y, weight, form["strides"], form["dilations"])
    whole = conv_transpose(y, weight, space=spanned, padding=((0, 0),) * len(space), **form)
    whole = _padded_images(whole, [(0, step - 1) for step in form["strides"]])
    starts = (0, 0, *(before for before, _ in padding))
    return slice_p(whole, starts=starts, sizes=(*whole.shape[:2], *space), steps=(1,) * y.ndim)


for _op in (conv, conv_transpose):
    rewrite(_op.name, when=lambda node: len(node.result.shape) == 3)(
        functools.partial(_on_two_axes, _op)
    )


@rewrite("conv_weight_gradient")
def _weight_gradient(x: Tensor, y: Tensor, *, taps: Shape, groups: int, **form: Any) -> Tensor:
    """The batch takes the place of the channels, and `y` that of the kernel."""
    batch, inputs, space = x.shape[0], x.shape[1] // groups, x.shape[2:]
    split = reshape(x, (batch, groups, inputs, *space))
    images = reshape(
        transpose(split, (2, 1, 0, *range(3, split.ndim))), (inputs, groups * batch, *space)
    )
    swapped = form | {"strides": form["dilations"], "dilations": form["strides"]}
    found = move_axis(conv(images, move_axis(y, 0, 1), groups=groups, **swapped), 0, 1)
    sizes = (*found.shape[:2], *taps)
    return slice_p(found, starts=(0,) * x.ndim, sizes=sizes, steps=(1,) * x.ndim)


def _has_other_layout(node: Node) -> bool:
    axes, rank = [x.axis for x in node.params["slidings"]], len(node.result.shape)
    return rank > 2 and (axes == list(range(1, rank - 1)) or (rank, axes) == (3, [2]))


def _in_usual_layout(op: Composite, x: Tensor, *, slidings: Any, **rest: Any) -> Tensor:
    moved = tuple(dataclasses.replace(along, axis=along.axis + 1) for along in slidings)
    if slidings[0].axis == 1:
        return move_axis(op(move_axis(x, x.ndim - 1, 1), slidings=moved, **rest), 1, x.ndim - 1)
    result = op(_with_height(x), slidings=(pooling.Sliding(2, 1, 1), *moved), **rest)
    return reshape(result, replaced(result.shape, 2))


for _pool in (pooling.max_pool, pooling.avg_pool):
    rewrite(_pool.name, when=_has_other_layout)(functools.partial(_in_usual_layout, _pool))


def is_usual_pool(node: Node) -> bool:
    """Whether it is over all but the first two axes, with windows that no unknown size decides."""
    slidings = node.params["slidings"]
    return (
        [along.axis for along in slidings] == list(range(2, len(node.result.shape)))
        and all(is_static(x.size, x.step, x.before, x.after) and x.dilation == 1 for x in slidings)
        and all(max(x.before, x.after) < x.size for x in slidings)
        and node.params.get("divisor", "inside") in ("inside", "padded")
    )


@Composite
def layer_norm(x: Tensor, scale: Tensor, bias: Tensor, *, first: int, epsilon: float) -> Tensor:
    """Over the axes from the `first` on. The scale and the bias are vectors."""
    shape = (1,) * first + x.shape[first:]
    weights, axes = [reshape(one, shape) for one in (scale, bias)], tuple(range(first, x.ndim))
    return normalization.standardize.body(x, *weights, axes=axes, epsilon=epsilon)[0]


def _is_over_last_axes(node: Node) -> bool:
    axes, rank = node.params["axes"], len(node.operands[0].shape)
    return 0 < len(axes) < rank and axes == tuple(range(rank - len(axes), rank))


@rewrite("standardize", when=_is_over_last_axes)
def _standardized(x: Tensor, *weights: Tensor, axes: tuple[int, ...], epsilon: float) -> Any:
    _, *moments = normalization.standardize.body(x, *weights, axes=axes, epsilon=epsilon)
    shape, count = (1,) * axes[0] + x.shape[axes[0] :], dims.product(x.shape[axes[0] :])
    scale, bias = (cast(one, x.dtype) for one in weights)
    normalized = functools.partial(layer_norm, x, first=axes[0], epsilon=epsilon)
    if all(map(dims.same, scale.shape + bias.shape, shape * 2)):
        return [normalized(flattened(scale), flattened(bias)), *moments]
    return [normalized(*(full((count,), n, x.dtype) for n in (1, 0))) * scale + bias, *moments]


@rewrite("attention", when=lambda node: dims.same(*(x.shape[1] for x in node.operands[:2])))
def _attended(query: Tensor, key: Tensor, value: Tensor, *masks: Tensor, **form: Any) -> Any:
    """With a softmax, which runtimes know by name."""
    _, *statistics = attention.attention.body(query, key, value, *masks, **form)
    scores = matmul(widened(query) * form["scale"], swap_last_axes(widened(key)))
    (mask,) = [form["band"].mask(*scores.shape[2:])] if form["band"] else masks or [None]
    if mask is None or mask.dtype != dtypes.bool_:
        scores = scores if mask is None else scores + cast(mask, scores.dtype)
        return [matmul(activations.softmax(scores, axis=3), widened(value)), *statistics]
    sees_any = greatest(mask, [mask.ndim - 1])
    hidden = select(sees_any, full((), -math.inf, scores.dtype), 0)
    weights = activations.softmax(select(mask, scores, hidden), axis=3)
    return [select(sees_any, matmul(weights, widened(value)), 0), *statistics]

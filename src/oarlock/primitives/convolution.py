"""Convolution over any number of axes, and its two transposes.

The three are the derivatives of one trilinear form, so each one's gradients are the other two.
Images are [batch, channels, *space] and kernels are [outputs, channels / groups, *taps]. All take
`strides`, `dilations` and `padding`, a (before, after) pair, for each axis of space, and `groups`.
"""

import math
from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Shape
from oarlock.base.dtypes import Array
from oarlock.base.errors import ArgumentError
from oarlock.core.primitive import Primitive
from oarlock.ir.graph import TensorType
from oarlock.primitives import convolution_numpy
from oarlock.primitives.elementwise import require_dtype

Padding = tuple[tuple[Dim, Dim], ...]


def _require_alike(x: TensorType, y: TensorType) -> None:
    if x.dtype != y.dtype:
        raise ArgumentError(f"x and the weight must have one dtype, but got {x.dtype}, {y.dtype}.")
    require_dtype(x.dtype, dtypes.FLOATS)


def _require_same(subject: str, a: Dim, b: Dim) -> None:
    if a != b:
        raise ArgumentError(f"{subject} must match, but are {a} and {b}.")


def _conv_type(
    x: TensorType,
    weight: TensorType,
    *,
    strides: tuple[int, ...],
    padding: Padding,
    dilations: tuple[int, ...],
    groups: int,
) -> TensorType:
    _require_alike(x, weight)
    (batch, channels, *space), (outputs, inputs, *taps) = x.shape, weight.shape
    if channels != inputs * groups or outputs % groups != 0:
        raise ArgumentError(
            "the weight must be [a multiple of groups, channels / groups, ...], but it is "
            f"{dims.show(weight.shape)}, with {channels} channels and {groups} groups."
        )
    padded = [size + before + after for size, (before, after) in zip(space, padding, strict=True)]
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(taps, dilations, strict=True)]
    if any(map(dims.falls_short, [*spans, *padded], [*[1] * len(spans), *spans])):
        raise ArgumentError(
            f"the kernel must fit in the padded image, but it spans {dims.show(spans)} "
            f"and the padded image is {dims.show(padded)}."
        )
    counts = [(n - span) // step + 1 for n, span, step in zip(padded, spans, strides, strict=True)]
    return TensorType((batch, outputs, *counts), x.dtype)


def _transpose_type(y: TensorType, weight: TensorType, *, space: Shape, **form: Any) -> TensorType:
    _require_alike(y, weight)
    _require_same("the channels of y and the weight's outputs", y.shape[1], weight.shape[0])
    return TensorType((y.shape[0], weight.shape[1] * form["groups"], *space), y.dtype)


def _weight_gradient_type(x: TensorType, y: TensorType, *, taps: Shape, **form: Any) -> TensorType:
    _require_same("the batches of x and y", x.shape[0], y.shape[0])
    return TensorType((y.shape[1], x.shape[1] // form["groups"], *taps), x.dtype)


def _work(image: Array, weights: int, strides: tuple[int, ...] = ()) -> int:
    """The NumPy rules copy every window, so each multiplication counts for more than in BLAS."""
    pixels = math.prod((image.shape[0], *image.shape[2:])) // math.prod(strides)
    return pixels * weights // 16


def _form(strides: Any, padding: Padding, dilations: Any, groups: int) -> dict[str, Any]:
    return {"strides": strides, "padding": padding, "dilations": dilations, "groups": groups}


conv: Primitive = Primitive(
    "conv",
    infer=_conv_type,
    numpy=convolution_numpy.conv,
    work=lambda x, weight, **form: _work(x, weight.size, form["strides"]),
    gradients={
        "x": lambda grad, weight, like, strides, padding, dilations, groups: conv_transpose(
            grad, weight, space=like.shape[2:], **_form(strides, padding, dilations, groups)
        ),
        "weight": lambda grad, x, like, strides, padding, dilations, groups: conv_weight_gradient(
            x, grad, taps=like.shape[2:], **_form(strides, padding, dilations, groups)
        ),
    },
)

#: The gradient of `conv` for an image of size `space`, given that of its result, `y`.
conv_transpose: Primitive = Primitive(
    "conv_transpose",
    infer=_transpose_type,
    numpy=convolution_numpy.conv_transpose,
    work=lambda y, weight, **form: _work(y, weight.size),
    gradients={
        "y": lambda grad, weight, strides, padding, dilations, groups: conv(
            grad, weight, **_form(strides, padding, dilations, groups)
        ),
        "weight": lambda grad, y, like, strides, padding, dilations, groups: conv_weight_gradient(
            grad, y, taps=like.shape[2:], **_form(strides, padding, dilations, groups)
        ),
    },
)

#: The gradient of `conv` for a kernel of size `taps`, given the image and that of the result, `y`.
conv_weight_gradient: Primitive = Primitive(
    "conv_weight_gradient",
    infer=_weight_gradient_type,
    numpy=convolution_numpy.conv_weight_gradient,
    work=lambda x, y, taps, groups, **form: _work(
        y, y.shape[1] * x.shape[1] // groups * math.prod(taps)
    ),
    gradients={
        "x": lambda grad, y, like, strides, padding, dilations, groups: conv_transpose(
            y, grad, space=like.shape[2:], **_form(strides, padding, dilations, groups)
        ),
        "y": lambda grad, x, strides, padding, dilations, groups: conv(
            x, grad, **_form(strides, padding, dilations, groups)
        ),
    },
)

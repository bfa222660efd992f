"""Matrix products and the three convolutions, each as a tiled product that stores no windows."""

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.backends.gpu.dense.body import DenseBody, Launches, Scheduled, scheduled
from oarlock.backends.gpu.dense.tiles import Factor, parts_for, tiled_product
from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim, Shape
from oarlock.compiler.patterns import Hints
from oarlock.compiler.strides import runs_along
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import Node, TensorType
from oarlock.loops.expressions import ALWAYS, Expr, both, index, within
from oarlock.primitives import convolution, linear
from oarlock.primitives.conversion import cast
from oarlock.primitives.movement import reshape
from oarlock.primitives.reduction import total


def _in_parts(x: TensorType, y: TensorType, *, shape: Shape, **form: Any) -> list[TensorType]:
    return [TensorType(shape, dtypes.computed_in(x.dtype))]


@scheduled(_in_parts, has_epilogue=True)
def tiled_matmul(body: DenseBody, *, shape: Shape) -> Launches:
    x, y = body.node.operands
    (*stack, rows, terms), columns = x.shape, y.shape[-1]

    def of(number: int, batch: Dim, *place: Dim) -> Expr:
        return body.operand(number, *dims.unravel(batch, tuple(stack)), *place)

    left = Factor(rows, lambda batch, row, term: of(0, batch, row, term), runs_along(x))
    right = Factor(
        columns, lambda batch, column, term: of(1, batch, term, column), not runs_along(y)
    )
    position = lambda batch, row, column: (batch * rows + row) * columns + column  # noqa: E731
    return [tiled_product(body, dims.product(stack), left, right, terms, position)]


class _Geometry:
    """A convolution of images `x` with a `weight` into images `y`. A batch of tiles is a group."""

    def __init__(self, x: Shape, weight: Shape, y: Shape, form: dict[str, Any]) -> None:
        self.x, self.weight, self.y, self.groups = x, weight, y, form["groups"]
        self.inputs, self.outputs = weight[1], dims.floor_divide(weight[0], self.groups)
        self.taps = weight[2:]
        self._axes = list(zip(form["strides"], form["dilations"], form["padding"], strict=True))

    def source(self, pixel: Shape, tap: Shape) -> tuple[list[Dim], Expr]:
        """The pixel of x that a tap reads for a pixel of y, and whether there is one."""
        places, exists = [], ALWAYS
        for at, k, size, (stride, dilation, pad) in zip(
            pixel, tap, self.x[2:], self._axes, strict=True
        ):
            places.append(at * stride + k * dilation - pad[0])
            exists = both(exists, within(places[-1], size))
        return places, exists

    def reader(self, pixel: Shape, tap: Shape) -> tuple[list[Dim], Expr]:
        """The pixel of y for which a tap reads a pixel of x, and whether there is one."""
        places, exists = [], ALWAYS
        for at, k, size, (stride, dilation, pad) in zip(
            pixel, tap, self.y[2:], self._axes, strict=True
        ):
            distance = at + pad[0] - k * dilation
            places.append(dims.floor_divide(distance, stride))
            exists = both(exists, within(places[-1], size))
            if stride > 1:
                exists = both(exists, index(distance - places[-1] * stride).equals(0))
        return places, exists


def _pixels(image: Shape) -> Shape:
    return image[0], *image[2:]


def _place_in(image: Shape, channels: Dim) -> Callable[[Dim, Dim, Dim], Dim]:
    def position(group: Dim, channel: Dim, column: Dim) -> Dim:
        sample, pixel = dims.unravel(column, (image[0], dims.product(image[2:])))
        return (sample * image[1] + group * channels + channel) * dims.product(image[2:]) + pixel

    return position


def _window(body: DenseBody, form: _Geometry, group: Dim, column: Dim, term: Dim) -> Expr:
    """The element of x that a channel and tap, `term`, read for a pixel of y, `column`."""
    sample, *pixel = dims.unravel(column, _pixels(form.y))
    channel, *tap = dims.unravel(term, form.weight[1:])
    places, exists = form.source(tuple(pixel), tuple(tap))
    return body.operand(0, sample, group * form.inputs + channel, *places, when=exists)


@scheduled(_in_parts, has_epilogue=True)
def tiled_conv(body: DenseBody, *, shape: Shape, **given: Any) -> Launches:
    x, weight = body.node.operands
    form = _Geometry(x.shape, weight.shape, shape[1:], given)

    def kernel(group: Dim, row: Dim, term: Dim) -> Expr:
        return body.operand(1, group * form.outputs + row, *dims.unravel(term, form.weight[1:]))

    left = Factor(form.outputs, kernel, True)
    right = Factor(dims.product(_pixels(form.y)), lambda *at: _window(body, form, *at), False)
    terms, position = dims.product(form.weight[1:]), _place_in(form.y, form.outputs)
    return [tiled_product(body, form.groups, left, right, terms, position)]


@scheduled(_in_parts, has_epilogue=True)
def tiled_conv_transpose(body: DenseBody, *, shape: Shape, space: Shape, **given: Any) -> Launches:
    y, weight = body.node.operands
    form = _Geometry(shape[1:], weight.shape, y.shape, given)
    terms = form.outputs, *form.taps

    def kernel(group: Dim, row: Dim, term: Dim) -> Expr:
        channel, *tap = dims.unravel(term, terms)
        return body.operand(1, group * form.outputs + channel, row, *tap)

    def image(group: Dim, column: Dim, term: Dim) -> Expr:
        sample, *pixel = dims.unravel(column, _pixels(form.x))
        channel, *tap = dims.unravel(term, terms)
        places, exists = form.reader(tuple(pixel), tuple(tap))
        return body.operand(0, sample, group * form.outputs + channel, *places, when=exists)

    left = Factor(form.inputs, kernel, True)
    right = Factor(dims.product(_pixels(form.x)), image, False)
    position = _place_in(form.x, form.inputs)
    return [tiled_product(body, form.groups, left, right, dims.product(terms), position)]


@scheduled(_in_parts, has_epilogue=True)
def tiled_conv_weight_gradient(
    body: DenseBody, *, shape: Shape, taps: Shape, **given: Any
) -> Launches:
    x, y = body.node.operands
    form = _Geometry(x.shape, shape[1:], y.shape, given)
    width = dims.product(form.weight[1:])

    def gradient(group: Dim, row: Dim, term: Dim) -> Expr:
        sample, *pixel = dims.unravel(term, _pixels(form.y))
        return body.operand(1, sample, group * form.outputs + row, *pixel)

    def position(group: Dim, row: Dim, column: Dim) -> Dim:
        return (group * form.outputs + row) * width + column

    left = Factor(form.outputs, gradient, True)
    right = Factor(
        width, lambda group, column, term: _window(body, form, group, term, column), True
    )
    terms = dims.product(_pixels(form.y))
    return [tiled_product(body, form.groups, left, right, terms, position)]


#: For each primitive, its op, and about how many terms a sum has given the operands' shapes.
PRODUCTS: dict[object, tuple[Scheduled, Callable[[Shape, Shape], Dim]]] = {
    linear.matmul: (tiled_matmul, lambda x, y: x[-1]),
    convolution.conv: (tiled_conv, lambda x, weight: dims.product(weight[1:])),
    convolution.conv_transpose: (tiled_conv_transpose, lambda y, weight: weight[0]),
    convolution.conv_weight_gradient: (
        tiled_conv_weight_gradient,
        lambda x, y: dims.product(_pixels(y)),
    ),
}


def lower_product(node: Node, operands: Sequence[Tensor], hint: Hints) -> Tensor:
    (op, terms_of), (shape, dtype) = PRODUCTS[node.op], node.result.type
    parts = parts_for(dims.product(shape), terms_of(*(x.shape for x in operands)), hint)
    (sums,) = op(*operands, shape=(parts, *shape), **node.params)
    return cast(reshape(sums if parts == 1 else total(sums, [0]), shape), dtype)

"""Ways in which dense kernels see their operands. Each costs nothing until it is stored."""

from collections.abc import Callable
from typing import NoReturn

from oarlock.base import dims, dtypes
from oarlock.base.dims import Shape
from oarlock.core.primitive import Kind, Primitive
from oarlock.ir.graph import TensorType
from oarlock.loops import expressions
from oarlock.loops.expressions import Expr
from oarlock.loops.reader import Reader


def _view(name: str, infer: Callable[..., TensorType], loop: Callable[..., Expr]) -> Primitive:
    def numpy(*_: object, **__: object) -> NoReturn:
        raise AssertionError(f"{name} is made only for kernels.")

    return Primitive(
        name, infer, numpy, kind=Kind.INDEXED, loop=loop, reads_memory=True, is_packing=True
    )


def _panels_type(x: TensorType, *, batch: int, width: int) -> TensorType:
    count = dims.ceil_divide(x.shape[-1], width)
    return TensorType((*x.shape[:batch], count, *x.shape[batch:-1], width), x.dtype)


def _panels_loop(index: Shape, x: Reader, *, batch: int, width: int) -> Expr:
    column = index[batch] * width + index[-1]
    inside = expressions.within(column, x.shape[-1])
    return x((*index[:batch], *index[batch + 1 : -1], column), inside)


#: [*batch, *sums, columns] as [*batch, panels, *sums, width]. The last panel is filled up with
#: elements that no result depends on.
panels = _view("panels", _panels_type, _panels_loop)


def _pairs_type(x: TensorType) -> TensorType:
    return TensorType((*x.shape[:-2], x.shape[-2] // 2, x.shape[-1]), dtypes.uint32)


def paired(low: Expr, high: Expr) -> Expr:
    """The bits of two 16-bit elements, in one load if they are neighbours in memory."""
    if low.op == "load" and high is expressions.load(low.source, low.position + 1, *low.args):
        return Expr("load", dtypes.uint32, low.args, low.source, low.position)
    low, high = (x.bits_as(dtypes.uint16).cast(dtypes.uint32) for x in (low, high))
    return low | high << 16


def dot_pairs(a: Expr, b: Expr) -> Expr:
    """The sum of the two products of pairs of bfloat16. It can only be accumulated."""
    return Expr("dot_pairs", dtypes.float32, (a, b))


def _pairs_loop(index: Shape, x: Reader) -> Expr:
    return paired(*(x((*index[:-2], 2 * index[-2] + n, index[-1])) for n in (0, 1)))


#: Of 16-bit elements: the bits of each two neighbouring rows, side by side.
pairs = _view("pairs", _pairs_type, _pairs_loop)


def _framed_loop(index: Shape, x: Reader, *, shape: Shape, starts: Shape) -> Expr:
    source, inside = (
        tuple(i - start for i, start in zip(index, starts, strict=True)),
        expressions.ALWAYS,
    )
    for position, size in zip(source, x.shape, strict=True):
        inside = expressions.both(inside, expressions.within(position, size))
    return expressions.select(inside, x(source, inside), 0)


#: Zeros of `shape`, in which the operand begins at `starts`.
framed = _view("framed", lambda x, *, shape, starts: TensorType(shape, x.dtype), _framed_loop)

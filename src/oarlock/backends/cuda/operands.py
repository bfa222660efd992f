"""The operands of a vendor's routine as memory with strides, which is all that it can read."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from oarlock.backends.gpu.body import Launch
from oarlock.backends.gpu.dense.body import DenseBody
from oarlock.backends.gpu.elementwise import Elementwise
from oarlock.base import dims
from oarlock.base.dims import Dim, Shape, Symbolic
from oarlock.compiler.arrangement import arrange
from oarlock.compiler.fusion import Nest
from oarlock.compiler.tasks import Loop, Task, tidy_loops
from oarlock.ir.graph import Value
from oarlock.loops.expressions import ALWAYS, NO_SHIFT, Expr


class Strided(NamedTuple):
    """A view of a stored value, in elements. The stride of an axis of size 1 means nothing."""

    source: Value
    shape: Shape
    offset: Dim
    strides: Shape

    def step(self, axes: range) -> Dim | None:
        """The one stride with which some axes can be walked as one, if there is such."""
        moving = [axis for axis in axes if not dims.same(self.shape[axis], 1)]
        is_even = all(
            dims.same(self.strides[outer], self.strides[inner] * self.shape[inner])
            for outer, inner in itertools.pairwise(moving)
        )
        return (self.strides[moving[-1]] if moving else 1) if is_even else None


def in_memory(
    body: DenseBody, suits: Callable[[Strided], bool]
) -> tuple[list[Strided], list[Launch]]:
    """Each operand where it lies or, if that does not suit, in a contiguous copy. And the copying.

    This is settled in the schedule, as only there is it known what is stored and what is computed.
    """
    views, launches = [], []
    for read in next(task for task in body.nest.tasks if task.dense).operands:
        shape = read.shape
        index = dims.index_over(shape)
        view = _view_of(read(index), index, shape)
        if view is None or not suits(view):
            view = Strided(Value(shape, read.dtype), shape, 0, tuple(dims.strides(shape)[1:]))
            loops = [Loop(i, kept=True) for i in index if isinstance(i, Symbolic)]
            task = Task(view.source, *tidy_loops(loops, read(index)))
            nest = Nest([task], arrange([task], body.hint), {view.source})
            launches.append(Elementwise(nest, body.properties, body.hint).build())
        views.append(view)
    return views, launches


def _view_of(element: Expr, index: Shape, shape: Shape) -> Strided | None:
    if element.op != "load" or element.args != (ALWAYS, NO_SHIFT):
        return None
    offset, strides = element.position, []
    for i in index:
        stride = dims.stride_of(element.position, str(i)) if isinstance(i, Symbolic) else 0
        if stride is None:
            return None
        strides.append(stride)
        offset -= stride * i
    variables = {str(i) for i in index}
    is_affine = variables.isdisjoint(dims.names_in([offset, *strides]))
    return Strided(element.source, shape, offset, tuple(strides)) if is_affine else None

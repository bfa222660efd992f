"""Native kernels for eager ops on large tensors. Importing this module switches them on.

Each op is a compiled function of its own, so it is specialised for the first shape that it sees
and then serves any.
"""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.base.dims import Shape
from oarlock.base.dtypes import Array
from oarlock.base.state import state
from oarlock.compiler.options import Options
from oarlock.core.native import native
from oarlock.core.tensor import Tensor
from oarlock.execute.whole_graph import WholeGraph
from oarlock.ir.graph import key_of
from oarlock.primitives.conversion import copy
from oarlock.primitives.movement import broadcast, inverse, transpose

#: Below these numbers of elements, calling a kernel costs more than it saves. NumPy makes one pass
#: for a primitive, and many for a composite.
PRIMITIVE_SIZE, COMPOSITE_SIZE = 1 << 17, 1 << 14

_OPTIONS = Options()
_NOTHING = np.empty(0, np.uint8)


class _Layout(NamedTuple):
    """How a view comes from a contiguous array, which a kernel can read where it lies."""

    order: tuple[int, ...] | None = None
    is_repeated: bool = False


_PLAIN = _Layout()


def _compact(array: Array) -> tuple[Array, _Layout]:
    if array.flags.c_contiguous:
        return array, _PLAIN
    core = array[tuple([slice(None if stride else 1) for stride in array.strides])]
    is_repeated = core.size < array.size
    if not core.flags.c_contiguous:
        order = sorted(range(core.ndim), key=lambda axis: -core.strides[axis])
        if core.transpose(order).flags.c_contiguous:
            return core.transpose(order), _Layout(inverse(order), is_repeated)
    return core, _Layout(None, is_repeated)


def _carrier(shape: Shape) -> Tensor:
    """An empty tensor that brings `shape` into a graph, where its sizes can become unknown."""
    return Tensor(_NOTHING.reshape(*shape, 0))


def _size_class(size: int) -> int:
    """A dense kernel is tiled for the sizes that it first sees, so it serves only nearby ones."""
    return size if size < 8 else 8 + size.bit_length() // 2


@functools.lru_cache(maxsize=1024)
def _versions(key: Hashable) -> WholeGraph:
    return WholeGraph("an eager op")


def run(
    key: Hashable,
    function: Callable[..., Sequence[Tensor | None]],
    operands: Sequence[Tensor],
    params: dict[str, Any],
) -> list[Any]:
    inputs, layouts, carriers = [], [], []
    for operand in operands:
        array, layout = _compact(operand.value)
        inputs.append(Tensor(array))
        layouts.append(layout)
        if layout.is_repeated:
            carriers.append(_carrier(operand.shape))
    sized = [name for name in ("shape", "space") if name in params]
    carriers += [_carrier(params[name]) for name in sized]
    params = params | dict.fromkeys(sized)
    if getattr(key, "work", None):
        key = key, *[_size_class(size) for operand in operands for size in operand.value.shape]
        if params.get("groups", 1) > 1:
            # An unknown number of channels could not be divided into groups.
            key = key, operands[0].shape[1], operands[1].shape[1 if "taps" in params else slice(2)]

    def traced(given: list[Any]) -> tuple[list[Any], list[bool]]:
        shapes, views = (carrier.shape[:-1] for carrier in given[len(layouts) :]), []
        for view, (order, is_repeated) in zip(given, layouts, strict=False):
            view = view if order is None else transpose(view, order)
            views.append(broadcast(view, next(shapes)) if is_repeated else view)
        results = function(*views, **(params | dict(zip(sized, shapes, strict=True))))
        return [copy(x) for x in results if x is not None], [x is not None for x in results]

    with state.using(grad_enabled=False):
        results, present = _versions((key, key_of(params))).call(
            traced, inputs + carriers, tuple(layouts), (), _OPTIONS
        )
    for operand, given in zip(operands, inputs, strict=True):
        if given.storage is not None and given.storage.shared:
            operand.own_storage().shared = True
    remaining = iter(results)
    return [next(remaining) if is_present else None for is_present in present]


native.run, native.primitive_size, native.composite_size = run, PRIMITIVE_SIZE, COMPOSITE_SIZE

"""Native kernels for eager ops on large tensors. Importing this module switches them on.

Each op is a compiled function of its own, so it is specialised for the first shape that it sees
and then serves any.
"""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.base.dims import Shape
from oarlock.base.state import state
from oarlock.compiler.options import Options
from oarlock.core.native import native
from oarlock.core.tensor import Tensor
from oarlock.execute.graph_version import Bare, Place
from oarlock.execute.whole_graph import WholeGraph
from oarlock.ir.graph import key_of
from oarlock.primitives.conversion import copy
from oarlock.primitives.movement import broadcast, inverse, transpose
from oarlock.runtime import buffers
from oarlock.runtime.device_arrays import without_repeats

#: Below these numbers of elements, calling a kernel costs more than it saves. NumPy makes one pass
#: for a primitive, and many for a composite.
PRIMITIVE_SIZE, COMPOSITE_SIZE = 1 << 17, 1 << 14

Function = Callable[..., Sequence[Tensor | None]]

_OPTIONS = Options()
_NOTHING = np.empty(0, np.uint8)


class _Layout(NamedTuple):
    """How a view comes from a contiguous array, which a kernel can read where it lies."""

    order: tuple[int, ...] | None = None
    is_repeated: bool = False


_PLAIN = _Layout()


def _compact(array: Any) -> tuple[Any, _Layout]:
    if array.flags.c_contiguous:
        return array, _PLAIN
    core = without_repeats(array)
    is_repeated = core.size < array.size
    if not core.flags.c_contiguous:
        order = sorted(range(core.ndim), key=lambda axis: -core.strides[axis])
        if core.transpose(order).flags.c_contiguous:
            return core.transpose(order), _Layout(inverse(order), is_repeated)
    return core, _Layout(None, is_repeated)


def _carrier(shape: Shape) -> Tensor:
    """An empty tensor that brings `shape` into a graph, where its sizes can become unknown."""
    return Tensor(_NOTHING.reshape(*shape, 0))


def size_class(size: int) -> int:
    """A dense kernel is tiled for the sizes that it first sees, so it serves only nearby ones."""
    return size if size < 8 else 8 + size.bit_length() // 2


@functools.lru_cache(maxsize=1024)
def _versions(key: Hashable) -> WholeGraph:
    return WholeGraph("an eager op", is_op=True)


class Call:
    """An eager op as a call of a compiled function, whose arguments are contiguous."""

    def __init__(
        self, key: Hashable, function: Function, arrays: Sequence[Any], params: dict[str, Any]
    ) -> None:
        compacted = list(map(_compact, arrays))
        cores, self._layouts = [x for x, _ in compacted], tuple([x for _, x in compacted])
        self._function, self._sized = function, [x for x in ("shape", "space") if x in params]
        self._params = params | dict.fromkeys(self._sized)
        pairs = zip(arrays, self._layouts, strict=True)
        carried = [array.shape for array, layout in pairs if layout.is_repeated]
        carried += [params[name] for name in self._sized]
        self.arguments = [*map(Tensor, cores), *map(_carrier, carried)]
        self.shapes = [core.shape for core in cores] + carried
        #: What the versions of one op are kept apart by, and the sizes that none is fitted to.
        self.key: Hashable = key, key_of(self._params)
        self.unknown: list[Place] = []
        self.is_dense = bool(getattr(key, "work", None))
        self.has_groups = self.is_dense and params.get("groups", 1) > 1
        if self.has_groups:
            # An unknown number of channels could not be divided into groups.
            self.tell_apart(
                arrays[0].shape[1], arrays[1].shape[1 if "taps" in params else slice(2)]
            )

    def tell_apart(self, *marks: Hashable) -> None:
        self.key = self.key, marks

    def _traced(self, given: list[Any]) -> tuple[list[Any], list[bool]]:
        shapes, views = (carrier.shape[:-1] for carrier in given[len(self._layouts) :]), []
        for view, (order, is_repeated) in zip(given, self._layouts, strict=False):
            view = view if order is None else transpose(view, order)
            views.append(broadcast(view, next(shapes)) if is_repeated else view)
        sized = dict(zip(self._sized, shapes, strict=True))
        results = self._function(*views, **(self._params | sized))
        return [copy(x) for x in results if x is not None], [x is not None for x in results]

    def run(self, operands: Sequence[Tensor]) -> list[Any]:
        versions, call = (
            _versions(self.key),
            (self.arguments, self._layouts, self.unknown, _OPTIONS),
        )
        results, present = state.call(
            lambda: versions.call(self._traced, *call), grad_enabled=False
        )
        for operand, given in zip(operands, self.arguments, strict=False):
            if given.storage is not None and given.storage.shared:
                operand.own_storage().shared = True
                if operand.is_lent:
                    results = [Tensor(buffers.copy_of(x.value)) for x in results]
        remaining = iter(results)
        return [next(remaining) if is_present else None for is_present in present]

    def bare(self) -> Bare | None:
        with state.using(grad_enabled=False):
            return _versions(self.key).bare(self.arguments, self._layouts, _OPTIONS)


def run(
    key: Hashable, function: Function, operands: Sequence[Tensor], params: dict[str, Any]
) -> list[Any]:
    call = Call(key, function, [operand.value for operand in operands], params)
    if call.is_dense:
        call.tell_apart(*[size_class(size) for x in operands for size in x.value.shape])
    return call.run(operands)


native.run, native.primitive_size, native.composite_size = run, PRIMITIVE_SIZE, COMPOSITE_SIZE

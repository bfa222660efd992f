"""Whether a tensor is contiguous, which decides if reshaping it gives a view or a copy."""

import math
from typing import Any, NamedTuple

import numpy as np

from oarlock.base import dims
from oarlock.base.dims import Shape
from oarlock.base.dtypes import Array, DType
from oarlock.base.state import state
from oarlock.core.tensor import Step, Tensor, current, steps_between
from oarlock.ir.graph import TensorType, Value
from oarlock.primitives.movement import late_reshape_p, reshape_copies
from oarlock.runtime.device_arrays import DeviceArray
from oarlock.trace.recorder import Input

#: Stands for any size that data decides. Most numbers divide it.
_FOUND_SIZE = 2520
#: Added to a size, it lengthens even a slice that takes long steps.
_GROWTH = 120


class _Origin(NamedTuple):
    """The memory that eager code would have for a traced tensor, and the way from there."""

    type: TensorType
    steps: list[Step]
    #: The input that the memory belongs to, if that is not contiguous.
    strided: Input | None

    def stand_in(self, changed: dict[str, int] | None = None) -> Array:
        sizes = _examples() | (changed or {})
        strides = self.strided and self.strided.strides
        shape, dtype = _evaluated(self.type, sizes)
        return _after(_without_memory(shape, dtype, strides), self.steps, sizes)


def _origin(tensor: Tensor) -> _Origin:
    """The inputs of a branch or a loop are followed to the tensors that they stand for."""
    steps: list[Step] = []
    while True:
        storage = tensor.own_storage()
        steps[:0] = steps_between(None, tensor.step)
        entry = storage.value.trace and storage.value.trace.input_of.get(storage)
        if not (entry and entry.captured and type(entry.captured.value) is Value):
            return _Origin(storage.value.type, steps, entry if entry and entry.strides else None)
        tensor = entry.captured


def is_contiguous(tensor: Tensor) -> bool:
    """For a traced tensor: whether it would be contiguous in eager code."""
    tensor = current(tensor)
    if type(tensor.value) is not Value:
        return bool(tensor.value.flags.c_contiguous)
    if tensor.storage is None:
        return True
    origin = _origin(tensor)
    if not origin.steps:
        return origin.strided is None
    answer = bool(origin.stand_in().flags.c_contiguous)
    if origin.strided is not None:
        origin.strided.layouts.append((origin.steps, answer))
    elif answer and state.guards is not None:
        _keep_small_sizes(origin, tensor.shape)
    return answer


def is_contiguous_view(array: Any, steps: list[Step], sizes: dict[str, int]) -> bool:
    """Whether `steps` lead from an eager array to a contiguous view."""
    view = _after(_without_memory(array.shape, array.dtype, array.strides), steps, sizes)
    return bool(view.flags.c_contiguous)


def _keep_small_sizes(origin: _Origin, shape: Shape) -> None:
    """Guard the unknown sizes that make a view contiguous only by being 0 or 1."""
    guards, grown = state.guards, dict[str, int]()
    known = [size for size in (*origin.type.shape, *shape) if guards.is_known(size)]
    small = dims.names_in(size for size in known if dims.evaluate(size, guards.examples) < 2)
    for name in sorted(small - guards.solved.keys()):
        changed = grown | {name: guards.examples[name] + _GROWTH}
        try:
            is_needed = not origin.stand_in(changed).flags.c_contiguous
        except ValueError:
            # The steps fit no other size, so there is a guard already.
            continue
        if is_needed:
            guards.fix(dims.symbol(name))
        else:
            grown = changed


def can_be_viewed(tensor: Tensor, shape: Shape) -> bool:
    """Whether some strides give the elements of `tensor` another shape without moving them."""
    tensor = current(tensor)
    array = tensor.value
    if type(array) is Value:
        if tensor.storage is None or tensor.step is None:
            return True
        own = _Origin(tensor.storage.value.type, steps_between(None, tensor.step), None)
        array, shape = own.stand_in(), _evaluated(shape, _examples())
    elif type(array) is DeviceArray:
        array = array.stand_in()
    return not reshape_copies(array, shape=shape)


def _examples() -> dict[str, int]:
    return state.guards.examples if state.guards else {}


def _evaluated(item: Any, sizes: dict[str, int]) -> Any:
    if isinstance(item, dims.Symbolic):
        return dims.evaluate(item, dict.fromkeys(item.names, _FOUND_SIZE) | sizes)
    if isinstance(item, dict):
        return {name: _evaluated(part, sizes) for name, part in item.items()}
    return tuple(_evaluated(part, sizes) for part in item) if isinstance(item, tuple) else item


def _without_memory(shape: Any, dtype: DType, strides: Any = None) -> Array:
    """An array for NumPy to take views of, which is never read."""
    strides = strides or [math.prod(shape[n + 1 :]) * dtype.itemsize for n in range(len(shape))]
    element = np.empty(1, f"V{dtype.itemsize}")
    return np.lib.stride_tricks.as_strided(element, shape, strides).view(dtype)


def _after(view: Array, steps: list[Step], sizes: dict[str, int]) -> Array:
    for step in steps:
        params = _evaluated(step.params, sizes)
        primitive = step.primitive
        # One may not fit the sizes that are made up, and a copy would read the memory.
        if primitive is late_reshape_p or (
            primitive.must_copy and primitive.must_copy(view, **params)
        ):
            view = _without_memory(*primitive.infer(view, **params))
        else:
            view = primitive.numpy(view, **params)
    return view

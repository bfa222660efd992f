"""Whether a tensor is contiguous, which decides if reshaping it gives a view or a copy."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from oarlock.base import dims
from oarlock.base.dims import Shape
from oarlock.base.dtypes import Array
from oarlock.base.state import state
from oarlock.core.tensor import Tensor, current, steps_between
from oarlock.ir.graph import Value, with_sizes
from oarlock.primitives.movement import reshape_copies
from oarlock.runtime.device_arrays import DeviceArray


def is_contiguous(tensor: Tensor) -> bool:
    """For a traced tensor: whether it would be contiguous in eager code."""
    tensor = current(tensor)
    if type(tensor.value) is not Value:
        return bool(tensor.value.flags.c_contiguous)
    if tensor.storage is None:
        return True
    entry = state.trace.input_of.get(tensor.storage)
    if entry is not None and not entry.is_contiguous:
        return False
    if tensor.step is None:
        return True
    if not _stand_in(tensor).flags.c_contiguous:
        return False
    _keep_sizes_of_one(tensor)
    return True


def _keep_sizes_of_one(tensor: Tensor) -> None:
    """Guard each unknown size without whose being 1 the view would not be contiguous."""
    guards = state.guards
    for name in sorted(dims.names_in(tensor.own_storage().value.shape)) if guards else ():
        if guards.examples.get(name) == 1 and name not in guards.solved:
            try:
                is_needed = not _stand_in(tensor, {name: 2}).flags.c_contiguous
            except ValueError:
                # The steps fit no other size, so there is a guard already.
                continue
            if is_needed:
                guards.fix(dims.symbol(name))


def can_be_viewed(tensor: Tensor, shape: Shape) -> bool:
    """Whether some strides give the elements of `tensor` another shape without moving them."""
    tensor = current(tensor)
    array = tensor.value
    if type(array) is Value:
        if tensor.storage is None or tensor.step is None:
            return True
        array, shape = _stand_in(tensor), _example_of(shape)
    elif type(array) is DeviceArray:
        array = array.stand_in()
    return not reshape_copies(array, shape=shape)


def _example_of(item: Any, changed: dict[str, int] | None = None) -> Any:
    examples = state.guards.examples if state.guards else {}
    return with_sizes(item, defaultdict(lambda: 2, examples | (changed or {})))


def _stand_in(tensor: Tensor, changed: dict[str, int] | None = None) -> Array:
    """NumPy takes a traced view's steps on an array that has no memory and is never read."""
    shape, dtype = tensor.own_storage().value.type
    shape, element = _example_of(shape, changed), np.empty(1, f"V{dtype.itemsize}")
    strides = [math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape))]
    view = np.lib.stride_tricks.as_strided(element, shape, strides).view(dtype)
    for step in steps_between(None, tensor.step):
        view = step.primitive.numpy(view, **_example_of(step.params, changed))
    return view

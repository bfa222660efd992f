"""Whether a tensor is contiguous, which decides if reshaping it gives a view or a copy."""

import math
from collections import defaultdict

import numpy as np

from oarlock.base import dims
from oarlock.base.state import state
from oarlock.core.tensor import Tensor, current, steps_between
from oarlock.ir.graph import Value, with_sizes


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
    # NumPy takes the same steps on an array that has no memory behind it and is never read.
    sizes = defaultdict(lambda: 2, state.guards.examples if state.guards else {})
    shape = tensor.storage.value.shape
    sizes.update({name: sizes[name] for name in dims.names_in((*shape, *tensor.shape))})
    shape = with_sizes(shape, sizes)
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    view = np.lib.stride_tricks.as_strided(np.empty(1, np.uint8), shape, strides)
    for step in steps_between(None, tensor.step):
        view = step.primitive.numpy(view, **with_sizes(step.params, sizes))
    return bool(view.flags.c_contiguous)

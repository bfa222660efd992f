"""Lets a whole graph that is called as it has been before skip the search for its version.

For small tensors, working out what kind of call it is takes far longer than the kernels.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from oarlock.core.tensor import Tensor
from oarlock.ir.graph import Value


class Repeat(NamedTuple):
    #: Gives the results of a call, or None if something that the graph has assumed has changed.
    run: Callable[[list[Tensor]], Sequence[Any] | None]
    #: What the function gave beside its tensors and sizes.
    rest: Any


def describe(tensors: list[Tensor], facts: list[Any]) -> Hashable | None:
    """`facts`, and all that chooses a version for these arguments, if they are plain."""
    for tensor in tensors:
        storage = tensor.storage
        if storage is not None and tensor.epoch != storage.epoch:
            return None
        array = tensor.value
        if type(array) is Value:
            return None
        facts += array.shape, array.strides, array.dtype, array.device, tensor.requires_grad
    return tuple(facts) if len(tensors) < 2 or len(set(tensors)) == len(tensors) else None

"""The gate that every change to a tensor's elements goes through."""

from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from oarlock.base.errors import ArgumentError
from oarlock.base.state import state
from oarlock.core.tensor import OPERATORS, Step, Tensor, current, steps_between
from oarlock.runtime import buffers
from oarlock.runtime.device_arrays import copy_of


def write(
    target: Tensor, source: Tensor, *, invalidates: bool = True, donates: bool = False
) -> None:
    """Give `target` the elements of `source`, which has its type. All views see the change.

    Unless `invalidates` is false, a backward pass that needs the old elements will raise.
    With `donates`, the caller is done with `source`, so `target` may take over its memory.
    """
    if state.has_devices and source.device is not target.device:
        source = OPERATORS["transferred"](source, target.device)
    if state.trace is not None and state.trace.takes_write(target, source, invalidates):
        return
    target, source = current(target), current(source)
    assert target.type == source.type
    storage = target.own_storage()
    base = (target.base or target).refresh()
    taped = state.grad_enabled and (base.requires_grad or source.requires_grad)
    if taped and base.requires_grad and base.node.is_leaf:
        raise ArgumentError(
            "a leaf tensor with stop_gradient=False cannot be changed in place. "
            "Change a clone, or make the change under paddle.no_grad()."
        )
    updated = None
    if taped and target.dtype in dtypes.INEXACT:
        updated = _after_write(base, steps_between(base.step, target.step), source)

    if state.before_write is not None and state.trace is None:
        state.before_write(storage)
    if state.trace is None and donates and not (target.step or target.is_lent or source.is_lent):
        storage.value, storage.shared = source.value, source.own_storage().shared
    elif state.trace is None and target.device is not None:
        target.device.assign(_destination(target, target.step is None), source.value)
    elif state.trace is None:
        np.copyto(_destination(target, replaces_all=target.step is None), source.value)
    elif updated is not None and base.step is None:
        storage.value = updated.value
    else:
        written = _after_write(Tensor(storage.value), steps_between(None, target.step), source)
        storage.value = state.trace.with_history_of(storage.value, written.value)
    storage.version += invalidates
    storage.advance()
    if updated is not None:
        base.take_history(updated)
        if state.trace is not None:
            base.value, base.epoch = updated.value, storage.epoch


def replace(target: Tensor, source: Tensor) -> None:
    """`write`, for an optimizer: untaped, donating, and with no effect on saved tensors."""
    storage = target.storage
    is_own = source.storage is None and not (
        state.has_devices and source.device is not target.device
    )
    if state.trace is not None or storage is None or target.step or target.is_lent or not is_own:
        with state.using(grad_enabled=False):
            write(target, source, invalidates=False, donates=True)
        return
    target.value = storage.value = source.value
    storage.advance()
    target.epoch = storage.epoch
    storage.shared = False


def write_at(target: Tensor, key: Any, elements: Array) -> None:
    """NumPy's `target[key] = elements`, for eager code and a write that no gradient sees."""
    storage = target.own_storage()
    if state.before_write is not None:
        state.before_write(storage)
    storage.advance()
    _destination(target, replaces_all=False)[key] = elements
    storage.version += 1


def give_up(target: Tensor, is_alone: bool) -> Array:
    """The elements of `target`, for a kernel to overwrite. The result is then given to `write`.

    They are a copy if anything else may still need them, as it may unless `is_alone`.
    """
    storage, array = target.own_storage(), target.value
    if state.before_write is not None:
        state.before_write(storage)
    is_plain = array is storage.value and array.flags.c_contiguous and array.flags.writeable
    if not (is_alone and is_plain) or storage.shared or target.is_lent:
        return buffers.copy_of(array)
    storage.advance()
    return array


def _after_write(root: Tensor, steps: list[Step], source: Tensor) -> Tensor:
    """What `root` would be if `source` were written to the view of it that `steps` lead to."""
    views = [root]
    for step in steps:
        views.append(step.primitive(views[-1], **step.params))
    updated = OPERATORS["overwrite"](views.pop(), source)
    for step, parent in zip(reversed(steps), reversed(views), strict=True):
        updated = step.primitive.write_back(parent, updated, **step.params)
    return updated


def _destination(target: Tensor, replaces_all: bool) -> Any:
    """The elements of `target`, in memory that no other storage uses."""
    storage = target.own_storage()
    if (storage.shared and not target.is_lent) or not storage.value.flags.writeable:
        old = storage.value
        empty = (target.device or buffers).empty
        storage.value = empty(old.shape, old.dtype) if replaces_all else copy_of(old)
        storage.shared = False
    destination = storage.value
    for step in steps_between(None, target.step):
        destination = step.primitive.view(destination, step.params)
    return destination


def held(tensor: Tensor) -> Any:
    """The elements of an up-to-date tensor, in memory that later writes to it leave alone."""
    storage = tensor.storage or tensor.own_storage()
    if storage.lent is storage.value:
        return buffers.copy_of(tensor.value)
    storage.shared = True
    return tensor.value


def lend(tensor: Tensor) -> Array:
    """The elements of an eager tensor on the host, where they stay from now on."""
    storage = tensor.own_storage()
    if not tensor.is_lent:
        if storage.shared or not storage.value.flags.writeable:
            storage.value, storage.shared = copy_of(storage.value), False
            storage.advance()
        storage.lent, storage.derived = storage.value, None
    return tensor.refresh().value


def borrowed(array: Array) -> Tensor:
    """A tensor over another library's memory. If that is read-only, a write moves it."""
    tensor = Tensor(array)
    tensor.own_storage().lent = array
    return tensor


def share(tensor: Tensor) -> Tensor:
    """A tensor with the elements and history of `tensor`, which later writes do not connect.

    Nothing is copied until one of the two is written.
    """
    if state.trace is not None:
        return OPERATORS["copy"](tensor)
    tensor = current(tensor)
    other = Tensor(held(tensor))
    other.own_storage().shared = True
    if tensor.requires_grad:
        other.requires_grad, other.node, other.index = True, tensor.node, tensor.index
    return other

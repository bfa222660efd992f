"""One tensor's part in autograd: whether it needs a gradient, the one it keeps, and its hooks."""

import itertools
from collections.abc import Callable
from typing import Any

from oarlock.autodiff.cleared import clear
from oarlock.base.state import state
from oarlock.core.tape import Hook, Leaf
from oarlock.core.tensor import Tensor, current
from oarlock.ir.graph import Value

_hook_numbers = itertools.count()


def requires_grad(tensor: Tensor) -> bool:
    return (tensor.refresh() if state.trace is None else current(tensor)).requires_grad


def set_requires_grad(tensor: Tensor, wanted: bool) -> None:
    """Start or stop recording what is computed from `tensor`."""
    if wanted == requires_grad(tensor):
        return
    if state.trace is not None:
        tensor = state.trace.before_flag_change(tensor, wanted)
    tensor.requires_grad = wanted
    if tensor.storage is not None:
        tensor.base = None
    if wanted and tensor.node is None:
        tensor.node, tensor.index = Leaf(), 0


def is_leaf(tensor: Tensor) -> bool:
    return not requires_grad(tensor) or current(tensor).node.is_leaf


def _settled(tensor: Tensor, reason: str, even_inside: bool = False) -> Tensor:
    """`tensor`, once what a tracer holds back for it has happened, or what keeps its gradient."""
    trace = state.trace
    is_held_back = trace is not None and not trace.try_interrupt(reason)
    if is_held_back and (even_inside or trace.comes_from_outside(tensor)):
        if not even_inside and (holder := trace.hold_gradient(tensor)) is not None:
            return holder
        trace.interrupt(reason)
    return tensor.refresh()


def kept_gradient(tensor: Tensor) -> Tensor | None:
    return stored_gradient(_settled(tensor, "the grad of a tensor from outside is read"))


def stored_gradient(tensor: Tensor) -> Tensor | None:
    """The gradient as the tape has it now, whatever a trace holds back."""
    node = tensor.node
    return node.kept.get(tensor.index) if node is not None and node.kept else None


def keep_gradient(tensor: Tensor, grad: Tensor | None) -> None:
    """Replace the gradient of `tensor`, and have later backward passes add to it."""
    tensor = _settled(tensor, "the grad of a tensor from outside is set")
    if tensor.node is None:
        tensor.node = Leaf()
    tensor.node.kept = {**(tensor.node.kept or {}), tensor.index: grad}


def clear_gradient(tensor: Tensor, set_to_zero: bool) -> None:
    """Fill the gradient of `tensor`, if it has one, with zeros, or drop it."""
    if (grad := kept_gradient(tensor)) is None:
        return
    if not set_to_zero:
        keep_gradient(tensor, None)
        return
    # A tracer that could hand over an eager gradient has nothing pending.
    with state.using(trace=state.trace if type(grad.value) is Value else None):
        clear(grad)


def retain_gradient(tensor: Tensor) -> None:
    """Have backward passes keep the gradient of a tensor that is not a leaf."""
    if _settled(tensor, "a gradient is retained", even_inside=True).requires_grad:
        keep_gradient(tensor, kept_gradient(tensor))


def add_hook(tensor: Tensor, hook: Hook) -> Callable[[], Any]:
    """Call `hook` with each gradient of `tensor`. Returns a function that removes it."""
    if not _settled(tensor, "a hook is registered", even_inside=True).requires_grad:
        raise RuntimeError("A hook needs a tensor with stop_gradient=False.")
    node, number = tensor.node, next(_hook_numbers)
    node.hooks = node.hooks or {}
    hooks = node.hooks.setdefault(tensor.index, {})
    hooks[number] = hook
    return lambda: hooks.pop(number, None)

"""The link between `paddle.Tensor` and the engine's tensor.

They are two objects, so that programs can patch and subclass `paddle.Tensor` without the engine
noticing.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from oarlock.base.errors import ArgumentError
from oarlock.core.tensor import Tensor as EngineTensor
from paddle._core.blame import blamed

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor


class Handle:
    """What `paddle.Tensor` is before it has its methods, which need the ops, which need this."""

    __slots__ = ("__dict__", "__weakref__", "_impl")

    _impl: EngineTensor
    _public_class: ClassVar[Any]


def wrap(impl: EngineTensor) -> Tensor:
    tensor = object.__new__(Handle._public_class)
    tensor._impl = impl
    return tensor


def unwrap(tensor: Any, op: str) -> EngineTensor:
    if not isinstance(tensor, Handle):
        raise blamed(ArgumentError(f"a Tensor is needed, but got {type(tensor).__name__}."), op)
    return tensor._impl


def require_tensors(op: str, *arguments: Any) -> None:
    for argument in arguments:
        unwrap(argument, op)

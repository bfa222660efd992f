"""The link between `paddle.Tensor` and the engine's tensor.

They are two objects, so that programs can patch and subclass `paddle.Tensor` without the engine
noticing.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from oarlock.base.errors import NotATensorError
from oarlock.core.tensor import Tensor as EngineTensor
from oarlock.ir.graph import Value
from paddle._core.blame import blamed

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor


class Handle:
    """What `paddle.Tensor` is before it has its methods, which need the ops, which need this."""

    __slots__ = ("__dict__", "__weakref__", "_impl")

    _impl: EngineTensor
    _public_class: ClassVar[Any]


class Named:
    """What makes an engine tensor a variable of a static program, as the `trace` of its value."""

    def handle(self) -> Any:
        """The variable as users see it."""
        raise NotImplementedError


def wrap(impl: EngineTensor) -> Tensor:
    if type(impl.value) is Value and isinstance(impl.value.trace, Named):
        return impl.value.trace.handle()
    tensor = object.__new__(Handle._public_class)
    tensor._impl = impl
    return tensor


def unwrap(tensor: Any, op: str) -> EngineTensor:
    if not isinstance(tensor, Handle):
        raise blamed(NotATensorError(f"a Tensor is needed, but got {type(tensor).__name__}."), op)
    return tensor._impl


def require_tensors(op: str, *arguments: Any) -> None:
    for argument in arguments:
        unwrap(argument, op)

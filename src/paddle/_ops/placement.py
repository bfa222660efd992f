"""Which device an op runs on: that of its operands or, if it has none, the default."""

from collections.abc import Callable, Iterable
from typing import Any

from oarlock.base import dtypes
from oarlock.base.errors import MixedDevicesError
from oarlock.base.state import state
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import transferred
from oarlock.runtime.device_arrays import device_among
from paddle._core.place import default_device, name_of

#: The ops whose job may be to move elements. They run where their first operand is.
_MOVERS = frozenset({"assign_", "set_value", "memcpy"})
#: The ops that take tensors only as sizes and numbers, wherever those are.
_MAKERS = frozenset({"full", "arange", "uniform", "gaussian", "randint", "linspace", "logspace"})


def tensors_in(items: Iterable[Any]) -> list[Tensor]:
    found = []
    for item in items:
        if type(item) is Tensor:
            found.append(item)
        elif type(item) in (list, tuple):
            found += tensors_in(item)
    return found


def _goes_anywhere(tensor: Tensor, is_data: bool) -> bool:
    """Whether a tensor on the CPU is a number, or holds only sizes or positions."""
    if tensor.device is not None:
        return False
    is_number = all(type(size) is int and size == 1 for size in tensor.shape)
    return is_number or (not is_data and tensor.dtype in dtypes.BITS)


def device_of_op(name: str, operands: list[Any], leading: int) -> Any:
    """`leading` operands must be tensors. With none of those, any tensor may be the op's data."""
    found = tensors_in(operands)
    if not found or name in _MAKERS:
        return default_device()
    if name in _MOVERS:
        return found[0].device
    device = device_among([tensor.value for tensor in found])
    for number, tensor in enumerate(found):
        if tensor.device is not device and not _goes_anywhere(tensor, not 0 < leading <= number):
            raise MixedDevicesError(
                f"the operands must be on one device, but one is on {name_of(device)} and another "
                f"on {name_of(tensor.device)}. Move one with Tensor.to."
            )
    return device


def placed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, whose results go to the op's device, and its gradients to the operands'."""

    def bring(item: Any) -> Any:
        if type(item) in (list, tuple):
            return type(item)(map(bring, item))
        is_due = type(item) is Tensor and (item.requires_grad or name in _MAKERS)
        return transferred(item, state.device) if is_due else item

    def call(*operands: Any) -> Any:
        result = function(*[bring(operand) for operand in operands])
        if result is None or name == "memcpy":
            return result
        if type(result) is Tensor:
            return transferred(result, state.device)
        return [transferred(tensor, state.device) for tensor in result]

    return call

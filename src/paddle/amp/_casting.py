"""The dtype in which each op of the table runs under mixed precision."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from oarlock.base import dtypes
from oarlock.base.dtypes import DType
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import cast
from paddle._ops.placement import tensors_in
from paddle.amp.amp_lists import CAST_OPERANDS, UNCAST

#: float64 is a deliberate choice, and is left alone.
_CASTABLE = dtypes.HALVES | {dtypes.float32}


@dataclass(frozen=True)
class Casting:
    """What `state.amp` holds. Equal settings are equal objects, so compiled code is reused."""

    dtype: DType
    white: frozenset[str]
    black: frozenset[str]
    #: For an op on neither list. None means float32 if any operand is, and otherwise no change.
    otherwise: DType | None

    def __call__(self, name: str, operands: Sequence[Any]) -> Sequence[Any]:
        if name in UNCAST or name.endswith("_"):
            return operands
        count = CAST_OPERANDS.get(name, len(operands))
        if name in self.white:
            target = self.dtype
        elif name in self.black:
            target = dtypes.float32
        elif self.otherwise is not None:
            target = self.otherwise
        elif any(x.dtype == dtypes.float32 for x in tensors_in(operands[:count])):
            target = dtypes.float32
        else:
            return operands
        return [*_converted(operands[:count], target), *operands[count:]]


def _converted(item: Any, dtype: DType) -> Any:
    if type(item) in (list, tuple):
        return type(item)([_converted(part, dtype) for part in item])
    return cast(item, dtype) if type(item) is Tensor and item.dtype in _CASTABLE else item

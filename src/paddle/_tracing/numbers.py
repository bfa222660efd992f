"""A Python number whose value a tensor decides, such as the counter of a traced loop."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock.base import dtypes
from oarlock.base.dims import Symbolic, depends_on_data, product
from oarlock.base.dtypes import DType
from oarlock.base.state import state
from oarlock.core.tensor import Tensor as EngineTensor
from oarlock.primitives.conversion import cast
from oarlock.primitives.extern import checked
from oarlock.primitives.movement import reshape
from oarlock.trace.flow import is_recorded
from oarlock.trace.folding import as_sizes
from paddle._core.handle import Handle
from paddle._core.promotion import promote
from paddle._core.static_mode import is_exporting
from paddle._ops.creation import from_data
from paddle.tensor.tensor import Tensor

#: The dtypes of Python's bool, int and float. Each can stand for those before it.
KINDS = [dtypes.bool_, dtypes.int64, dtypes.float64]
_NEGATIVE_POWER = (
    "an int to a negative power is a float, but the graph was traced with an int here. "
    "Make the base a float, as in 2.0 ** n."
)


class Number(Tensor):
    """A 0-d tensor whose operators promote as a Python number's do."""

    __slots__ = ()

    def __init__(self, impl: EngineTensor) -> None:
        self._impl = impl


def kind_of(value: Any) -> DType | None:
    """The dtype that holds a number, or None for anything else."""
    if isinstance(value, Number):
        return value._impl.dtype
    if isinstance(value, int | Symbolic):
        return dtypes.bool_ if isinstance(value, bool) else dtypes.int64
    return dtypes.float64 if isinstance(value, float) else None


def as_number(value: Any, dtype: DType) -> Number:
    """A number, or a tensor of one element, as a `Number` of `dtype`."""
    return Number(reshape(from_data(value, dtype), ()))


def comparable(value: Any) -> Any:
    """`value`, or a `Number` if it is a size that data decides."""
    is_found = depends_on_data(value) and not is_exporting()
    return as_number(value, dtypes.int64) if is_found else value


def truth(value: Any) -> Any:
    """`bool(value)`, which is a `Number` if only the graph can tell."""
    value = comparable(value)
    if not (isinstance(value, Handle) and is_recorded() and product(value._impl.shape) == 1):
        return bool(value)
    if (guards := state.guards) is not None:
        known = as_sizes(value._impl) if guards.settles_flow else None
        if known is not None and not depends_on_data(known.item()):
            return bool(known.item())
        guards.has_flow = True
    return as_number(value, dtypes.bool_)


def _whole_power(base: Any, exponent: Any) -> Number:
    """In Python the sign of the exponent decides the type, which a graph must know beforehand."""
    is_known = isinstance(exponent, int)
    dtype = dtypes.float64 if is_known and exponent < 0 else dtypes.int64
    times = as_number(exponent, dtype)
    if not is_known:
        times = Number(checked(times._impl, (times >= 0)._impl, message=_NEGATIVE_POWER))
    return Number(Tensor.__pow__(as_number(base, dtype), times)._impl)


def _operator(name: str, least: DType) -> Callable[..., Any]:
    """The operator `name`, which works on numbers in no less than the dtype `least`."""
    plain = getattr(Tensor, name)

    def method(self: Number, *others: Any) -> Any:
        if others and isinstance(others[0], list | tuple | str):
            return NotImplemented
        kinds: list[Any] = [kind_of(operand) for operand in (self, *others)]
        if all(kind is not None for kind in kinds):
            dtype = max(least, *kinds, key=KINDS.index)
            if name in ("__pow__", "__rpow__") and dtype == dtypes.int64:
                return _whole_power(*(self, *others)[:: 1 if name == "__pow__" else -1])
            return Number(plain(*(as_number(x, dtype) for x in (self, *others)))._impl)
        if isinstance(others[0], Handle):
            promoted, _ = promote(others[0]._impl, self._impl.dtype.type(0).item())
            self = Number(cast(self._impl, promoted.dtype))
        return plain(self, *others)

    return method


for _least, _names in (
    (dtypes.bool_, "and rand or ror xor rxor eq ne"),
    (dtypes.int64, "add radd sub rsub mul rmul floordiv rfloordiv mod rmod pow rpow"),
    (dtypes.int64, "lt le gt ge neg abs invert"),
    (dtypes.float64, "truediv rtruediv"),
):
    for _name in _names.split():
        setattr(Number, f"__{_name}__", _operator(f"__{_name}__", _least))

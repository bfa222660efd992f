"""Hyperparameters: their checks, and the 0-d tensors in which updates take them."""

import functools
import math
from typing import Any

import numpy as np

from oarlock.base.dtypes import DType
from oarlock.base.state import state
from oarlock.core.tensor import Tensor
from oarlock.core.writes import write
from oarlock.primitives.conversion import cast
from oarlock.primitives.elementwise import lift
from oarlock.primitives.movement import reshape
from paddle._core.handle import Handle


def require(
    owner: object,
    name: str,
    value: Any,
    holds: bool,
    needed: str,
    error: type[Exception] = ValueError,
) -> None:
    """Unless `holds`, say that the argument `name` of `owner` must be `needed`."""
    if not holds:
        raise error(f"{type(owner).__name__}: {name} must be {needed}, but is {value!r}.")


def require_types(owner: object, kinds: Any, needed: str, **values: Any) -> None:
    for name, value in values.items():
        require(owner, name, value, isinstance(value, kinds), needed, TypeError)


def require_numbers(owner: object, **values: Any) -> None:
    """Refuse text, as YAML makes of 1e-4, and several numbers. Any type of number passes."""
    for name, value in values.items():
        holds = not isinstance(value, str | list | tuple)
        require(owner, name, value, holds, "a number", TypeError)


def require_within(owner: object, limit: float = math.inf, **values: Any) -> None:
    """Each value must be at least 0 and less than `limit`. A tensor's may change, so it passes."""
    require_numbers(owner, **values)
    needed = "at least 0" + (f" and less than {limit}" if limit < math.inf else "")
    for name, value in values.items():
        holds = isinstance(value, Handle) or (value is not None and 0 <= value < limit)
        require(owner, name, value, holds, needed)


def operand(value: Any, dtype: DType) -> Tensor:
    """A number, or a tensor of one element, as a 0-d tensor that the caller must not change."""
    if type(value) is float:
        return _constant(value, dtype)
    if isinstance(value, Handle):
        return cast(reshape(value._impl, ()), dtype)
    return lift(value, (), dtype)


@functools.lru_cache(maxsize=256)
def _constant(value: float, dtype: DType) -> Tensor:
    return Tensor(np.array(value, dtype))


class Cell:
    """A number that a traced graph takes as an input, so that the graph follows its changes."""

    def __init__(self) -> None:
        self._value = math.nan
        self._tensor: Tensor | None = None

    def set(self, value: float) -> None:
        if self._tensor is not None and value != self._value:
            self._value = value
            with state.using(grad_enabled=False):
                write(self._tensor, Tensor(np.array(float(value))), invalidates=False)

    def holding(self, value: float) -> Tensor:
        """The float64 tensor, which is made on first need."""
        if self._tensor is None:
            self._value, self._tensor = value, Tensor(np.array(float(value)))
        self.set(value)
        return self._tensor

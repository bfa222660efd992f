"""A Python float that is an input of a graph, so that a new value needs no new graph."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.core.tensor import Tensor


class TracedFloat:
    """Passes for a float. Sums and products stay in the graph, as 0-d float64 tensors.

    Any other use takes the value of the present call, and `fix` tells the tracer that the graph
    now holds for that value alone.
    """

    __slots__ = ("_fix", "_value", "tensor")

    def __init__(self, tensor: Tensor, value: float, fix: Callable[[], None]) -> None:
        self.tensor = tensor
        self._value = value
        self._fix = fix

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return float

    def __float__(self) -> float:
        self._fix()
        return self._value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(float(self), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        """A plain float, unlike an array, takes the dtype of the other operand."""
        return getattr(ufunc, method)(*_plain(operands), **options)

    def __getattr__(self, name: str) -> Any:
        return (
            getattr(float(self), name)
            if hasattr(0.0, name)
            else object.__getattribute__(self, name)
        )

    def _combine(self, function: Callable[[Any, Any], Any], other: Any) -> Any:
        if type(other) is TracedFloat:

            def fix_both() -> None:
                self._fix()
                other._fix()

            tensor = function(self.tensor, other.tensor)
            return TracedFloat(tensor, function(self._value, other._value), fix_both)
        if isinstance(other, int | float):
            value = function(self._value, other)
            return TracedFloat(function(self.tensor, other), value, self._fix)
        return NotImplemented

    def __add__(self, other: Any) -> Any:
        return self._combine(operator.add, other)

    def __sub__(self, other: Any) -> Any:
        return self._combine(operator.sub, other)

    def __rsub__(self, other: Any) -> Any:
        return self._combine(lambda a, b: b - a, other)

    def __mul__(self, other: Any) -> Any:
        return self._combine(operator.mul, other)

    def __truediv__(self, other: Any) -> Any:
        return self._combine(operator.truediv, other)

    def __rtruediv__(self, other: Any) -> Any:
        return self._combine(lambda a, b: b / a, other)

    def __neg__(self) -> Any:
        return self * -1.0

    __radd__ = __add__
    __rmul__ = __mul__


def _plain(items: tuple[Any, ...]) -> list[Any]:
    return [float(x) if type(x) is TracedFloat else x for x in items]


def _by_value(name: str) -> Callable[..., Any]:
    def method(self: TracedFloat, *arguments: Any) -> Any:
        return getattr(float(self), name)(*_plain(arguments))

    return method


# Python looks special methods up on the class, so `__getattr__` cannot forward them.
_BY_VALUE = """abs bool ceil divmod eq floor floordiv format ge gt hash int le lt mod ne pos pow
repr rdivmod rfloordiv rmod round rpow trunc"""
for _name in _BY_VALUE.split():
    setattr(TracedFloat, f"__{_name}__", _by_value(f"__{_name}__"))

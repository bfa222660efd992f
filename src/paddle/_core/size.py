"""What `Tensor.shape` and `Tensor.size` are."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from oarlock.base.errors import BadIndexError
from paddle._core.blame import blamed


class Size(list[Any]):
    """A shape: a list that also equals, and can be joined to, a tuple.

    As a plain list does, it leaves `==` and `+` with an array to NumPy.
    """

    __hash__ = None

    def __eq__(self, other: object) -> bool:
        if isinstance(other, list | tuple):
            return list(self) == list(other)
        return NotImplemented if isinstance(other, np.ndarray) else False

    def __ne__(self, other: object) -> bool:
        return NotImplemented if isinstance(other, np.ndarray) else not self == other

    def __add__(self, other: Iterable[Any]) -> Size:
        return NotImplemented if isinstance(other, np.ndarray) else Size([*self, *other])

    def __radd__(self, other: Iterable[Any]) -> Size:
        return Size([*other, *self])

    def __getitem__(self, key: Any) -> Any:
        try:
            item = super().__getitem__(key)
        except IndexError:
            raise blamed(BadIndexError(f"the shape {list(self)} has no axis {key}.")) from None
        return Size(item) if isinstance(key, slice) else item

    def __repr__(self) -> str:
        return f"paddle.Size({list(self)})"

    def numel(self) -> int:
        """The number of elements."""
        return int(math.prod(self))


class ElementCount(int):
    """The number of elements. Called, it gives the shape or one size of it, as in PyTorch."""

    shape: Size

    def __call__(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

"""The description of an argument of a compiled function."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING

from oarlock.base.dtypes import Array
from paddle._core.dtype import DTypeLike, from_engine, to_engine

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor


class InputSpec:
    """A tensor's shape and dtype. A size of None or -1 may differ from call to call."""

    def __init__(
        self,
        shape: Sequence[int | None],
        dtype: DTypeLike = "float32",
        name: str | None = None,
        stop_gradient: bool = False,
    ) -> None:
        if not isinstance(shape, list | tuple):
            raise TypeError(f"InputSpec: the shape must be a list or a tuple, but is {shape!r}.")
        self.shape = tuple(-1 if size is None else operator.index(size) for size in shape)
        if any(size < -1 for size in self.shape):
            raise ValueError(
                f"InputSpec: a size must be None, -1 or more, but the shape is {shape}."
            )
        self.dtype = from_engine(to_engine(dtype))
        self.name = name
        self.stop_gradient = stop_gradient

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> InputSpec:
        """The spec that only tensors of this shape and dtype match."""
        return cls(tensor.shape, tensor.dtype, name or tensor.name)

    @classmethod
    def from_numpy(cls, ndarray: Array, name: str | None = None) -> InputSpec:
        """The spec that only arrays of this shape and dtype match."""
        return cls(ndarray.shape, ndarray.dtype, name)

    def batch(self, batch_size: int | Sequence[int]) -> InputSpec:
        """Put an axis of `batch_size` in front, and return this spec."""
        sizes = batch_size if isinstance(batch_size, list | tuple) else [batch_size]
        if len(sizes) != 1:
            raise ValueError(f"InputSpec.batch: one size is needed, but got {batch_size}.")
        self.shape = InputSpec([*sizes, *self.shape]).shape
        return self

    def unbatch(self) -> InputSpec:
        """Take the first axis away, and return this spec."""
        if not self.shape:
            raise ValueError("InputSpec.unbatch: the spec has no axis.")
        self.shape = self.shape[1:]
        return self

    def __repr__(self) -> str:
        return (
            f"InputSpec(shape={self.shape}, dtype={self.dtype}, name={self.name}, "
            f"stop_gradient={self.stop_gradient})"
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InputSpec) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype))

"""The class of sparse tensors, and the conversions among the layouts."""

from __future__ import annotations

import copy
import dataclasses
import math
from typing import Any, NoReturn

import numpy as np

from oarlock.core.tensor import read
from paddle._core.dtype import DataType, DTypeLike
from paddle._core.handle import unwrap
from paddle._core.place import Place
from paddle._core.printing import format_elements
from paddle._core.size import Size
from paddle.geometric._pooling import pool, rows_of
from paddle.sparse._pattern import Pattern, beside, grouped
from paddle.tensor.tensor import Tensor


class SparseTensor(Tensor):
    """A pattern, and a dense tensor with a row for each entry. Repeated entries add up."""

    __slots__ = ("_pattern", "_values")

    def __init__(self, pattern: Pattern, values: Tensor) -> None:
        self._pattern, self._values = pattern, values

    @property
    def _impl(self) -> NoReturn:  # type: ignore[override]
        raise TypeError(
            "A dense tensor is needed, but this one is sparse. Use its to_dense() or values(), or "
            "a function of paddle.sparse."
        )

    def _with(self, values: Tensor) -> SparseTensor:
        return SparseTensor(self._pattern, values)

    @property
    def shape(self) -> Size:
        return Size(self._pattern.shape)

    @property
    def ndim(self) -> int:
        return len(self._pattern.shape)

    @property
    def size(self) -> int:
        return math.prod(self._pattern.shape)

    def __len__(self) -> int:
        return self._pattern.shape[0]

    @property
    def dtype(self) -> DataType:
        return self._values.dtype

    @property
    def place(self) -> Place:
        return self._values.place

    def is_dense(self) -> bool:
        return False

    def is_sparse(self) -> bool:
        return True

    def is_sparse_coo(self) -> bool:
        return not self._pattern.is_csr

    def is_sparse_csr(self) -> bool:
        return self._pattern.is_csr

    def sparse_dim(self) -> int:
        return 2 if self._pattern.is_csr else self._pattern.rank

    def dense_dim(self) -> int:
        return self.ndim - self._pattern.rank

    def nnz(self) -> int:
        return self._pattern.count

    def values(self) -> Tensor:
        return self._values

    def _index(self, array: Any) -> Tensor:
        return beside(array.astype(self._pattern.index_dtype), self._values)

    def indices(self) -> Tensor:
        pattern = self._pattern
        return super().indices() if pattern.is_csr else self._index(pattern.coordinates)

    def crows(self) -> Tensor:
        pattern = self._pattern
        return self._index(pattern.row_bounds()) if pattern.is_csr else super().crows()

    def cols(self) -> Tensor:
        pattern = self._pattern
        return self._index(pattern.coordinates[-1]) if pattern.is_csr else super().cols()

    def is_coalesced(self) -> bool:
        return super().is_coalesced() if self._pattern.is_csr else self._pattern.is_coalesced

    def coalesce(self, name: str | None = None) -> SparseTensor:
        if self._pattern.is_coalesced:
            return self.clone()
        return merged(self._pattern, self._values)

    def to_dense(self) -> Tensor:
        pattern, values = self._pattern, self._values
        if not (count := math.prod(pattern.shape[: pattern.rank])):
            return values.reshape(pattern.shape)
        positions = pattern.positions(range(pattern.rank), values)
        return pool(values, positions, values, count, "sum").reshape(pattern.shape)

    def to_sparse_coo(self, sparse_dim: int) -> SparseTensor:
        return SparseTensor(dataclasses.replace(self._pattern, is_csr=False), self._values.clone())

    def to_sparse_csr(self) -> SparseTensor:
        pattern = dataclasses.replace(self._pattern, is_csr=True)
        require_matrices(pattern, "to_sparse_csr")
        return SparseTensor(pattern, self._values).coalesce()

    def clone(self) -> SparseTensor:  # type: ignore[override]
        return self._with(self._values.clone())

    def detach(self) -> SparseTensor:
        return self._with(self._values.detach())

    def astype(self, dtype: DTypeLike) -> SparseTensor:
        return self._with(self._values.astype(dtype))

    def to(self, *args: Any, **kwargs: Any) -> SparseTensor:
        return self._with(self._values.to(*args, **kwargs))

    def cpu(self) -> SparseTensor:
        return self._with(self._values.cpu())

    def cuda(self, *args: Any, **kwargs: Any) -> SparseTensor:
        return self._with(self._values.cuda(*args, **kwargs))

    @property
    def stop_gradient(self) -> bool:
        return self._values.stop_gradient

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        self._values.stop_gradient = stop

    @property
    def is_leaf(self) -> bool:
        return self._values.is_leaf

    @property
    def grad(self) -> Tensor | None:
        """It has the entries that this tensor has."""
        return None if (grad := self._values.grad) is None else self._with(grad)

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        self._values.grad = None if grad is None else self._values_of(grad)

    def _values_of(self, other: Tensor) -> Tensor:
        own = self._pattern.coordinates
        if not np.array_equal(sparse(other, "grad")._pattern.coordinates, own):
            raise ValueError("The gradient of a sparse tensor must have the same entries.")
        return other.values()

    def backward(  # type: ignore[override]
        self, grad_tensor: Tensor | None = None, retain_graph: bool = False
    ) -> None:
        grad = None if grad_tensor is None else self._values_of(grad_tensor)
        self._values.backward(grad, retain_graph)

    def retain_grads(self) -> None:
        self._values.retain_grads()

    def clear_gradient(self, set_to_zero: bool = True, /) -> None:
        self._values.clear_gradient(set_to_zero)

    def __repr__(self) -> str:
        names = ("crows", "cols", "values") if self._pattern.is_csr else ("indices", "values")
        lines = [
            f"Tensor(shape={list(self.shape)}, dtype={self.dtype}, place={self.place}, "
            f"stop_gradient={self.stop_gradient}"
        ]
        for name in names:
            label, part = f"       {name}=", getattr(self, name)()._impl
            lines.append(label + format_elements(read(part, "a tensor is shown"), len(label)))
        return ", \n".join(lines) + ")"

    def __reduce__(self) -> tuple[Any, ...]:
        return SparseTensor, (self._pattern, self._values)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self._with(copy.deepcopy(self._values, memo))


def sparse(x: Any, name: str) -> SparseTensor:
    if not isinstance(x, SparseTensor):
        found = "a dense one" if isinstance(x, Tensor) else type(x).__name__
        raise ValueError(f"{name}: a sparse tensor is needed, but got {found}.")
    return x


def distinct(x: Any, name: str) -> SparseTensor:
    """`x` with no entry repeated, as an op that is not linear needs it."""
    return x.coalesce() if sparse(x, name)._pattern.has_repeats else x


def require_matrices(pattern: Pattern, name: str) -> None:
    if pattern.rank != len(pattern.shape) or pattern.rank not in (2, 3):
        raise ValueError(
            f"{name}: CSR needs two or three axes, all sparse, but the shape is "
            f"{list(pattern.shape)} with {pattern.rank} sparse."
        )


def taken(values: Tensor, places: Any) -> Tensor:
    return rows_of(values, beside(places, values))


def pooled(values: Tensor, groups: Any, count: int, how: str = "sum") -> Tensor:
    return pool(values, beside(groups, values), values, count, how)


def merged(pattern: Pattern, values: Tensor) -> SparseTensor:
    """The entries in order, with those that are repeated added up."""
    coordinates, groups = grouped(pattern.coordinates)
    total = pooled(values, groups, coordinates.shape[1])
    return SparseTensor(pattern.moved(coordinates, is_coalesced=True), total)


def rearranged(pattern: Pattern, values: Tensor, name: str) -> SparseTensor:
    """For entries that have been moved. COO keeps their order, and CSR must sort them."""
    if not pattern.is_csr:
        return SparseTensor(pattern, values.clone())
    require_matrices(pattern, name)
    return merged(pattern, values)


def entries_of(dense: Tensor, pattern: Pattern) -> Tensor:
    """What `dense` has at each entry."""
    leading, rest = pattern.shape[: pattern.rank], pattern.shape[pattern.rank :]
    positions = pattern.positions(range(pattern.rank), dense)
    return rows_of(dense.reshape([math.prod(leading), *rest]), positions)


def from_dense(x: Tensor, rank: int, is_csr: bool) -> SparseTensor:
    if not 1 <= rank <= x.ndim:
        raise ValueError(f"sparse_dim must be from 1 to {x.ndim}, but is {rank}.")
    array = read(unwrap(x, "to_sparse"), "the entries of a sparse tensor are found")
    coordinates = np.array(np.nonzero((array != 0).any(tuple(range(rank, x.ndim)))), np.int64)
    pattern = Pattern(coordinates, array.shape, is_csr, is_coalesced=True)
    if is_csr:
        require_matrices(pattern, "to_sparse_csr")
    return SparseTensor(pattern, entries_of(x, pattern))

"""The methods that concern sparse tensors, as a dense one has them."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from paddle.tensor._private import PrivateMethods

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor


def _from_dense(*arguments: Any) -> Tensor:
    # Sparse tensors are built on dense ones, and are loaded on first use.
    return importlib.import_module("paddle.sparse._tensor").from_dense(*arguments)


class Sparsity(PrivateMethods):
    __slots__ = ()

    def to_sparse_coo(self, sparse_dim: int) -> Tensor:
        """An entry for each place on the first `sparse_dim` axes that has more than zeros."""
        return _from_dense(self, sparse_dim, False)

    def to_sparse_csr(self) -> Tensor:
        """The elements that are not zero, of a matrix or a batch of them."""
        return _from_dense(self, self._impl.ndim, True)

    def sparse_dim(self) -> int:
        return 0

    def dense_dim(self) -> int:
        return self._impl.ndim

    def to_dense(self) -> Tensor:
        """A sparse tensor with its zeros filled in."""
        raise NotImplementedError("to_dense needs a sparse tensor.")

    def values(self) -> Tensor:
        """A row for each entry of a sparse tensor."""
        raise NotImplementedError("values needs a sparse tensor.")

    def coalesce(self, name: str | None = None) -> Tensor:
        """See `paddle.sparse.coalesce`."""
        raise NotImplementedError("coalesce needs a sparse tensor.")

    def is_coalesced(self) -> bool:
        """Whether the entries of a COO tensor are known to be distinct and in order."""
        raise TypeError("is_coalesced needs a COO tensor.")

    def nnz(self) -> int:
        """The number of entries of a sparse tensor."""
        raise SystemError("nnz needs a sparse tensor.")

    def indices(self) -> Tensor:
        """A column with the coordinates of each entry of a COO tensor."""
        raise SystemError("indices needs a COO tensor.")

    def crows(self) -> Tensor:
        """Where each row of a CSR tensor begins, and where the last of a matrix ends."""
        raise SystemError("crows needs a CSR tensor.")

    def cols(self) -> Tensor:
        """The column of each entry of a CSR tensor."""
        raise SystemError("cols needs a CSR tensor.")

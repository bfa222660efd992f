"""Matrix products."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle._ops import reduction
from paddle.tensor._results import deliver

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = ["matmul"]


def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The matrix product over the last two axes. The others broadcast."""
    return deliver(reduction.matmul(x, y, transpose_x, transpose_y), out)

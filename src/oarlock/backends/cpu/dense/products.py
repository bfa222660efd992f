"""Lowers matrix products: to the tiled product or, where no tile would fill, to a plain sum."""

from dataclasses import dataclass

from oarlock.backends.cpu.dense.operands import pairs, panels
from oarlock.backends.cpu.dense.product import product
from oarlock.backends.cpu.registers import panel_width
from oarlock.backends.cpu.target import Target
from oarlock.base import dims, dtypes
from oarlock.compiler.dense import stored
from oarlock.compiler.patterns import Hints
from oarlock.compiler.strides import runs_along
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.linear import swap_last_axes
from oarlock.primitives.movement import replaced, reshape
from oarlock.primitives.reduction import total

#: Up to this many rows or columns, a sum along contiguous terms beats packing them.
THIN = 3
#: Fewer terms than this do not fill the vectors of such a sum.
_SHORT_SUM = 16


@dataclass(frozen=True)
class Lowering:
    """What a lowering may consult."""

    target: Target
    hint: Hints

    def panels(self, right: Tensor, batch: int = 0) -> Tensor:
        """A view of [*batch, *sums, columns] in panels that are one tile wide."""
        dtype = dtypes.computed_in(right.dtype)
        width = panel_width(self.hint(right.shape[-1]), dtype, self.target)
        return panels(right, batch=batch, width=width)

    def contract(
        self, left: Tensor, right: Tensor, batch: int = 0, reorders: bool = False
    ) -> Tensor:
        """[*batch, *rows, *sums] by [*batch, *sums, columns], in the dtype that sums are kept in.

        With `reorders`, the right operand is packed by a kernel of its own, once for all rows.
        """
        if self._multiplies_pairs(left, right):
            left, right = _contiguous(left), pairs(_contiguous(right))
        else:
            left = widened(left)
        packed = self.panels(right, batch)
        packed = stored(packed) if reorders else packed
        return product(left, packed, batch=batch, columns=right.shape[-1])[0]

    def _multiplies_pairs(self, left: Tensor, right: Tensor) -> bool:
        return (
            left.dtype == dtypes.bfloat16
            and self.target.has("avx512bf16")
            and dims.exact_divide(left.shape[-1], 2) is not None
            and self.hint(right.shape[-1]) >= _SHORT_SUM
        )


def _contiguous(x: Tensor) -> Tensor:
    return x if runs_along(x.value) else stored(x)


def lower_matmul(lowering: Lowering, x: Tensor, y: Tensor) -> Tensor:
    (*_, rows, depth), columns, batch = x.shape, y.shape[-1], x.ndim - 2
    few_rows, few_columns = (isinstance(n, int) and n <= THIN for n in (rows, columns))
    is_long = lowering.hint(depth) >= _SHORT_SUM
    x_rows, y_columns = swap_last_axes(x), swap_last_axes(y)
    if few_columns and not few_rows and runs_along(x_rows.value):
        result = swap_last_axes(lowering.contract(y_columns, x_rows, batch))
    elif is_long and (few_columns or (few_rows and runs_along(y_columns.value))):
        left, right = (widened(_contiguous(z)) for z in (x, y_columns))
        left = reshape(left, replaced(x.shape, batch, rows, 1))
        right = reshape(right, replaced(y_columns.shape, batch, 1, columns))
        result = reshape(total(left * right, [batch + 2]), (*x.shape[:-1], columns))
    else:
        result = lowering.contract(x, y, batch)
    return cast(result, x.dtype)

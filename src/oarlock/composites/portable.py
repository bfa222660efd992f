"""Composites whose bodies run on bare arrays as well as on tensors.

For a few thousand elements, making a tensor for each step costs several times the arithmetic. Such
a body uses Python's operators, on float32 or float64 only, and the functions of this module.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import DType
from oarlock.base.state import state
from oarlock.composites.composite import Composite
from oarlock.core.native import native
from oarlock.core.primitive import QUIET
from oarlock.core.tensor import Tensor
from oarlock.primitives import arithmetic, conversion, logic, movement, reduction, transcendental


class Portable(Composite):
    """Its body gives a sequence, or one result, and no result is an operand."""

    def replay(self, operands: list[Tensor], params: dict[str, Any]) -> Sequence[Tensor]:
        if state.trace is not None or state.grad_enabled:
            return super().replay(operands, params)
        arrays = []
        for operand in operands:
            array = (operand if operand.storage is None else operand.refresh()).value
            if type(array) is not np.ndarray or array.size >= native.composite_size:
                return super().replay(operands, params)
            # NumPy's scalars are quicker than its 0-d arrays.
            arrays.append(array if array.ndim else array[()])
        results = QUIET.copy().run(self.body, *arrays, **params)
        results = results if type(results) in (list, tuple) else [results]
        return [Tensor(np.asarray(result, order="C")) for result in results]


def _either(on_tensors: Callable[..., Tensor], on_arrays: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        has_tensors = type(arguments[0]) is Tensor or type(arguments[-1]) is Tensor
        return (on_tensors if has_tensors else on_arrays)(*arguments)

    return call


absolute = _either(arithmetic.absolute, np.abs)
copy = _either(conversion.copy, np.array)
maximum = _either(arithmetic.maximum, np.maximum)
minimum = _either(arithmetic.minimum, np.minimum)
power = _either(transcendental.power, np.power)
select = _either(logic.select, np.where)
sign = _either(arithmetic.sign, np.sign)
sqrt = _either(arithmetic.sqrt, np.sqrt)
#: The element of a vector that has only one.
single = _either(lambda x: movement.reshape(x, ()), lambda x: x[0])
#: The sum of all elements, with no axes.
summed = _either(
    lambda x: movement.reshape(reduction.total(x, range(x.ndim)), ()),
    lambda x: np.add.reduce(x, None),
)
#: For each row of a matrix, as a column, whether it has an element other than zero.
nonzero_rows = _either(
    lambda x: reduction.greatest(logic.not_equal(x, 0), [1]),
    lambda x: (x != 0).any(1, keepdims=True),
)


def cast(x: Any, dtype: DType) -> Any:
    if x.dtype == dtype:
        return x
    return conversion.cast(x, dtype) if type(x) is Tensor else dtypes.convert(x, dtype)


def widened(x: Any) -> Any:
    return cast(x, dtypes.computed_in(x.dtype))

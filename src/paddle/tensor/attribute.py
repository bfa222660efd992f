"""Questions about a tensor's dtype and shape, and about shapes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from oarlock.base import dims, dtypes
from oarlock.base.dtypes import DType
from oarlock.base.errors import ArgumentError
from oarlock.primitives.movement import common_shape
from paddle._core import static_mode
from paddle._core.aliases import input_alias
from paddle._core.blame import blamed
from paddle._core.following import beside_operands
from paddle._core.handle import Handle, unwrap
from paddle._core.static_mode import one_op
from paddle._ops.arguments import ShapeLike, to_dims
from paddle._ops.creation import numel
from paddle.tensor.creation import full, shape as shape_of

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

__all__ = [
    "broadcast_shape",
    "broadcast_shapes",
    "check_shape",
    "is_complex",
    "is_empty",
    "is_floating_point",
    "is_integer",
    "rank",
    "tolist",
]


def _dtype_of(name: str, x: Tensor) -> DType:
    if not isinstance(x, Handle):
        raise TypeError(f"{name}: a Tensor is needed, but got {type(x).__name__}.")
    return x._impl.dtype


@input_alias
def is_complex(x: Tensor) -> bool:
    """Whether the dtype is complex."""
    return _dtype_of("is_complex", x) in dtypes.COMPLEX


@input_alias
def is_floating_point(x: Tensor) -> bool:
    """Whether the dtype is a real float."""
    return _dtype_of("is_floating_point", x) in dtypes.FLOATS


def is_integer(x: Tensor) -> bool:
    """Whether the dtype is an integer."""
    return _dtype_of("is_integer", x) in dtypes.INTEGERS


@one_op
@beside_operands
def is_empty(x: Tensor, name: str | None = None) -> Tensor:
    """Whether there are no elements, as a 0-d tensor."""
    sizes = unwrap(x, "is_empty").shape
    return numel(x) == 0 if any(map(dims.depends_on_data, sizes)) else full([], 0 in sizes)


def sizes_of(x: Tensor) -> list[Any]:
    """The shape, for ops to take. In a program, a size that only a run knows is a variable."""
    sizes = unwrap(x, "shape").shape
    if not (static_mode.builder() and dims.names_in(sizes)):
        return list(sizes)
    measured = shape_of(x)
    return [size if isinstance(size, int) else measured[axis] for axis, size in enumerate(sizes)]


@beside_operands
def rank(input: Tensor) -> Tensor:
    """The number of axes, as a 0-d int32 tensor."""
    return full([], unwrap(input, "rank").ndim, "int32")


def tolist(x: Tensor) -> Any:
    """The elements as nested lists of Python numbers."""
    return x.tolist()


def broadcast_shapes(*shapes: Sequence[int]) -> list[Any]:
    """The shape that some shapes broadcast to. -1 stands for a size that is not known."""
    given = list(map(to_dims, shapes))
    known = [tuple(1 if dims.same(size, -1) else size for size in one) for one in given]
    try:
        result = list(common_shape(*known))
    except ArgumentError as error:
        raise blamed(error) from None
    for shape in given:
        for axis, size in enumerate(shape, -len(shape)):
            if dims.same(size, -1) and dims.same(result[axis], 1):
                result[axis] = -1
    return result


def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[Any]:
    """The shape that two shapes broadcast to."""
    return broadcast_shapes(x_shape, y_shape)


def check_shape(
    shape: ShapeLike,
    op_name: str,
    expected_shape_type: tuple[type, ...] = (list, tuple, Handle),
    expected_element_type: tuple[type, ...] = (int, Handle),
    expected_tensor_dtype: Sequence[str] = ("int32", "int64"),
) -> None:
    """Raise TypeError unless `shape` and its sizes are of the expected kinds."""
    sizes = shape if isinstance(shape, list | tuple) else []
    for item, kinds in [(shape, expected_shape_type), *((n, expected_element_type) for n in sizes)]:
        dtype = str(item._impl.dtype) if isinstance(item, Handle) else None
        if not isinstance(item, kinds) or dtype not in (None, *expected_tensor_dtype):
            raise TypeError(f"{op_name}: a shape cannot be or hold {dtype or type(item).__name__}.")

"""Primitives that keep each element's value: casts, copies and cuts in the tape."""

from oarlock.base import dtypes
from oarlock.base.dtypes import DType
from oarlock.core.primitive import Kind, Primitive
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.primitives.sources import zeros
from oarlock.runtime import buffers

cast_p = Primitive(
    "cast",
    infer=lambda x, *, dtype: TensorType(x.shape, dtype),
    numpy=lambda x, *, dtype: dtypes.convert(x, dtype),
    gradients={"x": lambda grad, like: cast(grad, like.dtype)},
    kind=Kind.ELEMENTWISE,
    loop=lambda x, *, dtype: x.cast(dtype),
)


def cast(x: Tensor, dtype: DType) -> Tensor:
    """`x` in another dtype, or `x` itself if it has that dtype."""
    return x if x.dtype == dtype else cast_p(x, dtype=dtype)


def widened(x: Tensor) -> Tensor:
    """`x` in the dtype that it is computed in."""
    return cast(x, dtypes.computed_in(x.dtype))


#: The same elements in contiguous memory of their own.
copy = Primitive(
    "copy",
    infer=lambda x: x,
    numpy=buffers.copy_of,
    gradients={"x": lambda grad: grad},
    kind=Kind.ELEMENTWISE,
    loop=lambda x: x,
)

#: What `old` is once `new` has been written over it.
overwrite = Primitive(
    "overwrite",
    infer=lambda old, new: old,
    numpy=lambda old, new: new,
    gradients={"old": lambda like: zeros(like), "new": lambda grad: grad},
    kind=Kind.ELEMENTWISE,
    loop=lambda old, new: new,
    eager_kernel=False,
)

#: The same for a write that the tape does not see, after which gradients still go to `old`.
overwrite_untaped = Primitive(
    "overwrite_untaped",
    infer=lambda old, new: old,
    numpy=lambda old, new: new,
    gradients={"old": lambda grad: grad, "new": None},
    kind=Kind.ELEMENTWISE,
    loop=lambda old, new: new,
    eager_kernel=False,
)

#: A view that gradients do not flow through.
stop_gradient = Primitive(
    "stop_gradient",
    infer=lambda x: x,
    numpy=lambda x: x,
    kind=Kind.ELEMENTWISE,
    loop=lambda x: x,
    is_view=True,
    write_back=lambda x, new: new,
)

"""`paddle.Tensor`."""

from __future__ import annotations

import copy
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oarlock.autodiff import tensor_state
from oarlock.base import dims, dtypes
from oarlock.base.dtypes import Array
from oarlock.base.errors import ArgumentError, BadIndexError
from oarlock.base.state import state
from oarlock.core.tape import TapeNode
from oarlock.core.tensor import read
from oarlock.ir.graph import Value
from oarlock.primitives.conversion import transferred
from paddle._core import flags, names
from paddle._core.blame import blamed
from paddle._core.dtype import DataType, DTypeLike, from_engine, to_engine
from paddle._core.following import beside
from paddle._core.handle import Handle, unwrap, wrap
from paddle._core.place import PlaceLike, name_of
from paddle._core.printing import format_elements
from paddle._core.size import ElementCount, Size
from paddle._ops import elementwise, indexing, manipulation as shape_ops, pointwise
from paddle._ops.arguments import to_axis
from paddle._ops.table import Op
from paddle.autograd.backward_mode import backward
from paddle.tensor import creation, linalg, logic, manipulation, ops
from paddle.tensor._calling import or_by_keyword
from paddle.tensor._memory import Memory, unpickled
from paddle.tensor._results import deliver
from paddle.tensor.pointwise import positive

__all__ = ["Tensor"]

_READ = "a tensor's value is read"
_OPERANDS = (Handle, int, float, complex, dims.Symbolic, np.generic)
_name_numbers = itertools.count()


def _operator(op: Op, reflected: bool = False) -> Callable[[Tensor, Any], Tensor]:
    def method(self: Tensor, other: Any) -> Tensor:
        if not isinstance(other, _OPERANDS):
            if not isinstance(other, np.ndarray | list | tuple):
                return NotImplemented
            with beside(self):
                other = creation.to_tensor(other)
        return op(other, self) if reflected else op(self, other)

    return method


def _packed(sizes: tuple[Any, ...], by_name: Any) -> Any:
    """What a method was given as one list, as separate numbers, or by keyword."""
    if by_name is not None:
        return by_name
    return sizes[0] if len(sizes) == 1 or _ends_in_a_name(sizes) else sizes


def _ends_in_a_name(given: tuple[Any, ...]) -> bool:
    return len(given) == 2 and isinstance(given[1], str | None)


class _NoLengthError(AssertionError, TypeError):
    """Paddle raises the first. The second is how other libraries tell a number from a sequence."""


class HookHandle:
    """What `Tensor.register_hook` returns."""

    def __init__(self, remove: Callable[[], Any]) -> None:
        self._remove = remove

    def remove(self) -> bool:
        """Stop calling the hook. Says whether it was still registered."""
        return self._remove() is not None


class GradNode:
    """What `Tensor.grad_fn` gives."""

    def __init__(self, node: TapeNode) -> None:
        self._node = node

    def name(self) -> str:
        return self._node.name

    @property
    def next_functions(self) -> list[GradNode]:
        return [GradNode(edge[0]) for edge in self._node.edges if edge is not None]


class Tensor(Memory):
    """An array of one dtype, which can record how it was computed. `paddle.to_tensor` makes one."""

    __slots__ = ()

    # NumPy then leaves `array + tensor` to the tensor.
    __array_priority__ = 100
    #: Whether the tensor is part of a model's state, and so is saved with it.
    persistable = False

    def __init__(
        self,
        *args: Any,
        value: Any = None,
        dtype: DTypeLike | None = None,
        place: PlaceLike | None = None,
        device: PlaceLike | None = None,
        persistable: bool = False,
        zero_copy: bool = False,
        name: str | None = None,
        stop_gradient: bool = True,
    ) -> None:
        """Zeros of the sizes given, a view of a tensor, or a copy of data. Lists become floats."""
        data = value if value is not None else args[0] if args else ()
        place = place or device
        if args and all(type(size) is int for size in args):
            made = creation.zeros(args, dtype, device=place)
        elif isinstance(data, Handle):
            made = data.detach().to(device=place, dtype=dtype)  # type: ignore[attr-defined]
        else:
            dtype = dtype if isinstance(data, np.ndarray) else to_engine(dtype)
            made = creation.to_tensor(data, dtype, place)
        self._impl, self.persistable = made._impl, persistable
        if not stop_gradient:
            tensor_state.set_requires_grad(made._impl, True)
        if name:
            self.name = name

    @property
    def shape(self) -> Size:
        return Size(self._impl.shape)

    @property
    def ndim(self) -> int:
        return self._impl.ndim

    @property
    def size(self) -> Any:
        """The number of elements."""
        count = dims.product(self._impl.shape)
        if isinstance(count, int):
            count = ElementCount(count)
            count.shape = self.shape
        return count

    @property
    def dtype(self) -> DataType:
        return from_engine(self._impl.dtype)

    @property
    def name(self) -> str:
        if "_name" not in self.__dict__:
            self._name = f"generated_tensor_{next(_name_numbers)}"
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    @property
    def T(self) -> Tensor:
        """A view with the axes in reverse order."""
        return manipulation.transpose(self, range(self.ndim)[::-1])

    @property
    def mT(self) -> Tensor:  # noqa: N802
        """A view with the last two axes swapped."""
        return manipulation.matrix_transpose(self)

    def dim(self) -> int:
        return self.ndim

    ndimension = dim

    def is_same_shape(self, y: Tensor) -> bool:
        return self.shape == y.shape

    def apply(self, func: Callable[[Tensor], Tensor]) -> Tensor:
        """`func(self)`, for a tensor that needs no gradient."""
        if not self.stop_gradient:
            raise RuntimeError("apply: the tensor must have stop_gradient=True.")
        return func(self)

    def apply_(self, func: Callable[[Tensor], Tensor]) -> Tensor:
        """`apply`, in place."""
        return deliver(self.apply(func), self)

    def reshape(self, *sizes: Any, shape: Any = None, name: str | None = None) -> Tensor:
        """See `paddle.reshape`. The sizes may also be given one by one."""
        return manipulation.reshape(self, _packed(sizes, shape))

    @or_by_keyword(manipulation.expand, "size")
    def expand(self, *sizes: Any, shape: Any = None, name: str | None = None) -> Tensor:
        """See `paddle.expand`. The sizes may also be given one by one."""
        return shape_ops.expand(self, _packed(sizes, shape))

    @or_by_keyword(manipulation.transpose, "dim0", "dim1", "axis0", "axis1")
    def transpose(self, *axes: Any, perm: Any = None, name: str | None = None) -> Tensor:
        """See `paddle.transpose`. Given two axes instead of a list, it swaps them."""
        if len(axes) == 2 and not _ends_in_a_name(axes):
            first, second = (to_axis(axis, self.ndim) for axis in axes)
            perm = [{first: second, second: first}.get(axis, axis) for axis in range(self.ndim)]
        return shape_ops.transpose(self, _packed(axes, perm))

    # Reading elements

    def numpy(self) -> Array:
        """A copy of the elements. bfloat16 comes as its bits, in uint16."""
        array = read(self._impl, _READ).copy()
        if not array.ndim and flags.is_set("FLAGS_as_in_paddle_2"):
            array = array.reshape(1)
        return array.view(np.uint16) if array.dtype == dtypes.bfloat16 else array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("A Tensor gives NumPy only a copy of its elements.")
        return (
            self.numpy().reshape(self.shape)
            if dtype is None
            else read(self._impl, _READ).astype(dtype)
        )

    def item(self, *args: int) -> Any:
        """The only element as a Python number, or the one at a flat offset or an index."""
        array = read(self._impl, _READ)
        try:
            return array.item(*args)
        except (IndexError, ValueError):
            shape = list(array.shape)
            error = (
                BadIndexError(f"a tensor of {shape} has no element at {list(args)}.")
                if args
                else ArgumentError(f"one element is needed, but the tensor is {shape}. Use tolist.")
            )
            raise blamed(error) from None

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers."""
        return read(self._impl, _READ).tolist()

    def _only_element(self, purpose: str) -> Any:
        if self.size != 1:
            raise AssertionError(
                f"Only a tensor of one element is {purpose}, but this is {list(self.shape)}."
            )
        return read(self._impl, f"Python uses a tensor as {purpose}").item()

    def __bool__(self) -> bool:
        return bool(self._only_element("a truth value"))

    __nonzero__ = __bool__

    def __int__(self) -> int:
        return int(self._only_element("a number"))

    __long__ = __int__

    def __float__(self) -> float:
        return float(self._only_element("a number"))

    def __complex__(self) -> complex:
        return complex(self._only_element("a number"))

    def __index__(self) -> int:
        if self.size != 1 or self._impl.dtype not in dtypes.BITS:
            raise TypeError(f"Only one integer is an index, but this is {self._impl.type}.")
        return operator.index(self._only_element("a number"))

    def __format__(self, specification: str) -> str:
        if self.ndim == 0 or (specification and self.size == 1):
            return format(self.item(), specification)
        return format(str(self), specification)

    def __len__(self) -> int:
        if self.ndim == 0:
            raise _NoLengthError("A 0-d tensor has no length.")
        return int(self._impl.shape[0])

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        trace, indent = state.trace, len("Tensor(")
        if type(self._impl.value) is Value and not (trace and trace.try_interrupt(_READ)):
            elements = "traced"
        else:
            elements = format_elements(read(self._impl, _READ), indent)
        return (
            f"Tensor(shape={list(self.shape)}, dtype={self._impl.dtype}, place={self.place}, "
            f"stop_gradient={self.stop_gradient},\n{' ' * indent}{elements})"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self.__array__(), name_of(self._impl.device), self.stop_gradient
        return unpickled, arguments, self.__dict__

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        """A copy with no history."""
        other = memo[id(self)] = creation.to_tensor(self, None, self.place, self.stop_gradient)
        vars(other).update(copy.deepcopy(vars(self), memo))
        other.name = self.name + names.generate("_deepcopy")
        return other

    # Changing elements

    def __getitem__(self, key: Any) -> Tensor:
        return indexing.get_item(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        indexing.set_item(self, key, value)

    # Autograd

    @property
    def stop_gradient(self) -> bool:
        """Whether gradients stop here. Set it to False to have `grad` computed."""
        return not tensor_state.requires_grad(self._impl)

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        tensor_state.set_requires_grad(self._impl, not stop)

    @property
    def requires_grad(self) -> bool:
        """The opposite of `stop_gradient`."""
        return not self.stop_gradient

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        self.requires_grad_(wanted)

    def requires_grad_(self, requires_grad: bool = True) -> Tensor:
        if not isinstance(requires_grad, bool):
            raise TypeError(f"requires_grad must be a bool, but is {type(requires_grad).__name__}.")
        self.stop_gradient = not requires_grad
        return self

    @property
    def grad_fn(self) -> GradNode | None:
        """The step of the backward pass that takes this tensor's gradient."""
        return None if self.stop_gradient else GradNode(self._impl.node)

    @property
    def is_leaf(self) -> bool:
        return tensor_state.is_leaf(self._impl)

    @property
    def grad(self) -> Tensor | None:
        """The sum of the gradients that backward passes have left here, or None."""
        grad = tensor_state.kept_gradient(self._impl)
        return None if grad is None else wrap(grad)

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        impl = None if grad is None else transferred(unwrap(grad, "grad"), self._impl.device)
        if impl is not None and impl.type != self._impl.type:
            raise ValueError(f"grad: the type must be {self._impl.type}, but is {impl.type}.")
        tensor_state.keep_gradient(self._impl, impl)

    grad_ = grad

    def gradient(self) -> Array | None:
        """`grad` as a NumPy array."""
        return None if (grad := self.grad) is None else grad.numpy()

    def backward(
        self,
        grad_tensor: Tensor | None = None,
        retain_graph: bool = False,
        *,
        dump_backward_graph_path: str | None = None,
    ) -> None:
        """Add this tensor's gradient to the `grad` of each leaf that it depends on."""
        backward(
            [self], [grad_tensor], retain_graph, dump_backward_graph_path=dump_backward_graph_path
        )

    def clear_gradient(self, set_to_zero: bool = True, /) -> None:
        """Fill `grad` with zeros, or make it None."""
        if not set_to_zero:
            self.grad = None
        elif (grad := self.grad) is not None:
            grad.zero_()

    def clear_grad(self) -> None:
        """Fill `grad` with zeros."""
        self.clear_gradient()

    def retain_grads(self) -> None:
        """Have backward passes set `grad` although this tensor is not a leaf."""
        tensor_state.retain_gradient(self._impl)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
        """Call `hook` with each gradient of this tensor. What it returns replaces the gradient."""

        def call(grad: Any) -> Any:
            result = hook(wrap(grad))
            if result is not None and unwrap(result, "register_hook").type != grad.type:
                raise ValueError(f"A hook must return {grad.type}, but gave {result._impl.type}.")
            return None if result is None else result._impl

        return HookHandle(tensor_state.add_hook(self._impl, call))

    # Operators

    __hash__ = object.__hash__
    __add__ = _operator(elementwise.add)
    __radd__ = _operator(elementwise.add, reflected=True)
    __sub__ = _operator(elementwise.subtract)
    __rsub__ = _operator(elementwise.subtract, reflected=True)
    __mul__ = _operator(elementwise.multiply)
    __rmul__ = _operator(elementwise.multiply, reflected=True)
    __truediv__ = _operator(elementwise.divide)
    __rtruediv__ = _operator(elementwise.divide, reflected=True)
    __floordiv__ = _operator(elementwise.floor_divide)
    __rfloordiv__ = _operator(elementwise.floor_divide, reflected=True)
    __mod__ = _operator(elementwise.remainder)
    __rmod__ = _operator(elementwise.remainder, reflected=True)
    __pow__ = _operator(elementwise.power)
    __rpow__ = _operator(elementwise.power, reflected=True)
    __and__ = _operator(elementwise.bitwise_and)
    __rand__ = _operator(elementwise.bitwise_and, reflected=True)
    __or__ = _operator(elementwise.bitwise_or)
    __ror__ = _operator(elementwise.bitwise_or, reflected=True)
    __xor__ = _operator(elementwise.bitwise_xor)
    __rxor__ = _operator(elementwise.bitwise_xor, reflected=True)
    __eq__ = _operator(elementwise.equal)  # type: ignore[assignment]
    __ne__ = _operator(elementwise.not_equal)  # type: ignore[assignment]
    __lt__ = _operator(elementwise.less_than)
    __le__ = _operator(elementwise.less_equal)
    __gt__ = _operator(elementwise.greater_than)
    __ge__ = _operator(elementwise.greater_equal)
    __lshift__ = _operator(pointwise.bitwise_left_shift)
    __rlshift__ = _operator(pointwise.bitwise_left_shift, reflected=True)
    __rshift__ = _operator(pointwise.bitwise_right_shift)
    __rrshift__ = _operator(pointwise.bitwise_right_shift, reflected=True)
    __div__ = __truediv__
    __rdiv__ = __rtruediv__
    __pos__ = positive
    __neg__ = ops.neg
    __abs__ = ops.abs
    __invert__ = logic.bitwise_not
    __matmul__ = _operator(linalg.matmul)
    __rmatmul__ = _operator(linalg.matmul, reflected=True)


Handle._public_class = Tensor

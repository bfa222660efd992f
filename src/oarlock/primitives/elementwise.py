"""How elementwise primitives are declared and called."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dims import Shape
from oarlock.base.dtypes import Array, DType
from oarlock.base.errors import ArgumentError, UnsupportedDTypeError
from oarlock.base.state import state
from oarlock.core.native import native
from oarlock.core.primitive import QUIET, Kind, Primitive, PrimitiveNode, bind
from oarlock.core.tape import Gradients, attach
from oarlock.core.tensor import OPERATORS, Tensor, current
from oarlock.core.traced_float import TracedFloat
from oarlock.ir.graph import TensorType
from oarlock.loops import expressions
from oarlock.loops.expressions import Expr
from oarlock.primitives.movement import broadcast, common_shape, reshape
from oarlock.primitives.sources import full


def lift(operand: Any, shape: Shape, dtype: DType) -> Tensor:
    """A tensor broadcast to `shape`, or a number as a tensor of that shape and `dtype`."""
    if type(operand) is TracedFloat:
        operand = OPERATORS["cast"](operand.tensor, dtype)
    if type(operand) is Tensor:
        return broadcast(operand, shape)
    return full(shape, operand, dtype)


def require_dtype(dtype: DType, allowed: frozenset[DType]) -> None:
    if dtype not in allowed:
        names = sorted(
            str(kind) for kind in allowed - {dtypes.uint16, dtypes.uint32, dtypes.uint64}
        )
        raise UnsupportedDTypeError(f"the dtype must be one of {', '.join(names)}, but is {dtype}.")


class Elementwise(Primitive):
    """A primitive whose operands share a shape and a dtype.

    Calling it broadcasts tensors and lifts numbers. Its rules see 16-bit floats as float32, and
    the result is rounded back.
    """

    def __init__(
        self,
        name: str,
        accepts: frozenset[DType],
        numpy: Callable[..., Any],
        *,
        loop: Callable[..., Expr] | None = None,
        gives_bool: bool = False,
        may_fail: bool = False,
        **gradients: Callable[..., Tensor] | None,
    ) -> None:
        super().__init__(
            name,
            self._type,
            self._numpy,
            gradients,
            Kind.ELEMENTWISE,
            self._loop,
            may_fail=may_fail,
        )
        self.accepts = accepts
        self._numpy_rule, self._loop_rule, self._gives_bool = numpy, loop, gives_bool
        #: The dtypes in which the NumPy rule, as it is, broadcasts and takes numbers.
        self._direct = accepts - dtypes.HALVES - dtypes.COMPLEX if type(numpy) is np.ufunc else ()

    def directly(self, x: Any, y: Any) -> Tensor | None:
        """The result for small eager operands, in one call of NumPy. None for any other case."""
        if state.trace is not None:
            return None
        a = b = None
        taped = False
        if type(x) is Tensor:
            a = like = (x if x.storage is None else x.refresh()).value
            taped = x.requires_grad
        if type(y) is Tensor:
            b = like = (y if y.storage is None else y.refresh()).value
            taped |= y.requires_grad
        if a is None or b is None:
            number = x if a is None else y
            if a is b or type(number) not in (float, int) or like.dtype.kind != "f":
                return None
            a, b = (number, b) if a is None else (a, number)
        elif type(a) is not np.ndarray or a.dtype != b.dtype or a.size >= native.primitive_size:
            return None
        if type(like) is not np.ndarray or like.size >= native.primitive_size:
            return None
        if like.dtype not in self._direct:
            return None
        try:
            array = QUIET.copy().run(self._numpy_rule, a, b)
        except ValueError:
            return None
        out = Tensor(np.asarray(array, order="C"))
        if taped and state.grad_enabled and self.is_differentiable and array.dtype.kind == "f":
            x = x if type(x) is Tensor else Tensor(dtypes.scalar(x, like.dtype))
            y = y if type(y) is Tensor else Tensor(dtypes.scalar(y, like.dtype))
            kind = _DirectNode if x.value.shape == y.value.shape else _BroadcastingNode
            attach(out, kind(self, (x, y), {}, out))
        return out

    def directly_of_one(self, x: Tensor) -> Tensor | None:
        """`directly`, for a primitive of one operand."""
        if state.trace is not None:
            return None
        a = (x if x.storage is None else x.refresh()).value
        if type(a) is not np.ndarray or a.size >= native.primitive_size:
            return None
        if a.dtype not in self._direct:
            return None
        out = Tensor(np.asarray(QUIET.copy().run(self._numpy_rule, a), order="C"))
        taped = x.requires_grad and state.grad_enabled and self.is_differentiable
        if taped and out.value.dtype.kind == "f":
            attach(out, _DirectNode(self, (x,), {}, out))
        return out

    @cached_property
    def rules_take_arrays(self) -> bool:
        """Whether the gradient rules call nothing but operators, which arrays have too."""
        return not any(
            rule.__code__.co_names or rule.__code__.co_freevars or "like" in names
            for rule, names in self.rules
            if rule
        )

    def __call__(self, *operands: Any, **params: Any) -> Tensor:
        first, last = operands[0], operands[-1]
        result = self.directly(first, last) if len(operands) == 2 else self.directly_of_one(first)
        if result is not None:
            return result
        if first is last or (type(first) is type(last) is Tensor and _alike(first, last)):
            require_dtype(first.value.dtype, self.accepts)
            return bind(self, operands, params)
        tensors = [operand for operand in operands if type(operand) is Tensor]
        shape = common_shape(*(tensor.shape for tensor in tensors))
        lifted = [lift(operand, shape, tensors[0].dtype) for operand in operands]
        self._type(*(TensorType(shape, tensor.dtype) for tensor in lifted))
        return bind(self, lifted, params)

    def _type(self, *types: TensorType) -> TensorType:
        first, last = types[0], types[-1]
        if first.dtype != last.dtype or first.shape != last.shape:
            raise ArgumentError(
                f"the operands' types must match, but x is {first} and y is {last}."
            )
        require_dtype(first.dtype, self.accepts)
        return TensorType(first.shape, dtypes.bool_ if self._gives_bool else first.dtype)

    def _numpy(self, *arrays: Array) -> Any:
        dtype = arrays[0].dtype
        if dtype not in dtypes.HALVES:
            return self._numpy_rule(*arrays)
        result = self._numpy_rule(*(array.astype(np.float32) for array in arrays))
        return result if self._gives_bool else result.astype(dtype)

    def _loop(self, *elements: Expr) -> Expr:
        dtype = elements[0].dtype
        wide = [element.cast(dtypes.computed_in(dtype)) for element in elements]
        result = self._loop_rule(*wide) if self._loop_rule else expressions.apply(self.name, *wide)
        return result if self._gives_bool else result.cast(dtype)


class _DirectNode(PrimitiveNode):
    """For small real operands. A pass that is neither taped nor traced works on bare arrays."""

    __slots__ = ()

    primitive: Elementwise

    def backward(self, grads: Gradients, needed: Sequence[bool]) -> Gradients:
        if state.grad_enabled or state.trace is not None or not self.primitive.rules_take_arrays:
            return super().backward(grads, needed)
        (grad,) = grads
        assert grad is not None
        given = current(grad).value
        results: list[Tensor | None] = []
        for is_needed, (rule, names) in zip(needed, self.primitive.rules):  # noqa: B905
            if not is_needed:
                results.append(None)
                continue
            arrays = [
                given if name == "grad" else self.restore(name).refresh().value for name in names
            ]
            found = QUIET.copy().run(rule, *arrays)
            results.append(grad if found is given else Tensor(np.asarray(found, order="C")))
        return results


class _BroadcastingNode(_DirectNode):
    """For operands that NumPy has broadcast, with no step on the tape to sum their gradients."""

    __slots__ = ()

    keeps_types = True

    def backward(self, grads: Gradients, needed: Sequence[bool]) -> Gradients:
        found = super().backward(grads, needed)
        return [
            grad if grad is None or grad.value.shape == shape else _summed_to(grad, shape)
            for grad, (shape, _) in zip(found, self.types, strict=True)
        ]


def _summed_to(grad: Tensor, shape: Shape) -> Tensor:
    padded = (1,) * (grad.ndim - len(shape)) + shape
    axes = [axis for axis, size in enumerate(grad.shape) if size != padded[axis]]
    return reshape(OPERATORS["total"](grad, axes), shape)


def _alike(x: Tensor, y: Tensor) -> bool:
    """Whether two tensors need no broadcasting, found without adding a guard."""
    a, b = x.value, y.value
    if a.dtype != b.dtype:
        return False
    if type(a) is np.ndarray and type(b) is np.ndarray:
        return a.shape == b.shape
    return len(a.shape) == len(b.shape) and all(map(dims.same, a.shape, b.shape))

"""Primitives, and `bind`, the one place where an op meets NumPy, the tracer and the tape."""

from __future__ import annotations

import contextvars
import enum
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.state import state
from oarlock.core.native import native
from oarlock.core.tape import Gradients, Saved, TapeNode, attach, edges_of
from oarlock.core.tensor import OPERATORS, Step, Tensor, device_for, escaped_error
from oarlock.ir.graph import TensorType, Value, key_of
from oarlock.runtime.device_arrays import DeviceArray, Layout

# Overflow and NaN are results, not warnings. Entering a ready context is ten times cheaper than
# `np.errstate`.
QUIET = contextvars.Context()
QUIET.run(np.seterr, all="ignore")


class Kind(enum.Enum):
    """How a primitive's `loop` rule is called, which is all that fusion needs to know of it."""

    #: `loop(*elements, **params)` gives the element at the same index.
    ELEMENTWISE = enum.auto()
    #: `loop(index, *readers, **params)` gives the element at `index`.
    INDEXED = enum.auto()
    #: `reducer` combines the operand along the `axes`.
    REDUCTION = enum.auto()
    #: A back end's own op, which has a schedule instead of a loop rule.
    DENSE = enum.auto()
    #: There is no loop rule. NumPy runs it, unless a back end lowers it to ops of its own.
    HOST = enum.auto()


_ELEMENTWISE = Kind.ELEMENTWISE

_REMEMBERED_VIEWS = 8192
_device_views: dict[Any, Layout] = {}


class Operator:
    """Whatever a graph node can apply."""

    name: str
    kind: Kind = Kind.HOST
    is_view: bool = False
    may_fail: bool = False
    reads_memory: bool = False
    is_packing: bool = False
    #: Whether other processes take part. Such nodes keep their order, and run on every call.
    is_collective: bool = False
    #: Whether its gradient only computes. Otherwise it may involve other processes.
    has_pure_gradient: bool = True

    def result_types(self, types: list[TensorType], params: dict[str, Any]) -> Sequence[TensorType]:
        raise NotImplementedError

    def run(self, arrays: list[Any], params: dict[str, Any]) -> Sequence[Any]:
        """The results, from NumPy. A region among the parameters has become a callable."""
        raise NotImplementedError

    def replay(self, operands: list[Tensor], params: dict[str, Any]) -> Sequence[Tensor]:
        """Apply the operator to tensors again, as the node's parameters describe."""
        raise NotImplementedError

    def result_devices(self, params: dict[str, Any]) -> Sequence[Any] | None:
        """Where eager code would have each result, unless that is where the op runs."""
        return None

    def __repr__(self) -> str:
        return self.name


@dataclass(eq=False, repr=False)
class Primitive(Operator):
    """An op with one result, which neither promotes nor broadcasts its operands.

    `gradients` maps each operand's name to its rule, or to None. A rule asks for what it needs by
    the names of its arguments, and the tape saves no more than that: `grad`, `out`, an operand, a
    parameter, `like` (the operand's type), `types` (those of all) or `position`. The last entry
    serves any further operands.
    """

    name: str
    infer: Callable[..., TensorType]
    numpy: Callable[..., Any]
    gradients: dict[str, Callable[..., Tensor] | None] = field(default_factory=dict)
    kind: Kind = Kind.HOST
    loop: Any = None
    reducer: str = ""
    #: Whether the result shares the operand's memory.
    is_view: bool = False
    #: For a view: `write_back(operand, new result, **params)` is the operand after a write.
    write_back: Callable[..., Tensor] | None = None
    #: For a view whose NumPy rule can copy: `must_copy(array, **params)`, which reads no element.
    must_copy: Callable[..., bool] | None = None
    #: Whether some values of the operands are an error.
    may_fail: bool = False
    #: Whether no arithmetic may be inlined into its operands, as they are read many times.
    reads_memory: bool = False
    #: Whether it only readies an operand of a dense kernel. That is done once for a weight.
    is_packing: bool = False
    has_pure_gradient: bool = True
    #: Overrides `has_kernel`.
    eager_kernel: bool | None = None
    #: For dense work: `work(*arrays, **params)` is the size of an addition that takes as long.
    work: Callable[..., int] | None = None

    def __call__(self, *operands: Tensor, **params: Any) -> Tensor:
        return bind(self, operands, params)

    def result_types(self, types: list[TensorType], params: dict[str, Any]) -> Sequence[TensorType]:
        return (self.infer(*types, **params),)

    def run(self, arrays: list[Any], params: dict[str, Any]) -> Sequence[Any]:
        return (self.compute(arrays, params),)

    def replay(self, operands: list[Tensor], params: dict[str, Any]) -> Sequence[Tensor]:
        return (bind(self, operands, params),)

    def compute(self, arrays: list[Any], params: dict[str, Any]) -> Any:
        """The NumPy rule's result: a view if the primitive is one, and otherwise in C order."""
        result = QUIET.copy().run(self.numpy, *arrays, **params)
        if type(result) is not np.ndarray:
            return np.array(result)
        if result.flags.c_contiguous or self.is_view or not arrays:
            return result
        return np.ascontiguousarray(result)

    def view(self, array: Any, params: dict[str, Any]) -> Any:
        """The result of a view, of an array on the host or on a device."""
        if type(array) is not DeviceArray:
            return self.numpy(array, **params)
        key = self, key_of(params), array.shape, array.strides, array.dtype
        if (layout := _device_views.get(key)) is None:
            if self.must_copy is not None and self.must_copy(array.stand_in(), **params):
                return self.view(array.device.copy_of(array), params)
            if len(_device_views) >= _REMEMBERED_VIEWS:
                _device_views.clear()
            layout = _device_views[key] = array.layout_of(lambda x: self.numpy(x, **params))
        return array.at(layout)

    @cached_property
    def rules(self) -> list[tuple[Any, tuple[str, ...]]]:
        """Each operand's gradient rule, with the names of its arguments."""
        return [
            (rule, rule.__code__.co_varnames[: rule.__code__.co_argcount] if rule else ())
            for rule in self.gradients.values()
        ]

    @cached_property
    def has_kernel(self) -> bool:
        """Whether a kernel beats NumPy on large operands. It does not at just moving elements."""
        if self.eager_kernel is not None:
            return self.eager_kernel
        computes = self.kind in (Kind.ELEMENTWISE, Kind.REDUCTION) and not self.is_view
        return computes or self.work is not None

    def listed(self, *operands: Tensor, **params: Any) -> Sequence[Tensor]:
        return (bind(self, operands, params),)

    @cached_property
    def is_differentiable(self) -> bool:
        return any(self.gradients.values())


class PrimitiveNode(TapeNode):
    __slots__ = ("params", "primitive", "types")

    #: Whether to keep the operands' types although no rule asks for them.
    keeps_types = False

    def __init__(
        self, primitive: Primitive, operands: Sequence[Tensor], params: dict[str, Any], out: Tensor
    ) -> None:
        edges = edges_of(operands)
        wanted: tuple[str, ...] = ()
        # The last rule serves every operand from its own on.
        last = len(primitive.rules) - 1
        for position, (rule, names) in enumerate(primitive.rules):
            if rule is None:
                edges[position] = None
            elif edges[position] is not None or (position == last and any(edges[position:])):
                wanted += names
        TapeNode.__init__(self, edges)
        self.primitive, self.params = primitive, params
        is_typed = self.keeps_types or "like" in wanted or "types" in wanted
        self.types = [operand.type for operand in operands] if is_typed else []
        self.saved = {}
        for name, operand in zip(primitive.gradients, operands):  # noqa: B905
            if name in wanted:
                self.saved[name] = Saved(operand)
        if "out" in wanted:
            self.saved["out"] = Saved(out, result_index=0)

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.primitive.name

    @property
    def is_pure(self) -> bool:  # type: ignore[override]
        return self.primitive.has_pure_gradient

    def backward(self, grads: Gradients, needed: Sequence[bool]) -> Gradients:
        rules = self.primitive.rules
        results: list[Tensor | None] = []
        for position, is_needed in enumerate(needed):
            if not is_needed:
                results.append(None)
                continue
            rule, names = rules[position if position < len(rules) else -1]
            arguments: list[Any] = []
            for name in names:
                if name == "grad":
                    arguments.append(grads[0])
                elif name in self.params:
                    arguments.append(self.params[name])
                elif name == "like":
                    arguments.append(self.types[position])
                elif name in ("types", "position"):
                    arguments.append(self.types if name == "types" else position)
                else:
                    arguments.append(self.restore(name))
            results.append(rule(*arguments))
        return results


class ComplexNode(PrimitiveNode):
    """For a complex result, whose gradient takes the conjugate of each derivative.

    The rules have real coefficients, so they give just that when shown conjugated tensors.
    """

    __slots__ = ()

    def restore(self, key: object) -> Tensor:
        return OPERATORS["conjugate"](super().restore(key))


def bind(primitive: Primitive, operands: Sequence[Tensor], params: dict[str, Any]) -> Tensor:
    """Apply a primitive: compute or trace it, and record it on the tape if a gradient is wanted."""
    trace = state.trace
    taped = False
    if trace is None:
        arrays = []
        for operand in operands:
            if type(operand.value) is Value:
                raise escaped_error()
            if operand.storage is not None:
                operand.refresh()
            arrays.append(operand.value)
            taped |= operand.requires_grad
        if primitive.kind is not _ELEMENTWISE:
            primitive.infer(*arrays, **params)
        if state.has_devices and (device := device_for(operands)) is not None:
            out = native.run_primitive_on(device, primitive, operands, params)
        elif primitive.has_kernel and _is_large(primitive, arrays, params):
            (out,) = native.run(primitive, primitive.listed, operands, params)
        else:
            out = Tensor(primitive.compute(arrays, params))
    else:
        operands = [trace.localize(operand).refresh() for operand in operands]
        taped = any(operand.requires_grad for operand in operands)
        (out,) = trace.record(primitive, operands, params)
    if primitive.is_view:
        link_view(out, operands[0], primitive, params)
    if taped and state.grad_enabled and primitive.is_differentiable:
        if out.dtype in dtypes.FLOATS:
            attach(out, PrimitiveNode(primitive, operands, params, out))
        elif out.dtype in dtypes.COMPLEX:
            attach(out, ComplexNode(primitive, operands, params, out))
    return out


def _is_large(primitive: Primitive, arrays: list[Any], params: dict[str, Any]) -> bool:
    if primitive.work is not None:
        size = primitive.work(*arrays, **params)
    else:
        size = math.prod(params["shape"]) if "shape" in params else arrays[0].size
    if size < native.primitive_size or any(array.dtype in dtypes.COMPLEX for array in arrays):
        return False
    # A kernel would share a contiguous operand's memory instead of copying it.
    return not (primitive is OPERATORS["copy"] and arrays[0].flags.c_contiguous)


def link_view(view: Tensor, source: Tensor, primitive: Any, params: dict[str, Any]) -> None:
    view.storage = source.own_storage()
    view.storage.has_views = True
    view.step, view.epoch = Step(source.step, primitive, params), source.epoch
    view.base = view.base_node = None
    if state.grad_enabled and primitive.is_differentiable:
        view.base = source.base or source
        view.base_node = view.base.node

"""The tensors that are trained, and how one is made."""

from __future__ import annotations

import copy
import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.state import state
from oarlock.core.tensor import Tensor as EngineTensor, read
from oarlock.primitives.conversion import stop_gradient
from oarlock.primitives.sources import checked_type
from paddle._core import names, static_mode
from paddle._core.dtype import DTypeLike, to_engine
from paddle._core.handle import Handle
from paddle._core.place import default_device
from paddle.tensor.creation import to_tensor, zeros
from paddle.tensor.tensor import Tensor

__all__ = ["LazyGuard"]


class _Laziness(threading.local):
    depth = 0


_laziness = _Laziness()


class LazyGuard:
    """Parameters made in this `with` block take no memory, and are NaN, until `initialize()`."""

    def __enter__(self) -> None:
        _laziness.depth += 1

    def __exit__(self, *details: object) -> None:
        _laziness.depth -= 1


class EagerParamBase(Tensor):
    """A tensor that a layer owns and an optimizer updates: `paddle.nn.Parameter`.

    `Parameter(data, requires_grad=True)` shares the elements of a tensor, and
    `Parameter(shape, dtype)` starts at zero. The attributes may be given by keyword.
    """

    optimize_attr: dict[str, Any]
    regularizer: Any
    do_model_average: bool | None
    need_clip: bool
    is_distributed: bool
    persistable = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if "shape" in kwargs or (args and isinstance(args[0], list | tuple)):
            self._from_shape(*args, **kwargs)
        else:
            self._from_data(*args, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_impl":
            value.mark_as_weight()
        super().__setattr__(name, value)

    def _from_shape(self, shape: Sequence[int], dtype: DTypeLike, **attributes: Any) -> None:
        self._from_data(zeros(shape, dtype), **attributes)

    def _from_data(
        self, data: Tensor | None = None, requires_grad: bool = True, **attributes: Any
    ) -> None:
        if not isinstance(data, Handle | None):
            raise TypeError(f"Parameter: the data must be a Tensor, but is {type(data).__name__}.")
        self._impl = stop_gradient((zeros([0]) if data is None else data)._impl)
        self.name = attributes.get("name") or names.generate("_eager_param_base")
        self._take_attributes({"trainable": requires_grad, **attributes})

    def _take_attributes(self, attributes: dict[str, Any]) -> None:
        self.stop_gradient = not attributes.get("trainable", True)
        self.optimize_attr = attributes.get("optimize_attr") or {"learning_rate": 1.0}
        self.regularizer = attributes.get("regularizer")
        self.do_model_average = attributes.get("do_model_average")
        self.need_clip = attributes.get("need_clip", True)
        self.is_distributed = attributes.get("is_distributed", False)
        self._init_func: Callable[[EagerParamBase], Any] | None = None

    @classmethod
    def from_tensor(cls, tensor: Tensor, **kwargs: Any) -> EagerParamBase:
        """A parameter that shares the elements of `tensor`."""
        return cls(tensor, **kwargs)

    @property
    def trainable(self) -> bool:
        """The opposite of `stop_gradient`."""
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        if not isinstance(trainable, bool):
            raise ValueError(f"trainable must be a bool, but is {type(trainable).__name__}.")
        self.stop_gradient = not trainable

    def set_init_func(self, obj: Callable[[EagerParamBase], Any]) -> None:
        """Say what `initialize` is to call."""
        self._init_func = obj

    def initialize(self) -> None:
        """Give its first values to a parameter that was made under `LazyGuard`."""
        if self._init_func is None:
            raise AssertionError(f"initialize: {self.name} is not waiting for its values.")
        self._init_func(self)
        self._init_func = None

    def _is_initialized(self) -> bool:
        is_waiting = self._init_func is not None and self._impl.own_storage().epoch == 0
        return not is_waiting and super()._is_initialized()

    def __repr__(self) -> str:
        text = super().__repr__() if self._is_initialized() else "Tensor(Not initialized)"
        return f"Parameter containing:\n{text}"

    def __str__(self) -> str:
        return repr(self)

    def __reduce__(self) -> tuple[Any, ...]:
        elements = to_tensor(read(self._impl, "a parameter is copied"), place=self.place)
        return _restored, (type(self), elements, self.trainable), self.__dict__

    def __deepcopy__(self, memo: dict[int, Any]) -> EagerParamBase:
        elements = to_tensor(self, place=self.place)
        other = memo[id(self)] = _restored(type(self), elements, self.trainable)
        other.__dict__.update(copy.deepcopy(self.__dict__, memo))
        other.name = self.name + names.generate("_deepcopy")
        return other


def _restored(kind: type[EagerParamBase], elements: Tensor, trainable: bool) -> EagerParamBase:
    parameter = object.__new__(kind)
    parameter._impl = elements._impl
    parameter.stop_gradient = not trainable
    return parameter


def new_parameter(
    shape: Sequence[int], dtype: DTypeLike, initializer: Callable[..., Any], **attributes: Any
) -> EagerParamBase:
    """A parameter that `initializer` has filled, or under `LazyGuard` will fill."""
    name, kind = attributes["name"], to_engine(dtype)
    try:
        sizes = [operator.index(size) for size in shape]
    except TypeError:
        raise TypeError(f"{name}: the shape must be a list of integers, not {shape!r}.") from None
    if min(sizes, default=0) < 0:
        raise AssertionError(f"{name}: the sizes must not be negative, but are {sizes}.")
    # To call a class would make an initializer, and leave the parameter at zero.
    if isinstance(initializer, type) or not callable(initializer):
        raise TypeError(
            f"{name}: the initializer must be an instance such as Normal(), not {initializer!r}."
        )
    checked_type(tuple(sizes), kind)
    if (builder := static_mode.builder()) is not None:
        return builder.new_parameter(sizes, kind, initializer, attributes)
    names.claim(name)
    is_lazy = _laziness.depth > 0
    blank = np.array(np.nan if is_lazy and kind in dtypes.INEXACT else 0, kind)
    # A parameter outlives the call that makes it, so it is never part of a graph.
    if state.trace is not None:
        state.trace.try_interrupt("a parameter is made")
    with state.using(trace=None, amp=None):
        parameter = EagerParamBase(**attributes)
        is_trainable = parameter.trainable
        repeated, device = np.broadcast_to(blank, sizes), default_device()
        parameter._impl = EngineTensor(repeated if device is None else device.bring(repeated))
        parameter.trainable = is_trainable
        parameter.set_init_func(initializer)
        if not is_lazy:
            parameter.initialize()
    return parameter

"""The variables of a program: tensors that have a type and a name, but no elements."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from oarlock.base import dims
from oarlock.base.dtypes import DType
from oarlock.core.tape import TapeNode
from oarlock.core.tensor import Tensor as EngineTensor
from oarlock.ir.graph import Value
from paddle._core.dtype import VarType
from paddle._core.handle import Handle, Named
from paddle._core.size import Size
from paddle.framework.parameter import EagerParamBase
from paddle.static._scope import Scope, ScopeTensor, global_scope, store
from paddle.tensor.tensor import Tensor

if TYPE_CHECKING:
    from paddle.static._program import Block

_keys = itertools.count()
_unknowns = itertools.count()


class Declaration(Named):
    """What a block knows of a variable. Ops refer to it by `key`, which its clones share."""

    def __init__(
        self, block: Block, name: str, *, is_data: bool = False, persistable: bool = False
    ) -> None:
        self.block, self.name, self.key = block, name, next(_keys)
        self.is_data, self.persistable = is_data, persistable
        #: What `stop_gradient` was set to. None if it follows from the op that made the variable.
        self.stops: bool | None = None
        #: The attributes of a parameter, or None for any other variable.
        self.parameter: dict[str, Any] | None = None
        #: Whether a feed of another shape is warned of.
        self.checks_feed = True
        #: Whether the first run already takes the sizes that are declared as -1 for unknown.
        self.varies = False
        #: -1 stands for a size that only a run knows.
        self.shape: tuple[int, ...] = ()
        self._start()

    def _start(self) -> None:
        self.tensor = EngineTensor(None)
        self.tensor.node = TapeNode()
        self._handle: Variable | None = None

    def set_type(self, shape: Iterable[int], dtype: DType) -> None:
        self.shape, self.dtype = tuple(shape), dtype
        # Code that looks at the engine's tensor finds a symbol, which it cannot take for a number.
        sizes = [dims.symbol(f"?{next(_unknowns)}") if n < 0 else n for n in self.shape]
        self.tensor.value = Value(tuple(sizes), dtype)
        self.tensor.value.trace = self

    def set_stop_gradient(self, stop: bool) -> None:
        self.stops, self.tensor.requires_grad = stop, not stop
        self.block.program.changed()

    def as_parameter(self, attributes: dict[str, Any]) -> Any:
        """Make the variable a parameter, with the attributes that `EagerParamBase` takes."""
        self.parameter, self._handle = {}, None
        parameter = self.handle()
        parameter._take_attributes(attributes)
        parameter._make_another = attributes.get("_make_another")
        return parameter

    def copy_for(self, block: Block) -> Declaration:
        other = copy.copy(self)
        other.block, other.parameter = block, copy.copy(self.parameter)
        other._start()
        other.set_type(self.shape, self.dtype)
        other.tensor.requires_grad = self.tensor.requires_grad
        return other

    def handle(self) -> Any:
        # An in-place op that changes a shape points the handle at another variable.
        if self._handle is None or self._handle._impl is not self.tensor:
            self._handle = object.__new__(Variable if self.parameter is None else Parameter)
            self._handle._impl = self.tensor
            if self.parameter is not None:
                self._handle.__dict__ = self.parameter
        return self._handle


def declaration_of(item: Any) -> Declaration | None:
    """The declaration behind a variable or its engine tensor. None for anything else."""
    impl = item._impl if isinstance(item, Handle) else item
    if type(impl) is EngineTensor and type(impl.value) is Value:
        return impl.value.trace if isinstance(impl.value.trace, Declaration) else None
    return None


class Description:
    """What `Variable.desc` gives."""

    def __init__(self, declared: Declaration) -> None:
        self._declared = declared

    def need_check_feed(self) -> bool:
        """Whether the variable is data whose feed is compared with its declared shape."""
        return self._declared.is_data and self._declared.checks_feed

    def set_need_check_feed(self, need_check_feed: bool) -> None:
        """Switch the check of a feed's shape on or off. Its dtype is always checked."""
        self._declared.checks_feed = bool(need_check_feed)


class Variable(Tensor):
    """A tensor of a program. It has a Tensor's methods, which append ops to the program.

    `paddle.static.data` and ops make variables. `Executor.run` gives their elements.
    """

    __slots__ = ()

    lod_level = 0
    type = VarType.DENSE_TENSOR

    def __init__(self, block: Block, *args: Any, **kwargs: Any) -> None:
        """What `block.create_var` makes."""
        self._impl = block.create_var(*args, **kwargs)._impl
        self._declared._handle = self

    @property
    def _declared(self) -> Declaration:
        return self._impl.value.trace

    @property
    def shape(self) -> Size:
        """-1 stands for a size that only a run knows."""
        return Size(self._declared.shape)

    @property
    def size(self) -> Any:
        """The number of elements, which is a variable if only a run knows it."""
        return self.numel() if -1 in self._declared.shape else super().size

    @property
    def name(self) -> str:
        return self._declared.name

    @name.setter
    def name(self, name: str) -> None:
        self.block.rename(self._declared, name)

    @property
    def block(self) -> Block:
        return self._declared.block

    @property
    def desc(self) -> Description:
        return Description(self._declared)

    @property
    def is_data(self) -> bool:
        return self._declared.is_data

    @property
    def is_parameter(self) -> bool:
        return self._declared.parameter is not None

    @property
    def persistable(self) -> bool:
        """Whether the scope keeps the variable's value from one run to the next."""
        return self._declared.persistable

    @persistable.setter
    def persistable(self, persistable: bool) -> None:
        self._declared.persistable = bool(persistable)
        self.block.program.changed()

    @property
    def stop_gradient(self) -> bool:
        return not self._impl.requires_grad

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        self._declared.set_stop_gradient(bool(stop))

    @property
    def grad_name(self) -> str:
        """The name that `append_backward` gives the variable's gradient."""
        return f"{self.name}@GRAD"

    @property
    def op(self) -> Any:
        """The last op that gives the variable a value, or None."""
        key = self._declared.key
        return next((op for op in reversed(self.block.ops) if key in op.defines), None)

    def get_defining_op(self) -> Any:
        return self.op

    def is_same(self, other: Any) -> bool:
        return declaration_of(other) is self._declared

    def get_value(self, scope: Scope | None = None) -> ScopeTensor:
        """The value that a scope, by default the global one, holds under this name."""
        found = (scope or global_scope()).find_var(self.name)
        if found is None:
            raise ValueError(f"The scope has no value for {self.name!r}.")
        return found.get_tensor()

    def set_value(self, value: Any, scope: Scope | None = None) -> None:
        """Give the variable a value in a scope, by default the global one."""
        given, declared = ScopeTensor(), self._declared
        given.set(value)
        if not fits(given.shape(), declared.shape) or given.impl.dtype != declared.dtype:
            raise ValueError(
                f"{self.name} is {declared.dtype}{list(declared.shape)}, "
                f"but the value is {given.impl.type}."
            )
        store(scope or global_scope(), self.name, given.impl)

    def __len__(self) -> int:
        if not self._declared.shape or self._declared.shape[0] < 0:
            raise TypeError(f"{self.name} has the shape {list(self.shape)}, so it has no length.")
        return self._declared.shape[0]

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(name={self.name!r}, shape={list(self.shape)}, "
            f"dtype={self._declared.dtype}, stop_gradient={self.stop_gradient})"
        )

    def __format__(self, specification: str) -> str:
        return format(repr(self), specification)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        """A variable is a name in a program, and a copy of a name is that name."""
        return self


class Parameter(Variable, EagerParamBase):
    """A persistable variable that the startup program fills and an optimizer updates."""

    _make_another: Any

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        """Another parameter, which the startup program fills in the same way."""
        return self._make_another() if self._make_another else self


def fits(shape: Iterable[int], declared: tuple[int, ...]) -> bool:
    sizes = tuple(shape)
    return len(sizes) == len(declared) and all(
        wanted in (-1, size) for size, wanted in zip(sizes, declared, strict=True)
    )

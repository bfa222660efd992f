"""The engine's tensor: a value, the storage that it is a view of, and its place on the tape.

A value is a NumPy array, a `DeviceArray` or, while tracing, a `Value` of a graph. In each case a
view is a chain of steps from its storage's value, and catches up by taking those steps again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from oarlock.base.dims import Shape
from oarlock.base.dtypes import Array, DType
from oarlock.base.errors import TraceError
from oarlock.base.state import state
from oarlock.ir.graph import TensorType, Value
from oarlock.runtime.device_arrays import device_among, device_of, on_host


class Storage:
    """The identity that a tensor shares with its views."""

    __slots__ = (
        "__weakref__",
        "derived",
        "epoch",
        "has_views",
        "lent",
        "shared",
        "value",
        "version",
    )

    def __init__(self, value: Any) -> None:
        self.value = value
        #: Counts the writes that invalidate a saved tensor.
        self.version = 0
        #: Counts all changes. A tensor that has seen fewer is out of date.
        self.epoch = 0
        #: Whether another storage may be using the same memory, so that a write must move first.
        self.shared = False
        self.has_views = False
        #: For a weight, what compiled code has derived from the present elements. Otherwise None.
        self.derived: dict[Any, Any] | None = None
        #: While this is `value`, another library may read and write the memory at any time. So a
        #: write never moves it, no other storage uses it, and nothing derived from it is kept.
        self.lent: Array | None = None

    def advance(self) -> None:
        """Note that the elements change."""
        self.epoch += 1
        if self.derived is not None:
            self.derived = {}


class Step(NamedTuple):
    """The last view op on the way from a storage to a tensor."""

    previous: Step | None
    primitive: Any
    params: dict[str, Any]


def steps_between(start: Step | None, end: Step | None) -> list[Step]:
    """The steps that lead from the view `start` to the view `end`, in order."""
    steps = []
    while end is not start:
        assert end is not None
        steps.append(end)
        end = end.previous
    return steps[::-1]


#: The ops behind Python's operators, and the few others that are needed before they are defined.
#: `oarlock.primitives` fills this in.
OPERATORS: dict[str, Callable[..., Tensor]] = {}


class Tensor:
    __slots__ = (
        "__weakref__",
        "base",
        "base_node",
        "epoch",
        "index",
        "node",
        "requires_grad",
        "step",
        "storage",
        "value",
    )

    # These four are set only once the tensor has a storage, which most tensors never need.
    step: Step | None
    epoch: int
    #: For a view that gradients flow through, the tensor whose history a write to it changes.
    base: Tensor | None
    #: The node that `base` had when this view's own history was recorded.
    base_node: Any

    def __init__(self, value: Any) -> None:
        self.value = value
        self.requires_grad = False
        #: The tape node of which this tensor is result number `index`.
        self.node: Any = None
        self.index = 0
        self.storage: Storage | None = None

    @property
    def shape(self) -> Shape:
        return self.value.shape

    @property
    def dtype(self) -> DType:
        return self.value.dtype

    @property
    def ndim(self) -> int:
        return len(self.value.shape)

    @property
    def type(self) -> TensorType:
        return TensorType(self.value.shape, self.value.dtype)

    @property
    def device(self) -> Any:
        """The accelerator that the elements are on, or None."""
        return device_of(self.value)

    @property
    def derived(self) -> dict[Any, Any] | None:
        """`Storage.derived`, if the tensor is the whole of its storage."""
        storage = self.storage
        return storage.derived if storage is not None and self.value is storage.value else None

    @property
    def is_lent(self) -> bool:
        """Whether another library has the memory too. See `Storage.lent`."""
        storage = self.storage
        return storage is not None and storage.lent is storage.value

    def mark_as_weight(self) -> None:
        """Say that the elements are read often and seldom change, so are worth keeping packed."""
        if (storage := self.own_storage()).derived is None and not self.is_lent:
            storage.derived = {}

    def own_storage(self) -> Storage:
        if self.storage is None:
            self.storage = Storage(self.value)
            self.step = self.base = self.base_node = None
            self.epoch = 0
        return self.storage

    def twin(self) -> Tensor:
        """A second handle on the same elements, with no history."""
        other = Tensor(self.value)
        other.storage = self.own_storage()
        other.step, other.epoch = self.step, self.epoch
        other.base = other.base_node = None
        return other

    def become(self, other: Tensor) -> None:
        """Take on everything about `other`."""
        self.value, self.storage = other.value, other.own_storage()
        self.step, self.epoch = other.step, other.epoch
        self.base, self.base_node = other.base, other.base_node
        self.requires_grad, self.node, self.index = other.requires_grad, other.node, other.index

    def take_history(self, other: Tensor) -> None:
        """Count as `other` on the tape, after a write. A retained gradient moves along."""
        old = self.node
        if self.requires_grad and other.requires_grad and old.kept and self.index in old.kept:
            other.node.kept = {**(other.node.kept or {}), other.index: old.kept.pop(self.index)}
        self.requires_grad, self.node, self.index = other.requires_grad, other.node, other.index

    def refresh(self) -> Tensor:
        """Catch up with writes to the storage, and return self."""
        storage = self.storage
        if storage is None or self.epoch == storage.epoch:
            return self
        self.epoch = storage.epoch
        base = self.base
        rerecord = base is not None and base.refresh().node is not self.base_node
        start = base if base is not None else Tensor(storage.value)
        trace = storage.value.trace if type(storage.value) is Value else None
        with state.using(trace=trace, grad_enabled=True):
            view = start
            for step in steps_between(base.step if base is not None else None, self.step):
                view = step.primitive(view, **step.params)
        if trace is not None and not rerecord and self.step is not None and self.requires_grad:
            # The write has not changed this view's history.
            self.value = trace.with_history_of(self.value, view.value)
        else:
            self.value = view.value
        if rerecord:
            self.base_node = start.node
            self.take_history(view)
        return self

    def __add__(self, other: Any) -> Tensor:
        return OPERATORS["add"](self, other)

    def __sub__(self, other: Any) -> Tensor:
        return OPERATORS["subtract"](self, other)

    def __rsub__(self, other: Any) -> Tensor:
        return OPERATORS["subtract"](other, self)

    def __mul__(self, other: Any) -> Tensor:
        return OPERATORS["multiply"](self, other)

    def __truediv__(self, other: Any) -> Tensor:
        return OPERATORS["divide"](self, other)

    def __rtruediv__(self, other: Any) -> Tensor:
        return OPERATORS["divide"](other, self)

    def __neg__(self) -> Tensor:
        return OPERATORS["negate"](self)

    def __lt__(self, other: Any) -> Tensor:
        return OPERATORS["less"](self, other)

    def __gt__(self, other: Any) -> Tensor:
        return OPERATORS["less"](other, self)

    def __le__(self, other: Any) -> Tensor:
        return OPERATORS["less_equal"](self, other)

    def __ge__(self, other: Any) -> Tensor:
        return OPERATORS["less_equal"](other, self)

    def __and__(self, other: Any) -> Tensor:
        return OPERATORS["bit_and"](self, other)

    def __or__(self, other: Any) -> Tensor:
        return OPERATORS["bit_or"](self, other)

    __radd__ = __add__
    __rmul__ = __mul__


def current(tensor: Tensor) -> Tensor:
    """The up-to-date tensor that an op should read in the place of `tensor`."""
    trace = state.trace
    if trace is not None:
        return trace.localize(tensor).refresh()
    if type(tensor.value) is Value:
        raise escaped_error()
    return tensor.refresh()


def read(tensor: Tensor, reason: str) -> Array:
    """The elements of `tensor`, which the caller must not change. `reason` names the reader."""
    trace = state.trace
    if trace is not None and (type(tensor.value) is Value or trace.has_written(tensor)):
        if not trace.try_interrupt(reason) and (known := trace.known_elements(tensor)) is not None:
            return known
        trace.interrupt(reason)
    if type(tensor.value) is Value:
        raise escaped_error()
    if trace is not None and trace.read_from_outside is not None:
        trace.read_from_outside.add(tensor)
    return on_host(tensor.refresh().value)


def device_for(operands: Iterable[Tensor]) -> Any:
    """The accelerator that an op runs on, or None. Operands on the host are brought to it."""
    if not state.has_devices:
        return None
    return device_among(operand.value for operand in operands) or state.device


def escaped_error() -> Exception:
    return TraceError(
        "This tensor has no value. Either it is a variable of a static program, which an Executor "
        "must fetch, or it was made while a function was traced, and was kept without being "
        "returned. Return it from the function, or use full_graph=False. The same happens to a "
        "tensor whose shape or dtype is changed in place under a tensor's if or while."
    )

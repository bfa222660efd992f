"""The private methods of Paddle's tensors that its model libraries call."""

from __future__ import annotations

import hashlib
import importlib
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.autodiff import tensor_state
from oarlock.base import dims, dtypes
from oarlock.base.state import state
from oarlock.core.tensor import Tensor as EngineTensor, read
from paddle._core.dtype import DTypeLike, VarType
from paddle._core.place import PlaceLike
from paddle.tensor._conversions import Conversions

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

_cleared: weakref.WeakSet[EngineTensor] = weakref.WeakSet()


class PrivateMethods(Conversions):
    __slots__ = ()

    def _is_initialized(self) -> bool:
        return self._impl not in _cleared or self._impl.own_storage().epoch > 0

    def _clear_data(self) -> None:
        """Let go of the memory, but keep the shape and history. Floats then read as NaN.

        Views, and what the backward pass has saved, keep their elements. A compiled function
        plans its own memory, so there this does nothing.
        """
        if state.trace is not None:
            return
        old = self._impl.refresh()
        blank = np.array(np.nan if old.dtype in dtypes.INEXACT else 0, old.dtype)
        repeated = np.broadcast_to(blank, [int(size) for size in old.shape])
        new = EngineTensor(repeated if old.device is None else old.device.bring(repeated))
        new.take_history(old)
        self._impl = new
        _cleared.add(new)

    _clear = _clear_dataptr = _clear_to_zero_allocation = _clear_data

    def _share_buffer_to(self: Any, other: Tensor) -> None:
        """Make `other`, which keeps its shape and dtype, a view of this tensor's memory."""
        if not other._is_initialized() and other.shape == [0]:
            other.data = self
            return
        flat = self.detach().flatten().view(other.dtype)
        if other.size > flat.size:
            raise ValueError(f"_share_buffer_to: {other._impl.type} exceeds {self._impl.type}.")
        other.data = flat[: other.size].reshape(other.shape)

    _unsafe_share_buffer_to = _share_buffer_to

    def _slice(self: Any, begin: int, end: int) -> Tensor:
        """A view of some rows, which gradients do not flow through."""
        if not 0 <= begin <= end <= self.shape[0]:
            raise IndexError(f"_slice: rows {begin} to {end} are not within {self._impl.type}.")
        return self.detach()[begin:end]

    def _numel(self) -> Any:
        return dims.product(self._impl.shape)

    def _grad_ivar(self: Any) -> Tensor | None:
        return self.grad

    def _md5sum(self) -> str:
        elements = read(self._impl, "a tensor's checksum is taken")
        return hashlib.md5(elements.tobytes(), usedforsecurity=False).hexdigest()

    def _to(
        self: Any,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        blocking: bool | None = None,
        copy_tensor: bool | None = None,
    ) -> Tensor:
        """`to`, in place. A leaf stays a leaf, with its hooks, and its gradient goes along."""
        old, grad = self._impl, self.grad if self.is_leaf else None
        # Not `self.to`, which libraries replace with a function that calls this one.
        with state.using(grad_enabled=False, amp=None):
            new = Conversions.to(self, device=device, dtype=dtype)
            if new is self:
                return self
            grad = None if grad is None else Conversions.to(grad, device=device, dtype=dtype)
        is_trained = tensor_state.requires_grad(old) and tensor_state.is_leaf(old)
        self._impl = new._impl
        if is_trained:
            self._impl.requires_grad, self._impl.node = True, old.node
            self.grad = grad
        return self

    @property
    def block(self) -> Any:
        """The main program's first block, which libraries hand to an initializer."""
        return importlib.import_module("paddle.static").default_main_program().global_block()

    @property
    def type(self) -> VarType:
        return VarType.DENSE_TENSOR

"""`saved_tensors_hooks`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from oarlock.base.state import state
from oarlock.core.tensor import Tensor as EngineTensor, current
from oarlock.core.writes import share
from paddle._core.handle import unwrap, wrap

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor


class saved_tensors_hooks:  # noqa: N801
    """In this `with` block, ops keep `pack_hook(tensor)` for the backward pass, not the tensor.

    That pass calls `unpack_hook` on it to get the tensor back. A compiled function chooses by
    itself what to keep, and calls neither.
    """

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook
        self._before: list[Any] = []

    def __enter__(self) -> None:
        self._before.append(state.pack)
        state.pack = self._pack

    def __exit__(self, *details: object) -> None:
        state.pack = self._before.pop()

    def _pack(self, tensor: EngineTensor) -> EngineTensor | Callable[[], EngineTensor]:
        if state.trace is not None:
            return tensor.twin()
        with state.using(pack=None, grad_enabled=False, amp=None):
            packed, kind = self.pack_hook(wrap(share(tensor.twin()))), tensor.type

        def unpack() -> EngineTensor:
            with state.using(pack=None, grad_enabled=False, amp=None):
                found = current(unwrap(self.unpack_hook(packed), "unpack_hook"))
            if found.type != kind:
                raise ValueError(f"unpack_hook must return {kind}, but returned {found.type}.")
            return found.twin()

        return unpack

"""Lets Ctrl-C stop a call before its first change to a tensor or after its last, not in between."""

# The module `signal` wraps this one in enums, which make a change of handler twenty times as slow.
import _signal  # type: ignore[import-not-found]
import threading
from types import FrameType
from typing import Any

from oarlock.base.state import state


class AllOrNothing:
    """From a `commit()` in the block to its end, a first Ctrl-C waits. A second does not."""

    __slots__ = ("_handler", "_is_waiting", "_outer")

    def __enter__(self) -> None:
        self._handler: Any = None
        self._is_waiting = False
        self._outer, state.all_or_nothing = state.all_or_nothing, self

    def __exit__(self, *details: object) -> None:
        state.all_or_nothing = self._outer
        if self._handler is not None:
            _signal.signal(_signal.SIGINT, self._handler)
            if self._is_waiting:
                self._handler(_signal.SIGINT, None)

    def commit(self) -> None:
        is_main = threading.get_ident() == threading.main_thread().ident
        if is_main and self._handler is None and callable(now := _signal.getsignal(_signal.SIGINT)):
            self._handler = now
            _signal.signal(_signal.SIGINT, self._note)

    def _note(self, number: int, frame: FrameType | None) -> None:
        self._is_waiting = not self._is_waiting
        if not self._is_waiting:
            self._handler(number, frame)


def commit() -> None:
    """Say that the call under way is about to change a tensor."""
    if state.all_or_nothing is not None:
        state.all_or_nothing.commit()

"""The user's lines, for what goes wrong or is reported long after they have run."""

import sys
from types import FrameType

from oarlock.base.errors import OarlockError
from oarlock.base.state import state

#: The packages whose lines are not the user's. An API on top of the engine adds itself.
LIBRARIES = {"oarlock", "contextlib"}
_MOST_SITES = 4


def user_site() -> str:
    """The innermost line on the stack that is the user's, or the one that is being replayed."""
    if state.site:
        return state.site
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in LIBRARIES:
        frame = frame.f_back
    return f'"{frame.f_code.co_filename}", line {frame.f_lineno}' if frame else "an unknown line"


class Sites:
    """The first few lines from which a function has called each op."""

    def __init__(self) -> None:
        self._by_op: dict[str, dict[str, None]] = {}

    def note(self, op: str) -> None:
        if len(known := self._by_op.setdefault(op, {})) < _MOST_SITES:
            known[user_site()] = None

    def explain(self, error: OarlockError) -> None:
        """Add to an error from compiled code the lines that may be behind it."""
        for op in error.op.split(" or ") if not hasattr(error, "__notes__") else ():
            if known := self._by_op.get(op.removesuffix("_grad")):
                more = ", or later" * (len(known) == _MOST_SITES)
                error.add_note(f"The op {op} was called at {' or '.join(known)}{more}.")

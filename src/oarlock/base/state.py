"""The modes of the current thread."""

import threading
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

_Result = TypeVar("_Result")


class ThreadState(threading.local):
    #: For all threads: whether any tensor can be on an accelerator. Until then, none is looked for.
    has_devices: ClassVar[bool] = False

    grad_enabled: bool = True
    #: The `trace.recorder.Recorder` that takes every op instead of NumPy, while tracing.
    trace: Any = None
    #: The `base.guards.SizeGuards` that settles comparisons of unknown sizes, while tracing.
    guards: Any = None
    #: The name of the public op being traced. Graph nodes carry it.
    origin: str = ""
    #: The user's line, while an op that was made earlier is replayed.
    site: str = ""
    #: In mixed precision, a hashable `amp(op's name, operands)` that gives the operands to use.
    amp: Any = None
    #: The accelerator of the op under way. What the op makes from no operands goes there too.
    device: Any = None
    #: The most threads that a kernel may run on, or 0 for all of the pool's.
    threads: int = 0
    #: If set, the tape saves `pack(tensor)`: a tensor, or a function that gives it back.
    pack: Any = None
    #: If set, it is called with each storage whose elements eager code is about to change.
    before_write: Any = None
    #: The `runtime.interrupts.AllOrNothing` of the compiled call under way, if it changes tensors.
    all_or_nothing: Any = None

    def using(self, **modes: Any) -> "_Using":
        """Set some modes for the length of a `with` block."""
        return _Using(modes)

    def call(self, function: Callable[[], _Result], **modes: Any) -> _Result:
        """`function()` under some modes. After Ctrl-C, every mode is as it was.

        Ctrl-C can cut short the end of a `using` block, so long work is enclosed in this.
        """
        own, kept = self.__dict__, {}
        before = _DEFAULTS | own
        for name in modes:
            kept[name] = before[name]
        try:
            own |= modes
            return function()
        except KeyboardInterrupt:
            own |= before
            raise
        finally:
            own |= kept


_DEFAULTS = {x: getattr(ThreadState, x) for x in ThreadState.__annotations__ if x != "has_devices"}


class _Using:
    """A class, as `contextlib.contextmanager` takes three times as long."""

    __slots__ = ("_modes",)

    def __init__(self, modes: dict[str, Any]) -> None:
        self._modes = modes

    def __enter__(self) -> None:
        modes = self._modes
        wanted, own = modes.copy(), state.__dict__
        for name in modes:
            modes[name] = getattr(state, name)
        # This is no call, so Ctrl-C cannot come between it and the block.
        own |= wanted

    def __exit__(self, *details: object) -> None:
        state.__dict__.update(self._modes)


state = ThreadState()

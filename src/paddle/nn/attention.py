"""Choosing among attention's back ends. Oarlock has one, which serves for each of them."""

import contextlib
import enum
from collections.abc import Iterator, Sequence


class SDPBackend(enum.IntEnum):
    """Paddle's ways to compute attention."""

    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2


@contextlib.contextmanager
def sdpa_kernel(
    backends: Sequence[SDPBackend] | SDPBackend, set_priority: bool = False
) -> Iterator[None]:
    """A `with` block for the given back ends. The choice changes no result."""
    chosen = backends if isinstance(backends, list | tuple) else [backends]
    if not all(isinstance(backend, SDPBackend) for backend in chosen):
        raise AssertionError(f"sdpa_kernel: an SDPBackend or a list is needed, not {backends!r}.")
    if not chosen:
        raise ValueError("sdpa_kernel: at least one back end is needed.")
    yield

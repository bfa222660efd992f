"""The guards with which tests choose one of Paddle's two kinds of program. Here there is one."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from paddle.static._builder import in_mode


def IrGuard() -> contextlib.AbstractContextManager[None]:  # noqa: N802
    """Static mode, inside a `with` block."""
    return in_mode(static=True)


OldIrGuard = IrGuard
DygraphPirGuard = DygraphOldIrGuard = contextlib.nullcontext


def test_with_pir_api(func: Callable[..., Any]) -> Callable[..., Any]:
    """Run a test once, and then go back to the mode that it started in."""

    @functools.wraps(func)
    def call(*args: Any, **kwargs: Any) -> Any:
        with in_mode(static=None):
            return func(*args, **kwargs)

    return call


test_with_pir_api.__test__ = False  # type: ignore[attr-defined]
test_with_old_ir_only = test_with_dygraph_pir = test_with_pir_api

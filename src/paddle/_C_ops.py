"""The legacy ops under the names of Paddle's kernels: `_C_ops.matmul(x, y, False, False)`."""

import typing as _typing

from paddle._legacy import calls as _calls


def __getattr__(name: str) -> _typing.Any:
    found = _calls.function_for(__name__, name, _calls.kernels(), _calls.kernel_function)
    return globals().setdefault(name, found)


def __dir__() -> list[str]:
    return sorted(_calls.kernels())

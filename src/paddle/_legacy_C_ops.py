"""The legacy ops under their types: `_legacy_C_ops.matmul_v2(x, y, "trans_y", True)`."""

import typing as _typing

from paddle._legacy import calls as _calls, table as _table


def __getattr__(name: str) -> _typing.Any:
    found = _calls.function_for(__name__, name, _table.op_types(), _calls.legacy_function)
    return globals().setdefault(name, found)


def __dir__() -> list[str]:
    return sorted(_table.op_types())

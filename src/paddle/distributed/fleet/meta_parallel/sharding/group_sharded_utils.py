"""The scaler of a sharded optimizer."""

from typing import Any


def GroupShardedScaler(scaler: Any) -> Any:  # noqa: N802
    """`scaler` itself. Given a sharded optimizer, it skips the same steps on all ranks."""
    return scaler

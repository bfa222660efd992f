"""The inputs of programs and of compiled functions."""

import operator
from collections.abc import Sequence
from typing import Any

from paddle._core.dtype import DTypeLike, to_engine
from paddle._tracing.input_spec import InputSpec
from paddle.static._builder import require_static
from paddle.static._program import default_main_program

__all__ = ["InputSpec", "data"]


def data(
    name: str, shape: Sequence[int | None], dtype: DTypeLike | None = None, lod_level: int = 0
) -> Any:
    """A variable that each run is fed under `name`. A size of None or -1 may differ by run."""
    require_static("data")
    if not isinstance(name, str):
        raise TypeError(f"data: the name must be a string, but is {type(name).__name__}.")
    if not isinstance(shape, list | tuple):
        raise TypeError(f"data: the shape must be a list or a tuple, but is {shape!r}.")
    sizes = [-1 if size is None else operator.index(size) for size in shape]
    if min(sizes, default=0) < -1:
        raise ValueError(f"data: a size must be None, -1 or more, but the shape is {shape}.")
    block = default_main_program().global_block()
    return block.declare(name, sizes, to_engine(dtype), is_data=True).handle()

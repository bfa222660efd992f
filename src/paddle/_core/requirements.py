"""Checks of arguments that functions above the op table share."""

from typing import Any

from paddle._core.handle import require_tensors


def require_rank(op: str, rank: int, *tensors: Any) -> None:
    require_tensors(op, *tensors)
    if any(tensor.ndim != rank for tensor in tensors):
        found = ", ".join(str(list(tensor.shape)) for tensor in tensors)
        raise ValueError(f"{op}: tensors of {rank} axes are needed, but got {found}.")


def refuse_options(op: str, **options: Any) -> None:
    """Raise for the first of some unbuilt options that is neither None nor False."""
    for name, given in options.items():
        if given is not None and given is not False:
            raise NotImplementedError(f"{op}: {name} is not supported.")

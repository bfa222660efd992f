"""Reading what `Model.save` wrote into a network and an optimizer."""

from __future__ import annotations

import os
import warnings
from typing import Any

import numpy as np

from paddle._formats.checkpoints import NAMES
from paddle._formats.faults import named
from paddle._saving import load
from paddle.nn import Layer


class _NoCheckpointError(FileNotFoundError, AssertionError):
    """Paddle raises the second."""


def prefix_of(path: str | os.PathLike[str]) -> str:
    stem, suffix = os.path.splitext(path)
    return stem if suffix in (".pdparams", ".pdopt", ".pdmodel") else os.fspath(path)


def restore(prefix: str, network: Layer, optimizer: Any, skip_mismatch: bool) -> None:
    """Nothing changes unless the names and shapes in the files fit."""
    if not os.path.isfile(file := f"{prefix}.pdparams"):
        raise _NoCheckpointError(f"Model.load: there is no file {named(file)}.")
    saved, own = load(file, keep_name_table=True), network.state_dict()
    problems = {key: x for key, tensor in own.items() if (x := _problem(key, saved, tensor))}
    if problems and not skip_mismatch:
        raise ValueError(f"Model.load: {next(iter(problems.values()))}")
    for key, problem in problems.items():
        warnings.warn(f"Skip loading for {key}. {problem}", stacklevel=4)
    state = None
    if optimizer is not None and os.path.isfile(f"{prefix}.pdopt"):
        if problems:
            warnings.warn("The optimizer's state is for other weights, and is left.", stacklevel=4)
        else:
            names = {old: own[key].name for key, old in saved.get(NAMES, {}).items() if key in own}
            state = _renamed(load(f"{prefix}.pdopt"), names)
    if state is not None:
        optimizer.set_state_dict(state)
    network.set_state_dict({key: own[key] if key in problems else saved[key] for key in own})


def _problem(key: str, saved: dict[str, Any], tensor: Any) -> str | None:
    if key not in saved:
        return f"{key} is not in the file."
    if (shape := list(np.shape(saved[key]))) != list(tensor.shape):
        return f"{key} has the shape {shape} in the file, but {list(tensor.shape)} is needed."
    return None


def _renamed(state: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    """An optimizer's keys begin with parameters' names, which count the layers of a process."""

    def renamed(key: str) -> str:
        ends = (end for end in range(len(key), 0, -1) if key[end : end + 1] in ("", "_"))
        end = next((end for end in ends if key[:end] in names), None)
        return key if end is None else names[key[:end]] + key[end:]

    return {
        renamed(key): _renamed(value, names) if key == "master_weights" else value
        for key, value in state.items()
        if key != NAMES
    }

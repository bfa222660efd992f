"""Saving a program for inference."""

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.autodiff.tensor_state import set_requires_grad
from oarlock.base import dtypes
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import copy
from oarlock.runtime.device_arrays import on_host
from paddle._core.place import making_on
from paddle._core.trees import as_list
from paddle._export.capture import Port, WeightName, capture
from paddle._export.pir_writer import SavedModel, saved_model
from paddle._formats.files import replacing
from paddle._formats.model_files import PathLike, save_pair
from paddle.static._prepared import Prepared
from paddle.static._program import Program, checked_program, default_main_program
from paddle.static._scope import global_scope, value_in
from paddle.static._variables import Declaration, declaration_of
from paddle.static.executor import CompiledProgram

#: These steer Paddle's own pruning and serializing. The files are the same with any value.
_WITHOUT_EFFECT = {"clip_extra", "legacy_format", "readable", "skip_prune_program", "trainable"}


def _declared(program: Program, given: Any, name: str) -> list[Declaration]:
    variables = as_list(given)
    if any(declaration_of(variable) is None for variable in variables):
        raise ValueError(f"{name} must be a variable or a list of variables.")
    return [program.own(variable) for variable in variables]


def normalize_program(program: Program, feed_vars: Any, fetch_vars: Any, **kwargs: Any) -> Program:
    """A clone for testing, with only the ops that lead from `feed_vars` to `fetch_vars`."""
    pruned = checked_program(program).clone(for_test=True)
    fed = {declared.key for declared in _declared(pruned, feed_vars, "feed_vars")}
    wanted, kept = {x.key for x in _declared(pruned, fetch_vars, "fetch_vars")} - fed, []
    for op in reversed(pruned.global_block().ops):
        if op.defines & wanted:
            kept.append(op)
            wanted.update(set(op.reads) - fed)
    if not kwargs.get("skip_prune_program"):
        pruned.global_block().ops = kept[::-1]
    return pruned


def _value_of(declared: Declaration, is_needed: bool) -> Tensor:
    if declared.is_data or not declared.persistable:
        raise ValueError(f"The fetches need {declared.name!r}, which is not among feed_vars.")
    if (found := value_in(global_scope(), declared.name)) is not None:
        return Tensor(on_host(found.impl.refresh().value))
    if is_needed:
        raise RuntimeError(
            f"The variable {declared.name!r} has no value. Run the startup program first."
        )
    return Tensor(np.broadcast_to(np.zeros((), declared.dtype), declared.shape))


def _saved(feed_vars: Any, fetch_vars: Any, options: Any, needs_values: bool = True) -> SavedModel:
    if unknown := sorted(options.keys() - _WITHOUT_EFFECT - {"program"}):
        raise ValueError(f"There is no option {unknown[0]!r} for saving a program.")
    given = options.get("program") or default_main_program()
    given = given._program if isinstance(given, CompiledProgram) else given
    program = normalize_program(given, feed_vars, fetch_vars)
    feeds = _declared(program, feed_vars, "feed_vars")
    fetches = [declared.key for declared in _declared(program, fetch_vars, "fetch_vars")]
    if not fetches or len({x.name for x in feeds}) < len(feeds):
        raise ValueError("fetch_vars must not be empty, and feed_vars must not repeat a name.")
    prepared = Prepared(program, [x.name for x in feeds], fetches, prunes=False)
    needed = sorted(set(prepared.inputs) - set(feeds), key=lambda declared: declared.key)
    weights = {declared: _value_of(declared, needs_values) for declared in needed}

    def function(inputs: list[Tensor]) -> tuple[Sequence[Tensor], dict[Tensor, Tensor]]:
        known = weights | dict(zip(feeds, inputs, strict=True))
        values = [copy(known[declared]) for declared in prepared.inputs]
        for declared, value in zip(prepared.inputs, values, strict=True):
            if declared.key in prepared._watched and declared.dtype in dtypes.INEXACT:
                set_requires_grad(value, True)
        results, _ = prepared._run(values)
        stored = zip(prepared.stored, results[len(fetches) :], strict=True)
        return results[: len(fetches)], {weights[x]: new for x, new in stored if x in weights}

    names = {
        tensor: WeightName(x.name, x.parameter is not None and x.tensor.requires_grad)
        for x, tensor in weights.items()
    }
    ports = [Port(x.name, x.shape, x.dtype, True) for x in feeds]
    with making_on(None):
        return saved_model(capture(function, ports, names))


def save_inference_model(
    path_prefix: PathLike, feed_vars: Any, fetch_vars: Any, executor: Any, **kwargs: Any
) -> None:
    """Write what leads from `feed_vars` to `fetch_vars` to `path_prefix.json` and `.pdiparams`.

    `program` defaults to the main one. The weights come from the global scope.
    """
    if not isinstance(path_prefix, str | os.PathLike) or not os.path.basename(path_prefix):
        raise ValueError(f"The path must end with a name for the files, but is {path_prefix!r}.")
    if kwargs.pop("separate_parameters", False):
        raise NotImplementedError("save_inference_model: separate_parameters is not supported.")
    made = _saved(feed_vars, fetch_vars, kwargs)
    save_pair(Path(path_prefix), made.program, made.write_weights if made.weights else None)


def serialize_program(feed_vars: Any, fetch_vars: Any, **kwargs: Any) -> bytes:
    """What `save_inference_model` would write to the .json file."""
    return _saved(feed_vars, fetch_vars, kwargs, needs_values=False).program


def serialize_persistables(feed_vars: Any, fetch_vars: Any, executor: Any, **kwargs: Any) -> bytes:
    """What `save_inference_model` would write to the .pdiparams file."""
    file = io.BytesIO()
    _saved(feed_vars, fetch_vars, kwargs).write_weights(file)
    return file.getvalue()


def save_to_file(path: PathLike, content: bytes) -> None:
    """Replace a file with `content`. A failure leaves the old one whole."""
    if not isinstance(content, bytes):
        raise ValueError(f"save_to_file: bytes are needed, but got {type(content).__name__}.")
    with replacing(path) as file:
        file.write(content)

"""`paddle.save` and `paddle.load`."""

from __future__ import annotations

import contextlib
import importlib
import os
import pathlib
import re
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from oarlock.base.state import state
from oarlock.core.tensor import read
from paddle._core.dtype import as_numpy
from paddle._core.handle import Handle
from paddle._formats import checkpoints, files, records, safetensors, variables
from paddle._formats.faults import MissingFileError, named
from paddle._formats.pickles import read_safely
from paddle._models.program import SavedProgram
from paddle.framework.random import GeneratorState
from paddle.nn import Layer
from paddle.static import Program, serialize_program
from paddle.static._loading import files_at, program_in
from paddle.static._operations import Role
from paddle.static._scope import ScopeTensor
from paddle.tensor.creation import to_tensor

__all__ = ["load", "save"]

Path = str | os.PathLike[str]

_METADATA = "paddle.distributed.flex_checkpoint.dcp.metadata"
#: A JSON object, or a protobuf message whose first block has a length and then a number.
_PROGRAM_START = re.compile(rb'\s*\{\s*"(base_code|program)"|\n[\x80-\xff]*[^\x80-\xff]\x08')


def _switches(function: str, configs: Mapping[str, Any], *known: str) -> list[Any]:
    if unknown := sorted(configs.keys() - known):
        raise ValueError(f"{function}: there is no option {unknown[0]!r}, only {', '.join(known)}.")
    return [configs.get(name) for name in known]


def _is_tensor(item: Any) -> bool:
    return isinstance(item, Handle | ScopeTensor)


def _elements(tensor: Any) -> Array:
    impl = tensor.impl if isinstance(tensor, ScopeTensor) else tensor._impl
    return np.asarray(read(impl, "a tensor is saved"), order="C")


def _described(item: Any) -> tuple[str, Array] | None:
    if isinstance(item, Layer):
        raise ValueError("save: a Layer cannot be saved. Save its state_dict().")
    if isinstance(item, Program):
        raise NotImplementedError("save: a Program needs a file of its own.")
    return (getattr(item, "name", ""), as_numpy(_elements(item))) if _is_tensor(item) else None


def _as_text(program: Program) -> bytes:
    """The program as for inference, with every result that nothing uses as an output."""
    ops, variables = program.global_block().ops, program.declarations
    used = {key for op in ops for key in op.reads}
    ends = [variables[key] for op in ops for key in sorted(op.defines - used)]
    fetches = [declared.handle() for declared in ends if not declared.persistable]
    if not fetches or any(op.role is Role.OPTIMIZE for op in ops):
        raise NotImplementedError(
            "save: a Program that fills or updates parameters cannot be saved. Save its "
            "state_dict(), or a clone(for_test=True) of the main program."
        )
    feeds = [declared.handle() for declared in variables.values() if declared.is_data]
    return serialize_program(feeds, fetches, program=program)


def _as_safetensors(item: Any) -> bytes:
    if not isinstance(item, Mapping):
        raise ValueError(f"save: safetensors holds a dict, but got {type(item).__name__}.")
    for key, part in item.items():
        if not (isinstance(key, str) and (_is_tensor(part) or isinstance(part, np.ndarray))):
            raise ValueError(f"save: safetensors holds only tensors by name, which {key!r} is not.")
    arrays = {key: _elements(x) if _is_tensor(x) else x for key, x in item.items()}
    return safetensors.packed(
        {
            key: x.view(dtypes.bfloat16) if x.dtype == dtypes.uint16 else x
            for key, x in arrays.items()
        }
    )


def save(obj: Any, path: Path | BinaryIO, protocol: int = 4, **configs: Any) -> None:
    """Write a tensor, a state dict, containers of them, or a Program, to a path or a binary file.

    Missing folders are made. If writing fails, any old file stays as it was. With
    `safetensors=True`, a dict of tensors is written in that format, and with
    `use_binary_format=True`, one tensor as in a saved model's weights.
    """
    known = "safetensors", "pickle_protocol", "use_binary_format"
    is_safetensors, older_name, is_binary = _switches("save", configs, *known)
    protocol = checkpoints.checked_protocol(older_name or protocol)
    if is_binary and not _is_tensor(obj):
        found = type(obj).__name__
        raise NotImplementedError(f"save: the binary format holds one tensor, but got {found}.")
    opened: contextlib.AbstractContextManager[BinaryIO]
    if isinstance(path, str | os.PathLike) and os.path.basename(path):
        opened = files.replacing(path)
    elif hasattr(path, "write"):
        opened = contextlib.nullcontext(path)  # type: ignore[arg-type]
    else:
        raise ValueError(f"save: a file's path or a binary file is needed, but got {path!r}.")
    with opened as file:
        if is_binary:
            records.write_records([_elements(obj)], file)
        elif isinstance(obj, Program):
            file.write(_as_text(obj))
        elif is_safetensors:
            file.write(_as_safetensors(obj))
        else:
            checkpoints.write_checkpoint(obj, file, protocol, _is_tensor, _described)


def _tensor(array: Array, name: str | None) -> Any:
    with state.using(trace=None, guards=None):
        tensor = to_tensor(array)
    if name:
        tensor.name = name
    return tensor


def load(path: Path | BinaryIO, **configs: Any) -> Any:
    """What `save` wrote, here or in Paddle. Tensors go to the default device.

    No code from the file is run. If it holds objects other than arrays and plain containers, this
    raises, unless `trusted=True`. `return_numpy=True` gives arrays in the place of tensors,
    `keep_name_table=True` keeps a state dict's table of names, and `safetensors=True` reads that
    format, as a path that ends with ".safetensors" does.

    The prefix or the folder of a saved model gives its weights, as arrays by name, and its
    program's file gives a `Program`.
    """
    known = "return_numpy", "keep_name_table", "safetensors", "trusted"
    as_arrays, keeps_names, is_safetensors, is_trusted, *filenames = _switches(
        "load", configs, *known, "model_filename", "params_filename"
    )
    opened: contextlib.AbstractContextManager[BinaryIO]
    if isinstance(path, str | os.PathLike):
        if not os.path.exists(path) or os.path.isdir(path):
            return {key: as_numpy(x) for key, x in _weights_at(path, *filenames).items()}
        if is_safetensors is None:
            is_safetensors = os.fspath(path).endswith(".safetensors")
        opened, name = open(path, "rb"), named(path)  # noqa: SIM115
    elif hasattr(path, "read"):
        opened, name = contextlib.nullcontext(path), "the file"
    else:
        raise ValueError(f"load: a file's path or a binary file is needed, but got {path!r}.")

    def make(array: Array, name: str | None) -> Any:
        return as_numpy(array) if as_arrays else _tensor(array, name)

    with opened as file:
        start = checkpoints.start_of(file)
        if is_safetensors:
            with checkpoints.blaming(file, name, is_safetensors=True):
                return {key: make(x, key) for key, x in safetensors.unpacked(file.read()).items()}
        if start.startswith(variables.RECORD_START):
            return make(_next_record(file, name, is_alone=file is not path), None)
        if _PROGRAM_START.match(start):
            return program_in(file.read(), name)
        if _METADATA.encode() in start and not is_trusted:
            # The index of a distributed checkpoint, whose classes stand above this module.
            kinds = importlib.import_module(_METADATA)
            with checkpoints.blaming(file, name):
                return read_safely(
                    file, kinds.Metadata, kinds.LocalTensorMetadata, kinds.LocalTensorIndex
                )
        return checkpoints.read_checkpoint(
            file,
            name,
            make,
            [GeneratorState],
            keeps_names=bool(keeps_names),
            is_trusted=bool(is_trusted),
            admits_dataclass=True,
        )


def _next_record(file: BinaryIO, name: str, is_alone: bool) -> Array:
    with checkpoints.blaming(file, name):
        array = next(records.read_records(file))
    if is_alone and file.read(1):
        raise ValueError(
            f"load: {name} holds more than one tensor, and no names. If they are the weights of a "
            "saved model, give its path without the suffix."
        )
    return array


def _weights_at(path: Path, *filenames: Any) -> dict[str, Array]:
    """Those of a saved model, or of a folder that has a file for each."""
    try:
        found = files_at(path, *filenames)
    except MissingFileError:
        if os.path.isdir(path) and not any(filenames):
            return variables.read_folder(pathlib.Path(path))
        raise MissingFileError(f"load: there is no file or saved model {named(path)}.") from None
    weights = SavedProgram.at(found.program).weights_at(found.weights)
    # Paddle 2 notes here what the layer's state dict calls each weight.
    if not (notes := pathlib.Path(f"{found.weights}.info")).is_file():
        return weights
    with notes.open("rb") as file:
        noted = checkpoints.read_checkpoint(file, named(notes), lambda array, name: array)
        # Notes that are left from an older model say nothing of this one.
        with contextlib.suppress(LookupError, TypeError):
            return {noted[name]["structured_name"]: x for name, x in weights.items()}
    return weights

"""The files of a checkpoint. It exists once its `.metadata` does, which names its data files."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
import pickle
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from paddle._formats import files
from paddle._formats.checkpoints import read_checkpoint
from paddle._formats.faults import MissingFileError, named
from paddle._saving import save
from paddle.distributed.flex_checkpoint.dcp.metadata import (
    LocalTensorIndex,
    LocalTensorMetadata as Part,
    Metadata,
)
from paddle.framework.random import GeneratorState

DATA_NAME = re.compile(r"([0-9]+)_([0-9]+)\.(?:distcp|safetensors)")
_METADATA = re.compile(r"([0-9]+)\.metadata")


def _matches(folder: Path, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    return list(filter(None, map(pattern.fullmatch, os.listdir(folder) if folder.is_dir() else ())))


def newest(folder: Path) -> int | None:
    return max((int(match[1]) for match in _matches(folder, _METADATA)), default=None)


def data_files(folder: Path, number: int) -> set[str]:
    return {match[0] for match in _matches(folder, DATA_NAME) if int(match[2]) == number}


def unused_names(folder: Path, number: int, count: int, suffix: str) -> list[str]:
    """Files are numbered by rank, but around those that are there, which are never written over."""
    taken, names = data_files(folder, number), (f"{n}_{number}{suffix}" for n in itertools.count())
    return list(itertools.islice((name for name in names if name not in taken), count))


def index_of(key: str, part: Part) -> LocalTensorIndex:
    run = part.flattened_range
    return LocalTensorIndex(key, part.global_offset, run is not None, run, None, part.local_shape)


class _Summing:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self.checksum = file, 0

    def write(self, data: bytes) -> int:
        self.checksum = zlib.crc32(data, self.checksum)
        return self._file.write(data)


def write_data(path: Path, tensors: Mapping[str, Any]) -> int:
    """Returns the file's checksum, once it is on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with files.writing(path, path) as file:
        summing: Any = _Summing(file)
        save(dict(tensors), summing, safetensors=path.suffix == ".safetensors")
    return summing.checksum


def commit(folder: Path, number: int, metadata: Metadata) -> None:
    """One rename puts the new checkpoint in the place of any old one, whose files then go."""
    for name in metadata.checksums:
        if not (folder / name).is_file():
            raise MissingFileError(
                f"save_state_dict: another rank has written {named(folder / name)}, but the "
                "coordinator does not see it. All ranks must share the folder."
            )
    _settle(folder)
    with files.replacing(folder / f"{number}.metadata") as file:
        pickle.dump(metadata, file, 4)
    _settle(folder)
    for name in data_files(folder, number) - metadata.checksums.keys():
        (folder / name).unlink(missing_ok=True)


def _settle(folder: Path) -> None:
    """Have the folder's names on disk, where the system can do that."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def unpickled(file: BinaryIO, name: str) -> Any:
    return read_checkpoint(file, name, lambda array, _: array, [GeneratorState])


def pickled(key: str, value: Any) -> bytes:
    """An entry that is no tensor, which must be one that can be loaded."""
    try:
        # In a list, a dict is not taken for a state dict.
        unpickled(io.BytesIO(data := pickle.dumps([value], 4)), key)
    except Exception as error:
        raise TypeError(
            f"save_state_dict: {key} cannot be saved. Beside dicts of tensors, a state dict can "
            f"hold numbers, text, arrays, and containers of those, but this is {value!r:.60}."
        ) from error
    return data

"""The files of a checkpoint. It exists once its `.metadata` does, which names its data files."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
import pickle
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from oarlock.base.dtypes import Array
from paddle._core.dtype import as_numpy, to_engine
from paddle._formats import files, safetensors
from paddle._formats.checkpoints import read_checkpoint
from paddle._formats.faults import FormatError, MissingFileError, expect, named
from paddle._formats.pickles import read_safely
from paddle._saving import save
from paddle.distributed.flex_checkpoint.dcp import _boxes
from paddle.distributed.flex_checkpoint.dcp.metadata import (
    LocalTensorIndex,
    LocalTensorMetadata as Part,
    Metadata,
)
from paddle.framework.random import GeneratorState

_DATA = re.compile(r"([0-9]+)_([0-9]+)\.(?:distcp|safetensors)")
_METADATA = re.compile(r"([0-9]+)\.metadata")


def _matches(folder: Path, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    return list(filter(None, map(pattern.fullmatch, os.listdir(folder) if folder.is_dir() else ())))


def newest(folder: Path) -> int | None:
    return max((int(match[1]) for match in _matches(folder, _METADATA)), default=None)


def data_files(folder: Path, number: int) -> set[str]:
    return {match[0] for match in _matches(folder, _DATA) if int(match[2]) == number}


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


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise MissingFileError(f"load_state_dict: the file {name} is missing.") from None
    except OSError:
        raise
    except Exception as error:  # A damaged pickle can raise almost anything.
        # There is no option to trust a file here.
        cause = str(error).removeprefix(f"load: {name} ").partition(" If you trust")[0]
        cause = f"{cause} is missing" if type(error) is KeyError else cause.rstrip(".")
        message = f"load_state_dict: {name} is damaged or is no checkpoint: {cause}."
        raise FormatError(message) from error


def _unpickled(file: BinaryIO, name: str) -> Any:
    return read_checkpoint(file, name, lambda array, _: array, [GeneratorState])


def pickled(key: str, value: Any) -> bytes:
    """An entry that is no tensor, which must be one that can be loaded."""
    try:
        # In a list, a dict is not taken for a state dict.
        _unpickled(io.BytesIO(data := pickle.dumps([value], 4)), key)
    except Exception as error:
        raise TypeError(
            f"save_state_dict: {key} cannot be saved. Beside dicts of tensors, a state dict can "
            f"hold numbers, text, arrays, and containers of those, but this is {value!r:.60}."
        ) from error
    return data


class Checkpoint:
    """One that is being read. Its metadata has been checked."""

    def __init__(self, folder: Path, number: int | None) -> None:
        if number is None and (number := newest(folder)) is None:
            raise MissingFileError(
                f"load_state_dict: there is no whole checkpoint in {named(folder)}, as it has no "
                ".metadata file."
            )
        self.folder, path = folder, folder / f"{number}.metadata"
        self.name = named(path)
        #: For each tensor, the file of each of its parts.
        self.tensors: dict[str, dict[Part, str]] = {}
        with _blaming(self.name), path.open("rb") as file:
            found = vars(read_safely(file, Metadata, Part, LocalTensorIndex))
            self._list(found["state_dict_metadata"], found["storage_metadata"])
            self._checksums = expect(found.get("checksums", {}), dict)
            self.values = {
                expect(key, str): _unpickled(io.BytesIO(data), self.name)[0]
                for key, data in found.get("plain_values", {}).items()
            }

    def _list(self, tensors: Any, storage: Any) -> None:
        homes: dict[Any, str] = {}
        for index, name in storage.items():
            if not _DATA.fullmatch(name):
                raise ValueError(f"{name!r} is not the name of a .distcp or .safetensors file")
            homes.setdefault((index.tensor_key, tuple(index.global_offset), _run(index)), name)
        for key, listed in tensors.items():
            parts = self.tensors[expect(key, str)] = {}
            for x in listed:
                offset, run = tuple(x.global_offset), _run(x)
                shapes = tuple(x.local_shape), expect(x.dtype, str), tuple(x.global_shape)
                _boxes.require_within(key, part := Part(offset, *shapes, run is not None, run))
                parts[part] = homes[key, offset, run]
            if fault := _boxes.fault_of(tuple(parts)):
                raise ValueError(f"the parts of {key} {fault}")

    def whole(self, key: str) -> Part:
        """A part that has all of a tensor."""
        some = next(iter(self.tensors[key]))
        shape = some.global_shape
        return Part((0,) * len(shape), shape, some.dtype, shape)

    @contextlib.contextmanager
    def reading(self, name: str) -> Iterator[Any]:
        """The arrays of a data file, by key. The file is blamed for what the block raises."""
        path = self.folder / name
        with _blaming(named(path)), path.open("rb") as file:
            if name in self._checksums:
                checksum = 0
                while piece := file.read(1 << 20):
                    checksum = zlib.crc32(piece, checksum)
                if checksum != self._checksums[name]:
                    raise ValueError("its checksum is not that which was saved")
                file.seek(0)
            if path.suffix == ".safetensors":
                yield {key: as_numpy(x) for key, x in safetensors.unpacked(file.read()).items()}
            else:
                yield _unpickled(file, named(path))


def read_parts(checkpoint: Checkpoint, wanted: Mapping[str, Part]) -> dict[str, Array]:
    """The elements of each part. Only the files that have some are read, one at a time."""
    sources = defaultdict[str, list[tuple[str, Part]]](list)
    for key, part in wanted.items():
        for stored, name in checkpoint.tensors[key].items():
            if _boxes.overlap(stored, part):
                sources[name].append((key, stored))
    found = {key: np.empty(_boxes.held_shape(x), to_engine(x.dtype)) for key, x in wanted.items()}
    for name, parts in sources.items():
        with checkpoint.reading(name) as arrays:
            for key, stored in parts:
                array, dtype = arrays[key], to_engine(stored.dtype)
                kind = _boxes.held_shape(stored), as_numpy(np.empty(0, dtype)).dtype
                if (array.shape, array.dtype) != kind:
                    raise ValueError(f"{key} has not the shape and dtype that the metadata gives")
                _boxes.copy_overlap(array.view(dtype), stored, found[key], wanted[key])
            arrays.clear()
    return found


def _run(item: Any) -> Any:
    return tuple(item.flattened_range) if item.is_flattened else None

"""Reading a checkpoint: its metadata, checked, and the parts of tensors that are asked for."""

from __future__ import annotations

import contextlib
import io
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from paddle._core.dtype import as_numpy, to_engine
from paddle._formats import safetensors
from paddle._formats.faults import FormatError, MissingFileError, expect, named
from paddle._formats.pickles import read_safely
from paddle.distributed.flex_checkpoint.dcp import _boxes
from paddle.distributed.flex_checkpoint.dcp._files import DATA_NAME, newest, unpickled
from paddle.distributed.flex_checkpoint.dcp.metadata import (
    LocalTensorIndex,
    LocalTensorMetadata as Part,
    Metadata,
)


@contextlib.contextmanager
def blaming(name: str) -> Iterator[None]:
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
        with blaming(self.name), path.open("rb") as file:
            found = vars(read_safely(file, Metadata, Part, LocalTensorIndex))
            self._list(found["state_dict_metadata"], found["storage_metadata"])
            self._checksums = expect(found.get("checksums", {}), dict)
            self.values = {
                expect(key, str): unpickled(io.BytesIO(data), self.name)[0]
                for key, data in found.get("plain_values", {}).items()
            }

    def _list(self, tensors: Any, storage: Any) -> None:
        homes: dict[Any, str] = {}
        for index, name in storage.items():
            if not DATA_NAME.fullmatch(name):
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
        some = next(iter(self.tensors[key]))
        return _boxes.whole_of(some.global_shape, some.dtype)

    @contextlib.contextmanager
    def reading(self, name: str) -> Iterator[Any]:
        """The arrays of a data file, by key. The file is blamed for what the block raises."""
        path = self.folder / name
        with blaming(named(path)), path.open("rb") as file:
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
                yield unpickled(file, named(path))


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


def refuse_missing(keys: list[str], name: str, remark: str = "") -> None:
    if keys:
        more = f" and {len(keys) - 5} more" if len(keys) > 5 else ""
        raise KeyError(f"load_state_dict: {name} lacks {', '.join(keys[:5])}{more}{remark}.")


def _run(item: Any) -> Any:
    return tuple(item.flattened_range) if item.is_flattened else None


def require_fit(key: str, whole: Part, part: Part, where: str) -> None:
    are_floats = {to_engine(whole.dtype), to_engine(part.dtype)} <= dtypes.FLOATS
    if whole.global_shape != part.global_shape or not (whole.dtype == part.dtype or are_floats):
        saved, needed = (f"{x.dtype}{list(x.global_shape)}" for x in (whole, part))
        raise ValueError(
            f"load_state_dict: {key} is {saved} {where}, but the state dict needs {needed}."
        )

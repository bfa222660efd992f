"""A folder of `.safetensors` files, as Hugging Face's models have it."""

from __future__ import annotations

import importlib
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.base.dtypes import Array
from paddle._formats.faults import FormatError, MissingFileError, named
from paddle._formats.safetensors import _DTYPES
from paddle.distributed.flex_checkpoint.dcp import _views
from paddle.distributed.flex_checkpoint.dcp._boxes import whole_of
from paddle.distributed.flex_checkpoint.dcp._reading import blaming

_INDEX = "model.safetensors.index.json"


class Folder:
    """Only the headers are read. A tensor is mapped for as long as its array lives."""

    def __init__(self, folder: Path) -> None:
        self.name, self.values = named(folder), dict[str, Any]()
        #: The file, the offset in that, and the header's entry.
        self._places: dict[str, tuple[Path, int, Any]] = {}
        self._faults: dict[str, str] = {}
        homes: dict[str, Path] = {}
        if (folder / _INDEX).exists():
            with blaming(named(folder / _INDEX)):
                listed = json.loads((folder / _INDEX).read_bytes())["weight_map"]
                homes = {key: folder / name for key, name in listed.items()}
        # A name that begins with a dot is that of a note, which macOS puts beside a copied file.
        paths = sorted({*homes.values(), *folder.glob("[!.]*.safetensors")})
        if not paths:
            raise MissingFileError(
                f"load_state_dict: there is no .safetensors file in {self.name}."
            )
        for path in paths:
            if path.parent != folder:
                raise FormatError(f"load_state_dict: {named(folder / _INDEX)} names {named(path)}.")
            for key, place in _header(path).items():
                if homes.get(key, path) == path:
                    self._note(key, place)
        self.views = {key: self._view(key) for key in self._places}

    def _note(self, key: str, place: tuple[Path, int, Any]) -> None:
        if key in self._places:
            self._faults[key] = f"is in both {named(self._places[key][0])} and {named(place[0])}"
        elif (kind := place[2]["dtype"]) not in _DTYPES:
            self._faults[key] = f"in {named(place[0])} is {kind}, which tensors cannot hold"
        self._places[key] = place

    def _view(self, key: str) -> _views.View:
        entry = self._places[key][2]
        shape, dtype = tuple(entry["shape"]), _DTYPES.get(entry["dtype"], _DTYPES["U8"])
        return _views.stored(key, [whole_of(shape, dtype.name)], self._array)

    def prepare(self, keys: set[str]) -> None:
        """A fault of a tensor matters only if that is asked for."""
        if faulty := keys & self._faults.keys():
            raise FormatError(f"load_state_dict: {min(faulty)} {self._faults[min(faulty)]}.")

    def _array(self, key: str) -> Array:
        path, offset, entry = self._places[key]
        shape, dtype = entry["shape"], _DTYPES[entry["dtype"]]
        if not (count := math.prod(shape)):
            return np.empty(shape, dtype)
        return np.asarray(np.memmap(path, dtype, "r", offset, count)).reshape(shape)


def _header(path: Path) -> dict[str, tuple[Path, int, Any]]:
    # The library checks the header. It is not used to read, as it keeps all of a file mapped, so
    # that every page that is read would count as the process's memory until the end.
    check = importlib.import_module("safetensors").safe_open
    with blaming(named(path)), path.open("rb") as file, check(path, "numpy"):
        entries = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        entries.pop("__metadata__", None)
        return {key: (path, file.tell() + x["data_offsets"][0], x) for key, x in entries.items()}

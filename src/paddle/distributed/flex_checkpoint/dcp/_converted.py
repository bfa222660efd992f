"""Loading through views: with an `aoa_config`, or from a folder of `.safetensors` files."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from oarlock.base.dtypes import Array
from oarlock.base.state import state
from oarlock.core.tensor import Tensor as EngineTensor
from oarlock.core.writes import write
from paddle.distributed.flex_checkpoint.dcp import _views
from paddle.distributed.flex_checkpoint.dcp._conversion import Conversion
from paddle.distributed.flex_checkpoint.dcp._entries import entries_of, part_of
from paddle.distributed.flex_checkpoint.dcp._files import newest
from paddle.distributed.flex_checkpoint.dcp._reading import (
    Checkpoint,
    read_parts,
    refuse_missing,
    require_fit,
)
from paddle.distributed.flex_checkpoint.dcp._safetensors import Folder
from paddle.distributed.flex_checkpoint.dcp._statements import statements_of
from paddle.optimizer._parts import OptimizerDict
from paddle.tensor.creation import to_tensor


class _Saved:
    """A checkpoint as views. A data file can only be read whole, so `prepare` reads ahead."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint, self.name, self.values = checkpoint, checkpoint.name, checkpoint.values
        self.arrays: dict[str, Array] = {}
        read = self.arrays.__getitem__
        self.views = {key: _views.stored(key, x, read) for key, x in checkpoint.tensors.items()}

    def prepare(self, keys: set[str]) -> None:
        self.arrays |= read_parts(self._checkpoint, {key: self.views[key].whole() for key in keys})


def source_at(folder: Path, number: int | None, safetensors: bool) -> Folder | _Saved:
    if safetensors and number is None and newest(folder) is None:
        return Folder(folder)
    return _Saved(Checkpoint(folder, number))


def merged(source: Folder | _Saved, config: Any, start: str, place: str | None) -> dict[str, Any]:
    """The entries with keys under `start`, with each tensor whole."""
    views = Conversion(statements_of(config), source.views, {}).results()
    views = {key: x for key, x in views.items() if f"{key}.".startswith(start)}
    found = {key: x for key, x in source.values.items() if f"{key}.".startswith(start)}
    found = {key: x for key, x in found.items() if not (isinstance(x, dict) and not x)}
    last_users = {origin: key for key, view in views.items() for origin in view.origins}
    source.prepare(set(last_users))
    for key, view in views.items():
        found[key] = to_tensor(view.copy_of(view.whole()), place=place)
        for origin in view.origins:
            if isinstance(source, _Saved) and last_users[origin] == key:
                del source.arrays[origin]
    return found


class ConvertedLoading:
    """Making one checks everything. `finish` then reads and writes one tensor at a time."""

    def __init__(self, state_dict: Any, source: Folder | _Saved, config: Any) -> None:
        entries, self._source = entries_of("load_state_dict", state_dict), source
        if any(isinstance(entry.item, OptimizerDict) for entry in entries):
            raise ValueError(
                "load_state_dict: with aoa_config or safetensors, an optimizer must be given by "
                "its sharded_state_dict, not its state_dict."
            )
        self._targets = {x.key: part_of(x.key, x.item) for x in entries if x.is_tensor}
        self._values = [x for x in entries if not (x.is_tensor or x.is_dict)]
        wanted = {key: part for key, (_, part) in self._targets.items()}
        conversion = Conversion(statements_of(config), source.views, wanted)
        missing = [key for key in wanted if key not in conversion.views]
        missing += [entry.key for entry in self._values if entry.key not in source.values]
        refuse_missing(missing, source.name, ", which no AOA statement makes" if config else "")
        self._views = {key: view for key in wanted if (view := conversion.views[key])}
        source.prepare({origin for view in self._views.values() for origin in view.origins})
        for key, view in self._views.items():
            maker = conversion.makers.get(key)
            where = f'after the AOA statement "{maker}"' if maker else f"in {source.name}"
            require_fit(key, view.whole(), wanted[key], where)

    def finish(self) -> None:
        with state.using(grad_enabled=False, amp=None):
            for key, view in self._views.items():
                tensor, part = self._targets[key]
                # A donated array would leave the tensor's old memory idle, and so double the peak.
                write(tensor._impl, EngineTensor(view.copy_of(part)))
        for entry in self._values:
            entry.holder[entry.path[-1]] = self._source.values[entry.key]

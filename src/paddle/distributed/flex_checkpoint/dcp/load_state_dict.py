"""`load_state_dict` and `load_merged_state_dict`."""

from __future__ import annotations

import dataclasses
import os
import warnings
from collections.abc import MutableMapping, Sequence
from pathlib import Path
from typing import Any

from oarlock.base.state import state
from oarlock.core.tensor import Tensor as EngineTensor
from oarlock.core.writes import write
from paddle._core.absent import absent
from paddle._core.handle import wrap
from paddle.distributed.communication.group import Group
from paddle.distributed.flex_checkpoint.dcp import _optimizers
from paddle.distributed.flex_checkpoint.dcp._converted import ConvertedLoading, merged, source_at
from paddle.distributed.flex_checkpoint.dcp._entries import Entry, entries_of, part_of
from paddle.distributed.flex_checkpoint.dcp._files import newest
from paddle.distributed.flex_checkpoint.dcp._ranks import Ranks, checked_id
from paddle.distributed.flex_checkpoint.dcp._reading import (
    Checkpoint,
    read_parts,
    refuse_missing,
    require_fit,
)
from paddle.distributed.flex_checkpoint.dcp.metadata import LocalTensorMetadata as Part
from paddle.optimizer._parts import OptimizerDict, owner_among


def load_state_dict(
    state_dict: MutableMapping[str, Any],
    path: str | os.PathLike[str],
    process_group: Group | None = None,
    coordinator_rank: int = 0,
    unique_id: int | None = None,
    offload: bool = False,
    mw_name_compatibility: bool = True,
    aoa_config: Any = None,
    safetensors: bool = False,
    worker_groups: Sequence[Group] | None = None,
    comm_method: str = "broadcast",
) -> None:
    """Fill the tensors of `state_dict` from a checkpoint, whatever ranks have saved that.

    Every rank must call it. Entries that are no tensors are replaced, and an optimizer takes up all
    that is loaded into its `state_dict()`. If anything is missing or wrong on any rank, all raise,
    and nothing has changed. Without a `unique_id`, the folder's newest checkpoint is read.

    With `safetensors`, `path` is a folder of such files, as Hugging Face's models have it. The
    statements of `aoa_config` say how to make the tensors of `state_dict` of the stored ones.
    """
    ranks, folder = Ranks("load_state_dict", process_group, coordinator_rank), Path(path)
    if ranks.group.is_member():
        number = ranks.first(lambda: newest(folder) if unique_id is None else checked_id(unique_id))

        def begin() -> _Loading | ConvertedLoading:
            if aoa_config or (safetensors and number is None):
                source = source_at(folder, number, safetensors)
                return ConvertedLoading(state_dict, source, aoa_config)
            return _Loading(state_dict, Checkpoint(folder, number))

        ranks.each(ranks.each(begin).finish)


def load_merged_state_dict(
    path: str | os.PathLike[str],
    prefix: str | None = None,
    unique_id: int | None = None,
    offload: bool = False,
    aoa_config: Any = None,
    safetensors: bool = False,
) -> dict[str, Any]:
    """A checkpoint's entries as a flat dict, with each tensor whole. No other rank takes part.

    With a `prefix`, it gives those within that dict, without the prefix. With `offload`, the
    tensors are on the CPU.
    """
    source = source_at(Path(path), checked_id(unique_id), safetensors)
    start = f"{prefix.removesuffix('.')}." if prefix else ""
    found = merged(source, aoa_config, start, "cpu" if offload else None)
    if prefix and not found:
        raise KeyError(f"load_merged_state_dict: {source.name} has nothing under {prefix!r}.")
    return {key[len(start) :]: x for key, x in found.items()}


class _Loading:
    """Making one reads and checks everything. `finish` then changes the state dict."""

    def __init__(self, state_dict: Any, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._wanted: dict[str, Part] = {}
        self._targets: dict[str, Any] = {}
        self._values: list[Entry] = []
        #: Each optimizer with its state dict, the prefix of that, and the keys of its tensors.
        self._optimizers: list[tuple[Any, Any, str, list[str]]] = []
        entries, theirs = entries_of("load_state_dict", state_dict), set[str]()
        for entry in entries:
            if isinstance(entry.item, OptimizerDict) and entry.item.optimizer() is not None:
                theirs.update(self._want_state(entry))
            elif entry.is_dict:
                self._require_filled(entry, theirs)
            elif not entry.is_tensor:
                self._values.append(entry)
            elif entry.key not in theirs:
                self._targets[entry.key], self._wanted[entry.key] = part_of(entry.key, entry.item)
        self._check()
        self._warn_of_unasked_state()
        self._arrays = read_parts(checkpoint, self._wanted)

    def _want_state(self, entry: Entry) -> list[str]:
        """Ask for what the checkpoint has for an optimizer. Returns the keys that this replaces."""
        optimizer, prefix = entry.item.optimizer(), "".join(f"{key}." for key in entry.path)
        blanks = _optimizers.blank_state(optimizer, prefix, self._checkpoint)
        for key, blank in blanks.items():
            dtype = self._checkpoint.whole(prefix + key).dtype
            self._wanted[prefix + key] = dataclasses.replace(part_of(key, blank)[1], dtype=dtype)
        self._optimizers.append((optimizer, entry.item, prefix, list(blanks)))
        return [x.key for x in Entry(entry.path, optimizer._saved_tensors(), None).walk()]

    def _require_filled(self, entry: Entry, theirs: set[str]) -> None:
        """A copy of a new optimizer's state dict has nothing to load into."""
        if entry.item.keys() - {"LR_Scheduler"} or entry.key in theirs:
            return
        prefix = "".join(f"{key}." for key in entry.path)
        if any(key.startswith(prefix) for key in self._checkpoint.tensors):
            raise ValueError(
                f"load_state_dict: {entry.key or 'the state dict'} has no tensors, so none of "
                "those that were saved for it would be loaded. For an optimizer, pass the very "
                "dict that its state_dict or sharded_state_dict gives."
            )

    def _check(self) -> None:
        checkpoint = self._checkpoint
        missing = [key for key in self._wanted if key not in checkpoint.tensors]
        missing += [entry.key for entry in self._values if entry.key not in checkpoint.values]
        refuse_missing(missing, checkpoint.name)
        for key, part in self._wanted.items():
            require_fit(key, checkpoint.whole(key), part, f"in {checkpoint.name}")

    def _warn_of_unasked_state(self) -> None:
        """Merged into the model's dict, the state dict of a new optimizer leaves no trace."""
        asked = self._wanted.keys()
        owner = owner_among(x for key, x in self._targets.items() if "_name" in vars(x))
        owned = [key for key in self._checkpoint.tensors if owner(key) is not None]
        if owned and not self._optimizers and asked.isdisjoint(owned):
            warnings.warn(
                f"load_state_dict: an optimizer's state, such as {owned[0]}, is not loaded. Pass "
                "optimizer.state_dict() as a dict of its own.",
                stacklevel=6,
            )

    def finish(self) -> None:
        with state.using(grad_enabled=False, amp=None):
            for key, tensor in self._targets.items():
                write(tensor._impl, EngineTensor(self._arrays.pop(key)), donates=True)
        for entry in self._values:
            entry.holder[entry.path[-1]] = self._checkpoint.values[entry.key]
        for optimizer, given, prefix, keys in self._optimizers:
            tensors = {key: wrap(EngineTensor(self._arrays.pop(prefix + key))) for key in keys}
            schedule = {key: x for key, x in given.items() if key == "LR_Scheduler"}
            for key in optimizer._saved_tensors():
                given.pop(key, None)
            optimizer.set_state_dict(_optimizers.nested(tensors) | schedule)
            given.update(optimizer._saved_tensors())


_load_state_dict = absent(
    f"{__name__}._load_state_dict", "Paddle's own steps of saving and loading"
)
get_rank_to_read_files = absent(
    f"{__name__}.get_rank_to_read_files", "Paddle's own steps of saving and loading"
)

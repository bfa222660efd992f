"""`save_state_dict`."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from paddle._core.absent import absent
from paddle._core.requirements import refuse_options
from paddle.distributed.communication.group import Group
from paddle.distributed.flex_checkpoint.dcp import _boxes, _files, _optimizers
from paddle.distributed.flex_checkpoint.dcp._entries import entries_of, part_of
from paddle.distributed.flex_checkpoint.dcp._ranks import Ranks, checked_id
from paddle.distributed.flex_checkpoint.dcp.metadata import Metadata


def save_state_dict(
    state_dict: Mapping[str, Any],
    path: str | os.PathLike[str],
    process_group: Group | None = None,
    coordinator_rank: int = 0,
    unique_id: int | None = None,
    async_save: bool = False,
    safetensors: bool = False,
    save_replicas: bool = False,
) -> None:
    """Write the state dicts of all ranks as one checkpoint, in a folder that they share.

    Every rank must call it. Of an entry that several have whole, the first rank's is saved.
    It replaces the checkpoint `unique_id` or, with None, the folder's newest, but only once all of
    it is on disk. That is so when this returns, whatever `async_save` says.
    """
    refuse_options("save_state_dict", save_replicas=bool(save_replicas))
    ranks, folder = Ranks("save_state_dict", process_group, coordinator_rank), Path(path)
    if not ranks.group.is_member():
        return
    tensors, offer = ranks.each(lambda: _offer(state_dict))
    offers, metadata = ranks.gathered(offer), Metadata()

    def plan() -> tuple[int, list[str], list[list[str]]]:
        number = checked_id(unique_id)
        number = _files.newest(folder) or 0 if number is None else number
        suffix = ".safetensors" if safetensors else ".distcp"
        names = _files.unused_names(folder, number, len(offers), suffix)
        return number, names, _share_out(offers, names, metadata)

    number, names, shares = ranks.first(plan)
    file, own = folder / names[ranks.group.rank], shares[ranks.group.rank]
    try:
        checksum = ranks.each(
            lambda: _files.write_data(file, {key: tensors[key] for key in own}) if own else None
        )
    except Exception:
        with contextlib.suppress(OSError):
            file.unlink()
        raise
    pairs = zip(names, ranks.gathered(checksum), strict=True)
    metadata.checksums = {name: checksum for name, checksum in pairs if checksum is not None}
    ranks.first(lambda: _files.commit(folder, number, metadata))


def _offer(state_dict: Any) -> tuple[dict[str, Any], Metadata]:
    """This rank's tensors, and a description of all that it has."""
    tensors, offer = {}, Metadata()
    for entry in _optimizers.uncounted(entries_of("save_state_dict", state_dict)):
        if entry.is_tensor:
            tensors[entry.key], part = part_of(entry.key, entry.item)
            offer.state_dict_metadata[entry.key], offer.flat_mapping[entry.key] = [part], entry.path
        elif not (entry.is_dict and entry.item):
            # An empty dict is noted too. It may be the state of an optimizer before its first step.
            value = {} if entry.is_dict else entry.item
            offer.plain_values[entry.key] = _files.pickled(entry.key, value)
    return tensors, offer


def _share_out(offers: Sequence[Metadata], names: list[str], whole: Metadata) -> list[list[str]]:
    """The keys that each rank writes. `whole` is given the description of the result."""
    shares: list[list[str]] = []
    for offer, name in zip(offers, names, strict=True):
        shares.append([])
        for key, (part,) in offer.state_dict_metadata.items():
            parts = whole.state_dict_metadata.setdefault(key, [])
            is_idle = math.prod(part.global_shape) and not math.prod(_boxes.held_shape(part))
            if part not in parts and not is_idle:
                parts.append(part)
                shares[-1].append(key)
                whole.storage_metadata[_files.index_of(key, part)] = name
        whole.flat_mapping = offer.flat_mapping | whole.flat_mapping
        whole.plain_values = offer.plain_values | whole.plain_values
    for key, parts in whole.state_dict_metadata.items():
        if fault := _boxes.fault_of(tuple(parts)) if parts else "are empty":
            raise ValueError(f"save_state_dict: the parts that the ranks have of {key} {fault}.")
    return shares


dedup_key_in_dict = absent(
    f"{__name__}.dedup_key_in_dict", "Paddle's own steps of saving and loading"
)

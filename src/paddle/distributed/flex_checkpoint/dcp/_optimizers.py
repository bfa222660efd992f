"""`Optimizer.state_dict()`, which has names for keys, and lacks what is yet to be made."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.core.tensor import Tensor as EngineTensor
from paddle._core.handle import wrap
from paddle.distributed.flex_checkpoint.dcp._entries import Entry
from paddle.distributed.flex_checkpoint.dcp._reading import Checkpoint
from paddle.framework._sharded_weight import placed, split_like
from paddle.optimizer._fused import FusedOptimizer
from paddle.optimizer._parts import OptimizerDict, is_split_like, owner_among
from paddle.optimizer._state import _COUNTERS, _stem

_MASTERS = "master_weights."
_HINT = (
    "Keys hold the names of parameters, which depend on how many layers the process has made: "
    "build the model under paddle.utils.unique_name.guard(), or use sharded_state_dict."
)


def uncounted(entries: list[Entry]) -> Iterator[Entry]:
    """With the keys of accumulators as a new process has them.

    A key counts the earlier uses of its name in the process, and ranks may differ in those.
    """
    keys = {
        id(x.item): optimizer._saved_tensors().keys()
        for x in entries
        if isinstance(x.item, OptimizerDict) and (optimizer := x.item.optimizer()) is not None
    }
    for entry in entries:
        if id(entry.holder) in keys and entry.path[-1] in keys[id(entry.holder)]:
            key = _COUNTERS.sub(lambda x: f"{x[0].rpartition('_')[0]}_0", entry.path[-1])
            yield entry._replace(path=(*entry.path[:-1], key))
        else:
            yield entry


def blank_state(optimizer: Any, prefix: str, checkpoint: Checkpoint) -> dict[str, Any]:
    """Tensors for what the checkpoint has, under `prefix`, for the parameters of this rank.

    They have no memory yet. Each is keyed as in the checkpoint, but for the prefix.
    """
    keys = [key.removeprefix(prefix) for key in checkpoint.tensors if key.startswith(prefix)]
    owner = owner_among(optimizer._known_parameters())
    owners = {key: owner(key.removeprefix(_MASTERS)) for key in keys}
    # With no prefix, the model's own entries may be among them.
    strays = [key for key, x in owners.items() if x is None and re.search(r"_\d+$", key)]
    if strays or (keys and all(x is None for x in owners.values())):
        raise KeyError(
            f"load_state_dict: {prefix}{(strays or keys)[0]} in {checkpoint.name} belongs to no "
            f"parameter of the optimizer. {_HINT}"
        )
    if not keys and not any(f"{key}.".startswith(prefix) for key in checkpoint.values):
        raise KeyError(f"load_state_dict: {checkpoint.name} has nothing under {prefix[:-1]!r}.")
    own, blanks = set(map(id, optimizer._all_parameters())), dict[str, Any]()
    owners = {key: x for key, x in owners.items() if id(x) in own}
    needed = dict(_needed(optimizer, {id(x): x for x in owners.values()}.values()))
    for key, parameter in owners.items():
        assert parameter is not None
        whole, name = checkpoint.whole(prefix + key), _stem(key).removeprefix(f"{parameter.name}_")
        shape = needed.pop(key if key.startswith(_MASTERS) else _stem(key), None)
        if shape is None:
            is_like = whole.global_shape == placed(key, parameter).global_shape
            shape = parameter.shape if is_like else whole.global_shape
        blank = np.broadcast_to(np.zeros((), dtypes.float64), shape)
        blanks[key] = wrap(EngineTensor(blank))
        if is_split_like(parameter, name, shape):
            split_like(blanks[key], parameter)
    if needed:
        raise KeyError(f"load_state_dict: {checkpoint.name} lacks {prefix}{next(iter(needed))}.")
    return blanks


def _needed(optimizer: Any, parameters: Any) -> Iterator[tuple[str, Any]]:
    """The shapes of the state that there is, and of that which `parameters` will have."""
    for key, tensor in optimizer._saved_tensors().items():
        if key == "master_weights":
            yield from ((_MASTERS + name, master.shape) for name, master in tensor.items())
        else:
            yield _stem(key), tensor.shape
    for parameter in parameters if isinstance(optimizer, FusedOptimizer) else ():
        for slot in optimizer._slots(parameter):
            shape = parameter.shape if slot.shape is None else slot.shape
            yield f"{parameter.name}_{slot.name}", shape


def nested(flat: dict[str, Any]) -> dict[str, Any]:
    """Tensors with the keys that `blank_state` gave, as a state dict."""
    found = {key: x for key, x in flat.items() if not key.startswith(_MASTERS)}
    masters = {key.removeprefix(_MASTERS): x for key, x in flat.items() if key not in found}
    return found | ({"master_weights": masters} if masters else {})

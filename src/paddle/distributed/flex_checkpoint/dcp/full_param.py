"""`full_param`: whole tensors, one at a time, from the parts that the ranks have."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from oarlock.base.dtypes import Array
from paddle._core.dtype import to_engine
from paddle.distributed.flex_checkpoint.dcp import _boxes, _views
from paddle.distributed.flex_checkpoint.dcp._conversion import Conversion
from paddle.distributed.flex_checkpoint.dcp._entries import entries_of, part_of
from paddle.distributed.flex_checkpoint.dcp._ranks import Ranks
from paddle.distributed.flex_checkpoint.dcp._statements import statements_of
from paddle.distributed.flex_checkpoint.dcp.metadata import LocalTensorMetadata as Part
from paddle.tensor.creation import to_tensor
from paddle.tensor.tensor import Tensor

_OPTIONS = (
    "process_group",
    "h_group",
    "v_group",
    "num_splits",
    "shard_idx",
    "memory_growth_threshold",
)


def full_param(
    sharded_state_dict: Mapping[str, Any], aoa_config: Any = None, **kwargs: Any
) -> Iterator[tuple[str, Tensor]]:
    """Each name with a copy of its whole tensor, after the statements of `aoa_config`.

    The ranks of `process_group`, or of the grid of `h_group` and `v_group`, must all go through it
    to the end. With `num_splits`, they get only the share number `shard_idx` of the names.
    """
    if unknown := kwargs.keys() - _OPTIONS:
        raise TypeError(f"full: there is no option {min(unknown)!r}.")
    groups = [kwargs[name] for name in ("h_group", "v_group") if kwargs.get(name) is not None]
    if len(groups) == 1:
        raise ValueError("full: h_group and v_group must be given together.")
    stages = [Ranks("full", group, 0) for group in groups or [kwargs.get("process_group")]]
    if not all(ranks.group.is_member() for ranks in stages):
        return iter(())
    share = kwargs.get("shard_idx") or 0, kwargs.get("num_splits") or 1
    spread = _Spread(sharded_state_dict, stages, share)
    results = Conversion(statements_of(aoa_config), spread.views, {}).results()
    return spread.tensors({key: results[key] for key in list(results)[share[0] :: share[1]]})


class _Spread:
    """The tensors of all ranks."""

    def __init__(self, state_dict: Any, stages: list[Ranks], share: tuple[int, int]) -> None:
        self._stages, self._wholes = stages, dict[str, Array]()

        def own() -> dict[str, tuple[Any, Part]]:
            return {
                x.key: part_of(x.key, x.item) for x in entries_of("full", state_dict) if x.is_tensor
            }

        # A fault reaches the rest of the grid through the second group.
        work: Any = own
        for ranks in stages:
            work = functools.partial(ranks.each, work)
        self._own: dict[str, tuple[Any, Part]] = work()
        self._place = [ranks.group.rank for ranks in stages]
        offers = self._gathered((self._place, share, {k: x for k, (_, x) in self._own.items()}))
        if any(other != share for _, other, _ in offers) or not 0 <= share[0] < share[1]:
            raise ValueError("full: ranks need one shard_idx, which is from 0 to num_splits - 1.")
        #: For each part of a tensor, the first rank that has it.
        self._holders: dict[str, dict[Part, list[int]]] = {}
        for place, _, parts in offers:
            for key, part in parts.items():
                self._holders.setdefault(key, {}).setdefault(part, place)
        for key, holders in self._holders.items():
            if fault := _boxes.fault_of(tuple(holders)):
                raise ValueError(f"full: the parts that the ranks have of {key} {fault}.")
        read = self._wholes.__getitem__
        self.views = {key: _views.stored(key, x, read) for key, x in self._holders.items()}

    def _gathered(self, item: Any) -> list[Any]:
        items = [item]
        for ranks in self._stages:
            items = [x for some in ranks.gathered(items) for x in some]
        return items

    def _whole(self, key: str) -> Array:
        whole, sent = self.views[key].whole(), None
        dtype = to_engine(whole.dtype)
        if key in self._own and self._holders[key][self._own[key][1]] == self._place:
            tensor, part = self._own[key]
            sent = part, np.asarray(tensor.numpy(), order="C").view(dtype)
        pieces = list(filter(None, self._gathered(sent)))
        if pieces[0][0] == whole:
            return np.asarray(pieces[0][1])
        found = np.empty(whole.global_shape, dtype)
        for part, array in pieces:
            _boxes.copy_overlap(array, part, found, whole)
        return found

    def tensors(self, views: Mapping[str, _views.View]) -> Iterator[tuple[str, Tensor]]:
        for name, view in views.items():
            # The results of one split come in a row, and so share one gathering.
            for key in self._wholes.keys() - view.origins:
                del self._wholes[key]
            for key in sorted(view.origins - self._wholes.keys()):
                self._wholes[key] = self._whole(key)
            yield name, to_tensor(view.copy_of(view.whole()))
        self._wholes.clear()

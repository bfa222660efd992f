"""The optimizer that `group_sharded_parallel` gives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle.distributed._sharded import ParallelOptimizer
from paddle.distributed.communication.group import Group, _group_or_all
from paddle.distributed.fleet.base import topology
from paddle.tensor.tensor import Tensor


class GroupShardedOptimizerStage2(ParallelOptimizer):
    """Each of the parameters of `optim` is updated by one rank of `group`."""

    _broadcast_overlap = False

    def __init__(
        self,
        params: Sequence[Tensor],
        optim: Any,
        group: Group | None = None,
        offload: bool = False,
        device: str = "gpu",
        pretrain_sync_models: bool = True,
        dp_group: Group | None = None,
        **kw: Any,
    ) -> None:
        if offload or (dp_group is not None and dp_group.nranks > 1):
            raise NotImplementedError("Sharding supports neither offload nor a dp_group.")
        grid = topology._HYBRID_PARALLEL_GROUP
        others = () if grid is None else grid._optimizer_groups()[1:]
        super().__init__(optim, _group_or_all(group)._communicator, *others)

    @property
    def use_main_grad(self) -> bool:
        return any(hasattr(x, "main_grad") for x in self._everything)

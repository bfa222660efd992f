"""An optimizer whose state is shared out over the grid's sharding axis."""

from __future__ import annotations

from typing import Any

from paddle._core.absent import absent
from paddle.distributed._sharded import ParallelOptimizer
from paddle.distributed.fleet.base.topology import HybridCommunicateGroup
from paddle.tensor.tensor import Tensor

DygraphShardingOptimizerV2 = absent(
    f"{__name__}.DygraphShardingOptimizerV2", "sharding that cuts a parameter into pieces"
)


class DygraphShardingOptimizer(ParallelOptimizer):
    """Each parameter is updated by one rank of the sharding group."""

    def __init__(self, optimizer: Any, hcg: HybridCommunicateGroup) -> None:
        super().__init__(optimizer, *hcg._optimizer_groups())
        vars(self)["_hcg"] = hcg

    @property
    def _param2rank(self) -> dict[str, int]:
        return {x.name: owner for x, owner in zip(self._everything, self._owners, strict=True)}

    @property
    def _rank2params(self) -> dict[int, list[Tensor]]:
        pairs = list(zip(self._everything, self._owners, strict=True))
        ranks = range(self._hcg.get_sharding_parallel_world_size())
        return {rank: [x for x, owner in pairs if owner == rank] for rank in ranks}

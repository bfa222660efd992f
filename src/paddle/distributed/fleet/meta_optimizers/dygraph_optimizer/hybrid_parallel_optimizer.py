"""The optimizer of a model that is spread over the grid of ranks."""

from __future__ import annotations

from typing import Any

from paddle.distributed._sharded import ParallelOptimizer
from paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from paddle.distributed.fleet.base.topology import HybridCommunicateGroup
from paddle.distributed.fleet.meta_optimizers.dygraph_optimizer.dygraph_sharding_optimizer import (
    DygraphShardingOptimizer,
)


class HybridParallelOptimizer(ParallelOptimizer):
    """Clips by the whole model's norm, and shares its state out if the grid has a sharding axis."""

    #: Trainers average the gradients themselves over the axes for which these are set. Here the
    #: model's wrapper has done so.
    _dp_enable = _sharding_enable = _sep_enable = False

    def __init__(
        self, optimizer: Any, hcg: HybridCommunicateGroup, strategy: DistributedStrategy | None
    ) -> None:
        ParallelOptimizer.__init__(self, optimizer, *hcg._optimizer_groups())
        vars(self).update(_hcg=hcg, _strategy=strategy)

    def _step(self, parameters_list: Any) -> None:
        self.step()


class ShardedHybridOptimizer(HybridParallelOptimizer, DygraphShardingOptimizer):
    """Trainers tell by the second class that each rank has its own part of the state to save."""

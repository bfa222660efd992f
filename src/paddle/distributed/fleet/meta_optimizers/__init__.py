"""The optimizers that `fleet.distributed_optimizer` gives."""

from paddle.distributed.fleet.meta_optimizers.dygraph_optimizer import (
    DygraphShardingOptimizer as DygraphShardingOptimizer,
    HybridParallelOptimizer as HybridParallelOptimizer,
)

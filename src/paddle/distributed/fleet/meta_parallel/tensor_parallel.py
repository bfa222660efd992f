"""The wrapper of a model whose layers are spread over ranks."""

from typing import Any

from paddle.distributed.communication._collectives import broadcast
from paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from paddle.distributed.fleet.base.topology import HybridCommunicateGroup
from paddle.distributed.parallel import DataParallel, sync_params_buffers
from paddle.nn.layer.layers import Layer
from paddle.tensor.tensor import Tensor


class TensorParallel(DataParallel):
    """Ranks of the model's group start alike in all but their parts, and get the first's inputs.

    Over the other axes of the grid it is `DataParallel`.
    """

    def __init__(
        self, layers: Layer, hcg: HybridCommunicateGroup, strategy: DistributedStrategy | None
    ) -> None:
        strategy = strategy or DistributedStrategy()
        group = hcg.get_model_parallel_group()
        sync_params_buffers(layers, group, group.ranks[0], is_model_parallel=True)
        sizes = strategy.fuse_grad_size_in_MB, strategy.last_comm_group_size_MB
        super().__init__(layers, None, *sizes, strategy.find_unused_parameters, hcg._replicas)
        shares = strategy.hybrid_configs.get("mp_configs", {}).get("need_broadcast_data", True)
        self._input_group = group if shares else None

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if (group := self._input_group) is not None:
            for x in (*inputs, *kwargs.values()):
                if isinstance(x, Tensor):
                    broadcast(x, group.ranks[0], group)
        return super().forward(*inputs, **kwargs)

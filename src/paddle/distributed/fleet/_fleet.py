"""The object behind the functions of `paddle.distributed.fleet`."""

from __future__ import annotations

import copy
from typing import Any

from oarlock.runtime.ranks import placement
from paddle._core import static_mode
from paddle.distributed.communication._collectives import barrier
from paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from paddle.distributed.fleet.base.topology import CommunicateTopology, HybridCommunicateGroup
from paddle.distributed.fleet.layers.mpu.random import model_parallel_random_seed
from paddle.distributed.fleet.meta_optimizers.dygraph_optimizer.hybrid_parallel_optimizer import (
    HybridParallelOptimizer,
    ShardedHybridOptimizer,
)
from paddle.distributed.fleet.meta_parallel import (
    NoPipelineParallel,
    PipelineLayer,
    PipelineParallel,
    TensorParallel,
)
from paddle.distributed.parallel import DataParallel, init_parallel_env
from paddle.nn.layer.layers import Layer

_AXES = {"dp": "data", "pp": "pipe", "sharding": "sharding", "sep": "sep", "mp": "model"}


class PaddleCloudRoleMaker:
    """Every process is a worker. There are no parameter servers."""

    def __init__(self, is_collective: bool = False, **kwargs: Any) -> None:
        self._is_collective = is_collective


def _topology(configs: dict[str, Any], ranks: int) -> CommunicateTopology:
    degrees = {kind: max(configs[f"{kind}_degree"], 1) for kind in _AXES}
    if configs["dp_degree"] < 1:
        degrees["dp"] = max(ranks // (degrees["mp"] * degrees["pp"] * degrees["sharding"]), 1)
    order = [kind for kind in dict.fromkeys([*configs["order"], *_AXES]) if kind in _AXES]
    return CommunicateTopology([_AXES[kind] for kind in order], [degrees[kind] for kind in order])


class Fleet:
    _hcg: HybridCommunicateGroup
    _user_defined_strategy: DistributedStrategy

    def init(
        self,
        role_maker: PaddleCloudRoleMaker | None = None,
        is_collective: bool = False,
        strategy: DistributedStrategy | None = None,
        log_level: int | str = "INFO",
    ) -> Fleet:
        """Join the job, and lay its ranks out as the strategy's `hybrid_configs` say."""
        strategy = copy.deepcopy(strategy or DistributedStrategy())
        strategy._require_built()
        ranks = init_parallel_env().nranks
        self._hcg = HybridCommunicateGroup(_topology(strategy.hybrid_configs, ranks))
        self._user_defined_strategy = strategy
        if self._hcg.get_model_parallel_world_size() > 1:
            seed = strategy.tensor_parallel_configs.get("tensor_init_seed", -1)
            model_parallel_random_seed(None if seed == -1 else seed)
        return self

    def get_hybrid_communicate_group(self) -> HybridCommunicateGroup:
        if "_hcg" not in vars(self):
            raise _UninitializedError("Call fleet.init first.")
        return self._hcg

    def distributed_model(self, model: Layer) -> Layer:
        """`model`, with the same weights and mean gradients on the ranks that hold copies of it."""
        hcg, strategy = self.get_hybrid_communicate_group(), self._user_defined_strategy
        if hcg.get_pipe_parallel_world_size() > 1:
            return PipelineParallel(model, hcg, strategy)  # type: ignore[arg-type]
        if isinstance(model, PipelineLayer):
            return NoPipelineParallel(model, hcg, strategy)
        if hcg.nranks == 1:
            return model
        if hcg.get_model_parallel_world_size() > 1:
            return TensorParallel(model, hcg, strategy)
        sizes = strategy.fuse_grad_size_in_MB, strategy.last_comm_group_size_MB
        return DataParallel(model, None, *sizes, strategy.find_unused_parameters, hcg._replicas)

    def distributed_optimizer(
        self, optimizer: Any, strategy: DistributedStrategy | None = None
    ) -> Any:
        """`optimizer`, clipping by the whole model's norm, with its state sharded if so asked."""
        hcg = self.get_hybrid_communicate_group()
        strategy = strategy or self._user_defined_strategy
        strategy._require_built()
        if hcg.nranks == 1:
            return optimizer
        if static_mode.builder():
            raise NotImplementedError("fleet cannot spread a static program. Use to_static.")
        if hcg.get_sharding_parallel_world_size() > 1:
            return ShardedHybridOptimizer(optimizer, hcg, strategy)
        return HybridParallelOptimizer(optimizer, hcg, strategy)

    def distributed_scaler(self, scaler: Any) -> Any:
        """`scaler` itself. Given a distributed optimizer, it skips the same steps on all ranks."""
        return scaler

    def worker_index(self) -> int:
        return placement().rank

    def worker_num(self) -> int:
        return placement().size

    def local_rank(self) -> int:
        return placement().local_rank

    def node_num(self) -> int:
        return placement().size // placement().local_size

    def is_first_worker(self) -> bool:
        return self.worker_index() == 0

    def is_worker(self) -> bool:
        return True

    def is_server(self) -> bool:
        return False

    def barrier_worker(self) -> None:
        barrier()

    rank, nranks, world_size = worker_index, worker_num, worker_num
    rank_in_node = local_rank


class _UninitializedError(AttributeError, AssertionError):
    """Libraries catch either of these to find out whether `init` has been called."""

"""Data, tensor, pipeline and sharded parallelism, set up from one strategy."""

from paddle.distributed.fleet import (
    layers as layers,
    meta_optimizers as meta_optimizers,
    meta_parallel as meta_parallel,
    model as model,
    recompute as recompute,
    utils as utils,
)
from paddle.distributed.fleet._fleet import Fleet, PaddleCloudRoleMaker
from paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from paddle.distributed.fleet.base.topology import CommunicateTopology, HybridCommunicateGroup

__all__ = [
    "CommunicateTopology",
    "DistributedStrategy",
    "Fleet",
    "HybridCommunicateGroup",
    "PaddleCloudRoleMaker",
]

fleet = Fleet()
init = fleet.init
get_hybrid_communicate_group = fleet.get_hybrid_communicate_group
distributed_model = fleet.distributed_model
distributed_optimizer = fleet.distributed_optimizer
distributed_scaler = fleet.distributed_scaler
worker_index = rank = fleet.worker_index
worker_num = nranks = world_size = fleet.worker_num
local_rank = rank_in_node = fleet.local_rank
node_num = fleet.node_num
is_first_worker = fleet.is_first_worker
is_worker = fleet.is_worker
is_server = fleet.is_server
barrier_worker = fleet.barrier_worker

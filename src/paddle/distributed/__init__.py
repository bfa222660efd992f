"""Training on several processes and machines. One process alone is a world of one."""

from paddle.distributed import (
    collective as collective,
    communication as communication,
    fleet as fleet,
    sharding as sharding,
)
from paddle.distributed._spawn import spawn
from paddle.distributed.auto_parallel import (
    in_auto_parallel_align_mode as in_auto_parallel_align_mode,
)
from paddle.distributed.communication import stream
from paddle.distributed.communication._collectives import (
    ReduceOp,
    all_gather,
    all_reduce,
    alltoall,
    alltoall_single,
    barrier,
    broadcast,
    gather,
    reduce,
    reduce_scatter,
    scatter,
)
from paddle.distributed.communication._messages import (
    P2POp,
    batch_isend_irecv,
    irecv,
    isend,
    recv,
    send,
)
from paddle.distributed.communication._objects import (
    all_gather_object,
    broadcast_object_list,
    recv_object_list,
    scatter_object_list,
    send_object_list,
)
from paddle.distributed.communication._tasks import wait
from paddle.distributed.communication.group import (
    destroy_process_group,
    get_backend,
    get_group,
    is_available,
    is_initialized,
    new_group,
)
from paddle.distributed.fleet.base.topology import ParallelMode
from paddle.distributed.flex_checkpoint.dcp.load_state_dict import (
    load_merged_state_dict,
    load_state_dict,
)
from paddle.distributed.flex_checkpoint.dcp.save_state_dict import save_state_dict
from paddle.distributed.flex_checkpoint.dcp.sharded_weight import (
    ShardedStateDict,
    ShardedWeight,
    build_sharded_state_dict,
    shard_weight,
)
from paddle.distributed.launch.main import launch
from paddle.distributed.parallel import (
    DataParallel as DataParallel,
    ParallelEnv,
    get_rank,
    get_world_size,
    init_parallel_env,
)

__all__ = [
    "P2POp",
    "ParallelEnv",
    "ParallelMode",
    "ReduceOp",
    "ShardedStateDict",
    "ShardedWeight",
    "all_gather",
    "all_gather_object",
    "all_reduce",
    "alltoall",
    "alltoall_single",
    "barrier",
    "batch_isend_irecv",
    "broadcast",
    "broadcast_object_list",
    "build_sharded_state_dict",
    "destroy_process_group",
    "gather",
    "get_backend",
    "get_group",
    "get_rank",
    "get_world_size",
    "init_parallel_env",
    "irecv",
    "is_available",
    "is_initialized",
    "isend",
    "launch",
    "load_merged_state_dict",
    "load_state_dict",
    "new_group",
    "recv",
    "recv_object_list",
    "reduce",
    "reduce_scatter",
    "save_state_dict",
    "scatter",
    "scatter_object_list",
    "send",
    "send_object_list",
    "shard_weight",
    "spawn",
    "stream",
    "wait",
]

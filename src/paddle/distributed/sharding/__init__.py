"""Data parallelism in which each rank keeps only a part of the optimizer's state."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from paddle._saving import save
from paddle.distributed._reducer import Reducer
from paddle.distributed._sharded import ParallelOptimizer
from paddle.distributed.communication._collectives import barrier
from paddle.distributed.communication._objects import recv_object_list, send_object_list
from paddle.distributed.communication.group import Group, _group_or_all
from paddle.distributed.fleet.base import topology
from paddle.distributed.fleet.meta_parallel.sharding.group_sharded_optimizer_stage2 import (
    GroupShardedOptimizerStage2,
)
from paddle.distributed.parallel import DataParallel, Wrapper, sync_params_buffers
from paddle.nn.layer.layers import Layer

__all__ = ["group_sharded_parallel", "save_group_sharded_model"]


class ShardedGradients(Wrapper):
    """After a backward pass, only the rank that updates a parameter has its gradient."""

    def __init__(
        self, layers: Layer, optimizer: ParallelOptimizer, group: Group, bucket_bytes: int
    ) -> None:
        super().__init__(layers)
        self.group = group
        sync_params_buffers(layers, group, group.ranks[0])
        parameters, owners = optimizer._everything, optimizer._owners
        self._reducer = Reducer(parameters, group._communicator.duplicate(), [bucket_bytes], owners)
        self._watch()

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith("_"):
                raise
            return getattr(self._layers, name)

    def _watch(self) -> None:
        if self.group.nranks > 1:
            self._reducer.watch()

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        self._watch()
        return self._layers(*inputs, **kwargs)


def _sharded_over(group: Group, optimizer: Any, model_group: Group | None) -> ParallelOptimizer:
    """`optimizer` may be one that `fleet` has wrapped."""
    if model_group is not None and len({*group.ranks} & {*model_group.ranks}) > 1:
        raise ValueError(
            f"group_sharded_parallel: the ranks {group.ranks} must hold the same part of the "
            f"model, but it is spread over {model_group.ranks}."
        )
    if isinstance(optimizer, ParallelOptimizer):
        if optimizer._sharding is None:
            optimizer = optimizer._inner_opt
        elif list(optimizer._sharding.ranks) == group.ranks:
            return optimizer
        else:
            raise ValueError(
                f"group_sharded_parallel: the optimizer is sharded over {optimizer._sharding} "
                f"already, but the group is {group.ranks}."
            )
    return GroupShardedOptimizerStage2((), optimizer, group)


def group_sharded_parallel(
    model: Layer,
    optimizer: Any,
    level: str,
    scaler: Any = None,
    group: Group | None = None,
    offload: bool = False,
    sync_buffers: bool = False,
    buffer_max_size: int = 2**23,
    segment_size: int = 2**20,
    sync_comm: bool = False,
    dp_group: Group | None = None,
    exclude_layer: Any = None,
) -> tuple[Layer, Any, Any]:
    """The model, optimizer and scaler to use in the place of those given.

    At the `level` "os" the optimizer's state is shared out, and at "os_g" the gradients too.
    `buffer_max_size` is the number of float32 elements in a bucket of gradients. After
    `fleet.init`, the `group` is by default the ranks that hold the same part of the model.
    """
    if level not in ("os", "os_g", "p_g_os"):
        raise AssertionError(f"group_sharded_parallel: level must be os or os_g, not {level!r}.")
    for is_asked, what in (
        (level == "p_g_os", "sharding the parameters themselves"),
        (offload, "offload"),
        (dp_group is not None and dp_group.nranks > 1, "dp_group (use fleet's sharding_degree)"),
    ):
        if is_asked:
            raise NotImplementedError(f"group_sharded_parallel: {what} is not supported.")
    grid = topology._HYBRID_PARALLEL_GROUP
    group = _group_or_all(grid._replicas if group is None and grid is not None else group)
    model_group = None if grid is None else grid.get_model_parallel_group()
    sharded = _sharded_over(group, optimizer, model_group)
    if level == "os":
        return DataParallel(model, None, buffer_max_size / 2**18, group=group), sharded, scaler
    return ShardedGradients(model, sharded, group, 4 * buffer_max_size), sharded, scaler


def save_group_sharded_model(
    model: Layer, output: str | os.PathLike[str], optimizer: Any = None
) -> None:
    """Write `model.pdmodel`, and `model.pdopt` with the whole state, for `paddle.load`.

    Every rank must call it. The first one writes.
    """
    if Path(output).is_file():
        raise AssertionError(f"save_group_sharded_model: {output} must be a folder.")
    group = _group_or_all(getattr(model, "group", None))
    state: Any = None if optimizer is None else optimizer.state_dict()
    if group.rank and state is not None:
        send_object_list([state], group=group, dst_in_group=0)
    elif not group.rank:
        for place in range(1, group.nranks if state is not None else 0):
            recv_object_list(found := list[Any](), group=group, src_in_group=place)
            masters = state.get("master_weights", {}) | found[0].get("master_weights", {})
            state |= found[0] | ({"master_weights": masters} if masters else {})
        save(model.state_dict(), Path(output, "model.pdmodel"))
        if state is not None:
            save(state, Path(output, "model.pdopt"))
    barrier(group)

"""The ranks as a grid, with an axis for each kind of parallelism."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.collectives.exchanges import Communicator
from paddle.distributed.communication.group import Group, _group_or_all, new_group
from paddle.distributed.parallel import get_rank, get_world_size

#: What `fleet.init` has made.
_HYBRID_PARALLEL_GROUP: HybridCommunicateGroup | None = None


class ParallelMode:
    DATA_PARALLEL = 0
    TENSOR_PARALLEL = 1
    PIPELINE_PARALLEL = 2
    SHARDING_PARALLEL = 3
    SEGMENT_PARALLEL = 4


class CommunicateTopology:
    """Ranks count up along the last axis first."""

    def __init__(
        self,
        hybrid_group_names: Sequence[str] = ("data", "pipe", "sharding", "sep", "context", "model"),
        dims: Sequence[int] = (1, 1, 1, 1, 1, 1),
    ) -> None:
        self._parallel_names, self._dims = list(hybrid_group_names), list(dims)
        self._grid = np.arange(np.prod(dims)).reshape(dims)
        self.coordinate: Any = namedtuple("Coordinate", self._parallel_names)  # type: ignore[misc]

    def get_hybrid_group_names(self) -> list[str]:
        return self._parallel_names

    def get_dim(self, axis_name: str) -> int:
        return self._dims[self._parallel_names.index(axis_name)]

    get_dim_size = get_dim

    def world_size(self) -> int:
        return self._grid.size

    def get_rank(self, **coordinates: int) -> int:
        return int(self._grid[self.coordinate(**coordinates)])

    def get_coord(self, rank: int) -> Any:
        return self.coordinate(*map(int, np.unravel_index(rank, self._dims)))

    def get_axis_list(self, axis_name: str, index: int) -> list[int]:
        """The ranks that are at `index` on an axis."""
        return self._grid.take(index, self._parallel_names.index(axis_name)).ravel().tolist()

    def get_fused_ranks(self, fused_axis: Sequence[str]) -> list[list[int]]:
        """The groups of ranks that differ only along these axes."""
        axes = sorted(
            self._parallel_names.index(x) for x in fused_axis if x in self._parallel_names
        )
        size = int(np.prod([self._dims[axis] for axis in axes]))
        return np.moveaxis(self._grid, axes, range(-len(axes), 0)).reshape(-1, size).tolist()

    def get_comm_list(self, axis_name: str) -> list[list[int]]:
        return self.get_fused_ranks([axis_name])

    def get_rank_from_stage(self, global_rank: int, **coordinates: int) -> int:
        return self.get_rank(**self.get_coord(global_rank)._asdict() | coordinates)


class HybridCommunicateGroup:
    """This rank's group along each axis. Every rank must make it."""

    def __init__(self, topology: CommunicateTopology, hybrid_configs: Any = None) -> None:
        global _HYBRID_PARALLEL_GROUP
        self._topo, self.global_rank, self.nranks = topology, get_rank(), get_world_size()
        if topology.world_size() != self.nranks:
            degrees = dict(zip(topology._parallel_names, topology._dims, strict=True))
            raise ValueError(f"The degrees {degrees} do not fit a job of {self.nranks} ranks.")
        self._dp_group, self._mp_group = self._along("data"), self._along("model")
        self._sharding_group, self._pp_group = self._along("sharding"), self._along("pipe")
        self._sep_group = self._along("sep")
        self.stage_id = self._pp_group.rank
        self.is_first_stage = self.stage_id == 0
        self.is_last_stage = self.stage_id == self._pp_group.nranks - 1
        #: The ranks that have the same weights, and different data.
        self._replicas = self._along("data", "sharding")
        _HYBRID_PARALLEL_GROUP = self

    def _along(self, *axes: str) -> Group:
        return new_group(next(x for x in self._topo.get_fused_ranks(axes) if self.global_rank in x))

    def _optimizer_groups(self) -> list[Communicator]:
        """Who shares the state, who the layers' parts, and who the stages."""
        return [x._communicator for x in (self._sharding_group, self._mp_group, self._pp_group)]

    def topology(self) -> CommunicateTopology:
        return self._topo

    def get_global_rank(self) -> int:
        return self.global_rank

    def get_parallel_mode(self) -> int:
        if self._pp_group.nranks > 1:
            return ParallelMode.PIPELINE_PARALLEL
        if self._mp_group.nranks > 1:
            return ParallelMode.TENSOR_PARALLEL
        is_sharded = self._sharding_group.nranks > 1
        return ParallelMode.SHARDING_PARALLEL if is_sharded else ParallelMode.DATA_PARALLEL

    def get_stage_id(self) -> int:
        return self._pp_group.rank

    def get_rank_from_stage(self, stage_id: int, **kwargs: int) -> int:
        return self._topo.get_rank_from_stage(self.global_rank, pipe=stage_id, **kwargs)

    def get_data_parallel_group(self) -> Group:
        return self._dp_group

    def get_data_parallel_world_size(self) -> int:
        return self._dp_group.nranks

    def get_data_parallel_rank(self) -> int:
        return self._dp_group.rank

    def get_data_parallel_group_src_rank(self) -> int:
        return self._dp_group.ranks[0]

    def get_model_parallel_group(self) -> Group:
        return self._mp_group

    def get_model_parallel_world_size(self) -> int:
        return self._mp_group.nranks

    def get_model_parallel_rank(self) -> int:
        return self._mp_group.rank

    def get_model_parallel_group_src_rank(self) -> int:
        return self._mp_group.ranks[0]

    def get_sharding_parallel_group(self) -> Group:
        return self._sharding_group

    def get_sharding_parallel_world_size(self) -> int:
        return self._sharding_group.nranks

    def get_sharding_parallel_rank(self) -> int:
        return self._sharding_group.rank

    def get_sharding_parallel_group_src_rank(self) -> int:
        return self._sharding_group.ranks[0]

    def get_pipe_parallel_group(self) -> Group:
        return self._pp_group

    def get_pipe_parallel_world_size(self) -> int:
        return self._pp_group.nranks

    def get_sep_parallel_group(self) -> Group:
        return self._sep_group

    def get_sep_parallel_world_size(self) -> int:
        return self._sep_group.nranks

    def get_sep_parallel_rank(self) -> int:
        return self._sep_group.rank

    def get_sep_parallel_group_src_rank(self) -> int:
        return self._sep_group.ranks[0]


def model_group(given: Group | None) -> Group:
    """The ranks that a layer is spread over. Before `fleet.init`, that is a process by itself."""
    if given is not None:
        return given
    if _HYBRID_PARALLEL_GROUP is not None:
        return _HYBRID_PARALLEL_GROUP.get_model_parallel_group()
    if get_world_size() > 1:
        raise RuntimeError("A parallel layer needs an mp_group, or fleet.init before it.")
    return _group_or_all(None)

"""Groups of ranks."""

from __future__ import annotations

import datetime
import itertools
import operator
from collections.abc import Sequence
from typing import Any

from oarlock.collectives.exchanges import Communicator
from oarlock.collectives.world import PATIENCE, world
from oarlock.runtime.ranks import placement
from paddle._core import static_mode
from paddle._core.place import default_device

_BACKENDS = ("auto", "mpi", "gloo", "nccl", "bkcl", "xccl", "heter")


class Group:
    """`ranks` are counted as the whole job counts them. `rank` is -1 for one that is no member."""

    def __init__(
        self,
        rank_in_group: int,
        id: int,
        ranks: Sequence[int],
        pg: Communicator | None = None,
        name: str | None = None,
    ) -> None:
        self.ranks, self.id, self.name = list(ranks), id, name or f"_default_pg{id or ''}"
        self.rank = rank_in_group
        self.nranks = self.world_size = len(ranks) if self.is_member() else -1
        self._made = pg

    @property
    def _communicator(self) -> Communicator:
        if self.nranks > 1 and static_mode.builder():
            raise NotImplementedError(
                "A static program cannot hold a collective. Use paddle.jit.to_static."
            )
        if self._made is None and self.is_member() and self.nranks != placement().size:
            if self.nranks > 1:
                raise RuntimeError(f"The ranks {self.ranks} are not connected: use new_group.")
            # Libraries make such a group by hand, to stand for this rank alone.
            self._made = world().subgroup([placement().rank], PATIENCE, None)
        return self._made or world()

    @property
    def backend(self) -> str:
        return self._communicator.backend_for(default_device())

    def is_member(self) -> bool:
        return self.rank >= 0

    def get_group_rank(self, rank: int) -> int:
        """The place in this group of a rank of the job, or -1."""
        return self.ranks.index(rank) if rank in self.ranks else -1

    def get_global_rank(self, rank: int) -> int:
        return self.ranks[rank] if 0 <= rank < len(self.ranks) else -1

    def _place_of(self, rank: Any, role: str) -> int:
        if (place := self.get_group_rank(rank)) < 0:
            raise ValueError(f"{role} must be one of the ranks {self.ranks}, but is {rank!r}.")
        return place

    def __deepcopy__(self, memo: Any) -> Group:
        return self

    def __repr__(self) -> str:
        return f"rank: {self.rank}, nranks: {self.nranks}, id: {self.id}, ranks: {self.ranks}"


_groups: dict[int, Group] = {}
_numbers = itertools.count(1)


class _Setup:
    is_done = False


def _get_global_group() -> Group:
    here = placement()
    if 0 not in _groups or (_groups[0].rank, _groups[0].nranks) != here[:2]:
        _groups[0] = Group(here.rank, 0, range(here.size))
    return _groups[0]


def _group_or_all(group: Group | None) -> Group:
    if not isinstance(group, Group | None):
        raise TypeError(f"group must be a Group or None, but is {type(group).__name__}.")
    return group or _groups.get(0) or _get_global_group()


def _join() -> Group:
    group = _get_global_group()
    _Setup.is_done = world().size > 1
    return group


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    """Whether this process has joined a job of several."""
    return _Setup.is_done


def new_group(
    ranks: Sequence[int] | None = None,
    backend: str | None = None,
    timeout: datetime.timedelta = datetime.timedelta(seconds=PATIENCE),
    nccl_comm_init_option: int = 0,
    nccl_config: Any = None,
) -> Group:
    """A group of `ranks`, or of all. Each member must make this call, and others may.

    An exchange in it that takes longer than `timeout` raises.
    """
    everyone = _join().ranks
    members = everyone if ranks is None else sorted(map(operator.index, ranks))
    if not members or len(set(members).intersection(everyone)) < len(members):
        raise ValueError(
            f"new_group: the ranks must be distinct and below {len(everyone)}, but are {members}."
        )
    if backend is not None and backend.lower() not in _BACKENDS:
        raise ValueError(f"new_group: there is no backend {backend!r}.")
    made, place = None, -1
    if placement().rank in members:
        made = world().subgroup(members, timeout.total_seconds(), backend and backend.lower())
        place = members.index(placement().rank)
    number = next(_numbers)
    group = _groups[number] = Group(place, number, members, made)
    return group


def get_group(id: int = 0) -> Group | None:
    return _groups.get(id) if id else _get_global_group()


def get_backend(group: Group | None = None) -> str:
    """ "MPI" or "NCCL": what carries tensors of the default device."""
    return _group_or_all(group).backend


def destroy_process_group(group: Group | None = None) -> None:
    """Let go of one group, or of all that `new_group` has made. The job goes on until it exits."""
    is_all = group is None or group.id == 0
    for one in list(_groups.values()) if is_all else [group]:
        if one is not None and one._made is not None and one.id in _groups:
            del _groups[one.id]
            one._made.close()
    _Setup.is_done &= not is_all

"""Many tensors as a few flat ones, each of which is one exchange."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from oarlock.base import dims
from oarlock.base.state import state
from oarlock.collectives.exchanges import Communicator, Exchange
from oarlock.core.tensor import Tensor as EngineTensor
from oarlock.core.writes import write
from oarlock.primitives.collectives import exchanged
from oarlock.primitives.conversion import copy
from oarlock.primitives.movement import concat, flattened, narrow, reshape
from oarlock.primitives.sources import full
from paddle.tensor.tensor import Tensor

MEGABYTE = 1 << 20


def in_buckets(
    tensors: Sequence[EngineTensor],
    numbers: Sequence[int],
    limits: Sequence[float],
    kind: Callable[[int], Hashable] = lambda number: None,
) -> list[list[int]]:
    """Runs of `numbers` of one kind and dtype, by their first. The last limit is for the rest."""
    buckets: list[list[int]] = []
    filling: dict[Hashable, tuple[list[int], float]] = {}
    for number in numbers:
        x = tensors[number]
        key, size = (kind(number), x.dtype), int(dims.product(x.shape)) * x.dtype.itemsize
        if key not in filling or filling[key][1] <= 0:
            buckets.append([])
            filling[key] = buckets[-1], limits[min(len(buckets), len(limits)) - 1]
        bucket, room = filling[key]
        bucket.append(number)
        filling[key] = bucket, room - size
    return buckets


def pieces_of(flat: EngineTensor, like: Sequence[EngineTensor]) -> list[EngineTensor]:
    start, pieces = 0, []
    for x in like:
        pieces.append(reshape(narrow(flat, 0, start, size := int(dims.product(x.shape))), x.shape))
        start += size
    return pieces


def broadcast_all(
    tensors: Sequence[Tensor], group: Communicator, roots: Sequence[int] | None = None
) -> None:
    """Give every rank the elements that each tensor has on its root, which is otherwise rank 0."""
    if group.size == 1:
        return
    impls, sources = [x._impl for x in tensors], roots or [0] * len(tensors)
    with state.using(grad_enabled=False, amp=None):
        for bucket in in_buckets(impls, range(len(impls)), [32 * MEGABYTE], sources.__getitem__):
            own, root = [impls[number] for number in bucket], sources[bucket[0]]
            if root == group.rank:
                flat = concat(list(map(flattened, own)), 0)
            else:
                with state.using(device=own[0].device):
                    flat = full((sum(dims.product(x.shape) for x in own),), 0, own[0].dtype)
            flat = exchanged(flat, group, Exchange("broadcast", peer=root))
            for target, piece in zip(own, pieces_of(flat, own), strict=True):
                if root != group.rank:
                    # A piece would keep its whole bucket in memory.
                    write(target, copy(piece), invalidates=False, donates=True)

"""How a stage of a pipeline hands nests of tensors to its neighbours."""

from __future__ import annotations

import pickle
from dataclasses import dataclass
from typing import Any

import numpy as np

from paddle._core.handle import Handle
from paddle._core.trees import flatten, unflatten
from paddle.distributed.communication._messages import isend, recv
from paddle.distributed.communication._tasks import Task
from paddle.distributed.communication.group import Group, new_group
from paddle.tensor.creation import empty, to_tensor
from paddle.tensor.tensor import Tensor


@dataclass(frozen=True)
class _Coming:
    shape: tuple[int, ...]
    dtype: str
    stop_gradient: bool


class Link:
    """Carries messages one way along the stages. A sender never waits, so stages cannot lock.

    Each direction has a group of its own, as NCCL does a group's messages strictly in turn.
    """

    def __init__(self, stages: Group, step: int) -> None:
        self._group, self._sending = new_group(stages.ranks), list[Task | None]()
        self._source = stages.get_global_rank(stages.rank - step)
        self._target = stages.get_global_rank(stages.rank + step)

    def send(self, nest: Any) -> None:
        tensors, structure = flatten(nest, lambda x: isinstance(x, Handle))
        coming = (_Coming(tuple(x.shape), x._impl.dtype.name, x.stop_gradient) for x in tensors)
        header = np.frombuffer(pickle.dumps(unflatten(structure, coming)), np.uint8)
        first = [to_tensor(x, place="cpu") for x in (np.array([len(header)], np.int64), header)]
        self._sending += [isend(x.detach(), self._target, self._group) for x in first + tensors]

    def receive(self) -> Any:
        size = self._filled(empty([1], "int64", device="cpu"))
        header = self._filled(empty([int(size.item())], "uint8", device="cpu")).numpy()
        coming, structure = flatten(pickle.loads(header.data), lambda x: isinstance(x, _Coming))
        tensors = [self._filled(empty(x.shape, x.dtype)) for x in coming]
        for tensor, described in zip(tensors, coming, strict=True):
            tensor.stop_gradient = described.stop_gradient
        return unflatten(structure, iter(tensors))

    def _filled(self, tensor: Tensor) -> Tensor:
        recv(tensor, self._source, self._group)
        return tensor

    def finish(self) -> None:
        for task in filter(None, self._sending):
            task.wait()
        self._sending.clear()

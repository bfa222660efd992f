"""This process's place in the job, and data parallelism."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any

from oarlock.runtime.ranks import placement
from paddle._core.place import count_of, own_index
from paddle.distributed import parallel_helper as parallel_helper
from paddle.distributed._buckets import MEGABYTE, broadcast_all
from paddle.distributed._reducer import Reducer
from paddle.distributed.communication.group import Group, _group_or_all, _join
from paddle.nn.layer.layers import Layer
from paddle.tensor.tensor import Tensor


def get_rank(group: Group | None = None) -> int:
    """This process's number in the group, or in the job."""
    return placement().rank if group is None else group.rank


def get_world_size(group: Group | None = None) -> int:
    return placement().size if group is None else group.world_size


class ParallelEnv:
    """What the launcher has said. As in Paddle, `local_rank` is the rank in the whole job."""

    def __init__(self) -> None:
        here = placement()
        self.rank = self.local_rank = here.rank
        self.world_size = self.nranks = here.size
        self.device_type = ""
        self.device_id = self.dev_id = own_index("gpu" if count_of("gpu") else "xpu")
        self.current_endpoint = os.environ.get("PADDLE_CURRENT_ENDPOINT", "")
        self.trainer_endpoints = os.environ.get("PADDLE_TRAINER_ENDPOINTS", "").split(",")
        self.nrings = 1


def init_parallel_env(nccl_config: Any = None) -> Group:
    """Join the job, and give the group of all its ranks. Every rank must call it."""
    group, here = _join(), placement()
    if here.size > 1:
        # Libraries read these, whatever has started the job.
        for name, number in (
            *(("PADDLE_TRAINER_ID", here.rank), ("PADDLE_TRAINERS_NUM", here.size)),
            ("PADDLE_RANK_IN_NODE", here.local_rank),
        ):
            os.environ.setdefault(name, str(number))
    return group


def sync_params_buffers(
    model: Layer,
    comm_group: Group | None = None,
    src_rank: int = 0,
    is_model_parallel: bool = False,
    fuse_params: bool = True,
) -> None:
    """Give every rank the parameters and buffers of `src_rank`, unless `no_sync` or sparse."""
    group = _group_or_all(comm_group)
    tensors = [
        x
        for x in {id(x): x for x in (*model.parameters(), *model.buffers())}.values()
        if not getattr(x, "no_sync", False)
        and not x.is_sparse()
        and not (is_model_parallel and getattr(x, "is_distributed", False))
    ]
    root = group._place_of(src_rank, "src_rank")
    broadcast_all(tensors, group._communicator, [root] * len(tensors))


class Wrapper(Layer):
    """A layer around `_layers`, whose state dict has the keys of that."""

    def __init__(self, layers: Layer) -> None:
        if not isinstance(layers, Layer):
            raise TypeError(f"{type(self).__name__} takes a Layer, not {type(layers).__name__}.")
        super().__init__()
        self._layers, self.training = layers, layers.training

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self._layers(*inputs, **kwargs)

    def _for_saving(self) -> Layer:
        return self._layers._for_saving()

    def register_state_dict_hook(self, hook: Any) -> Any:
        return self._layers.register_state_dict_hook(hook)

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self._layers.state_dict(*args, **kwargs)

    def sharded_state_dict(self, structured_name_prefix: str = "") -> Any:
        return self._layers.sharded_state_dict(structured_name_prefix=structured_name_prefix)

    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True
    ) -> Any:
        return self._layers.set_state_dict(state_dict, use_structured_name)

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self._layers.load_state_dict(*args, **kwargs)

    set_dict = load_dict = set_state_dict


class DataParallel(Wrapper):
    """`layers` with the first rank's weights. Each backward pass leaves the mean gradients.

    Gradients leave in buckets of `comm_buffer_size` megabytes while the pass goes on. Parameters
    that a pass does not use are allowed in any case: `find_unused_parameters` only keeps them from
    holding their buckets back.
    """

    def __init__(
        self,
        layers: Layer,
        strategy: Any = None,
        comm_buffer_size: float = 25,
        last_comm_buffer_size: float = 1,
        find_unused_parameters: bool = False,
        group: Group | None = None,
    ) -> None:
        super().__init__(layers)
        self.group, self.find_unused_parameters = _group_or_all(group), find_unused_parameters
        if not self.group.is_member():
            raise ValueError(f"DataParallel: this rank is not one of {self.group.ranks}.")
        self._reducer: Reducer | None = None
        if self.group.nranks > 1:
            sync_params_buffers(layers, self.group, self.group.ranks[0])
            limits = last_comm_buffer_size * MEGABYTE, comm_buffer_size * MEGABYTE
            shared = [x for x in layers.parameters() if not getattr(x, "no_sync", False)]
            self._reducer = Reducer(
                shared, self.group._communicator.duplicate(), limits, None, find_unused_parameters
            )
            self._reducer.watch()

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self._reducer is not None:
            self._reducer.before_forward()
        return self._layers(*inputs, **kwargs)

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Passes, forward and backward, in this block only add to this rank's gradients."""
        if (reducer := self._reducer) is None:
            yield
            return
        reducer.note_switch()
        before, reducer.is_on = reducer.is_on, False
        try:
            yield
        finally:
            reducer.is_on = before

    def scale_loss(self, loss: Tensor) -> Tensor:
        """For older programs. It gives `loss`, as gradients are averaged."""
        return loss

    def apply_collective_grads(self) -> None:
        """For older programs. The backward pass has done it."""

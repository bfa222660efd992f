"""For programs that share gradients and weights by hand."""

from collections.abc import Iterable
from typing import Any

from oarlock.autodiff.tensor_state import kept_gradient
from oarlock.base.state import state
from oarlock.core.writes import write
from paddle.distributed._reducer import Reducer
from paddle.distributed.communication.group import Group, _group_or_all
from paddle.distributed.fleet.base.topology import HybridCommunicateGroup
from paddle.distributed.parallel import sync_params_buffers
from paddle.nn.layer.layers import Layer
from paddle.tensor.tensor import Tensor


def fused_allreduce_gradients(
    parameter_list: Iterable[Tensor], hcg: HybridCommunicateGroup | None
) -> None:
    """Average the gradients now, as after backward passes under `no_sync`."""
    fused_allreduce_gradients_with_group(parameter_list, None if hcg is None else hcg._replicas)


def fused_allreduce_gradients_with_group(
    parameter_list: Iterable[Tensor],
    group: Group | None,
    bucket_size: int = 128 * 1024 * 1024,
    scale: float | None = None,
) -> None:
    """Sum the gradients over `group`, and divide them by `scale`, or else by its size."""
    parameters, group = list(parameter_list), _group_or_all(group)
    if group.nranks > 1:
        Reducer(parameters, group._communicator, [bucket_size]).reduce_now()
    if scale is not None and scale != group.nranks:
        with state.using(grad_enabled=False, amp=None):
            for grad in filter(None, (kept_gradient(x._impl) for x in parameters)):
                write(grad, grad * (group.nranks / scale))


def unwrap_optimizer(optimizer: Any, optimizer_instances: Any = ()) -> Any:
    """`optimizer` without its outer wrappers of these classes."""
    while isinstance(optimizer, optimizer_instances):
        optimizer = optimizer._inner_opt
    return optimizer


def obtain_optimizer_parameters_list(optimizer: Any) -> list[Tensor]:
    return list(optimizer._all_parameters())


def broadcast_dp_parameters(
    model: Layer, hcg: HybridCommunicateGroup, fuse_params: bool = True
) -> None:
    group = hcg.get_data_parallel_group()
    sync_params_buffers(model, group, group.ranks[0])


def broadcast_sharding_parameters(
    model: Layer, hcg: HybridCommunicateGroup, fuse_params: bool = True
) -> None:
    group = hcg.get_sharding_parallel_group()
    sync_params_buffers(model, group, group.ranks[0])


def broadcast_mp_parameters(
    model: Layer, hcg: HybridCommunicateGroup, fuse_params: bool = True
) -> None:
    group = hcg.get_model_parallel_group()
    sync_params_buffers(model, group, group.ranks[0], is_model_parallel=True)

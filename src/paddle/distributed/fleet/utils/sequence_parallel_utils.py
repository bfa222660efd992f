"""Sequence parallelism: between its split layers, a rank of the model's group has a run of rows.

Tensors have the sequence on their first axis.
"""

from __future__ import annotations

from typing import Any, ClassVar

from oarlock.autodiff.tensor_state import add_hook
from oarlock.collectives.exchanges import Exchange
from oarlock.core.tensor import Tensor as EngineTensor
from oarlock.primitives.collectives import Move, exchanged, moved_among
from oarlock.primitives.conversion import copy
from oarlock.primitives.movement import move_axis, reshape
from paddle._core.handle import unwrap, wrap
from paddle.distributed.communication.group import Group
from paddle.distributed.fleet.base.topology import model_group
from paddle.distributed.fleet.layers.mpu.mp_layers import _Spread
from paddle.framework.param_attr import ParamAttrLike
from paddle.nn import functional as F
from paddle.nn.layer.layers import Layer
from paddle.tensor.tensor import Tensor


class _Exchange:
    """What a tensor undergoes along an axis, and what its gradient does."""

    _moves: ClassVar[tuple[Move, Move]]

    @classmethod
    def apply(cls, input: Tensor, axis: int = 0, group: Group | None = None) -> Tensor:
        x, group = unwrap(input, cls.__name__), model_group(group)
        if not -x.ndim <= axis < x.ndim:
            raise ValueError(f"{cls.__name__}: {x.type} has no axis {axis}.")
        axis, count = axis % x.ndim, group.nranks
        if count == 1:
            return wrap(copy(x))
        before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
        if cls._moves[0] == "all_gather":
            parts = move_axis(moved_among(x, group._communicator, *cls._moves), 0, axis)
            return wrap(reshape(copy(parts), (*before, count * size, *after)))
        if size % count != 0:
            raise AssertionError(
                f"{cls.__name__}: {count} ranks cannot share axis {axis} of {x.type}."
            )
        parts = move_axis(reshape(x, (*before, count, size // count, *after)), axis, 0)
        return wrap(copy(moved_among(parts, group._communicator, *cls._moves)))


class ScatterOp(_Exchange):
    """This rank's part of a tensor that all have."""

    _moves = "own", "all_gather"


class GatherOp(_Exchange):
    """The ranks' parts joined, with which all then do the same."""

    _moves = "all_gather", "own"


class AllGatherOp(_Exchange):
    """The ranks' parts joined, which each then uses in its own way."""

    _moves = "all_gather", "reduce_scatter"


class ReduceScatterOp(_Exchange):
    """This rank's part of the sum of the ranks' tensors."""

    _moves = "reduce_scatter", "all_gather"


def scatter(input: Tensor, group: Group | None = None, axis: int = 0) -> Tensor:
    """This rank's part. Neither this nor its gradient communicates."""
    group = model_group(group)
    if input.shape[axis] % group.nranks != 0:
        raise AssertionError(f"scatter: {group.nranks} ranks cannot share {input.shape[axis]}.")
    return input.chunk(group.nranks, axis)[group.rank].clone()


def all_gather(input: Tensor, group: Group | None = None, axis: int = 0) -> Tensor:
    """The ranks' parts joined. No gradient flows through it."""
    return AllGatherOp.apply(input.detach(), axis, group)


def reduce_scatter(input: Tensor, group: Group | None = None) -> Tensor:
    """This rank's rows of the ranks' sum. No gradient flows through it."""
    return ReduceScatterOp.apply(input.detach(), 0, group)


def mark_as_sequence_parallel_parameter(parameter: Any) -> None:
    """Say that all ranks have it whole, but that each applies it to its own rows."""
    parameter.sequence_parallel = True


def is_sequence_parallel_parameter(parameter: Tensor) -> bool:
    return getattr(parameter, "sequence_parallel", False)


def register_sequence_parallel_allreduce_hooks(
    model: Layer, accumulation_steps: int, fuse_sequence_parallel_allreduce: bool
) -> None:
    """Have each backward pass sum the gradients of the marked parameters over the model's group.

    So they are whole after any number of passes, and the other two arguments make no difference.
    """
    if accumulation_steps <= 0 or model_group(None).nranks == 1:
        return
    for parameter in filter(is_sequence_parallel_parameter, model.parameters()):
        impl = parameter._impl
        hooks = (impl.node.hooks if impl.node else None) or {}
        if impl.requires_grad and _summed not in hooks.get(impl.index, {}).values():
            add_hook(impl, _summed)


def _summed(grad: EngineTensor) -> EngineTensor:
    return exchanged(grad, model_group(None)._communicator, Exchange("all_reduce", "sum"))


class ColumnSequenceParallelLinear(_Spread):
    """From this rank's rows, its run of the outputs for all rows."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        has_bias: bool | None = None,
        gather_output: bool = True,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name)
        if gather_output:
            raise AssertionError("ColumnSequenceParallelLinear needs gather_output=False.")
        self.gather_output, self._weight_attr, self.linear = False, weight_attr, F.linear
        size = self.output_size_per_partition = self._share("outputs", out_features)
        self.weight = self._part([in_features, size], 1, weight_attr)
        self.bias = self._part([size], 0, None, is_bias=True) if has_bias else None

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(
            AllGatherOp.apply(x, 0, self.model_parallel_group), self.weight, self.bias
        )


class RowSequenceParallelLinear(_Spread):
    """From this rank's run of the inputs for all rows, all outputs for its rows."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        has_bias: bool = True,
        input_is_parallel: bool = False,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name)
        if not input_is_parallel:
            raise AssertionError("RowSequenceParallelLinear needs input_is_parallel=True.")
        self.in_features, self.out_features = in_features, out_features
        self.input_is_parallel, self._weight_attr, self.linear = True, weight_attr, F.linear
        self.mp_scale = None
        size = self.input_size_per_partition = self._share("inputs", in_features)
        self.weight = self._part([size, out_features], 0, weight_attr)
        self.bias = self.create_parameter([out_features], is_bias=True) if has_bias else None
        if self.bias is not None and self.is_mp:
            mark_as_sequence_parallel_parameter(self.bias)

    def forward(self, x: Tensor) -> Tensor:
        own = ReduceScatterOp.apply(self.linear(x, self.weight), 0, self.model_parallel_group)
        return own if self.bias is None else own + self.bias.astype(own.dtype)

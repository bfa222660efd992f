"""Optimizers for a model that is spread over ranks, or whose state is."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from oarlock.autodiff.tensor_state import clear_gradient
from oarlock.base import dims, dtypes
from oarlock.collectives.exchanges import Communicator, Exchange
from oarlock.core.tensor import Tensor as EngineTensor
from oarlock.primitives.collectives import exchanged
from oarlock.primitives.conversion import transferred
from paddle._core import static_mode
from paddle.distributed._buckets import broadcast_all
from paddle.distributed._reducer import Reducer
from paddle.nn.clip import ClipGradByGlobalNorm, Pairs
from paddle.optimizer import LBFGS, Optimizer
from paddle.optimizer._parts import owner_among
from paddle.tensor.tensor import Tensor

_SUM = Exchange("all_reduce", "sum")


def owners_of(parameters: Sequence[Tensor], ranks: int) -> list[int]:
    """A rank for each parameter. The largest go first, each to the rank that has least."""
    sizes = [int(dims.product(x._impl.shape)) * x._impl.requires_grad for x in parameters]
    loads, owners = [0] * ranks, [0] * len(sizes)
    for number in sorted(range(len(sizes)), key=lambda number: -sizes[number]):
        owner = owners[number] = loads.index(min(loads))
        loads[owner] += sizes[number]
    return owners


def _summed(
    groups: Sequence[Communicator], parameters: Sequence[Tensor], x: EngineTensor
) -> EngineTensor:
    """The sum of `x` over the ranks of all `groups`, where the parameters are."""
    if groups and parameters:
        # A rank that has none of the gradients has made its zero on the host.
        x = transferred(x, parameters[0]._impl.device)
    for group in groups:
        x = exchanged(x, group, _SUM)
    return x


class JointClip(ClipGradByGlobalNorm):
    """By the norm of the whole model's gradient, of which this rank has only a part."""

    def __init__(
        self,
        clip: ClipGradByGlobalNorm,
        summed: Callable[[EngineTensor], EngineTensor],
        model: Communicator | None,
    ) -> None:
        super().__init__(clip.clip_norm, clip.group_name, clip.auto_skip_clip)
        self._summed, self._model = summed, model

    def _squares(self, pairs: Pairs) -> EngineTensor:
        if self._model is not None and self._model.rank:
            # The first rank counts the parameters that all have whole.
            pairs = [pair for pair in pairs if getattr(pair[0], "is_distributed", False)]
        # Of the stages that share a parameter, the first counts it.
        squares = super()._squares([x for x in pairs if getattr(x[0], "is_firstly_shared", True)])
        return self._summed(squares)

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        return self._clipped([pair for pair in params_grads if pair[1] is not None])


class ParallelOptimizer:
    """Wraps an optimizer, which must not be used by itself afterwards.

    Each parameter is updated by one rank of `sharding`, which alone keeps its state, and is then
    sent to the others. The ranks of `model` each have a part of the distributed parameters, and
    those of `stages` have different layers.
    """

    def __init__(
        self,
        optimizer: Any,
        sharding: Communicator | None = None,
        model: Communicator | None = None,
        stages: Communicator | None = None,
    ) -> None:
        if isinstance(optimizer, ParallelOptimizer) and optimizer._sharding is None:
            optimizer = optimizer._inner_opt
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"An Optimizer is needed, but got {type(optimizer).__name__}.")
        sharding, model = (x if x is not None and x.size > 1 else None for x in (sharding, model))
        groups = [x for x in (sharding, model, stages) if x is not None and x.size > 1]
        if groups and isinstance(optimizer, LBFGS):
            raise ValueError("LBFGS needs all the parameters and their gradients on one rank.")
        parameters = list(optimizer._all_parameters())
        vars(self).update(
            _inner_opt=optimizer,
            _optim=optimizer,
            _sharding=sharding,
            _model=model,
            _spread_over=groups,
            _everything=parameters,
            _owners=owners_of(parameters, sharding.size if sharding else 1),
        )
        if groups:
            self._share_clipping()
        if sharding:
            self._keep_own()

    _inner_opt: Optimizer
    _sharding: Communicator | None
    _model: Communicator | None
    _spread_over: list[Communicator]
    _everything: list[Tensor]
    _owners: list[int]

    def __getattr__(self, name: str) -> Any:
        if name == "_inner_opt":
            raise AttributeError(name)
        return getattr(self._inner_opt, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._inner_opt, name, value)

    def _share_clipping(self) -> None:
        summed = functools.partial(_summed, self._spread_over, self._everything)

        def shared(clip: Any) -> Any:
            is_global = isinstance(clip, ClipGradByGlobalNorm)
            return JointClip(clip, summed, self._model) if is_global else clip

        inner = self._inner_opt
        inner._grad_clip = shared(inner._grad_clip)
        for group in inner._groups():
            if "grad_clip" in group:
                group["grad_clip"] = shared(group["grad_clip"])

    def _own(self) -> list[Tensor]:
        rank = self._sharding.rank if self._sharding else 0
        return [x for x, owner in zip(self._everything, self._owners, strict=True) if owner == rank]

    def _keep_own(self) -> None:
        inner, own = self._inner_opt, set(map(id, self._own()))
        inner._parameters_elsewhere = [x for x in self._everything if id(x) not in own]
        for group in inner._groups():
            group["params"][:] = [x for x in group["params"] if id(x) in own]
        if state := inner._saved_tensors():
            inner._accumulators.clear()
            inner._master_weights.clear()
            inner._load_tensors(self._own_part(state))

    def _all_parameters(self) -> Iterator[Tensor]:
        return iter(self._everything)

    def _anywhere(self, flag: EngineTensor) -> EngineTensor:
        """For `GradScaler`: the sum of every rank's flag, so that all skip the same steps."""
        return _summed(self._spread_over, self._everything, flag)

    def _spread_updates(self) -> None:
        if self._sharding is not None:
            pairs = zip(self._everything, self._owners, strict=True)
            trained = [pair for pair in pairs if _is_trained(pair[0])]
            broadcast_all([x for x, _ in trained], self._sharding, [n for _, n in trained])

    def _share_gradients(self) -> None:
        """For a model that no wrapper has been put around."""
        nodes = (x._impl.node for x in self._everything)
        if self._sharding is not None and not any(node and node.watcher for node in nodes):
            Reducer(self._everything, self._sharding).reduce_now()

    def step(self) -> None:
        self._share_gradients()
        self._inner_opt.step()
        self._spread_updates()

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Sequence[Tensor] | None = None,
        no_grad_set: Any = None,
    ) -> Any:
        if static_mode.builder() and self._spread_over:
            raise NotImplementedError("A static program cannot hold a collective.")
        if self._sharding is not None and parameters is not None:
            left_out = {x.name for x in self._own()} - {x.name for x in parameters}
            parameters, no_grad_set = None, [*left_out, *(no_grad_set or ())]
        self._share_gradients()
        result = self._inner_opt.minimize(loss, startup_program, parameters, no_grad_set)
        self._spread_updates()
        return result

    def clear_grad(self, set_to_zero: bool = True) -> None:
        for parameter in filter(_is_trained, self._everything):
            clear_gradient(parameter._impl, set_to_zero)

    clear_gradients = clear_grad

    def zero_grad(self, set_to_none: bool = True) -> None:
        self.clear_grad(not set_to_none)

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Of the state of the whole model, or of this rank's part, take that part."""
        own, owner = self._own_part(state_dict), owner_among(self._everything)
        has_work = any(map(_is_trained, self._own()))
        if has_work and own.keys() < state_dict.keys() and all(owner(x) is None for x in own):
            raise ValueError(
                "set_state_dict: this is another rank's part of the state, and has none of this "
                "one's. Save each rank's, or use distributed.save_state_dict."
            )
        self._inner_opt.set_state_dict(own)

    load_state_dict = set_state_dict

    def _own_part(self, state_dict: dict[str, Any]) -> dict[str, Any]:
        own, owner = set(map(id, self._own())), owner_among(self._everything)

        def is_foreign(key: str) -> bool:
            return (parameter := owner(key)) is not None and id(parameter) not in own

        kept = {key: value for key, value in state_dict.items() if not is_foreign(key)}
        if "master_weights" in kept:
            masters = kept["master_weights"].items()
            kept["master_weights"] = {key: x for key, x in masters if not is_foreign(key)}
        return kept


def _is_trained(parameter: Tensor) -> bool:
    return parameter._impl.requires_grad and parameter._impl.dtype in dtypes.INEXACT

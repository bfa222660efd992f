"""A model as a list of layers, of which each stage of a pipeline builds only its own run."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.autodiff.tensor_state import keep_gradient
from paddle._core.absent import absent
from paddle.distributed._buckets import broadcast_all
from paddle.distributed.communication.group import Group, new_group
from paddle.distributed.fleet.base import topology as grids
from paddle.distributed.fleet.base.topology import CommunicateTopology
from paddle.distributed.fleet.layers.mpu.random import RNGStatesTracker
from paddle.distributed.fleet.recompute import recompute
from paddle.distributed.fleet.utils.hybrid_parallel_util import (
    fused_allreduce_gradients_with_group,
)
from paddle.distributed.fleet.utils.log_util import layer_to_str
from paddle.distributed.parallel import get_rank, get_world_size
from paddle.nn.layer.container import LayerDict
from paddle.nn.layer.layers import Layer
from paddle.tensor.random import randint
from paddle.tensor.tensor import Tensor

LocalSharedLayerDesc = absent(f"{__name__}.LocalSharedLayerDesc", "the DualPipeV schedule")


class LayerDesc:
    """A class of layer and its arguments, for the stage that it falls to."""

    def __init__(self, layer_func_or_spec: type[Layer], *inputs: Any, **kwargs: Any) -> None:
        if not (isinstance(layer_func_or_spec, type) and issubclass(layer_func_or_spec, Layer)):
            raise TypeError(f"LayerDesc needs a subclass of Layer, not {layer_func_or_spec!r}.")
        self.layer_func, self.inputs, self.kwargs = layer_func_or_spec, inputs, kwargs

    def build_layer(self, **extra_kwargs: Any) -> Layer:
        return self.layer_func(*self.inputs, **self.kwargs | extra_kwargs)

    def __repr__(self) -> str:
        return layer_to_str(self.layer_func.__name__, *self.inputs, **self.kwargs)


class SharedLayerDesc(LayerDesc):
    """Layers of one `key` have the same `shared_weight_attr`, on whichever stages they are.

    `forward_func(layer, x)` is called in the place of `layer(x)`.
    """

    def __init__(
        self,
        key: str,
        layer_func: type[Layer],
        forward_func: Callable[..., Any] | None = None,
        shared_weight_attr: str | Sequence[str] = "weight",
        *inputs: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(layer_func, *inputs, **kwargs)
        self.layer_name, self.forward_func = key, forward_func
        is_one = isinstance(shared_weight_attr, str)
        self.shared_weight_attr: Any = [shared_weight_attr] if is_one else list(shared_weight_attr)

    def _weights_of(self, layer: Layer) -> list[Tensor]:
        return [getattr(layer, name) for name in self.shared_weight_attr]


def _bounds(layers: Sequence[Any], stages: int, method: str | Sequence[int]) -> list[int]:
    """Where each stage begins, and where the last one ends."""
    count = len(layers)
    if count < stages:
        raise AssertionError(f"PipelineLayer: {count} layers cannot fill {stages} stages.")
    if not isinstance(method, str):
        bounds = [*method, *[count] * (len(method) == stages)]
        is_rising = all(a <= b for a, b in itertools.pairwise(bounds))
        if len(bounds) != stages + 1 or (bounds[0], bounds[-1]) != (0, count) or not is_rising:
            raise ValueError(f"PipelineLayer: {method} does not cut {count} layers in {stages}.")
        return bounds
    if method == "uniform":
        size, extra = divmod(count, stages)
        return [n * size + max(n - (stages - extra), 0) for n in range(stages + 1)]
    if not method.startswith("layer:"):
        raise ValueError(f"PipelineLayer: seg_method cannot be {method!r}.")
    pattern = re.compile(method.removeprefix("layer:"), re.IGNORECASE)
    ends = [n + 1 for n, layer in enumerate(layers) if pattern.search(_name_of(layer))]
    if not ends or len(ends) % stages:
        raise AssertionError(
            f"PipelineLayer: {stages} stages cannot share the {len(ends)} layers of {method!r}."
        )
    size = len(ends) // stages
    return [0, *ends[size - 1 : -1 : size], count]


def _name_of(layer: Any) -> str:
    source = layer.layer_func if isinstance(layer, LayerDesc) else layer
    return getattr(source, "__name__", type(source).__name__)


def _in_turn(functions: Sequence[Callable[[Any], Any]], x: Any) -> Any:
    for function in functions:
        x = function(x)
    return x


def _tie(layer: Layer, own: Sequence[Tensor], others: Sequence[Tensor]) -> None:
    replacements = dict(zip(map(id, own), others, strict=True))
    for part in layer.sublayers(include_self=True):
        for name, parameter in list(part._parameters.items()):
            setattr(part, name, replacements.get(id(parameter), parameter))


class PipelineLayer(Layer):
    """`layers` are `LayerDesc`s, layers or functions. Each takes what the one before gives.

    `seg_method` is "uniform", "layer:PATTERN" for equally many of the layers whose class matches,
    or a list of where the stages begin. A layer's name is its place in the whole list.
    """

    def __init__(
        self,
        layers: Sequence[Any],
        num_stages: int | None = None,
        topology: CommunicateTopology | None = None,
        loss_fn: Any = None,
        seg_method: str | Sequence[int] = "uniform",
        recompute_interval: int = 0,
        recompute_ctx: Any = None,
        num_virtual_pipeline_stages: int | None = None,
        use_cudagraph: bool = False,
        use_dualpipev: bool = False,
    ) -> None:
        super().__init__()
        if use_dualpipev or (num_virtual_pipeline_stages or 1) > 1:
            raise NotImplementedError("PipelineLayer: a rank cannot have several stages.")
        self._topo = topology or self._usual_topology(num_stages)
        self._num_stages, self.global_rank = self._topo.get_dim("pipe"), get_rank()
        if num_stages not in (None, self._num_stages):
            raise AssertionError(
                f"PipelineLayer: num_stages is {num_stages}, but the job has {self._num_stages}."
            )
        self._stage_id = self._topo.get_coord(self.global_rank).pipe
        self._loss_fn = loss_fn if isinstance(loss_fn, list) else [loss_fn]
        self._recompute_interval, self.recompute_ctx = recompute_interval, recompute_ctx
        self._layers_desc, self._num_virtual_pipeline_stages = list(layers), 1
        self.segment_parts = _bounds(self._layers_desc, self._num_stages, seg_method)
        self._start_pos, self._end_pos = self.segment_parts[self._stage_id : self._stage_id + 2]
        self.shared_layers = LayerDict()
        self._first_shared: dict[str, SharedLayerDesc] = {}
        self.run_function: list[Callable[[Any], Any]] = []
        # A layer starts the same however the list is cut, and stages do not repeat each other.
        seed, draws = int(randint(0, 2**31, [])), RNGStatesTracker()
        for index in range(self._start_pos, self._end_pos):
            draws.add(str(index), seed + (index << 32))
            with draws.rng_state(str(index)):
                self.run_function.append(self._built_at(index))
        self._shared_groups = self._groups_that_share()
        self._synchronize_shared_weights()

    @staticmethod
    def _usual_topology(stages: int | None) -> CommunicateTopology:
        if stages is None:
            raise ValueError("PipelineLayer needs num_stages or a topology.")
        if grids._HYBRID_PARALLEL_GROUP is not None:
            return grids._HYBRID_PARALLEL_GROUP.topology()
        if stages != 1:
            raise RuntimeError("A pipeline of several stages needs fleet.init before it.")
        return CommunicateTopology(["data", "pipe"], [get_world_size(), 1])

    def _built_at(self, index: int) -> Callable[[Any], Any]:
        given = self._layers_desc[index]
        if isinstance(given, SharedLayerDesc):
            layer = self._shared_at(index, given)
            return functools.partial(given.forward_func, layer) if given.forward_func else layer
        layer = given.build_layer() if isinstance(given, LayerDesc) else given
        if isinstance(layer, Layer):
            self.add_sublayer(str(index), layer)
        elif not callable(layer):
            raise TypeError(f"PipelineLayer: entry {index} is a {type(layer).__name__}.")
        return layer

    def _shared_at(self, index: int, given: SharedLayerDesc) -> Layer:
        first = self._first_shared.setdefault(given.layer_name, given)
        if given.layer_name not in self.shared_layers:
            self.shared_layers[given.layer_name] = given.build_layer()
        shared = self.shared_layers[given.layer_name]
        if given.layer_func is first.layer_func:
            return shared
        layer = given.build_layer()
        _tie(layer, given._weights_of(layer), first._weights_of(shared))
        return self.add_sublayer(str(index), layer)

    def _groups_that_share(self) -> dict[str, Group]:
        """For each key that this stage has together with others, the ranks of those."""
        stages: dict[str, set[int]] = {}
        for index, given in enumerate(self._layers_desc):
            if isinstance(given, SharedLayerDesc):
                stages.setdefault(given.layer_name, set()).add(self.get_stage_from_index(index))
        return {
            key: new_group([self._topo.get_rank_from_stage(self.global_rank, pipe=n) for n in own])
            for key, own in stages.items()
            if len(own) > 1 and self._stage_id in own
        }

    def _shared_weights(self) -> list[tuple[list[Any], Group]]:
        return [
            (self._first_shared[key]._weights_of(self.shared_layers[key]), group)
            for key, group in self._shared_groups.items()
        ]

    def _synchronize_shared_weights(self) -> None:
        for weights, group in self._shared_weights():
            broadcast_all(weights, group._communicator)
            for weight in weights:
                weight.is_firstly_shared = group.rank == 0

    def _drop_repeated_gradients(self) -> None:
        """What earlier batches have left in a shared weight must enter the next sum only once."""
        for weights, group in self._shared_weights():
            for weight in weights if group.rank else ():
                keep_gradient(weight._impl, None)

    def allreduce_shared_weight_gradients(self) -> None:
        """Give each copy of a shared weight the sum of the stages' gradients."""
        for weights, group in self._shared_weights():
            fused_allreduce_gradients_with_group(weights, group, scale=1)

    def get_stage_from_index(self, layer_idx: int) -> int:
        if not 0 <= layer_idx < len(self._layers_desc):
            raise AssertionError(f"PipelineLayer: there is no layer {layer_idx}.")
        return sum(end <= layer_idx for end in self.segment_parts[1:])

    def get_num_virtual_stages(self) -> int:
        return 1

    def forward(self, input: Any, chunk_id: int | None = None) -> Any:
        """This stage's layers. Each run of `recompute_interval` of them keeps no activations."""
        if not (size := self._recompute_interval):
            return _in_turn(self.run_function, input)
        for start in range(0, len(self.run_function), size):
            run = functools.partial(_in_turn, self.run_function[start : start + size])
            input = recompute(run, input)
        return input

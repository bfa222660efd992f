"""Runs micro-batches through the stages of a pipeline, one forward and one backward in turn."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from oarlock.base.state import state
from paddle._core.trees import flatten, unflatten
from paddle.autograd.backward_mode import backward
from paddle.distributed.communication._collectives import broadcast
from paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from paddle.distributed.fleet.base.topology import HybridCommunicateGroup
from paddle.distributed.fleet.meta_parallel._links import Link
from paddle.distributed.fleet.meta_parallel.parallel_layers.pp_layers import PipelineLayer
from paddle.distributed.fleet.meta_parallel.tensor_parallel import TensorParallel
from paddle.nn._nests import tensors_in
from paddle.tensor.creation import zeros
from paddle.tensor.manipulation import stack
from paddle.tensor.tensor import Tensor


class PipelineParallel(TensorParallel):
    """A batch is `[inputs, labels]`, or an iterator of such a pair for each micro-batch.

    Each half is a tensor of `accumulate_steps * micro_batch_size` rows, a list with an entry for
    each micro-batch, or a tuple or dict of those. Only the first stage reads the inputs, and only
    the last the labels. A stage keeps the activations of as many micro-batches as there are stages
    from it to the end.
    """

    _layers: PipelineLayer
    #: Trainers look at these.
    _dp_comm_overlap = _sharding_comm_overlap = False

    def __init__(
        self, layers: PipelineLayer, hcg: HybridCommunicateGroup, strategy: DistributedStrategy
    ) -> None:
        if not isinstance(layers, PipelineLayer):
            raise TypeError(f"A pipeline needs a PipelineLayer, not {type(layers).__name__}.")
        stages = hcg.get_pipe_parallel_group()
        if layers._num_stages != stages.nranks:
            raise ValueError(
                f"The model has {layers._num_stages} stages, but pp_degree is {stages.nranks}."
            )
        super().__init__(layers, hcg, strategy)
        layers._synchronize_shared_weights()
        self.pp_group = stages
        self._hcg, self.num_stages, self.stage_id = hcg, stages.nranks, stages.rank
        self.micro_batch_size = strategy.pipeline_configs["micro_batch_size"]
        self.accumulate_steps = strategy.pipeline_configs["accumulate_steps"]
        configs = strategy.hybrid_configs.get("pp_configs", {})
        self._delay_scale_loss = configs.get("delay_scale_loss", False)
        self._onward, self._back = Link(stages, 1), Link(stages, -1)

    def is_pipeline_first_stage(self, ignore_virtual: bool = False) -> bool:
        return self.stage_id == 0

    def is_pipeline_last_stage(self, ignore_virtual: bool = False) -> bool:
        return self.stage_id == self.num_stages - 1

    def train_batch(
        self,
        data: Any,
        optimizer: Any,
        lr_scheduler: Any = None,
        scaler: Any = None,
        loss_fn_idx: int = 0,
        return_micro_batch_loss: bool = False,
    ) -> Tensor:
        """Take one step. Every stage gets the mean of the micro-batches' losses."""
        data = self._prepare_training(data, optimizer, lr_scheduler)
        losses = self._accumulate(data, scaler, loss_fn_idx, 1 / self.accumulate_steps)
        if scaler is None:
            optimizer.step()
        else:
            scaler.step(optimizer)
            scaler.update()
        optimizer.clear_grad()
        if lr_scheduler is not None:
            lr_scheduler.step()
        return losses if return_micro_batch_loss else losses.mean()

    def _prepare_training(self, data: Any, optimizer: Any, lr_scheduler: Any) -> Any:
        self.train()
        return data

    def forward_backward_pipeline(
        self,
        data: Any,
        scaler: Any = None,
        static_scheduler: bool = False,
        return_micro_batch_loss: bool = False,
    ) -> Tensor:
        """Add the gradients of the mean loss, or with `delay_scale_loss` of the losses' sum."""
        if static_scheduler:
            raise NotImplementedError("forward_backward_pipeline has no static_scheduler.")
        weight = 1 if self._delay_scale_loss else 1 / self.accumulate_steps
        losses = self._accumulate(data, scaler, 0, weight)
        return losses if return_micro_batch_loss else losses.mean()

    def eval_batch(
        self,
        data: Any,
        compute_loss: bool = False,
        loss_fn_idx: int = 0,
        return_host_tensor: bool = False,
    ) -> Any:
        """The mean loss, or else a list of what this stage gives for each micro-batch."""
        self.eval()
        kept, is_last = [], self.is_pipeline_last_stage()
        with state.using(grad_enabled=False):
            for inputs, labels in self._micro_batches(data):
                outputs = self._forward(inputs)[1]
                if not compute_loss:
                    kept.append(outputs)
                elif is_last:
                    kept.append(self._loss(outputs, labels, loss_fn_idx))
        self._onward.finish()
        if compute_loss:
            return self._everywhere(kept).mean()
        return [_on_host(x) for x in kept] if return_host_tensor else kept

    def _accumulate(self, data: Any, scaler: Any, loss_index: int, weight: float) -> Tensor:
        if not state.grad_enabled:
            raise AssertionError("A pipeline cannot be trained under no_grad.")
        self._layers._drop_repeated_gradients()
        waiting, losses = deque[tuple[Any, Any]](), []
        with self.no_sync():
            for given, labels in self._micro_batches(data):
                inputs, outputs = self._forward(given)
                if self.is_pipeline_last_stage():
                    loss = self._loss(outputs, labels, loss_index)
                    losses.append(loss.detach())
                    outputs = loss * weight if scaler is None else scaler.scale(loss * weight)
                waiting.append((inputs, outputs))
                del inputs, outputs
                if len(waiting) == self.num_stages - self.stage_id:
                    self._backward(*waiting.popleft())
            while waiting:
                self._backward(*waiting.popleft())
        self._onward.finish()
        self._back.finish()
        self._layers.allreduce_shared_weight_gradients()
        if self._reducer is not None:
            self._reducer.reduce_now()
        return self._everywhere(losses)

    def _forward(self, given: Any) -> tuple[Any, Any]:
        inputs = given if self.is_pipeline_first_stage() else self._onward.receive()
        if self._reducer is not None:
            self._reducer.before_forward()
        # A layer may change the list or dict that it is given.
        received = tensors_in(inputs)
        outputs = self._layers(inputs)
        if not self.is_pipeline_last_stage():
            self._onward.send(outputs)
        return received, outputs

    def _backward(self, inputs: list[Tensor], outputs: Any) -> None:
        results = tensors_in(outputs)
        if self.is_pipeline_last_stage():
            pairs = [(x, None) for x in results]
        else:
            pairs = [x for x in zip(results, self._back.receive(), strict=True) if x[1] is not None]
        if pairs := [pair for pair in pairs if not pair[0].stop_gradient]:
            with state.using(amp=None):
                backward([x for x, _ in pairs], [grad for _, grad in pairs])
        if not self.is_pipeline_first_stage():
            self._back.send([x.grad for x in inputs])

    def _loss(self, outputs: Any, labels: Any, index: int) -> Tensor:
        if (function := self._layers._loss_fn[index]) is None:
            raise AssertionError("The PipelineLayer has no loss_fn.")
        loss = function(outputs, labels)
        if not isinstance(loss, Tensor) or loss.size != 1:
            raise AssertionError("The loss_fn of a pipeline must give a Tensor of one element.")
        return loss

    def _everywhere(self, losses: list[Tensor]) -> Tensor:
        """The last stage's losses."""
        found = zeros([self.accumulate_steps], "float32")
        if losses:
            found = stack([x.reshape([]).astype("float32") for x in losses])
        broadcast(found, self.pp_group.ranks[-1], self.pp_group)
        return found

    def _micro_batches(self, data: Any) -> Iterator[tuple[Any, Any]]:
        if state.trace is not None:
            raise NotImplementedError("A pipeline's schedule cannot be compiled. Its layers can.")
        uses = self.is_pipeline_first_stage(), self.is_pipeline_last_stage()
        if any(uses) and not isinstance(data, Iterator) and len(data) != 2:
            raise AssertionError(f"A batch must be [inputs, labels], but has {len(data)} entries.")
        for number in range(self.accumulate_steps):
            if not any(uses):
                yield None, None
            elif not isinstance(data, Iterator):
                inputs, labels = (
                    x if is_used else None for x, is_used in zip(data, uses, strict=True)
                )
                yield self._piece(inputs, number), self._piece(labels, number)
            elif (pair := next(data, None)) is None:
                raise ValueError(f"The data ends after {number} of {self.accumulate_steps} steps.")
            else:
                yield pair

    def _piece(self, whole: Any, number: int) -> Any:
        steps, size = self.accumulate_steps, self.micro_batch_size
        if isinstance(whole, tuple):
            return tuple(self._piece(x, number) for x in whole)
        if isinstance(whole, Mapping):
            return {key: self._piece(x, number) for key, x in whole.items()}
        if isinstance(whole, list):
            if len(whole) != steps:
                raise AssertionError(f"A list needs {steps} micro-batches, but has {len(whole)}.")
            return whole[number]
        if not isinstance(whole, Tensor):
            return whole
        if whole.shape[:1] != [steps * size]:
            raise AssertionError(
                f"A batch needs {steps} (accumulate_steps) times {size} (micro_batch_size) rows, "
                f"but its shape is {list(whole.shape)}."
            )
        return whole[number * size : (number + 1) * size].detach()


class NoPipelineParallel(PipelineParallel):
    """For a `PipelineLayer` of one stage."""


def _on_host(outputs: Any) -> Any:
    tensors, structure = flatten(outputs, lambda x: isinstance(x, Tensor))
    return unflatten(structure, (x.cpu() for x in tensors))

"""`paddle.Model`."""

from __future__ import annotations

import itertools
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

import paddle
from oarlock.base.dtypes import Array
from oarlock.runtime.ranks import placement
from paddle._core import static_mode
from paddle._core.trees import as_list
from paddle._tracing.input_spec import InputSpec
from paddle.hapi import _batches, _checkpoints
from paddle.hapi._eager import eagerly, give_values
from paddle.hapi._precision import Precision
from paddle.hapi._settings import is_own
from paddle.hapi._steps import Steps
from paddle.hapi.callbacks import Callback, CallbackList, config_callbacks
from paddle.hapi.model_summary import summary
from paddle.io import Dataset
from paddle.metric import Metric
from paddle.nn import Layer
from paddle.optimizer import Optimizer
from paddle.tensor.tensor import Tensor
from paddle.utils import flatten, map_structure

__all__ = ["Model"]

Specs: TypeAlias = InputSpec | Sequence[InputSpec] | dict[str, InputSpec] | None
Data: TypeAlias = Dataset[Any] | Iterable[Any]
Callbacks: TypeAlias = Callback | Sequence[Callback] | None
Logs: TypeAlias = dict[str, Any]


class Model:
    """A network with loops that train, evaluate and apply it. Their work is compiled.

        model = paddle.Model(net)
        model.prepare(optimizer, paddle.nn.CrossEntropyLoss(), paddle.metric.Accuracy())
        model.fit(train_set, test_set, batch_size=64, epochs=5)

    The first fields of a sample are inputs, one for each of `inputs` or else for each argument of
    `forward`. The rest are labels. The loss and the metrics get the outputs and then the labels.
    """

    def __init__(self, network: Layer, inputs: Specs = None, labels: Specs = None) -> None:
        if not isinstance(network, Layer):
            raise TypeError(f"Model: network must be a Layer, but is {type(network).__name__}.")
        give_values(network)
        self.network, self.mode, self.stop_training = network, "train", False
        if isinstance(inputs, dict):
            names = _batches.arguments_of(network)[0]
            if strays := [name for name in inputs if name not in names]:
                raise ValueError(f"Model: forward has no argument {strays[0]!r}.")
            inputs = [inputs[name] for name in names if name in inputs]
        self._inputs, self._labels = _specs("inputs", inputs), _specs("labels", labels)
        #: What the first batch was like, for want of `inputs`.
        self._seen: list[Any] | None = None
        #: The network, or in a job of several ranks a `DataParallel` around it.
        self._shared = network
        self._configure(None, None, [], Precision(None))

    def prepare(
        self,
        optimizer: Optimizer | None = None,
        loss: Callable[..., Any] | None = None,
        metrics: Metric | Sequence[Metric] | None = None,
        amp_configs: str | dict[str, Any] | None = None,
    ) -> None:
        """Say how to train and what to measure. `loss` gives a tensor, or a list to be summed.

        `amp_configs` is a level, or a dict of "level" and options of `auto_cast` and `GradScaler`.
        """
        if loss is not None and not callable(loss):
            raise TypeError(f"prepare: loss must be a Layer or a function, but is {loss!r}.")
        if strays := [x for x in as_list(metrics) if not isinstance(x, Metric)]:
            raise AssertionError(f"prepare: a metric must be a Metric, but one is {strays[0]!r}.")
        give_values(loss)
        if static_mode.builder() and optimizer is not None and not optimizer._parameter_list:
            optimizer._parameter_list += self.parameters()
        self._prepare(optimizer, loss, as_list(metrics), amp_configs)

    @eagerly
    def _prepare(self, optimizer: Any, loss: Any, metrics: list[Metric], amp_configs: Any) -> None:
        precision = Precision(amp_configs)
        if precision.level == "O2":
            paddle.amp.decorate(self.network, optimizer, "O2", precision.dtype)
        if placement().size > 1 and self._shared._for_saving() is self._shared:
            paddle.distributed.init_parallel_env()
            self._shared = paddle.DataParallel(self.network)
        self._configure(optimizer, loss, metrics, precision)

    def _configure(
        self, optimizer: Any, loss: Any, metrics: list[Metric], precision: Precision
    ) -> None:
        self._optimizer, self._loss, self._metrics = optimizer, loss, metrics
        self._precision, self._scaler = precision, precision.scaler
        self._steps: tuple[list[Any], Steps] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy compiles afresh."""
        return vars(self) | {"_steps": None}

    def parameters(self, *args: Any, **kwargs: Any) -> list[Any]:
        """Those of the network."""
        return self.network.parameters(*args, **kwargs)

    # One batch

    def _start(self, mode: str, inputs: list[Any]) -> Steps:
        if mode == "train" and (self._optimizer is None or self._loss is None):
            raise AssertionError("To train a Model, call prepare with an optimizer and a loss.")
        network = self._shared if placement().size > 1 else self.network
        # Callbacks may put another optimizer or loss in the model.
        parts = [network, self._optimizer, self._loss]
        if self._steps is None or list(map(id, self._steps[0])) != list(map(id, parts)):
            self._steps = parts, Steps(network, self._optimizer, self._loss, self._precision)
        if self._seen is None:
            self._seen = [
                InputSpec(x.shape, x.dtype) if isinstance(x, Tensor) else x for x in inputs
            ]
        self.mode = mode
        # Networks override these two, with no argument.
        (self.network.train if mode == "train" else self.network.eval)()
        return self._steps[1]

    @eagerly
    def train_batch(self, inputs: Any, labels: Any = None, update: bool = True) -> Any:
        """One step. Without `update`, the gradients are only added to those so far.

        Returns a list of the losses, paired with a list of the batch's metrics if there are any.
        """
        inputs, labels = _fields(inputs), _fields(labels)
        outputs, losses = self._start("train", inputs).train(inputs, labels, bool(update))
        return self._measured(losses, [*outputs, *labels])

    @eagerly
    def eval_batch(self, inputs: Any, labels: Any = None) -> Any:
        """A list of the losses or of the batch's metrics, or a pair if the model has both."""
        inputs, labels = _fields(inputs), _fields(labels)
        outputs, losses = self._start("eval", inputs).infer(inputs, labels)
        return self._measured(losses, [*outputs, *labels])

    @eagerly
    def predict_batch(self, inputs: Any) -> list[Array]:
        """The network's outputs, as arrays."""
        inputs = _fields(inputs)
        return _batches.as_arrays(self._start("test", inputs).infer(inputs, None)[0])

    def _measured(self, losses: list[Tensor], fields: list[Any]) -> Any:
        """Give the metrics the outputs and labels. Returns what `eval_batch` does."""
        with paddle.no_grad():
            found = [
                x.update(*_batches.as_arrays(as_list(x.compute(*fields)))) for x in self._metrics
            ]
        arrays = _batches.as_arrays(losses)
        return (arrays, found) if arrays and found else arrays or found

    # Passes over data

    @eagerly
    def fit(
        self,
        train_data: Data | None = None,
        eval_data: Data | None = None,
        batch_size: int | Sequence[int] = 1,
        epochs: int = 1,
        eval_freq: int = 1,
        log_freq: int = 10,
        save_dir: str | os.PathLike[str] | None = None,
        save_freq: int = 1,
        verbose: int = 2,
        drop_last: bool = False,
        shuffle: bool = True,
        num_workers: int = 0,
        callbacks: Callbacks = None,
        accumulate_grad_batches: int = 1,
        num_iters: int | None = None,
    ) -> None:
        """Train for `epochs`, or else for `num_iters` batches, with evaluations on `eval_data`.

        The data is a `Dataset`, or anything that gives batches. `batch_size` may be a pair, for
        training and evaluation. `verbose` is 0 for silence, 1 for a bar and 2 for lines of text.
        """
        if train_data is None:
            raise AssertionError("fit: train_data must be given.")
        sizes = as_list(batch_size)
        if len(sizes) not in (1, 2):
            raise AssertionError(f"fit: batch_size must be a number or a pair, but is {sizes}.")
        _require_positive("fit", eval_freq=eval_freq, log_freq=log_freq, save_freq=save_freq)
        _require_positive(
            "fit", accumulate_grad_batches=accumulate_grad_batches, num_iters=num_iters
        )
        loader = _batches.loader_for(train_data, sizes[0], num_workers, shuffle, drop_last)
        held_out = None
        if eval_data is not None:
            held_out = _batches.loader_for(eval_data, sizes[-1], num_workers)
        steps = _batches.length_of(loader)
        if num_iters is not None and steps:
            epochs, steps = -(-num_iters // steps), min(num_iters, steps)
        chain = config_callbacks(
            *(callbacks, self, None, epochs, steps, log_freq, verbose, save_freq, save_dir),
            metrics=self._log_names(),
        )
        self.stop_training, left, logs = False, num_iters, Logs()
        chain.on_begin("train")
        for epoch in range(epochs):
            chain.on_epoch_begin(epoch)
            logs = self._pass("train", loader, chain, left, accumulate_grad_batches)
            if not logs:
                raise ValueError(
                    f"fit: train_data has no batch for epoch {epoch + 1}. It is empty, or smaller "
                    "than a batch with drop_last, or an iterator that can be gone through once."
                )
            left = None if left is None else left - (logs["step"] + 1)
            chain.on_epoch_end(epoch, logs)
            if held_out is not None and epoch % eval_freq == 0:
                logs = self._evaluate(held_out, chain, None)
            if self.stop_training or left == 0:
                break
        chain.on_end("train", logs)

    @eagerly
    def evaluate(
        self,
        eval_data: Data,
        batch_size: int = 1,
        log_freq: int = 10,
        verbose: int = 2,
        num_workers: int = 0,
        callbacks: Callbacks = None,
        num_iters: int | None = None,
    ) -> dict[str, Any]:
        """Each metric over all the data, and under "loss" a list of the last batch's losses."""
        _require_positive("evaluate", log_freq=log_freq, num_iters=num_iters)
        loader, names = _batches.loader_for(eval_data, batch_size, num_workers), self._log_names()
        chain = config_callbacks(callbacks, self, log_freq=log_freq, verbose=verbose, metrics=names)
        logs = self._evaluate(loader, chain, num_iters)
        return {name: logs[name] for name in names}

    @eagerly
    def predict(
        self,
        test_data: Data,
        batch_size: int = 1,
        num_workers: int = 0,
        stack_outputs: bool = False,
        verbose: int = 1,
        callbacks: Callbacks = None,
    ) -> list[Any]:
        """For each output, a tuple of the batches' arrays, or with `stack_outputs` one array."""
        loader = _batches.loader_for(test_data, batch_size, num_workers)
        chain = config_callbacks(callbacks, self, log_freq=1, verbose=verbose, mode="test")
        chain.on_begin("predict", {"steps": _batches.length_of(loader)})
        results: list[Any] = []
        chain.on_end("predict", self._pass("predict", loader, chain, results=results))
        outputs = list(zip(*results, strict=True))
        if stack_outputs:
            return [map_structure(_stacked, *parts) for parts in outputs]
        return outputs

    def _evaluate(self, loader: Any, chain: CallbackList, most: int | None) -> Logs:
        steps = _batches.length_of(loader)
        steps = steps if most is None else min(most, steps or most)
        chain.on_begin("eval", {"steps": steps, "metrics": self._log_names()})
        if not (logs := self._pass("eval", loader, chain, most)):
            raise ValueError("The data to evaluate on has no batch.")
        chain.on_end("eval", logs)
        return logs

    def _pass(
        self,
        mode: Literal["train", "eval", "predict"],
        loader: Any,
        chain: CallbackList,
        most: int | None = None,
        accumulated: int = 1,
        results: list[Any] | None = None,
    ) -> Logs:
        """Go through the data once, or through `most` batches of it. Returns the last logs."""
        logs, steps, gathered = Logs(), _batches.length_of(loader), _batches.Gathering(loader)
        arguments, is_pending = _batches.arguments_of(self.network), False
        self._reset_metrics()
        if gathered.is_needed:
            paddle.distributed.init_parallel_env()
        for step, batch in enumerate(itertools.islice(loader, most)):
            chain.on_batch_begin(mode, step, logs)
            fields = _batches.as_tensors(flatten(batch))
            size, count = _batches.size_of(fields), self._input_count(len(fields), mode, *arguments)
            inputs, labels = fields[:count], fields[count:]
            if mode == "train":
                is_pending = (step + 1) % accumulated != 0 and step + 1 != steps
                self._log(logs, self.train_batch(inputs, labels, update=not is_pending))
            elif mode == "eval" and not gathered.is_needed:
                self._log(logs, self.eval_batch(inputs, labels))
            elif mode == "eval":
                outputs, losses = self._start("eval", inputs).infer(inputs, labels)
                fields, size = gathered([*outputs, *labels], size)
                self._log(logs, self._measured(losses, fields))
            elif results is not None:
                outputs, size = gathered(self.predict_batch(inputs), size)
                results.append(outputs)
            logs |= {"step": step, "batch_size": size}
            chain.on_batch_end(mode, step, logs)
        if is_pending and steps is None:
            self._start("train", inputs).update()
        self._reset_metrics()
        return logs

    def _input_count(
        self, fields: int, mode: str, names: list[str], needed: int, takes_more: bool
    ) -> int:
        """How many of a batch's fields are for the network."""
        if self._inputs is not None:
            return len(self._inputs)
        if self._labels is not None:
            labels = len(self._labels)
        else:
            # Optional arguments of `forward` do not take the field that the loss is sure to need.
            labels = int(is_own(self._loss) or (takes_more and bool(self._loss or self._metrics)))
        if mode == "predict" and not takes_more:
            labels = 0
        spare = max(needed, fields - labels, 1)
        return spare if takes_more else min(spare, len(names))

    def _log_names(self) -> list[str]:
        names = [name for metric in self._metrics for name in as_list(metric.name())]
        return names if self._loss is None else ["loss", *names]

    def _log(self, logs: Logs, returned: Any) -> None:
        values = [value for metric in self._metrics for value in as_list(metric.accumulate())]
        if self._loss is not None:
            losses = returned[0] if self._metrics else returned
            values.insert(0, [_number(loss) for loss in losses])
        if len(names := self._log_names()) != len(values):
            raise AssertionError(f"The loss and the metrics give {values} for the names {names}.")
        logs.update(zip(names, values, strict=True))

    def _reset_metrics(self) -> None:
        for metric in self._metrics:
            metric.reset()

    # Files

    @eagerly
    def save(self, path: str | os.PathLike[str], training: bool = True) -> None:
        """Write `path.pdparams`, and `path.pdopt` if the optimizer has state. Only rank 0 does.

        With `training=False`, write the model for inference, as `paddle.jit.save` does.
        """
        if not os.path.basename(prefix := os.fspath(path)):
            raise ValueError(f"save: the path must end with a name for the files, not {prefix!r}.")
        if placement().rank != 0:
            return
        if not training:
            specs = self._inputs or self._seen_specs()
            self.network.eval()
            with self._precision.casting(is_training=False):
                paddle.jit.save(self.network, prefix, specs)
            return
        paddle.save(self.network.state_dict(), f"{prefix}.pdparams")
        for suffix, part in (("pdopt", self._optimizer), ("pdscaler", self._scaler)):
            if part is not None and (state := part.state_dict()):
                paddle.save(state, f"{prefix}.{suffix}")

    def _seen_specs(self) -> list[Any]:
        if self._seen is None:
            raise RuntimeError(
                "save: a model for inference needs the shapes of its inputs. Give Model its "
                "`inputs`, or run a batch first."
            )
        specs, names = list(self._seen), _batches.arguments_of(self.network)[0]
        for number, spec in enumerate(specs):
            if isinstance(spec, InputSpec):
                shape = [-1, *spec.shape[1:]] if spec.shape else []
                name = names[number] if number < len(names) else None
                specs[number] = InputSpec(shape, spec.dtype, name)
        warnings.warn(
            f"Model has no `inputs`, so it is saved for inputs like its first batch: {specs}.",
            stacklevel=4,
        )
        return specs

    @eagerly
    def load(
        self,
        path: str | os.PathLike[str],
        skip_mismatch: bool = False,
        reset_optimizer: bool = False,
    ) -> None:
        """Read what `save` wrote for training. With `reset_optimizer`, only the weights.

        A weight that the file lacks, or has in another shape, is an error unless `skip_mismatch`.
        """
        prefix = _checkpoints.prefix_of(path)
        optimizer = None if reset_optimizer else self._optimizer
        _checkpoints.restore(prefix, self.network, optimizer, skip_mismatch)
        if optimizer and self._scaler and os.path.isfile(file := f"{prefix}.pdscaler"):
            self._scaler.load_state_dict(paddle.load(file))

    @eagerly
    def summary(self, input_size: Any = None, dtype: Any = None) -> dict[str, int]:
        """`paddle.summary` of the network, by default for the inputs that it is known to take."""
        if (sizes := input_size or self._inputs or self._seen) is None:
            raise AssertionError("summary: give input_size, or give Model its `inputs`.")
        with self._precision.casting(is_training=False):
            return summary(self.network, sizes, dtype)


def _specs(name: str, given: Any) -> list[InputSpec] | None:
    specs = list(given.values()) if isinstance(given, dict) else as_list(given)
    specs = [InputSpec.from_tensor(x) if isinstance(x, Tensor) else x for x in specs]
    if strays := [x for x in specs if not isinstance(x, InputSpec)]:
        raise AssertionError(f"Model: {name} must be InputSpecs, but one is {strays[0]!r}.")
    return None if given is None else specs


def _fields(given: Any) -> list[Any]:
    return _batches.as_tensors(as_list(given))


def _stacked(*parts: Any) -> Any:
    return None if parts[0] is None else np.concatenate([np.atleast_1d(x) for x in parts])


def _number(loss: Any) -> float:
    return float(np.mean(loss, dtype=np.float64))


def _require_positive(owner: str, **counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, int | np.integer) and count > 0):
            raise AssertionError(f"{owner}: {name} must be a positive integer, but is {count!r}.")

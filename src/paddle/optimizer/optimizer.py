"""`Optimizer`: parameter groups, the learning rate, and the stages of a step.

The private methods have Paddle's names and arguments, as libraries override them.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, TypeAlias

from oarlock.autodiff import tensor_state
from oarlock.base import dtypes, timeline
from oarlock.base.dtypes import DType
from oarlock.base.state import state
from oarlock.core.tensor import Tensor as EngineTensor
from oarlock.primitives.conversion import cast
from paddle._core import static_mode
from paddle._core.handle import wrap
from paddle.framework._sharded_weight import ShardedWeight
from paddle.nn.clip import ClipGradBase, Pairs
from paddle.optimizer._numbers import Cell, operand, require, require_types
from paddle.optimizer._parts import OptimizerDict, beside_part
from paddle.optimizer._state import OptimizerState
from paddle.optimizer.lr import LambdaDecay, LRScheduler
from paddle.regularizer import L2Decay, WeightDecayRegularizer
from paddle.tensor.tensor import Tensor

Rate: TypeAlias = float | LRScheduler
Parameters: TypeAlias = Iterable[Tensor] | Iterable[dict[str, Any]] | None
Decay: TypeAlias = float | Tensor | WeightDecayRegularizer | None

#: The options that are off if they are None.
_OPTIONAL = {"grad_clip", "lazy_mode", "use_nesterov", "centered", "exclude_from_weight_decay_fn"}


class Optimizer(OptimizerState):
    """The base of optimizers. A subclass defines `_append_optimize_op`, or `step`.

    `parameters` is a list of tensors, or of groups: dicts that have the tensors under "params",
    and any of the optimizer's options. A group's "learning_rate" is a factor on the optimizer's.
    A number for `weight_decay` means `L2Decay`. Outside a group, a parameter's own regularizer
    comes first.
    """

    def __init__(
        self,
        learning_rate: Rate,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        if parameters is None and not static_mode.builder():
            raise AttributeError(f"{type(self).__name__}: parameters must be given.")
        # A layer or its method cannot be listed. A container of parameters can, though callable.
        is_list = not isinstance(parameters, Tensor | dict) and (
            isinstance(parameters, Iterable) or not callable(parameters)
        )
        needed = "a list such as model.parameters()"
        require(self, "parameters", type(parameters), is_list, needed, TypeError)
        kinds = float | LRScheduler
        require_types(self, kinds, "a float or an LRScheduler", learning_rate=learning_rate)
        require_types(self, ClipGradBase | None, "a ClipGradBy... or None", grad_clip=grad_clip)
        self._learning_rate, self._cell = learning_rate, Cell()
        self._is_in_program = False
        self._parameter_list: list[Any] = list(() if parameters is None else parameters)
        self.regularization = self._as_regularizer(weight_decay)
        self._grad_clip, self._name = grad_clip, name
        self._default_dict = self._group_defaults()
        #: The group that is being updated.
        self._group: dict[str, Any] = {}
        self._param_groups: list[Any] = self._parameter_list
        if self._parameter_list and isinstance(self._parameter_list[0], dict):
            self._param_groups = []
            for group in self._parameter_list:
                self._add_param_group(dict(group))
        else:
            self._require_tensors(self._parameter_list)

    # Parameters and their groups

    def _require_tensors(self, parameters: list[Any]) -> None:
        for param in parameters:
            require_types(self, Tensor, "a Tensor", **{"each parameter": param})

    def _as_regularizer(self, decay: Decay) -> WeightDecayRegularizer | None:
        if isinstance(decay, int | float | Tensor):
            return L2Decay(decay if isinstance(decay, Tensor) else float(decay))
        is_known = decay is None or callable(decay)
        require(self, "weight_decay", decay, is_known, "a number or a regularizer", TypeError)
        return decay

    def _group_defaults(self) -> dict[str, Any]:
        return {"weight_decay": self.regularization, "grad_clip": self._grad_clip}

    def _add_param_group(self, param_group: dict[str, Any]) -> None:
        if "params" not in param_group:
            raise KeyError(
                f"{type(self).__name__}: a group needs 'params', but has {list(param_group)}."
            )
        given = param_group["params"]
        require(self, "a group's params", set, not isinstance(given, set), "ordered", TypeError)
        params = param_group["params"] = [given] if isinstance(given, Tensor) else list(given)
        self._require_tensors(params)
        if not set(map(id, self._all_parameters())).isdisjoint(map(id, params)):
            raise ValueError(f"{type(self).__name__}: a parameter is in more than one group.")
        for option, value in self._default_dict.items():
            param_group.setdefault(option, value)
        for param in params:
            self._join_group(param, param_group)
        self._param_groups.append(param_group)

    def _join_group(self, param: Any, group: dict[str, Any]) -> None:
        param.regularizer = self._as_regularizer(group["weight_decay"])
        self._scale_rate_of(param, group.get("learning_rate", 1.0))

    def _scale_rate_of(self, param: Any, factor: float) -> None:
        param.optimize_attr = {**getattr(param, "optimize_attr", {}), "learning_rate": factor}

    def _groups(self) -> list[dict[str, Any]]:
        groups = self._param_groups
        return groups if groups and isinstance(groups[0], dict) else [{"params": groups}]

    def _all_parameters(self) -> Iterator[Tensor]:
        return (param for group in self._groups() for param in group["params"])

    def _option(self, name: str) -> Any:
        """The present group's value for an option, or else the optimizer's."""
        if name not in self._group:
            return getattr(self, f"_{name}")
        value = self._group[name]
        # As a number, None would become NaN, and so would every weight.
        if value is None and name not in _OPTIONAL:
            raise TypeError(f"{type(self).__name__}: a group's {name} must not be None.")
        return value

    # The learning rate

    def get_lr(self) -> float:
        """The learning rate that the next step will use."""
        if state.trace is not None:
            state.trace.assume((id(self), "rate"), self.get_lr)
        rate = self._learning_rate
        return rate() if isinstance(rate, LRScheduler) else rate

    def set_lr(self, value: float) -> None:
        """Change a learning rate that has no schedule."""
        require_types(self, int | float, "a number", value=value)
        if isinstance(self._learning_rate, LRScheduler):
            raise RuntimeError("set_lr: the learning rate is set by a scheduler.")
        if state.trace is not None:
            state.trace.refuse_python_effect("set_lr")
        self._learning_rate = float(value)
        self._cell.set(self._learning_rate)

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        """Take the learning rate from `scheduler` from now on."""
        require_types(self, LRScheduler, "an LRScheduler", scheduler=scheduler)
        if self._is_in_program and scheduler is not self._learning_rate:
            raise AssertionError(
                "set_lr_scheduler: a program already takes its learning rate from this optimizer. "
                "Set the scheduler before minimize."
            )
        if state.trace is not None:
            state.trace.refuse_python_effect("set_lr_scheduler")
        self._learning_rate = scheduler

    def _rate_of(self, param: Tensor, dtype: DType, factor: float = 1.0) -> EngineTensor:
        """The learning rate of `param` times `factor`, as a 0-d tensor."""
        if attributes := getattr(param, "optimize_attr", None):
            factor *= attributes.get("learning_rate", 1.0)
        if state.trace is None:
            return operand(self.get_lr() * factor, dtype)
        if builder := static_mode.builder():
            self._is_in_program = True
            builder.note_rate(self.get_lr)
        state.trace.assume(id(self), self._settings)
        with state.using(trace=None):
            rate = float(self.get_lr())
        return cast(self._present_cell().holding(rate) * factor, dtype)

    def _settings(self) -> list[Any]:
        """What a traced step has built in, of the things that users change between steps."""
        found: list[Any] = [self._present_cell(), self._grad_clip]
        for param in self._all_parameters():
            found += id(param), getattr(param, "optimize_attr", {}).get("learning_rate")
        return found

    def _present_cell(self) -> Cell:
        rate = self._learning_rate
        return rate._cell if isinstance(rate, LRScheduler) else self._cell

    def _create_param_lr(self, param_and_grad: tuple[Tensor, Tensor]) -> Tensor:
        param = param_and_grad[0]
        return wrap(self._rate_of(param, dtypes.computed_in(param._impl.dtype))).clone()

    # A step

    def step(self) -> None:
        """Update each parameter that has a gradient."""
        if static_mode.builder():
            raise NotImplementedError("In static mode an optimizer has minimize, but no step.")
        # While tracing, to read a gradient ends a graph, so all are read before any update.
        self._update_groups([(group, _with_gradients(group["params"])) for group in self._groups()])

    def _update_groups(self, work: Sequence[tuple[dict[str, Any], Pairs]]) -> None:
        try:
            with timeline.timed("optimizer", type(self).__name__):
                for number, (group, pairs) in enumerate(work):
                    self._group = group
                    self._apply_optimize(None, None, pairs, number)
        finally:
            self._group = {}

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Sequence[Tensor] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
    ) -> tuple[list[Any], Pairs]:
        """Like `step`, after `loss.backward()`, for `parameters` but those in `no_grad_set`.

        In static mode it appends the backward pass and the updates to the program of `loss`.
        Returns an empty list, and the pairs of a parameter and its gradient.
        """
        require(self, "loss", loss, isinstance(loss, Tensor), "a Tensor", AssertionError)
        pairs = self.backward(loss, startup_program, parameters, no_grad_set)
        if static_mode.builder():
            return self._apply_gradients(pairs, startup_program), pairs
        return self.apply_gradients(pairs), pairs

    def backward(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Sequence[Tensor] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
        callbacks: Any = None,
    ) -> Pairs:
        """Each parameter with the gradient that `loss.backward()` has left for it."""
        if builder := static_mode.builder():
            chosen = parameters or list(self._all_parameters()) or None
            return builder.append_backward(loss, chosen, no_grad_set)
        left_out = {getattr(item, "name", item) for item in no_grad_set or ()}
        pairs = _with_gradients(parameters or self._all_parameters())
        return [(param, grad) for param, grad in pairs if param.name not in left_out]

    def apply_gradients(self, params_grads: Pairs) -> list[Any]:
        """Update parameters with the given gradients, in the place of their own."""
        return self._apply_gradients(params_grads, None)

    def _apply_gradients(self, params_grads: Pairs, startup_program: Any) -> list[Any]:
        groups = self._groups()
        numbers = {id(param): n for n, group in enumerate(groups) for param in group["params"]}
        shares: list[list[Any]] = [[] for _ in groups]
        for param, grad in params_grads:
            shares[numbers.get(id(param), 0)].append((param, grad))
        work, builder = list(zip(groups, shares, strict=True)), static_mode.builder()
        grads = [grad for _, grad in params_grads if grad is not None]
        with builder.optimizing(grads[0], startup_program) if builder and grads else nullcontext():
            self._update_groups(work)
        return []

    def _apply_optimize(
        self, loss: Any, startup_program: Any, params_grads: Pairs, param_group_idx: int = 0
    ) -> None:
        pairs: Pairs = [pair for pair in params_grads if pair[1] is not None]
        with state.using(grad_enabled=False, amp=None):
            if (clip := self._option("grad_clip")) is not None:
                pairs = clip(pairs)
            self._create_optimization_pass(self._regularized(pairs), param_group_idx)

    def _regularized(self, pairs: Pairs) -> Pairs:
        return self.append_regularization_ops(pairs, self.regularization)

    def append_regularization_ops(
        self, parameters_and_grads: Pairs, regularization: WeightDecayRegularizer | None = None
    ) -> Pairs:
        """The pairs, with the term of a parameter's regularizer, or of this one, in each."""
        return [
            (param, self._create_regularization_of_grad(param, grad, regularization))
            for param, grad in parameters_and_grads
        ]

    def _create_regularization_of_grad(
        self, param: Tensor, grad: Any, regularization: WeightDecayRegularizer | None = None
    ) -> Any:
        regularizer = getattr(param, "regularizer", None) or regularization
        if grad is None or regularizer is None:
            return grad
        return grad + regularizer(self._weight_of(param), grad, None)

    def _create_optimization_pass(
        self, parameters_and_grads: Pairs, param_group_idx: int = 0
    ) -> None:
        self._create_accumulators(None, [param for param, _ in parameters_and_grads])
        for pair in parameters_and_grads:
            self._append_optimize_op(None, pair)
        self._finish_update(None, parameters_and_grads)

    def _create_accumulators(self, block: Any, parameters: Sequence[Tensor]) -> None:
        """Make any state that `parameters` lack."""

    def _append_optimize_op(self, block: Any, param_and_grad: tuple[Tensor, Tensor]) -> None:
        """Update one parameter."""
        raise NotImplementedError(f"{type(self).__name__} must define _append_optimize_op.")

    def _finish_update(self, block: Any, parameters_and_grads: Pairs) -> None:
        """Called once all parameters of a group have been updated."""

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Fill the gradients of the trainable parameters with zeros, or make them None."""
        for param in self._all_parameters():
            if tensor_state.requires_grad(param._impl):
                tensor_state.clear_gradient(param._impl, set_to_zero)

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """An older name for `clear_grad`."""
        self.clear_grad(set_to_zero)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """`clear_grad` as PyTorch has it."""
        self.clear_grad(not set_to_none)

    # Saving and loading

    def state_dict(self) -> dict[str, Any]:
        """The live accumulators by name, and any "master_weights" and "LR_Scheduler"."""
        self._mark_parts()
        saved = OptimizerDict.of(self, self._saved_tensors())
        if isinstance(self._learning_rate, LRScheduler):
            saved["LR_Scheduler"] = self._learning_rate.state_dict()
        return saved

    def sharded_state_dict(
        self, model_sharded_state_dict: Mapping[str, ShardedWeight]
    ) -> dict[str, ShardedWeight]:
        """For `distributed.save_state_dict`: the accumulators, under the keys of the model.

        Any that the trainable parameters lack are made, so that there is something to load into.
        """
        parts: dict[int, tuple[str, ShardedWeight]] = {}
        for path, part in model_sharded_state_dict.items():
            parts.setdefault(id(part.local_tensor), (path, part))
        try:
            for group in self._groups():
                self._group, trained = group, [x for x in group["params"] if not x.stop_gradient]
                if strays := [x.name for x in trained if id(x) not in parts]:
                    raise ValueError(f"sharded_state_dict: the model's dict lacks {strays[0]}.")
                self._create_accumulators(None, trained)
        finally:
            self._group = {}
        found = {}
        for param, name, tensor in self._owned_tensors():
            if id(param) in parts:
                path, part = parts[id(param)]
                key = f"{path}.{name or 'w'}_0"
                found[key] = beside_part(key, name or "", tensor, part)
        return found

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go on from where `state_dict` was taken, with parameters of the same names."""
        is_dict = not isinstance(state_dict, str)
        require(self, "state_dict", state_dict, is_dict, "a dict such as paddle.load(path)")
        tensors, rate = dict(state_dict), self._learning_rate
        schedule = tensors.pop("LR_Scheduler", None)
        # A schedule that is a function of the epoch may be left to start afresh.
        if isinstance(rate, LRScheduler) and schedule is None and not isinstance(rate, LambdaDecay):
            raise AssertionError(f"{type(self).__name__}: the state dict lacks LR_Scheduler.")
        self._load_tensors(tensors)
        if isinstance(rate, LRScheduler) and schedule is not None:
            rate.set_state_dict(schedule)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """`set_state_dict` as PyTorch has it."""
        self.set_state_dict(state_dict)

    def get_opti_var_name_list(self) -> list[str]:
        """The names of the accumulators."""
        return [tensor.name for tensor in self._made_accumulators()]


def _with_gradients(parameters: Iterable[Tensor]) -> Pairs:
    return [
        (param, wrap(grad))
        for param in parameters
        if (grad := tensor_state.kept_gradient(param._impl)) is not None
        and tensor_state.requires_grad(param._impl)
    ]

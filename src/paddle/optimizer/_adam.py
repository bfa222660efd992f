"""Adam and its relatives, which keep running means of the gradient and of its square."""

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.composites import updates
from oarlock.core.tensor import Tensor as EngineTensor
from paddle.nn.clip import ClipGradBase
from paddle.optimizer._fused import FusedOptimizer, Slot
from paddle.optimizer._numbers import require_types, require_within
from paddle.optimizer.optimizer import Decay, Parameters, Rate
from paddle.tensor.tensor import Tensor

Number = float | Tensor


class _Moments(FusedOptimizer):
    _moment1_acc_str = "moment1"
    _moment2_acc_str = "moment2"
    _moment2_acc_max_str = "moment2_max"
    _beta1_pow_acc_str = "beta1_pow_acc"
    _beta2_pow_acc_str = "beta2_pow_acc"

    _amsgrad = False
    _use_lowprecision_moment = False

    def _set_betas(self, beta1: Number, beta2: Number, epsilon: Number) -> None:
        require_within(self, 1, beta1=beta1, beta2=beta2)
        require_within(self, epsilon=epsilon)
        self._beta1, self._beta2, self._epsilon = beta1, beta2, epsilon

    def _betas(self) -> list[Any]:
        return [self._option("beta1"), self._option("beta2"), self._option("epsilon")]

    def _slots(self, param: Tensor) -> Sequence[Slot]:
        dtype = param._impl.dtype if self._use_lowprecision_moment else None
        return (
            Slot(self._moment1_acc_str, dtype=dtype),
            Slot(self._moment2_acc_str, dtype=dtype),
            *([Slot(self._moment2_acc_max_str, dtype=dtype)] if self._amsgrad else []),
            Slot(self._beta1_pow_acc_str, self._option("beta1"), (1,)),
            Slot(self._beta2_pow_acc_str, self._option("beta2"), (1,)),
        )

    def _is_lazy_for(self, param: Tensor) -> bool:
        return bool(self._option("lazy_mode")) and getattr(param, "_has_sparse_gradient", False)


class Adam(_Moments):
    """Steps along the running mean of the gradient over the root of that of its square.

    `amsgrad` divides by the greatest such root so far. With `lazy_mode`, the rows of a sparse
    embedding that have no gradient stay as they are. With `multi_precision`, 16-bit parameters
    have float32 copies. `use_multi_tensor` makes no difference.
    """

    type = "adam"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: Number = 0.9,
        beta2: Number = 0.999,
        epsilon: Number = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        self._set_betas(beta1, beta2, epsilon)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._lazy_mode, self._multi_precision, self._amsgrad = lazy_mode, multi_precision, amsgrad

    def _update(self, param: Tensor, grad: Tensor, states: list[EngineTensor]) -> None:
        self._run(updates.adam, param, grad, states, self._betas(), lazy=self._is_lazy_for(param))


class AdamW(_Moments):
    """Adam, with a `weight_decay` that shrinks parameters directly and not through the gradient.

    `apply_decay_param_fun` says from a parameter's name whether it decays, and `lr_ratio` gives
    a parameter's factor on the learning rate. With `use_lowprecision_moment`, the moments of a
    16-bit parameter have its dtype.
    """

    type = "adamw"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: Number = 0.9,
        beta2: Number = 0.999,
        epsilon: Number = 1e-8,
        parameters: Parameters = None,
        weight_decay: Number = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: ClipGradBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        self._set_betas(beta1, beta2, epsilon)
        require_types(self, int | float | Tensor, "a number or a Tensor", weight_decay=weight_decay)
        self._weight_decay, self._apply_decay_param_fun = weight_decay, apply_decay_param_fun
        self._lr_ratio, self._use_lowprecision_moment = lr_ratio, use_lowprecision_moment
        self._lazy_mode, self._multi_precision, self._amsgrad = lazy_mode, multi_precision, amsgrad
        super().__init__(learning_rate, parameters, None, grad_clip, name)

    def _group_defaults(self) -> dict[str, Any]:
        names = "weight_decay", "beta1", "beta2", "epsilon", "lazy_mode", "grad_clip"
        return {name: getattr(self, f"_{name}") for name in names}

    def _join_group(self, param: Any, group: dict[str, Any]) -> None:
        self._scale_rate_of(param, group.get("learning_rate", 1.0))

    def _update(self, param: Tensor, grad: Tensor, states: list[EngineTensor]) -> None:
        decays = self._apply_decay_param_fun is None or self._apply_decay_param_fun(param.name)
        numbers = [*self._betas(), self._option("weight_decay")] if decays else self._betas()
        ratio = 1.0 if self._lr_ratio is None else self._lr_ratio(param)
        modes = {"decays": bool(decays), "lazy": self._is_lazy_for(param)}
        self._run(updates.adam, param, grad, states, numbers, ratio, **modes)


class Adamax(_Moments):
    """Adam with a fading maximum of the gradient's size in the place of the root mean square."""

    type = "adamax"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: Number = 0.9,
        beta2: Number = 0.999,
        epsilon: Number = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._set_betas(beta1, beta2, epsilon)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _slots(self, param: Tensor) -> Sequence[Slot]:
        return Slot("moment"), Slot("inf_norm"), Slot("beta1_pow_acc", self._option("beta1"), (1,))

    def _update(self, param: Tensor, grad: Tensor, states: list[EngineTensor]) -> None:
        self._run(updates.adamax, param, grad, states, self._betas())


class Lamb(_Moments):
    """AdamW's step, scaled for each parameter to the learning rate times that parameter's norm.

    A parameter for which `exclude_from_weight_decay_fn` is true does not decay. One that does not
    decay is scaled only with `always_adapt`.
    """

    type = "lamb"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: Number = 0.9,
        beta2: Number = 0.999,
        epsilon: Number = 1e-6,
        parameters: Parameters = None,
        grad_clip: ClipGradBase | None = None,
        exclude_from_weight_decay_fn: Callable[[Tensor], bool] | None = None,
        multi_precision: bool = False,
        always_adapt: bool = False,
        name: str | None = None,
    ) -> None:
        self._set_betas(beta1, beta2, epsilon)
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        self._lamb_weight_decay, self.always_adapt = lamb_weight_decay, always_adapt
        self._exclude_from_weight_decay_fn = exclude_from_weight_decay_fn
        self._multi_precision = multi_precision

    def _update(self, param: Tensor, grad: Tensor, states: list[EngineTensor]) -> None:
        excludes = self._option("exclude_from_weight_decay_fn")
        decay = 0.0 if excludes and excludes(param) else self._option("lamb_weight_decay")
        adapts = bool(self.always_adapt or decay > 0)
        self._run(updates.lamb, param, grad, states, [*self._betas(), decay], adapts=adapts)


class NAdam(_Moments):
    """Adam with Nesterov's momentum, which nears `beta1` at a pace set by `momentum_decay`."""

    type = "nadam"

    def __init__(
        self,
        learning_rate: Rate = 0.002,
        beta1: Number = 0.9,
        beta2: Number = 0.999,
        epsilon: float = 1e-8,
        momentum_decay: float = 0.004,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._set_betas(beta1, beta2, epsilon)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        require_within(self, learning_rate=self.get_lr(), momentum_decay=momentum_decay)
        self._momentum_decay = momentum_decay

    def _slots(self, param: Tensor) -> Sequence[Slot]:
        products = [Slot(name, 1.0) for name in ("momentum_decay_pow", "beta2_pow", "mu_product")]
        return *products, Slot("moment1"), Slot("moment2")

    def _update(self, param: Tensor, grad: Tensor, states: list[EngineTensor]) -> None:
        numbers = [*self._betas(), self._option("momentum_decay")]
        self._run(updates.nadam, param, grad, states, numbers)


class RAdam(_Moments):
    """Adam that uses momentum alone until it has seen enough gradients to judge their size."""

    type = "radam"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: Number = 0.9,
        beta2: Number = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._set_betas(beta1, beta2, epsilon)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        require_within(self, learning_rate=self.get_lr())

    def _slots(self, param: Tensor) -> Sequence[Slot]:
        products = [Slot(name, 1.0) for name in ("beta1_pow", "beta2_pow", "rho")]
        return *products, Slot("moment1"), Slot("moment2")

    def _update(self, param: Tensor, grad: Tensor, states: list[EngineTensor]) -> None:
        self._run(updates.radam, param, grad, states, self._betas())

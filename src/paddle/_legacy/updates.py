"""Legacy optimizer ops. An output `SlotOut` is the next value of the input `Slot`."""

from __future__ import annotations

from typing import Any

from oarlock.base import dtypes
from oarlock.composites import updates
from oarlock.composites.composite import Composite
from paddle import tensor as T
from paddle._core.handle import wrap
from paddle._legacy.attributes import one_of
from paddle._legacy.table import legacy
from paddle.optimizer._numbers import operand
from paddle.tensor.tensor import Tensor


def _updated(
    rule: Composite,
    weights: tuple[Tensor, Tensor | None],
    tensors: list[Tensor],
    numbers: list[Any],
    **attributes: Any,
) -> list[Any]:
    """The new parameter, the new states, and then the new master weight or None."""
    param, master = weights
    weight = (param if master is None else master)._impl
    scalars = [operand(number, dtypes.computed_in(weight.dtype)) for number in numbers]
    new, *states = map(
        wrap, rule.replay([weight, *(x._impl for x in tensors), *scalars], attributes)
    )
    return [new.astype(param.dtype), *states, None if master is None else new]


@legacy("ParamOut MasterParamOut")
def sgd(
    Param: Tensor,
    LearningRate: Tensor,
    Grad: Tensor,
    MasterParam: Tensor | None = None,
    *,
    multi_precision: bool = False,
) -> Any:
    return _updated(updates.sgd, (Param, MasterParam), [Grad], [LearningRate])


@legacy("ParamOut VelocityOut MasterParamOut")
def momentum(
    Param: Tensor,
    Grad: Tensor,
    Velocity: Tensor,
    LearningRate: Tensor,
    MasterParam: Tensor | None = None,
    *,
    mu: float,
    use_nesterov: bool = False,
    regularization_method: str = "",
    regularization_coeff: float = 0.0,
    multi_precision: bool = False,
    rescale_grad: float = 1.0,
) -> Any:
    decays = bool(one_of("regularization_method", regularization_method, "", "l2_decay"))
    return _updated(
        *(updates.momentum, (Param, MasterParam), [Grad, Velocity]),
        [LearningRate, mu, *[regularization_coeff] * decays],
        nesterov=bool(use_nesterov),
        rescale=float(rescale_grad),
        penalty="l2" * decays,
    )


@legacy("ParamOut MomentOut MasterParamOut")
def adagrad(
    Param: Tensor,
    Grad: Tensor,
    Moment: Tensor,
    LearningRate: Tensor,
    MasterParam: Tensor | None = None,
    *,
    epsilon: float = 1e-6,
    multi_precision: bool = False,
) -> Any:
    return _updated(updates.adagrad, (Param, MasterParam), [Grad, Moment], [LearningRate, epsilon])


@legacy("ParamOut AvgSquaredGradOut AvgSquaredUpdateOut MasterParamOut")
def adadelta(
    Param: Tensor,
    Grad: Tensor,
    AvgSquaredGrad: Tensor,
    AvgSquaredUpdate: Tensor,
    LearningRate: Tensor,
    MasterParam: Tensor | None = None,
    *,
    rho: float = 0.95,
    epsilon: float = 1e-6,
    multi_precision: bool = False,
) -> Any:
    tensors = [Grad, AvgSquaredGrad, AvgSquaredUpdate]
    return _updated(updates.adadelta, (Param, MasterParam), tensors, [LearningRate, rho, epsilon])


_ADAM_INPUTS = (
    "Param Grad LearningRate Moment1 Moment2 Moment2Max Beta1Pow Beta2Pow MasterParam SkipUpdate "
    "beta1 beta2 epsilon"
)
_ADAM_MODES = (
    "lazy_mode min_row_size_to_use_multithread multi_precision use_global_beta_pow amsgrad"
)
_ADAM: dict[str, Any] = {
    "outputs": "ParamOut Moment1Out Moment2Out Moment2MaxOut Beta1PowOut Beta2PowOut "
    "MasterParamOut",
    "tensors": {"beta1": "Beta1Tensor", "beta2": "Beta2Tensor", "epsilon": "EpsilonTensor"},
}


@legacy(kernel=f"adam {_ADAM_INPUTS} {_ADAM_MODES}", **_ADAM)
@legacy(
    type="adamw", kernel=f"adamw {_ADAM_INPUTS} lr_ratio coeff with_decay {_ADAM_MODES}", **_ADAM
)
def adam(
    Param: Tensor,
    Grad: Tensor,
    LearningRate: Tensor,
    Moment1: Tensor,
    Moment2: Tensor,
    Beta1Pow: Tensor,
    Beta2Pow: Tensor,
    Moment2Max: Tensor | None = None,
    MasterParam: Tensor | None = None,
    SkipUpdate: Tensor | None = None,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    lr_ratio: float = 1.0,
    coeff: float = 0.01,
    with_decay: bool = False,
    multi_precision: bool = False,
    use_global_beta_pow: bool = False,
    amsgrad: bool = False,
) -> Any:
    peak = Moment2Max if amsgrad else None
    old = [Param, Moment1, Moment2, peak, Beta1Pow, Beta2Pow, MasterParam]
    states = [state for state in old[1:-1] if state is not None]
    numbers = [LearningRate * lr_ratio, beta1, beta2, epsilon, *[coeff] * bool(with_decay)]
    new = _updated(
        updates.adam, (Param, MasterParam), [Grad, *states], numbers, decays=bool(with_decay)
    )
    if peak is None:
        new.insert(3, None)
    if SkipUpdate is not None:
        pairs = zip(old, new, strict=True)
        new = [None if a is None else T.where(SkipUpdate.reshape([]), a, b) for a, b in pairs]
    if use_global_beta_pow:
        new[4:6] = None, None
    return new

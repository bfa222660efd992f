"""The optimizers that divide each element's gradient by the size of its past ones."""

from collections.abc import Sequence

from oarlock.composites import updates
from oarlock.core.tensor import Tensor as EngineTensor
from paddle.nn.clip import ClipGradBase
from paddle.optimizer._fused import FusedOptimizer, Slot
from paddle.optimizer._numbers import require_within
from paddle.optimizer.optimizer import Decay, Parameters, Rate
from paddle.tensor.tensor import Tensor


class Adagrad(FusedOptimizer):
    """Divides by the root of the sum of all squared gradients."""

    type = "adagrad"

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        require_within(self, epsilon=epsilon)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._epsilon, self.initial_accumulator_value = epsilon, initial_accumulator_value

    def _slots(self, param: Tensor) -> Sequence[Slot]:
        start = self._group.get("initial_accumulator_value", self.initial_accumulator_value)
        return (Slot("moment", start),)

    def _update(self, param: Tensor, grad: Tensor, states: list[EngineTensor]) -> None:
        self._run(updates.adagrad, param, grad, states, [self._option("epsilon")])


class Adadelta(FusedOptimizer):
    """Scales by the ratio of the running root mean squares of the steps and the gradients."""

    type = "adadelta"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        require_within(self, epsilon=epsilon, rho=rho)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._epsilon, self._rho = epsilon, rho

    def _slots(self, param: Tensor) -> Sequence[Slot]:
        return Slot("_avg_squared_grad"), Slot("_avg_squared_update")

    def _update(self, param: Tensor, grad: Tensor, states: list[EngineTensor]) -> None:
        numbers = self._option("rho"), self._option("epsilon")
        self._run(updates.adadelta, param, grad, states, numbers)


class RMSProp(FusedOptimizer):
    """Divides by the gradient's running root mean square or, if `centered`, its deviation."""

    type = "rmsprop"

    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        require_within(self, rho=rho, epsilon=epsilon, momentum=momentum)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._rho, self._epsilon, self._momentum, self._centered = rho, epsilon, momentum, centered

    def _slots(self, param: Tensor) -> Sequence[Slot]:
        return Slot("momentum"), Slot("mean_square"), Slot("mean_grad")

    def _update(self, param: Tensor, grad: Tensor, states: list[EngineTensor]) -> None:
        numbers = [self._option(name) for name in ("rho", "epsilon", "momentum")]
        used = states if self._option("centered") else states[:2]
        self._run(updates.rmsprop, param, grad, used, numbers)

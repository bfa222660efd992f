"""The optimizers that follow the gradient, its running sum or its sign."""

from collections.abc import Sequence

import numpy as np

from oarlock.base import dtypes
from oarlock.base.state import state
from oarlock.composites import updates
from oarlock.core.tensor import Tensor as EngineTensor
from oarlock.core.writes import write
from oarlock.primitives.arithmetic import minimum, remainder
from oarlock.primitives.conversion import copy
from oarlock.primitives.indexing import gather_p, scatter_p
from oarlock.primitives.movement import narrow, reshape
from paddle._core.handle import wrap
from paddle.nn.clip import ClipGradBase
from paddle.optimizer._fused import FusedOptimizer, Slot
from paddle.optimizer._numbers import require
from paddle.optimizer.optimizer import Decay, Parameters, Rate
from paddle.tensor.tensor import Tensor


class SGD(FusedOptimizer):
    """Plain gradient descent. With `multi_precision`, 16-bit parameters have float32 copies."""

    type = "sgd"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._multi_precision = multi_precision

    def _update(self, param: Tensor, grad: Tensor, states: list[EngineTensor]) -> None:
        self._run(updates.sgd, param, grad, states, ())


class Momentum(FusedOptimizer):
    """Descent along `velocity = momentum * velocity + rescale_grad * gradient`.

    `use_multi_tensor` makes no difference to the result, and is not needed for speed.
    """

    type = "momentum"
    _velocity_acc_str = "velocity"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        momentum: float = 0.9,
        parameters: Parameters = None,
        use_nesterov: bool = False,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        require(self, "momentum", momentum, momentum is not None, "a number")
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._momentum, self._use_nesterov = momentum, use_nesterov
        self._multi_precision, self._rescale_grad = multi_precision, rescale_grad

    def _slots(self, param: Tensor) -> Sequence[Slot]:
        return (Slot(self._velocity_acc_str),)

    def _update(self, param: Tensor, grad: Tensor, states: list[EngineTensor]) -> None:
        self._run(
            *(updates.momentum, param, grad, states, [self._option("momentum")]),
            nesterov=bool(self._option("use_nesterov")),
            rescale=float(self._option("rescale_grad")),
        )


class ASGD(FusedOptimizer):
    """Descent along the mean of the last `batch_num` gradients, all of which it keeps."""

    type = "asgd"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        batch_num: int = 1,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        is_count = isinstance(batch_num, int | np.integer) and batch_num > 0
        require(self, "batch_num", batch_num, is_count, "a positive int")
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._n, self._multi_precision = int(batch_num), multi_precision

    def _slots(self, param: Tensor) -> Sequence[Slot]:
        return Slot("d"), Slot("y", shape=(self._n, *param.shape)), Slot("m", 0, (1,), dtypes.int64)

    def _update(self, param: Tensor, grad: Tensor, states: list[EngineTensor]) -> None:
        summed, history, steps = states
        place, count = remainder(steps, self._n), wrap(minimum(steps + 1, self._n))
        if state.trace is None:
            oldest = reshape(narrow(history, 0, place.value.item(), 1), summed.shape)
            self._run(updates.averaged_sgd, param, grad, [summed, oldest], [count])
        else:
            oldest = copy(reshape(gather_p(history, place, axis=0), summed.shape))
            self._run(updates.averaged_sgd, param, grad, [summed, oldest], [count])
            write(history, scatter_p(history, place, reshape(oldest, (1, *summed.shape)), axis=0))
        write(steps, steps + 1, donates=True)


class Rprop(FusedOptimizer):
    """Each element steps against its gradient's sign, for training on the whole data at once.

    Its step starts as `learning_rate`, and is multiplied by `etas[0]` when the sign changes and by
    `etas[1]` when it does not, within `learning_rate_range`.
    """

    type = "rprop"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        learning_rate_range: tuple[float, float] = (1e-5, 50),
        parameters: Parameters = None,
        etas: tuple[float, float] = (0.5, 1.2),
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        (least, most), (shrink, grow), rate = learning_rate_range, etas, self.get_lr()
        require(self, "learning_rate", rate, 0 < least <= rate <= most, "in a positive range")
        require(self, "etas", etas, 0 < shrink < 1 < grow, "positive, and either side of 1")
        self._learning_rate_range, self._etas = learning_rate_range, etas
        self._multi_precision = multi_precision

    def _slots(self, param: Tensor) -> Sequence[Slot]:
        return Slot("prevs"), Slot("learning_rates", self.get_lr())

    def _update(self, param: Tensor, grad: Tensor, states: list[EngineTensor]) -> None:
        numbers = (*self._option("learning_rate_range"), *self._option("etas"))
        self._run(updates.rprop, param, grad, states, numbers, rate_factor=None)

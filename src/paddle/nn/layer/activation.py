"""Activations as layers."""

from __future__ import annotations

from paddle._core.aliases import aliased, input_alias
from paddle.framework.param_attr import ParamAttrLike
from paddle.nn import functional as F
from paddle.nn._arguments import require_tensor
from paddle.nn.initializer import Constant
from paddle.nn.layer._configured import Configured
from paddle.tensor.tensor import Tensor

__all__ = [
    "CELU",
    "ELU",
    "GELU",
    "GLU",
    "SELU",
    "Hardshrink",
    "Hardsigmoid",
    "Hardswish",
    "Hardtanh",
    "LeakyReLU",
    "LogSigmoid",
    "LogSoftmax",
    "Maxout",
    "Mish",
    "PReLU",
    "RReLU",
    "ReLU",
    "ReLU6",
    "SiLU",
    "Sigmoid",
    "Silu",
    "Softmax",
    "Softmax2D",
    "Softplus",
    "Softshrink",
    "Softsign",
    "Swish",
    "Tanh",
    "Tanhshrink",
    "ThresholdedReLU",
]


class CELU(Configured):
    """`paddle.nn.functional.celu` as a layer."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(name)
        self._alpha = alpha

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.celu(x, self._alpha)


class ELU(Configured):
    """`paddle.nn.functional.elu` as a layer."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(name)
        self._alpha = alpha

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.elu(x, self._alpha)


class GELU(Configured):
    """`paddle.nn.functional.gelu` as a layer."""

    def __init__(self, approximate: bool | str = False, name: str | None = None) -> None:
        super().__init__(name)
        self._approximate = approximate

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(x, self._approximate)


class Hardsigmoid(Configured):
    """`paddle.nn.functional.hardsigmoid` as a layer."""

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.hardsigmoid(x)


class Hardswish(Configured):
    """`paddle.nn.functional.hardswish` as a layer."""

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.hardswish(x)


class Hardtanh(Configured):
    """`paddle.nn.functional.hardtanh` as a layer."""

    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__(name)
        self._min, self._max = min, max

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.hardtanh(x, self._min, self._max)


class LeakyReLU(Configured):
    """`paddle.nn.functional.leaky_relu` as a layer."""

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__(name)
        self._negative_slope = negative_slope

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.leaky_relu(x, self._negative_slope)


class LogSigmoid(Configured):
    """`paddle.nn.functional.log_sigmoid` as a layer."""

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.log_sigmoid(x)


class Maxout(Configured):
    """`paddle.nn.functional.maxout` as a layer."""

    def __init__(self, groups: int, axis: int = 1, name: str | None = None) -> None:
        super().__init__(name)
        self._groups, self._axis = groups, axis

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.maxout(x, self._groups, self._axis)


class Mish(Configured):
    """`paddle.nn.functional.mish` as a layer."""

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.mish(x)


class ReLU(Configured):
    """`paddle.nn.functional.relu` as a layer."""

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x)


class ReLU6(Configured):
    """`paddle.nn.functional.relu6` as a layer."""

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.relu6(x)


class SELU(Configured):
    """`paddle.nn.functional.selu` as a layer."""

    def __init__(
        self,
        scale: float = 1.0507009873554805,
        alpha: float = 1.6732632423543772,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self._scale, self._alpha = scale, alpha

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.selu(x, self._scale, self._alpha)


class Sigmoid(Configured):
    """`paddle.nn.functional.sigmoid` as a layer."""

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.sigmoid(x)


class Silu(Configured):
    """`paddle.nn.functional.silu` as a layer."""

    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__(name)
        self._inplace = inplace

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.silu(x, self._inplace)


class Softplus(Configured):
    """`paddle.nn.functional.softplus` as a layer."""

    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__(name)
        self._beta, self._threshold = beta, threshold

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.softplus(x, self._beta, self._threshold)


class Softsign(Configured):
    """`paddle.nn.functional.softsign` as a layer."""

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.softsign(x)


class Swish(Configured):
    """`paddle.nn.functional.swish` as a layer."""

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.swish(x)


class Tanh(Configured):
    """`paddle.nn.functional.tanh` as a layer."""

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.tanh(x)


class Tanhshrink(Configured):
    """`paddle.nn.functional.tanhshrink` as a layer."""

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.tanhshrink(x)


class ThresholdedReLU(Configured):
    """`paddle.nn.functional.thresholded_relu` as a layer."""

    def __init__(self, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> None:
        super().__init__(name)
        self._threshold, self._value = threshold, value

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.thresholded_relu(x, self._threshold, self._value)


class Hardshrink(Configured):
    """`paddle.nn.functional.hardshrink` as a layer."""

    @aliased(lambd="threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(name)
        self._threshold = threshold

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.hardshrink(x, self._threshold)


class Softshrink(Configured):
    """`paddle.nn.functional.softshrink` as a layer."""

    @aliased(lambd="threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(name)
        self._threshold = threshold

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.softshrink(x, self._threshold)


class GLU(Configured):
    """`paddle.nn.functional.glu` as a layer."""

    @aliased(dim="axis")
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(name)
        self._axis = axis

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.glu(x, self._axis)


class Softmax(Configured):
    """`paddle.nn.functional.softmax` as a layer."""

    @aliased(dim="axis")
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(name)
        self._axis = axis

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.softmax(x, self._axis)


class LogSoftmax(Configured):
    """`paddle.nn.functional.log_softmax` as a layer."""

    @aliased(dim="axis")
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(name)
        self._axis = axis

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.log_softmax(x, self._axis)


class RReLU(Configured):
    """`paddle.nn.functional.rrelu` as a layer."""

    def __init__(self, lower: float = 0.125, upper: float = 1 / 3, name: str | None = None) -> None:
        super().__init__(name)
        self._lower, self._upper = lower, upper

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        return F.rrelu(x, self._lower, self._upper, self.training)


class Softmax2D(Configured):
    """The softmax over the channels of [C, H, W] or [N, C, H, W]."""

    def forward(self, x: Tensor) -> Tensor:
        if getattr(x, "ndim", None) not in (3, 4):
            require_tensor("Softmax2D", x)
            raise AssertionError(f"Softmax2D: x must have 3 or 4 axes, but is {list(x.shape)}.")
        return F.softmax(x, -3)


class PReLU(Configured):
    """`paddle.nn.functional.prelu` with one trainable slope, or one for each channel."""

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self._num_parameters, self._init, self._data_format = num_parameters, init, data_format
        self._weight = self.create_parameter(
            [num_parameters], weight_attr, default_initializer=Constant(init)
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.prelu(x, self._weight, self._data_format)


SiLU = Silu

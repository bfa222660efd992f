"""Normalisation as layers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from oarlock.base import dtypes
from oarlock.collectives.world import world
from paddle._core import static_mode
from paddle._core.aliases import aliased
from paddle._core.dtype import DTypeLike, to_engine
from paddle._core.handle import unwrap, wrap
from paddle._core.place import PlaceLike, making_at
from paddle._ops.arguments import to_axis, to_dims
from paddle.framework.param_attr import ParamAttr, ParamAttrLike
from paddle.nn import functional as F
from paddle.nn._arguments import activation_in, require_sizes, require_tensor
from paddle.nn.initializer import Constant, Normal
from paddle.nn.layer._configured import Configured
from paddle.nn.layer._synchronized import synchronized_batch_norm
from paddle.nn.layer.layers import Layer
from paddle.tensor.tensor import Tensor

__all__ = [
    "BatchNorm",
    "BatchNorm1D",
    "BatchNorm2D",
    "BatchNorm3D",
    "GroupNorm",
    "InstanceNorm1D",
    "InstanceNorm2D",
    "InstanceNorm3D",
    "LayerNorm",
    "LocalResponseNorm",
    "SpectralNorm",
    "SyncBatchNorm",
]


class _Norm(Configured):
    #: The ranks that an input may have, if not any.
    _ranks: ClassVar[tuple[int, ...]] = ()

    def _affine(
        self,
        shape: list[int],
        weight_attr: ParamAttrLike,
        bias_attr: ParamAttrLike,
        dtype: DTypeLike | None = None,
    ) -> tuple[Any, Any]:
        """A scale of ones and a bias of zeros."""
        self._weight_attr, self._bias_attr = weight_attr, bias_attr
        self._dtype = str(to_engine(dtype))
        return (
            self.create_parameter(shape, weight_attr, dtype, default_initializer=Constant(1.0)),
            self.create_parameter(shape, bias_attr, dtype, is_bias=True),
        )

    def _require_rank(self, x: Tensor) -> None:
        if self._ranks and getattr(x, "ndim", None) not in self._ranks:
            require_tensor(type(self).__name__, x)
            ranks = " or ".join(map(str, self._ranks))
            raise ValueError(
                f"{type(self).__name__}: {ranks} axes are needed, not {list(x.shape)}."
            )


class _BatchNormBase(_Norm):
    """As in Paddle, the running statistics are parameters that need no gradient."""

    _shown: ClassVar[tuple[str, ...]] = ("num_features", "momentum", "epsilon")

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self._num_features, self._momentum, self._epsilon = num_features, momentum, epsilon
        self._data_format, self._use_global_stats = data_format, use_global_stats
        self._create_parameters(
            weight_attr, bias_attr, None, name and f"{name}_mean", name and f"{name}_variance"
        )

    def _create_parameters(
        self,
        weight_attr: ParamAttrLike,
        bias_attr: ParamAttrLike,
        dtype: DTypeLike | None,
        *names: str | None,
    ) -> None:
        shape, dtype = [self._num_features], dtypes.computed_in(to_engine(dtype))
        self.weight, self.bias = self._affine(shape, weight_attr, bias_attr, dtype)
        self._mean, self._variance = (
            self.create_parameter(shape, ParamAttr(name, Constant(start), trainable=False), dtype)
            for start, name in enumerate(names)
        )

    def forward(self, input: Tensor) -> Tensor:
        self._require_rank(input)
        return F.batch_norm(
            *(input, self._mean, self._variance, self.weight, self.bias, self.training),
            *(self._momentum, self._epsilon, self._data_format, self._use_global_stats),
        )


class BatchNorm1D(_BatchNormBase):
    """Batch normalisation of sequences, or of vectors."""

    _ranks = (2, 3)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCL",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            num_features,
            momentum,
            epsilon,
            weight_attr,
            bias_attr,
            data_format,
            use_global_stats,
            name,
        )


class BatchNorm2D(_BatchNormBase):
    """Batch normalisation of images."""

    _ranks = (4,)


class BatchNorm3D(_BatchNormBase):
    """Batch normalisation of volumes."""

    _ranks = (5,)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCDHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            num_features,
            momentum,
            epsilon,
            weight_attr,
            bias_attr,
            data_format,
            use_global_stats,
            name,
        )


class BatchNorm(_BatchNormBase):
    """The older batch normalisation, for any rank, followed by the activation named `act`."""

    _shown = ()

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        dtype: DTypeLike = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        _Norm.__init__(self)
        self._num_features, self._momentum, self._epsilon = num_channels, momentum, epsilon
        self._act, self._is_test = act, is_test
        self._data_format = self._data_layout = data_layout
        self._use_global_stats = use_global_stats or (False if trainable_statistics else None)
        self._create_parameters(
            param_attr, bias_attr, dtype, moving_mean_name, moving_variance_name
        )

    def forward(self, input: Tensor) -> Tensor:
        result = super().forward(input)
        return activation_in(F, self, self._act)(result) if self._act else result


class SyncBatchNorm(_BatchNormBase):
    """In training, the statistics are those of all the ranks' inputs together."""

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            num_features, momentum, epsilon, weight_attr, bias_attr, data_format, None, name
        )

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or static_mode.is_exporting() or (group := world()).size == 1:
            return super().forward(input)
        if static_mode.builder():
            raise NotImplementedError("A static program cannot hold a collective. Use to_static.")
        running = [self._mean._impl, self._variance._impl]
        scale, bias = (None if one is None else one._impl for one in (self.weight, self.bias))
        settings = self._momentum, self._epsilon, self._data_format, group
        given = unwrap(input, "SyncBatchNorm")
        return wrap(synchronized_batch_norm(given, running, scale, bias, *settings))

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """`layer`, with each batch norm replaced by one of these that has its parameters."""
        if isinstance(layer, _BatchNormBase) and not isinstance(layer, BatchNorm | cls):
            new = cls(
                layer._num_features,
                layer._momentum,
                layer._epsilon,
                False,
                False,
                layer._data_format,
            )
            new.weight, new.bias = layer.weight, layer.bias
            new._parameters = layer._parameters
            return new.train(layer.training)
        # `named_children` would give a layer that is used twice under its first name alone.
        for name, sublayer in list(layer._sub_layers.items()):
            if sublayer is not None:
                layer.add_sublayer(name, cls.convert_sync_batchnorm(sublayer))
        return layer


class _InstanceNormBase(_Norm):
    _shown = ("num_features", "epsilon")

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self._num_features, self._epsilon, self._data_format = num_features, epsilon, data_format
        self.scale, self.bias = self._affine([num_features], weight_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        self._require_rank(input)
        return F.instance_norm(
            input,
            weight=self.scale,
            bias=self.bias,
            eps=self._epsilon,
            data_format=self._data_format,
        )


class InstanceNorm1D(_InstanceNormBase):
    """Instance normalisation of sequences."""

    _ranks = (2, 3)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format, name)


class InstanceNorm2D(_InstanceNormBase):
    """Instance normalisation of images."""

    _ranks = (4,)


class InstanceNorm3D(_InstanceNormBase):
    """Instance normalisation of volumes."""

    _ranks = (5,)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format, name)


class GroupNorm(_Norm):
    """`paddle.nn.functional.group_norm` with its own weight and bias."""

    _shown = ("num_groups", "num_channels", "epsilon")

    @aliased(eps="epsilon")
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-05,
        *,
        affine: bool = True,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self._num_groups, self._num_channels = num_groups, num_channels
        self._epsilon, self._data_format = epsilon, data_format
        if not affine:
            weight_attr = bias_attr = False
        with making_at(device):
            self.weight, self.bias = self._affine([num_channels], weight_attr, bias_attr, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(
            input, self._num_groups, self._epsilon, self.weight, self.bias, self._data_format
        )


class LayerNorm(_Norm):
    """`paddle.nn.functional.layer_norm` with its own weight and bias, which are vectors."""

    _shown = ("normalized_shape", "epsilon")

    @aliased(eps="epsilon")
    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        epsilon: float = 1e-05,
        *,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        if not isinstance(normalized_shape, Iterable):
            require_sizes(self, normalized_shape=normalized_shape)
        self._normalized_shape, self._epsilon = list(map(int, to_dims(normalized_shape))), epsilon
        with making_at(device):
            self.weight, self.bias = self._affine(
                [math.prod(self._normalized_shape)],
                weight_attr if elementwise_affine else False,
                bias_attr if elementwise_affine and bias else False,
                dtype,
            )

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon)


class LocalResponseNorm(Configured):
    """`paddle.nn.functional.local_response_norm` as a layer."""

    _shown = ("size", "alpha", "beta", "k")

    def __init__(
        self,
        size: int,
        alpha: float = 0.0001,
        beta: float = 0.75,
        k: float = 1.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.size, self.alpha = size, alpha
        self.beta, self.k = beta, k
        self.data_format = data_format

    def forward(self, input: Tensor) -> Tensor:
        return F.local_response_norm(
            input, self.size, self.alpha, self.beta, self.k, self.data_format
        )


class SpectralNorm(Layer):
    """Divides a weight by an estimate of its greatest singular value, with `dim` as the rows.

    As in Paddle, the power iteration starts from the same two vectors on every call.
    """

    def __init__(
        self,
        weight_shape: Sequence[int],
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        self._dim, self._power_iters, self._eps = to_axis(dim, len(weight_shape)), power_iters, eps
        if min(weight_shape) < 1:
            raise ValueError(f"SpectralNorm: sizes must be positive, but are {list(weight_shape)}.")
        rows = weight_shape[self._dim]
        self.weight_u, self.weight_v = (
            self.create_parameter([size], ParamAttr(initializer=Normal(), trainable=False), dtype)
            for size in (rows, math.prod(weight_shape) // rows)
        )

    def forward(self, x: Tensor) -> Tensor:
        require_tensor("SpectralNorm", x)
        matrix, u, v = x.moveaxis(self._dim, 0).flatten(1), self.weight_u, self.weight_v
        for _ in range(self._power_iters):
            v = F.normalize(u @ matrix.detach(), axis=0, epsilon=self._eps)
            u = F.normalize(matrix.detach() @ v, axis=0, epsilon=self._eps)
        return x / (u @ matrix @ v)

"""Linear maps, embeddings, dropout and changes of shape."""

from __future__ import annotations

from typing import Any

from oarlock.base.state import state
from paddle._core.aliases import input_alias, only_in_compat
from paddle._core.dtype import DTypeLike, get_default_dtype
from paddle._core.place import PlaceLike
from paddle._ops.arguments import Axes, ShapeLike
from paddle.framework.param_attr import ParamAttrLike
from paddle.nn._arguments import require_sizes
from paddle.nn.functional import common
from paddle.nn.functional.input import embedding
from paddle.nn.layer.layers import Layer
from paddle.tensor.manipulation import flatten, unflatten
from paddle.tensor.tensor import Tensor

__all__ = [
    "AlphaDropout",
    "Bilinear",
    "Dropout",
    "Dropout2D",
    "Dropout3D",
    "Embedding",
    "FeatureAlphaDropout",
    "Flatten",
    "Identity",
    "Linear",
    "Unflatten",
]


def _settings(name: str | None, **settings: Any) -> str:
    settings |= {"name": name} if name else {}
    return ", ".join(f"{key}={value}" for key, value in settings.items())


class Identity(Layer):
    """Gives what it gets. It accepts the arguments of any layer that it stands in for."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Linear(Layer):
    """`input @ weight + bias`, where `weight` is [in_features, out_features]."""

    @only_in_compat("bias", "device", "dtype")
    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=get_default_dtype())
        self._weight_attr, self._bias_attr, self.name = weight_attr, bias_attr, name
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        return common.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        rows, columns = self.weight.shape
        return _settings(self.name, in_features=rows, out_features=columns, dtype=self._dtype)


class Bilinear(Layer):
    """A bilinear form of two inputs for each output, plus a bias."""

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=get_default_dtype())
        self._weight_attr, self._bias_attr, self._name = weight_attr, bias_attr, name
        self.weight = self.create_parameter([out_features, in1_features, in2_features], weight_attr)
        self.bias = self.create_parameter([1, out_features], bias_attr, is_bias=True)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return common.bilinear(x1, x2, self.weight, self.bias)

    def extra_repr(self) -> str:
        outputs, first, second = self.weight.shape
        sizes = {"in1_features": first, "in2_features": second, "out_features": outputs}
        return _settings(self._name, **sizes, dtype=self._dtype)


class Embedding(Layer):
    """A table with a trainable vector for each id. See `paddle.nn.functional.embedding`."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        *,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        weight_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype or get_default_dtype())
        require_sizes(self, num_embeddings=num_embeddings, embedding_dim=embedding_dim)
        self._size = size = [num_embeddings, embedding_dim]
        if min(size) <= 0:
            raise ValueError(f"Embedding: both sizes must be positive, but they are {size}.")
        if padding_idx is not None and not -num_embeddings <= padding_idx < num_embeddings:
            raise ValueError(
                f"Embedding: padding_idx must be from {-num_embeddings} to {num_embeddings - 1}, "
                f"but is {padding_idx}."
            )
        if _weight is not None and _weight.shape != size:
            raise AssertionError(f"Embedding: _weight must be {size}, not {list(_weight.shape)}.")
        self._num_embeddings, self._embedding_dim = size
        self._padding_idx, self._max_norm, self._norm_type = padding_idx, max_norm, norm_type
        self._scale_grad_by_freq, self._sparse = scale_grad_by_freq, sparse
        self._weight_attr, self._name = weight_attr, name
        self.weight: Any = (
            self.create_parameter(size, weight_attr, self._dtype, device=device)
            if _weight is None
            else _weight
        )
        if _freeze or _weight is not None:
            self.weight.stop_gradient = _freeze
        # Under LazyGuard there are no values yet, and the row is never read in any case.
        if padding_idx is not None and getattr(self.weight, "_init_func", None) is None:
            with state.using(grad_enabled=False):
                self.weight[padding_idx] = 0

    @property
    def padding_idx(self) -> int | None:
        """The id whose vector is zero."""
        return self._padding_idx

    @input_alias
    def forward(self, x: Tensor) -> Tensor:
        options = self._max_norm, self._norm_type, self._sparse, self._scale_grad_by_freq
        return embedding(x, self.weight, self._padding_idx, *options)

    def extra_repr(self) -> str:
        shown = {} if self._padding_idx is None else {"padding_idx": self._padding_idx}
        shown |= {"sparse": self._sparse, "scale_grad_by_freq": self._scale_grad_by_freq}
        return f"{self._num_embeddings}, {self._embedding_dim}, {_settings(self._name, **shown)}"


class Dropout(Layer):
    """`paddle.nn.functional.dropout`, which drops nothing after `eval()`."""

    def __init__(
        self,
        p: float = 0.5,
        inplace: bool = False,
        axis: Axes = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.p, self.inplace, self.axis, self.mode, self.name = p, inplace, axis, mode, name

    def forward(self, input: Tensor) -> Tensor:
        return common.dropout(input, self.p, self.axis, self.training, self.inplace, self.mode)

    def extra_repr(self) -> str:
        return _settings(self.name, p=self.p, axis=self.axis, mode=self.mode, inplace=self.inplace)


class Dropout2D(Layer):
    """Dropout of whole channels of images."""

    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__()
        self.p, self.data_format, self.name = p, data_format, name

    def forward(self, input: Tensor) -> Tensor:
        return common.dropout2d(input, self.p, self.training, self.data_format)

    def extra_repr(self) -> str:
        return _settings(self.name, p=self.p, data_format=self.data_format)


class Dropout3D(Layer):
    """Dropout of whole channels of volumes."""

    def __init__(self, p: float = 0.5, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__()
        self.p, self.data_format, self.name = p, data_format, name

    def forward(self, input: Tensor) -> Tensor:
        return common.dropout3d(input, self.p, self.training, self.data_format)

    def extra_repr(self) -> str:
        return _settings(self.name, p=self.p, data_format=self.data_format)


class _AlphaDropout(Layer):
    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self.p, self.name = p, name

    def extra_repr(self) -> str:
        return _settings(self.name, p=self.p)


class AlphaDropout(_AlphaDropout):
    """Dropout for SELU networks, which keeps a mean of 0 and a variance of 1."""

    def forward(self, input: Tensor) -> Tensor:
        return common.alpha_dropout(input, self.p, self.training)


class FeatureAlphaDropout(_AlphaDropout):
    """`AlphaDropout` of whole channels."""

    def forward(self, input: Tensor) -> Tensor:
        return common.feature_alpha_dropout(input, self.p, self.training)


class Flatten(Layer):
    """Merges a run of axes, by default all but the batch's."""

    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis, self.stop_axis = start_axis, stop_axis

    def forward(self, input: Tensor) -> Tensor:
        return flatten(input, self.start_axis, self.stop_axis)


class Unflatten(Layer):
    """Splits one axis into several."""

    def __init__(self, axis: int, shape: ShapeLike, name: str | None = None) -> None:
        super().__init__()
        self.axis, self.shape, self.name = axis, shape, name

    def forward(self, input: Tensor) -> Tensor:
        return unflatten(input, self.axis, self.shape)

    def extra_repr(self) -> str:
        return _settings(self.name, axis=self.axis, shape=self.shape)

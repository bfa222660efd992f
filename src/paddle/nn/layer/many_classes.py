"""Output layers for very many classes, which hold their own weights."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from paddle import tensor as T
from paddle.framework.param_attr import ParamAttrLike
from paddle.nn import functional as F
from paddle.nn._arguments import require_sizes
from paddle.nn.layer.container import LayerList, ParameterList
from paddle.nn.layer.layers import Layer
from paddle.tensor.tensor import Tensor

__all__ = ["AdaptiveLogSoftmaxWithLoss", "HSigmoidLoss"]


class HSigmoidLoss(Layer):
    """`paddle.nn.functional.hsigmoid_loss`. With `is_custom`, `num_classes` counts the nodes."""

    def __init__(
        self,
        feature_size: int,
        num_classes: int,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        is_custom: bool = False,
        is_sparse: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        require_sizes(self, num_classes=num_classes)
        if num_classes < 2 and not is_custom:
            raise ValueError(f"HSigmoidLoss: 2 classes or more are needed, not {num_classes}.")
        self._num_classes, nodes = num_classes, num_classes - (not is_custom)
        self.weight = self.create_parameter([nodes, feature_size], weight_attr)
        self.bias = self.create_parameter([nodes, 1], bias_attr, is_bias=True)

    def forward(
        self,
        input: Tensor,
        label: Tensor,
        path_table: Tensor | None = None,
        path_code: Tensor | None = None,
    ) -> Tensor:
        return F.hsigmoid_loss(
            input, label, self._num_classes, self.weight, self.bias, path_table, path_code
        )


class AdaptiveLogSoftmaxWithLoss(Layer):
    """`paddle.nn.functional.adaptive_log_softmax_with_loss`, for classes in order of frequency.

    Each cluster projects the input to `div_value` times fewer features than the one before.
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        div_value: float = 4.0,
        head_bias: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.in_features, self.n_classes, self.div_value = in_features, n_classes, div_value
        self.cutoffs = [*cutoffs, n_classes]
        if not cutoffs or any(a >= b for a, b in itertools.pairwise([0, *self.cutoffs])):
            raise ValueError(
                f"AdaptiveLogSoftmaxWithLoss: cutoffs must rise from above 0 to below {n_classes}, "
                f"but are {list(cutoffs)}."
            )
        if div_value <= 0:
            raise ValueError(
                f"AdaptiveLogSoftmaxWithLoss: div_value must be positive, but is {div_value}."
            )
        self.shortlist_size, self.n_clusters = cutoffs[0], len(cutoffs)
        self.head_size = self.shortlist_size + self.n_clusters
        self.head_weight = self.create_parameter([in_features, self.head_size], weight_attr)
        self.head_bias = self.create_parameter(
            [self.head_size], bias_attr if head_bias else False, is_bias=True
        )
        self.tail_weights: Any = LayerList()
        for number, (start, stop) in enumerate(itertools.pairwise(self.cutoffs), 1):
            features = int(in_features // div_value**number)
            shapes = [in_features, features], [features, stop - start]
            self.tail_weights.append(
                ParameterList([self.create_parameter(shape, weight_attr) for shape in shapes])
            )

    def forward(self, input: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        tails = list(map(list, self.tail_weights))
        return F.adaptive_log_softmax_with_loss(
            input, label, self.head_weight, tails, self.cutoffs, self.head_bias
        )

    def log_prob(self, input: Tensor) -> Tensor:
        """The log probability of every class."""
        head = F.log_softmax(F.linear(input, self.head_weight, self.head_bias))
        tails = [
            F.log_softmax(input @ first @ second) + head[:, entry : entry + 1]
            for entry, (first, second) in enumerate(self.tail_weights, self.shortlist_size)
        ]
        return T.concat([head[:, : self.shortlist_size], *tails], 1)

    def predict(self, input: Tensor) -> Tensor:
        """The most probable class."""
        return self.log_prob(input).argmax(1)

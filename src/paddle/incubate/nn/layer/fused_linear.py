"""A linear layer whose weight may be stored transposed."""

from __future__ import annotations

from paddle.framework import get_default_dtype
from paddle.framework.param_attr import ParamAttrLike
from paddle.incubate.nn.functional._linear import fused_linear
from paddle.nn import Layer
from paddle.tensor.tensor import Tensor


class FusedLinear(Layer):
    """`input @ weight + bias`. With `transpose_weight`, that is [out_features, in_features]."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        transpose_weight: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=get_default_dtype())
        shape = [out_features, in_features] if transpose_weight else [in_features, out_features]
        self.weight = self.create_parameter(shape, weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)
        self.transpose_weight, self.name = transpose_weight, name

    def forward(self, input: Tensor) -> Tensor:
        return fused_linear(input, self.weight, self.bias, self.transpose_weight)

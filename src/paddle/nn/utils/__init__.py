"""Ways to constrain, flatten and clip a layer's parameters and their gradients."""

from paddle.nn.utils._reparameterized import remove_weight_norm, spectral_norm, weight_norm
from paddle.nn.utils._together import (
    clip_grad_norm_,
    clip_grad_value_,
    parameters_to_vector,
    vector_to_parameters,
)

__all__ = [
    "clip_grad_norm_",
    "clip_grad_value_",
    "parameters_to_vector",
    "remove_weight_norm",
    "spectral_norm",
    "vector_to_parameters",
    "weight_norm",
]

"""Functions of tensors that are not yet in `paddle.tensor`."""

from paddle.incubate.tensor import manipulation as manipulation

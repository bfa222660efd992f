"""Groups, and the exchanges of tensor parallelism, under their older path."""

from paddle.distributed.communication.group import (
    Group as Group,
    _get_global_group as _get_global_group,
    is_available as is_available,
    is_initialized as is_initialized,
    new_group as new_group,
)
from paddle.distributed.fleet.layers.mpu.mp_ops import (
    _c_concat as _c_concat,
    _c_identity as _c_identity,
    _c_softmax_with_cross_entropy as _c_softmax_with_cross_entropy,
    _c_split as _c_split,
    _mp_allreduce as _mp_allreduce,
)

_get_default_group = _get_global_group

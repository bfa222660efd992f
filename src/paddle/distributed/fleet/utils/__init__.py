"""Tools for training under `fleet`."""

from paddle.distributed.fleet.recompute import recompute
from paddle.distributed.fleet.utils import (
    hybrid_parallel_util as hybrid_parallel_util,
    log_util as log_util,
    mix_precision_utils as mix_precision_utils,
    sequence_parallel_utils as sequence_parallel_utils,
    timer_helper as timer_helper,
)

__all__ = ["recompute"]

"""The wrappers that `fleet.distributed_model` gives."""

from paddle.distributed.fleet.meta_parallel import (
    PipelineParallel as PipelineParallel,
    TensorParallel as TensorParallel,
)

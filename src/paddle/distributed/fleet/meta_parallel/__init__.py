"""The layers of tensor and pipeline parallelism, and the wrappers of a model that has them."""

from paddle._core.absent import absent
from paddle.distributed.fleet.meta_parallel.parallel_layers import *
from paddle.distributed.fleet.meta_parallel.pipeline_parallel import (
    NoPipelineParallel as NoPipelineParallel,
    PipelineParallel as PipelineParallel,
)
from paddle.distributed.fleet.meta_parallel.tensor_parallel import TensorParallel as TensorParallel

LayerSpec = absent(f"{__name__}.LayerSpec", "pipelines built from specs")
build_spec_layer = absent(f"{__name__}.build_spec_layer", "pipelines built from specs")
ScheduleChunk = absent(f"{__name__}.ScheduleChunk", "overlapped pipeline schedules")
ScheduleNode = absent(f"{__name__}.ScheduleNode", "overlapped pipeline schedules")

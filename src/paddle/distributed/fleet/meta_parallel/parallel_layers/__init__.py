"""The layers of tensor and pipeline parallelism."""

from paddle.distributed.fleet.layers.mpu import *
from paddle.distributed.fleet.meta_parallel.parallel_layers.pp_layers import (
    LayerDesc as LayerDesc,
    LocalSharedLayerDesc as LocalSharedLayerDesc,
    PipelineLayer as PipelineLayer,
    SharedLayerDesc as SharedLayerDesc,
)

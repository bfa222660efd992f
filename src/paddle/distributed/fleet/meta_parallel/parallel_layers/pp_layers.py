"""The layers of a pipeline."""

from paddle._core.absent import absent

LayerDesc = absent(f"{__name__}.LayerDesc", "pipelines")
LocalSharedLayerDesc = absent(f"{__name__}.LocalSharedLayerDesc", "pipelines")
PipelineLayer = absent(f"{__name__}.PipelineLayer", "pipelines")
SharedLayerDesc = absent(f"{__name__}.SharedLayerDesc", "pipelines")

"""The schedule of a pipeline."""

from paddle._core.absent import absent

PipelineParallel = absent(f"{__name__}.PipelineParallel", "pipelines")

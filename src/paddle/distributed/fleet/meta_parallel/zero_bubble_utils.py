"""A name for libraries that import it."""

from paddle._core.absent import absent

WeightGradStore = absent(f"{__name__}.WeightGradStore", "zero-bubble pipelines")
WeightGradStore.enabled = False

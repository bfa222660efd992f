"""Names of automatic parallelism, which is not built, for libraries that import them."""

from paddle._core.absent import absent

LocalLayer = absent(f"{__name__}.LocalLayer", "automatic parallelism")

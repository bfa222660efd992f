"""Names of automatic parallelism, which is not built, for libraries that import them."""

from paddle._core.absent import absent

parallelize_model = absent(f"{__name__}.parallelize_model", "automatic parallelism")
parallelize_optimizer = absent(f"{__name__}.parallelize_optimizer", "automatic parallelism")

"""Names of automatic parallelism, which is not built, for libraries that import them."""

from paddle._core.absent import absent

_patch_grads_for_step = absent(f"{__name__}._patch_grads_for_step", "automatic parallelism")

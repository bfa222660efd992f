"""A name for libraries that import it."""

from paddle._core.absent import absent

fully_shard = absent(f"{__name__}.fully_shard", "sharded parameters")

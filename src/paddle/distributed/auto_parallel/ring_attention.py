"""Names of automatic parallelism, which is not built, for libraries that import them."""

from paddle._core.absent import absent

shard_seq_load_balance = absent(f"{__name__}.shard_seq_load_balance", "automatic parallelism")

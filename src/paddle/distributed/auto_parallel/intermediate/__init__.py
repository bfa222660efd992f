"""Names of automatic parallelism, which is not built, for libraries that import them."""

"""Sharded parameters, which are not built, for libraries that import them."""

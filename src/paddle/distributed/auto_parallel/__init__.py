"""Names of automatic parallelism, which is not built, for libraries that import them."""


def in_auto_parallel_align_mode() -> bool:
    return False

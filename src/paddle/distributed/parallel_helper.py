"""How libraries ask whether the job has been joined."""

from paddle.distributed.communication.group import is_initialized


def _is_parallel_ctx_initialized() -> bool:
    return is_initialized()

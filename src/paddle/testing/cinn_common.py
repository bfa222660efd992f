"""What tests import from `cinn`: its questions about the build."""

from paddle.device import is_compiled_with_cuda as is_compiled_with_cuda


def is_compiled_with_cudnn() -> bool:
    """Oarlock never calls cuDNN."""
    return False

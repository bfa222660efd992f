"""Whether layer_norm's weights stay in float32 under `paddle.amp.decorate`."""

import contextlib
from collections.abc import Iterator

from paddle.amp import _decoration


def _keep_layer_norm_scale_bias_to_fp32(*args: bool) -> bool:
    """The setting as it was. With an argument, that becomes the setting."""
    before = _decoration.keeps_layer_norm
    (_decoration.keeps_layer_norm,) = args or (before,)
    return before


@contextlib.contextmanager
def fp16_guard() -> Iterator[None]:
    """Marks the ops that `paddle.static.amp.decorate` may cast. Without that it changes nothing."""
    yield

"""Whether layer_norm's weights stay in float32 under `paddle.amp.decorate`."""

from paddle.amp import _decoration


def _keep_layer_norm_scale_bias_to_fp32(*args: bool) -> bool:
    """The setting as it was. With an argument, that becomes the setting."""
    before = _decoration.keeps_layer_norm
    (_decoration.keeps_layer_norm,) = args or (before,)
    return before

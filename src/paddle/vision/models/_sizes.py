"""How the classifiers round their widths and scale their first weights."""

from __future__ import annotations

from paddle.framework.param_attr import ParamAttr
from paddle.nn.initializer import Uniform


def multiple_of_eight(channels: float) -> int:
    """The nearest one, unless that loses over a tenth."""
    nearest = max(8, int(channels + 4) // 8 * 8)
    return nearest + 8 if nearest < 0.9 * channels else nearest


def uniform(fan_in: int, gain: float = 1) -> ParamAttr:
    """Starts a parameter within `sqrt(gain / fan_in)` of 0."""
    bound = (gain / fan_in) ** 0.5
    return ParamAttr(initializer=Uniform(-bound, bound))

"""Mixed precision for programs is `paddle.amp.auto_cast`. This has the switch that tests set."""

from paddle.static.amp import fp16_utils as fp16_utils
from paddle.static.amp.fp16_utils import fp16_guard as fp16_guard

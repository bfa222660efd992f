"""Paddle's fused functions, as compositions that differentiate, and that the compiler fuses."""

from paddle._core.absent import absent as _absent
from paddle._core.module_paths import also_under as _also_under
from paddle.incubate.nn.functional._attention import *
from paddle.incubate.nn.functional._blocks import *
from paddle.incubate.nn.functional._elementwise import *
from paddle.incubate.nn.functional._experts import *
from paddle.incubate.nn.functional._gradients import *
from paddle.incubate.nn.functional._linear import *
from paddle.incubate.nn.functional._norms import *
from paddle.incubate.nn.functional._paged import *
from paddle.incubate.nn.functional._rotary import *
from paddle.incubate.nn.functional._stack import *
from paddle.nn.functional import swiglu as swiglu

moe_gate_dispatch_partial_nosoftmaxtopk = _absent(
    f"{__name__}.moe_gate_dispatch_partial_nosoftmaxtopk", "dispatch to a range of the experts"
)

_also_under(__name__, "fused_matmul_bias fused_rms_norm fused_transformer")

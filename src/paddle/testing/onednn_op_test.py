"""The helpers of Paddle's oneDNN tests, which check one backward pass against given arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock.base.dtypes import Array
from paddle._core.place import CPUPlace
from paddle.testing._arrays import require_close
from paddle.testing._op_call import OpCall

_TOLERANCE = 1e-4


def _require_gradients(call: OpCall, slot: str, seed: Array, wanted: Mapping[str, Array]) -> None:
    found = call.compiled_gradients(call.raw, CPUPlace(), list(wanted), {(slot, 0): seed})
    for (name, expected), gradient in zip(wanted.items(), found, strict=True):
        subject = f"The gradient of {call.op.type} for {name}"
        require_close(subject, gradient, expected, _TOLERANCE, _TOLERANCE)


def check_if_onednn_primitives_exist_in_bwd(
    test_case: Any, op_type: str, x: Array, out: Array, out_grad: Array, x_grad: Array
) -> None:
    """Require that an op of one input gives `x_grad` for `out_grad`."""
    call = OpCall.of(op_type, {"X": x}, {"use_onednn": True})
    _require_gradients(call, "Out", out_grad, {"X": x_grad})


def check_if_onednn_batchnorm_primitives_exist_in_bwd(
    test_case: Any, var_dict: Mapping[str, Array], place: Any, shape: Any, data_layout: str
) -> None:
    """Require that batch_norm gives the `<name>@GRAD` of `var_dict` for its `y@GRAD`."""
    inputs = {
        name.capitalize(): var_dict[name] for name in ("x", "scale", "bias", "mean", "variance")
    }
    settings = {x: getattr(test_case, x) for x in ("momentum", "epsilon", "use_global_stats")}
    call = OpCall.of(
        "batch_norm", inputs, {**settings, "data_layout": data_layout, "use_onednn": True}
    )
    wanted = {name.capitalize(): var_dict[f"{name}@GRAD"] for name in ("x", "scale", "bias")}
    _require_gradients(call, "Y", var_dict["y@GRAD"], wanted)


check_if_mkldnn_primitives_exist_in_bwd = check_if_onednn_primitives_exist_in_bwd
check_if_mkldnn_batchnorm_primitives_exist_in_bwd = (
    check_if_onednn_batchnorm_primitives_exist_in_bwd
)


def format_reorder(out: Array, size: Any) -> Array:
    """Images with their channels last."""
    return np.reshape(out, size).transpose(0, 2, 3, 1).astype(np.float32)

"""`paddle.static.BuildStrategy`."""

from dataclasses import dataclass


@dataclass
class BuildStrategy:
    """Switches for Paddle's passes. The compiler here always fuses and reuses memory.

    Only `build_cinn_pass` has an effect: it asks `to_static` for kernels when `backend` is None.
    """

    build_cinn_pass: bool = False
    debug_graphviz_path: str = ""
    enable_addto: bool = False
    enable_auto_fusion: bool = False
    enable_inplace: bool = False
    fuse_bn_act_ops: bool = False
    fuse_bn_add_act_ops: bool = True
    fuse_broadcast_ops: bool = True
    fuse_elewise_add_act_ops: bool = False
    fuse_gemm_epilogue: bool = False
    fuse_relu_depthwise_conv: bool = False
    memory_optimize: bool | None = None

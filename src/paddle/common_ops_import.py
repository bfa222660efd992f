"""What code that appends legacy ops imports, in one place."""

from paddle.base import core, dygraph
from paddle.base.data_feeder import (
    check_dtype,
    check_type,
    check_variable_and_dtype,
    convert_dtype,
)
from paddle.base.framework import (
    Variable,
    convert_np_dtype_to_dtype_,
    default_main_program,
    dygraph_only,
    in_dygraph_mode,
)
from paddle.base.layer_helper import LayerHelper
from paddle.framework.param_attr import ParamAttr

__all__ = [
    "LayerHelper",
    "ParamAttr",
    "Variable",
    "check_dtype",
    "check_type",
    "check_variable_and_dtype",
    "convert_dtype",
    "convert_np_dtype_to_dtype_",
    "core",
    "default_main_program",
    "dygraph",
    "dygraph_only",
    "in_dygraph_mode",
]

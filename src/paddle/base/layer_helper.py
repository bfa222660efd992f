"""`LayerHelper`, with which older code makes parameters and appends legacy ops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from paddle._core import names, static_mode
from paddle._core.dtype import DTypeLike, get_default_dtype
from paddle._core.trees import as_list
from paddle._legacy.table import lookup
from paddle.framework.param_attr import ParamAttr, ParamAttrLike
from paddle.nn.initializer._defaults import parameter_for
from paddle.static import Program, default_main_program, default_startup_program
from paddle.tensor.creation import create_tensor


class LayerHelper:
    """Serves one call of a function, and takes its arguments: `LayerHelper("fc", **locals())`.

    In eager mode an op runs at once, and its outputs take its results.
    """

    def __init__(self, layer_type: str, /, **kwargs: Any) -> None:
        self.layer_type, self.kwargs = layer_type, kwargs
        self.name = kwargs.get("name") or names.generate(layer_type)

    get_default_dtype = staticmethod(get_default_dtype)

    @property
    def main_program(self) -> Program:
        return default_main_program()

    @property
    def startup_program(self) -> Program:
        return default_startup_program()

    @property
    def param_attr(self) -> Any:
        return ParamAttr._to_attr(self.kwargs.get("param_attr"))

    @property
    def bias_attr(self) -> Any:
        return ParamAttr._to_attr(self.kwargs.get("bias_attr"))

    def multiple_input(self, input_param_name: str = "input") -> list[Any]:
        return as_list(self.kwargs.get(input_param_name))

    def input(self, input_param_name: str = "input") -> Any:
        if len(inputs := self.multiple_input(input_param_name)) != 1:
            raise ValueError(f"{self.layer_type} takes one {input_param_name}, not {len(inputs)}.")
        return inputs[0]

    def input_dtype(self, input_param_name: str = "input") -> Any:
        if len(kinds := {x.dtype for x in self.multiple_input(input_param_name)}) > 1:
            raise ValueError(f"{self.layer_type}: each {input_param_name} must have one dtype.")
        return next(iter(kinds), None)

    def append_op(
        self,
        type: str,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Any] | None = None,
        attrs: Mapping[str, Any] | None = None,
        stop_gradient: bool = False,
    ) -> Any:
        """See `Block.append_op`."""
        if static_mode.builder():
            block = self.main_program.current_block()
            return block.append_op(type, inputs, outputs, attrs, stop_gradient)
        op = lookup(type)
        op.require_outputs(outputs or ())
        results = op.run({slot: as_list(x) for slot, x in (inputs or {}).items()}, attrs or {})
        for slot in results.keys() & (outputs or {}):
            for target, result in zip(as_list((outputs or {})[slot]), results[slot], strict=True):
                target._impl = (result.detach() if stop_gradient else result)._impl
        return None

    def create_variable(self, *args: Any, **kwargs: Any) -> Any:
        return self.main_program.current_block().create_var(*args, **kwargs)

    def create_global_variable(self, persistable: bool = False, **kwargs: Any) -> Any:
        return self.main_program.global_block().create_var(persistable=persistable, **kwargs)

    def create_variable_for_type_inference(
        self, dtype: DTypeLike | None, stop_gradient: bool = False, shape: Any = None
    ) -> Any:
        """A variable to be an op's output, which gives it its shape and dtype."""
        name = names.generate(f"{self.name}.tmp")
        if not static_mode.builder():
            return create_tensor(dtype or "float32", name)
        stops = stop_gradient or None
        return self.create_variable(name=name, shape=shape, dtype=dtype, stop_gradient=stops)

    def create_parameter(
        self,
        attr: ParamAttrLike,
        shape: Sequence[int],
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Any = None,
    ) -> Any:
        return parameter_for(self.name, shape, dtype, attr, is_bias, default_initializer)

    def set_variable_initializer(self, var: Any, initializer: Any) -> None:
        initializer(var)

    def append_bias_op(self, input_var: Any, dim_start: int = 1, dim_end: int | None = None) -> Any:
        """`input_var` plus a new bias, which has its sizes from `dim_start` up to `dim_end`."""
        shape = input_var.shape[dim_start:dim_end]
        if (bias := self.create_parameter(self.bias_attr, shape, input_var.dtype, True)) is None:
            return input_var
        inputs = {"X": [input_var], "Y": [bias]}
        return lookup("elementwise_add").call(inputs, {"axis": dim_start})["Out"][0]

    def append_activation(self, input_var: Any) -> Any:
        """`input_var` after the op that the argument `act` names, if there is one."""
        act = self.kwargs.get("act")
        return input_var if act is None else lookup(act).call({"X": [input_var]}, {})["Out"][0]

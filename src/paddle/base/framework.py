"""An older path to programs and modes."""

import functools
from collections.abc import Callable
from typing import Any

from oarlock.base.state import state
from paddle._core.dtype import VAR_TYPES, DataType, DTypeLike, VarType, from_engine, to_engine
from paddle._core.place import Place, to_place
from paddle.base import core as core
from paddle.framework.core import disable_static, get_flags, in_dynamic_mode, set_flags
from paddle.framework.parameter import EagerParamBase
from paddle.static import (
    Operator,
    Parameter,
    Program,
    Variable,
    cpu_places,
    cuda_places,
    default_main_program,
    default_startup_program,
    device_guard,
    name_scope,
    program_guard,
    xpu_places,
)
from paddle.static._builder import enable_static, in_mode
from paddle.static._program import Block, switch_main_program, switch_startup_program

__all__ = [
    "Block",
    "EagerParamBase",
    "Operator",
    "Parameter",
    "Program",
    "Variable",
    "convert_np_dtype_to_dtype_",
    "convert_np_dtype_to_proto_type",
    "cpu_places",
    "cuda_places",
    "default_main_program",
    "default_startup_program",
    "device_guard",
    "disable_static",
    "dygraph_only",
    "enable_static",
    "get_flags",
    "grad_var_name",
    "in_dygraph_mode",
    "in_dynamic_mode",
    "in_dynamic_or_pir_mode",
    "in_pir_mode",
    "name_scope",
    "program_guard",
    "set_flags",
    "static_only",
    "switch_main_program",
    "switch_startup_program",
    "use_pir_api",
    "xpu_places",
]

in_dygraph_mode = in_dynamic_mode


def use_pir_api() -> bool:
    """True, as in Paddle 3.3. The one kind of program here serves the older API too."""
    return True


in_dynamic_or_pir_mode = use_pir_api


def in_pir_mode() -> bool:
    """Whether static mode is on."""
    return not in_dynamic_mode()


def _current_expected_place() -> Place:
    """The default device."""
    return to_place(None)


_current_expected_place_ = _current_expected_place


class _Tracer:
    """Paddle's recorder of eager ops, which libraries ask whether gradients are on."""

    @property
    def _has_grad(self) -> bool:
        return state.grad_enabled

    @_has_grad.setter
    def _has_grad(self, is_on: bool) -> None:
        state.grad_enabled = is_on


def _dygraph_tracer() -> _Tracer | None:
    return _Tracer() if in_dynamic_mode() else None


def _dygraph_guard(tracer: Any) -> Any:
    """Static mode inside a `with` block if `tracer` is None, and otherwise eager mode."""
    return in_mode(static=tracer is None)


def convert_np_dtype_to_dtype_(np_dtype: DTypeLike) -> DataType:
    return from_engine(to_engine(np_dtype))


def convert_np_dtype_to_proto_type(np_dtype: DTypeLike) -> VarType:
    return VAR_TYPES[to_engine(np_dtype)]


def grad_var_name(var_name: str) -> str:
    """The name that `append_backward` gives a variable's gradient."""
    return f"{var_name}@GRAD"


def _only(is_dynamic: bool, mode: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if in_dynamic_mode() != is_dynamic:
                raise AssertionError(f"{function.__name__} works only in {mode} mode.")
            return function(*args, **kwargs)

        return call

    return decorate


dygraph_only = non_static_only = _only(True, "eager")
static_only = dygraph_not_support = _only(False, "static")

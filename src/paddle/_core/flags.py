"""Paddle's `FLAGS_*`. Each that has an effect starts from the environment variable of its name."""

import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any

from oarlock.compiler.options import Options

_DEFAULTS: dict[str, bool | str] = {
    "FLAGS_use_cinn": True,
    "FLAGS_prim_all": True,
    "FLAGS_prim_enable_dynamic": True,
    "FLAGS_allow_cinn_ops": "",
    "FLAGS_deny_cinn_ops": "",
    "FLAGS_check_nan_inf": False,
    # Ours. Libraries that were written for Paddle 2.4 mix dtypes, and index 0-d results.
    "FLAGS_as_in_paddle_2": False,
}
#: These tune Paddle's allocators, libraries and executors. They are only kept.
_TUNING: dict[str, Any] = {
    "FLAGS_allocator_strategy": "auto_growth",
    "FLAGS_conv_workspace_size_limit": 512,
    "FLAGS_cpu_deterministic": False,
    "FLAGS_cudnn_batchnorm_spatial_persistent": False,
    "FLAGS_cudnn_deterministic": False,
    "FLAGS_cudnn_exhaustive_search": False,
    "FLAGS_eager_delete_tensor_gb": 0.0,
    "FLAGS_embedding_deterministic": 0,
    "FLAGS_fraction_of_gpu_memory_to_use": 0.92,
    "FLAGS_enable_pir_api": True,
    "FLAGS_enable_pir_in_executor": False,
    "FLAGS_max_inplace_grad_add": 0,
    "FLAGS_prim_forward_blacklist": "",
    "FLAGS_use_mkldnn": False,
    "FLAGS_use_onednn": False,
    "FLAGS_use_stride_kernel": True,
    "FLAGS_use_system_allocator": False,
}
_TRUTH = dict.fromkeys(("1", "true", "t", "yes", "y", "on"), True) | dict.fromkeys(
    ("0", "false", "f", "no", "n", "off"), False
)


def _require_known(name: str) -> str:
    if name not in _DEFAULTS and name not in _TUNING:
        raise ValueError(f"There is no flag {name!r}. The flags are {', '.join(_DEFAULTS)}.")
    return name


def _parse(name: str, value: Any) -> Any:
    if _require_known(name) in _TUNING:
        return value
    if isinstance(_DEFAULTS[name], str):
        if not isinstance(value, str):
            raise ValueError(f"{name} must be op names separated by ';', but is {value!r}.")
        return value
    truth = _TRUTH.get(str(value).strip().lower())
    if truth is None:
        raise ValueError(f"{name} must be true, false, 1 or 0, but is {value!r}.")
    return truth


_values = {name: _parse(name, os.environ.get(name) or value) for name, value in _DEFAULTS.items()}
_values |= _TUNING


def set_flags(flags: Mapping[str, Any]) -> None:
    if not isinstance(flags, Mapping):
        raise TypeError(f"set_flags takes a dict, but got {type(flags).__name__}.")
    _values.update({name: _parse(name, value) for name, value in flags.items()})
    compile_options.cache_clear()


def get_flags(flags: str | Sequence[str]) -> dict[str, Any]:
    """The values of one flag or of several, by name."""
    if not isinstance(flags, str | list | tuple):
        raise TypeError(f"get_flags takes a name or a list of names, but got {flags!r}.")
    names = [flags] if isinstance(flags, str) else flags
    return {name: _values[_require_known(name)] for name in names}


def is_set(flag: str) -> bool:
    return bool(_values[flag])


@functools.cache
def compile_options(native: bool) -> Options:
    """What the flags ask of the compiler, for a function that wants native code or does not."""

    def names(flag: str) -> frozenset[str]:
        return frozenset(str(_values[flag]).replace(";", " ").split())

    return Options(
        native=native and bool(_values["FLAGS_use_cinn"]),
        inline=bool(_values["FLAGS_prim_all"]),
        inline_dynamic=bool(_values["FLAGS_prim_enable_dynamic"]),
        allowed=names("FLAGS_allow_cinn_ops"),
        denied=names("FLAGS_deny_cinn_ops"),
    )

"""Small services for programs and libraries."""

import importlib as _importlib
import typing as _typing

from paddle.utils import unique_name as unique_name
from paddle.utils._requirements import deprecated, require_version, try_import
from paddle.utils.layers_utils import (
    flatten as flatten,
    is_sequence as is_sequence,
    map_structure as map_structure,
    pack_sequence_as as pack_sequence_as,
)

__all__ = ["deprecated", "require_version", "run_check", "try_import"]

if _typing.TYPE_CHECKING:
    from paddle.utils import cpp_extension as cpp_extension, dlpack as dlpack, download as download
    from paddle.utils.install_check import run_check
else:

    def __getattr__(name: str) -> object:
        if name in ("cpp_extension", "dlpack", "download", "install_check"):
            return _importlib.import_module(f"{__name__}.{name}")
        if name == "run_check":
            return __getattr__("install_check").run_check
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

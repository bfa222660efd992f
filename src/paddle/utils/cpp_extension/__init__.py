"""Custom ops in C++ do not exist here. These names let libraries that offer some be imported."""

import sys as _sys

from paddle._core.absent import absent as _absent
from paddle._core.module_paths import alias_modules as _alias_modules

# Libraries import pip, then this module, and then setuptools. On Python 3.11, importing pip turns
# off the finder that setuptools needs, unless it has been imported already, as Paddle would have.
if _finder := getattr(_sys.modules.get("_distutils_hack"), "DISTUTILS_FINDER", None):
    vars(_finder).pop("spec_for_distutils", None)

_FEATURE = "custom ops in C++. Write the op in Python, or as a PyLayer, and compile it"

CUDA_HOME = None
BuildExtension = _absent(f"{__name__}.BuildExtension", _FEATURE)
CppExtension = _absent(f"{__name__}.CppExtension", _FEATURE)
CUDAExtension = _absent(f"{__name__}.CUDAExtension", _FEATURE)
get_build_directory = _absent(f"{__name__}.get_build_directory", _FEATURE)
load = _absent(f"{__name__}.load", _FEATURE)
setup = _absent(f"{__name__}.setup", _FEATURE)
load_op_meta_info_and_register_op = _absent(
    f"{__name__}.load_op_meta_info_and_register_op", _FEATURE
)
_import_module_from_library = _absent(f"{__name__}._import_module_from_library", _FEATURE)
_jit_compile = _absent(f"{__name__}._jit_compile", _FEATURE)

_alias_modules(
    __name__, cpp_extension=_sys.modules[__name__], extension_utils=_sys.modules[__name__]
)

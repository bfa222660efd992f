"""Any OpenCL device as an XPU, through `pyopencl`."""

import importlib
from types import ModuleType

from oarlock.backends.devices import has_package
from oarlock.backends.gpu.driver import Driver
from oarlock.base.errors import NoDeviceError


def _module() -> ModuleType:
    if not has_package("pyopencl"):
        raise NoDeviceError(
            "An XPU is an OpenCL device, which needs the package pyopencl. Install Oarlock with "
            "the extra 'opencl', or run: pip install pyopencl"
        )
    try:
        return importlib.import_module("oarlock.backends.opencl.driver")
    except ImportError as error:
        raise NoDeviceError(f"pyopencl cannot be used ({error}).") from None


def count() -> int:
    return len(_module().usable_devices())


def open_driver(index: int) -> Driver:
    return _module().OpenClDriver(_module().usable_devices()[index])

"""DLPack capsules to and from arrays.

NumPy makes them, takes them and frees their memory. It knows no bfloat16, which passes through it
as uint16, with the type in the capsule's header changed on the way.
"""

import ctypes
import enum
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array

#: The newest version of the protocol whose headers are known here.
VERSION = (1, 0)

_UNSIGNED, _BFLOAT = 1, 4
_LEGACY, _VERSIONED = b"dltensor", b"dltensor_versioned"

# Prototypes of our own, as other libraries set types on those that `ctypes.pythonapi` keeps.
_has_name = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class DLDeviceType(enum.IntEnum):
    """DLPack's numbers for kinds of memory."""

    kDLCPU = 1  # noqa: N815
    kDLCUDA = 2  # noqa: N815
    kDLCUDAHost = 3  # noqa: N815
    kDLOpenCL = 4  # noqa: N815


class _Header(ctypes.Structure):
    """The start of a `DLTensor`."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
    )


class _Versioned(ctypes.Structure):
    """The start of a `DLManagedTensorVersioned`."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Header),
    )


class _Producer:
    """NumPy takes no bare capsule."""

    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self._capsule


class _Writable:
    """Offers an array's memory for writing, and keeps it alive."""

    def __init__(self, array: Array) -> None:
        self._array = array
        self.__array_interface__ = array.__array_interface__ | {"data": (array.ctypes.data, False)}


def writable(array: Array) -> Array:
    """A view without NumPy's read-only flag, of memory that is known to be writable."""
    return array if array.flags.writeable else np.asarray(_Writable(array)).view(array.dtype)


def _header_of(capsule: Any) -> _Header:
    if _has_name(capsule, _LEGACY):
        return _Header.from_address(_pointer(capsule, _LEGACY))
    if not _has_name(capsule, _VERSIONED):
        raise ValueError(
            "from_dlpack: an object with __dlpack__ is needed, or a DLPack capsule that has not "
            f"been used yet, but got {type(capsule).__name__}."
        )
    managed = _Versioned.from_address(_pointer(capsule, _VERSIONED))
    if managed.major != VERSION[0]:
        raise BufferError(f"from_dlpack: version {managed.major} of DLPack is not supported.")
    return managed.tensor


def to_capsule(array: Array, max_version: tuple[int, int] | None, copy: bool) -> Any:
    if array.dtype != dtypes.bfloat16:
        return array.__dlpack__(max_version=max_version, copy=copy)
    capsule = array.view(np.uint16).__dlpack__(max_version=max_version, copy=copy)
    _header_of(capsule).code = _BFLOAT
    return capsule


def from_capsule(capsule: Any) -> Array:
    """An array over the capsule's memory, which is read-only only if the capsule says so."""
    header, is_legacy = _header_of(capsule), _has_name(capsule, _LEGACY)
    if header.device_type not in (DLDeviceType.kDLCPU, DLDeviceType.kDLCUDAHost):
        raise BufferError(
            "from_dlpack: the capsule's memory is on a device, and only the host's can be shared. "
            "Pass the array itself, which is then copied."
        )
    code, is_bfloat = header.code, (header.code, header.bits) == (_BFLOAT, 16)
    header.code = _UNSIGNED if is_bfloat else code
    try:
        array = np.from_dlpack(_Producer(capsule))
    except (BufferError, RuntimeError) as error:
        header.code = code
        raise BufferError(
            f"from_dlpack: cannot take {header.ndim} axes of DLPack type {code} with "
            f"{header.bits} bits. {error}"
        ) from None
    # The older capsules have no such flag, and NumPy takes them all for read-only.
    array = writable(array) if is_legacy else array
    return array.view(dtypes.bfloat16) if is_bfloat else array

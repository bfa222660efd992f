"""Reads a pickle of arrays and plain containers without running any code that it names.

Even NumPy's own constructors are not safe, as they make object pointers from bytes. So each name
that is admitted stands for a function here, and arrays are only described until the file is read.
"""

import collections
import math
import pickle
from collections.abc import Callable
from typing import Any, BinaryIO, NoReturn

import numpy as np

from oarlock.base.dtypes import Array, DType
from paddle._formats import plain_dataclasses

#: Booleans, numbers, text, and objects, whose elements come as a list.
_KINDS = "biufcSUO"
#: The most bytes that are asked of a file at once.
_PIECE = 1 << 28


class RefusedError(ValueError, pickle.UnpicklingError):
    """The file holds something that only its own code could make."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"it holds {what}, and making that could run code from the file. If you trust where "
            "the file came from, pass trusted=True."
        )


class _DescribedType:
    def __init__(self, code: str, *flags: bool) -> None:
        self.dtype: DType = np.dtype(code if type(code) is str else "V")
        if self.dtype.kind not in _KINDS:
            raise RefusedError(f"an array of {code!r}")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class DescribedArray:
    """An array as the file gives it."""

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._shape, self._type, self._is_fortran, self._data = state[-4:]

    def build(self, finish: Callable[[Any], Any]) -> Array:
        """The array. Any objects in it are passed through `finish`. It can be built only once."""
        shape, dtype, data = tuple(self._shape), self._type.dtype, self._data
        del self._data
        if dtype.kind == "O":
            return np.fromiter(map(finish, data), object, len(data)).reshape(shape)
        flat = _elements(self._type, data)
        if len(flat) != math.prod(shape):
            raise ValueError(f"an array of shape {list(shape)} has {len(flat)} elements")
        return flat.reshape(shape, order="F" if self._is_fortran else "C").copy()


class DescribedFields:
    """An instance of a dataclass as the file gives it."""

    _kind: type

    def __setstate__(self, state: Any) -> None:
        self._state = state

    def __hash__(self) -> NoReturn:
        self.refuse_within()

    def refuse_within(self) -> NoReturn:
        raise RefusedError(f"a {self._kind.__name__} within another object")

    def build(self, finish: Callable[[Any], Any]) -> Any:
        """The instance. The dict of its attributes is passed through `finish`."""
        kind, state = self._kind, vars(self).get("_state", {})
        if type(state) is not dict or not all(type(name) is str for name in state):
            raise RefusedError(f"a {kind.__name__} that is more than its attributes")
        for name in state:
            if not plain_dataclasses.may_set(kind, name):
                raise RefusedError(f"a {kind.__name__} that replaces its {name}")
        return plain_dataclasses.instance(kind, finish(state))


def _elements(type_: _DescribedType, data: bytes | str) -> Array:
    # Python 2 wrote bytes as text.
    raw = data.encode("latin-1") if isinstance(data, str) else data
    return np.frombuffer(raw, type_.dtype)


def _from_buffer(data: bytes, type_: _DescribedType, shape: Any, order: str) -> DescribedArray:
    array = DescribedArray()
    array.__setstate__((shape, type_, order == "F", data))
    return array


def _encoded(text: str, encoding: str) -> bytes:
    if encoding != "latin1":
        raise RefusedError(f"text in the encoding {encoding!r}")
    return text.encode("latin-1")


def _named_value(source: str, names: dict[str, Any]) -> Any:
    """Paddle writes a static program's tensor as `eval("data", {"data": array})`."""
    if source != "data":
        raise RefusedError("builtins.eval")
    return names["data"]


_MAKERS: dict[str, Callable[..., Any]] = {
    "numpy.dtype": _DescribedType,
    "numpy.ndarray": lambda: None,
    "numpy.core.multiarray._reconstruct": lambda *empty: DescribedArray(),
    "numpy.core.multiarray.scalar": lambda type_, data: _elements(type_, data).reshape(())[()],
    "numpy.core.numeric._frombuffer": _from_buffer,
    "collections.OrderedDict": collections.OrderedDict,
    "_codecs.encode": _encoded,
    "builtins.eval": _named_value,
    "builtins.bytes": lambda: b"",
    **{f"builtins.{kind.__name__}": kind for kind in (complex, frozenset, set, slice, tuple)},
}


class _Source:
    """A file in which no length is believed before that much has been read."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def read(self, count: int) -> bytes:
        parts = [self._file.read(min(count, _PIECE))]
        while left := count - len(parts[-1]):
            if not parts[-1]:
                raise EOFError(f"at least {left} more bytes are due")
            count = left
            parts.append(self._file.read(min(count, _PIECE)))
        return b"".join(parts)

    def readline(self) -> bytes:
        if not (line := self._file.readline()).endswith(b"\n"):
            raise EOFError("a name has no end")
        return line


def _load_bytearray(unpickler: Any) -> None:
    unpickler.append(bytearray(unpickler.read(int.from_bytes(unpickler.read(8), "little"))))


class _Unpickler(pickle._Unpickler):
    """The one in Python. That in C allocates a table as long as the largest number in the file."""

    records: dict[str, type]
    admits_dataclass: bool
    dispatch = pickle._Unpickler.dispatch | {pickle.BYTEARRAY8[0]: _load_bytearray}

    def find_class(self, module: str, name: str) -> Any:
        path = f"{module}.{name}".replace("._core.", ".core.").replace("__builtin__", "builtins")
        # A pickle can set attributes of what it is given, so it gets nothing that lasts.
        if path in self.records:
            return type(name, (self.records[path],), {"__slots__": ()})
        if self.admits_dataclass and (kind := plain_dataclasses.find(module, name)):
            return type(name, (DescribedFields,), {"_kind": kind})
        if path not in _MAKERS:
            raise RefusedError(f"{module}.{name}")
        return lambda *arguments: _MAKERS[path](*arguments)

    def get_extension(self, code: int) -> NoReturn:
        """Python would look in a cache that it shares with other unpicklers, and write to it."""
        raise RefusedError(f"the object that copyreg has as number {code}")


def read_safely(file: BinaryIO, *records: type, admits_dataclass: bool = False) -> Any:
    """The next object of `file`, with a `DescribedArray` for each array.

    `records` are classes that it may hold too. They come as subclasses. If it `admits_dataclass`,
    an instance of a plain one comes as `DescribedFields`.
    """
    unpickler = _Unpickler(_Source(file), encoding="latin-1")
    unpickler.records = {f"{kind.__module__}.{kind.__name__}": kind for kind in records}
    unpickler.admits_dataclass = admits_dataclass
    return unpickler.load()

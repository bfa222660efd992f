"""What `paddle.save` writes: one pickle, in one of two forms.

A flat state dict has an array for each tensor, and a table of the tensors' names. In any other
object each tensor is the pair `(name, array)`. bfloat16 is kept as its bits, in uint16.
"""

import contextlib
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from oarlock.base.errors import OarlockError
from paddle._core.dtype import is_supported
from paddle._formats.faults import FormatError, other_kind
from paddle._formats.pickles import DescribedArray, DescribedFields, RefusedError, read_safely

NAMES = "StructuredToParameterName@@"
_SLICES = "UnpackBigParamInfor@@"
MAX_DEPTH = 200

#: The name and the elements of a tensor, or None for any other object.
Describe = Callable[[Any], tuple[str, Array] | None]
#: What stands for a tensor that is read, given its elements and its name.
Make = Callable[[Array, str | None], Any]


class _Pickler(pickle.Pickler):
    describe: Describe

    def reducer_override(self, item: Any) -> Any:
        pair = self.describe(item)
        return NotImplemented if pair is None else (tuple, (pair,))


def checked_protocol(protocol: Any) -> int:
    if type(protocol) is not int or not 2 <= protocol <= 4:
        raise ValueError(f"save: the protocol must be 2, 3 or 4, but is {protocol!r}.")
    return protocol


def write_checkpoint(
    item: Any, file: BinaryIO, protocol: int, is_tensor: Callable[[Any], bool], describe: Describe
) -> None:
    def is_entry(part: Any) -> bool:
        """A tensor, or a dict of plain values, such as the state of a schedule."""
        if isinstance(part, dict):
            return not any(
                is_tensor(x) or isinstance(x, dict | list | tuple) for x in part.values()
            )
        return is_tensor(part)

    if isinstance(item, dict) and NAMES not in item and all(map(is_entry, item.values())):
        pairs = {key: pair for key, part in item.items() if (pair := describe(part)) is not None}
        arrays = {key: array for key, (_, array) in pairs.items()}
        item = {**item, **arrays, NAMES: {key: name for key, (name, _) in pairs.items()}}
    pickler = _Pickler(file, protocol)
    pickler.describe = describe
    pickler.dump(item)


def _is_elements(item: Any) -> bool:
    if not isinstance(item, np.ndarray):
        return False
    dtype = item.dtype.newbyteorder("=")
    return dtype == dtypes.uint16 or is_supported(dtype)


def _is_pair(item: Any) -> bool:
    return type(item) is tuple and len(item) == 2 and type(item[0]) is str and _is_elements(item[1])


class _Rewriter:
    """Replaces the parts of containers for which `change` gives something else. Sharing is kept."""

    def __init__(self, change: Callable[[Any], Any]) -> None:
        self._change, self._depth = change, 0
        #: By `id`. The first of each pair keeps that from being used again.
        self._done: dict[int, tuple[Any, Any]] = {}

    def __call__(self, item: Any) -> Any:
        if id(item) not in self._done:
            if self._depth > MAX_DEPTH:
                raise ValueError(f"containers are nested more than {MAX_DEPTH} deep")
            self._depth += 1
            self._done[id(item)] = item, item
            new = self._change(item)
            self._done[id(item)] = item, self._within(item) if new is item else new
            self._depth -= 1
        return self._done[id(item)][1]

    def _within(self, item: Any) -> Any:
        if isinstance(item, dict):
            for key in list(item):
                item[key] = self(item[key])
        elif isinstance(item, list):
            item[:] = map(self, item)
        elif isinstance(item, tuple):
            parts = list(map(self, item))
            is_same = all(a is b for a, b in zip(parts, item, strict=True))
            return item if is_same else getattr(type(item), "_make", tuple)(parts)
        return item


def _with_arrays(item: Any, *records: Any) -> Any:
    """What `read_safely` gave, with real arrays, and with `records` themselves."""

    def change(part: Any) -> Any:
        if isinstance(part, DescribedFields):
            part.refuse_within()
        if isinstance(part, DescribedArray):
            return part.build(rewrite)
        return next((kind._make(part) for kind in records if isinstance(part, kind)), part)

    rewrite = _Rewriter(change)
    return rewrite(item)


def _restored(item: Any, make: Make, keeps_names: bool) -> Any:
    """`item` with `make(array, name)` for each of its tensors."""
    if isinstance(item, dict):
        for key, whole in item.pop(_SLICES, {}).items():
            parts = [item.pop(name) for name in whole["slices"]]
            item[key] = np.concatenate(parts).reshape(whole["OriginShape"])
        if NAMES in item:
            names = item[NAMES] if keeps_names else item.pop(NAMES)
            for key in [key for key, part in item.items() if _is_elements(part)]:
                item[key] = make(item[key], names.get(key))
            return item
    made = []

    def from_pair(part: Any) -> Any:
        if not _is_pair(part):
            return part
        made.append(make(part[1], part[0]))
        return made[-1]

    item = _Rewriter(from_pair)(item)
    # As in Paddle, bare arrays are taken for tensors only in a file that has no pair.
    return item if made else _Rewriter(lambda x: make(x, None) if _is_elements(x) else x)(item)


def read_checkpoint(
    file: BinaryIO,
    name: str,
    make: Make,
    records: Sequence[type] = (),
    *,
    keeps_names: bool = False,
    is_trusted: bool = False,
    admits_dataclass: bool = False,
) -> Any:
    """The next object of `file`, which may hold the named tuples `records`."""
    with blaming(file, name):
        if is_trusted:
            return _restored(pickle.load(file, encoding="latin-1"), make, keeps_names)
        item = read_safely(file, *records, admits_dataclass=admits_dataclass)
        if isinstance(item, DescribedFields):
            return item.build(lambda attributes: _with_arrays(attributes, *records))
        return _restored(_with_arrays(item, *records), make, keeps_names)


def start_of(file: BinaryIO) -> bytes:
    """The next bytes, if they can be seen without taking them."""
    if hasattr(file, "peek"):
        return file.peek(64)[:64]
    if not (hasattr(file, "seekable") and file.seekable()):
        return b""
    position, start = file.tell(), file.read(64)
    file.seek(position)
    return start


@contextlib.contextmanager
def blaming(file: BinaryIO, name: str, is_safetensors: bool = False) -> Iterator[None]:
    start = start_of(file)
    try:
        yield
    except RefusedError as error:
        raise FormatError(f"load: {name} is refused, as {error}") from None
    except (OSError, OarlockError, ImportError):
        raise
    except Exception as error:  # A damaged pickle can raise almost anything.
        cause = f"{type(error).__name__}: {error}".rstrip(": ")
        hint = _hint(start, is_safetensors)
        raise FormatError(f"load: {name} cannot be read ({cause}). {hint}") from error


def _hint(start: bytes, is_safetensors: bool) -> str:
    if hint := other_kind(start):
        return hint
    if start[8:10] == b'{"' and not is_safetensors:
        return "If it is in the format of safetensors, pass safetensors=True."
    return "It is damaged or cut short, or was not written by paddle.save."

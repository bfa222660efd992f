"""The ways to spoil a valid call. Each changes one argument, or all the tensors alike."""

import inspect
from typing import Any, NamedTuple

import numpy as np

from op_database.case import mapped, resolve
from op_database.inputs import COMPLEX, FLOATS, INTEGERS, Data, rounded

HUGE = (2**31, 2**40, 2**63 - 1, 2**64)
INTS = (-1, 0, 7, -(2**31), -(2**63), *HUGE)
NUMBERS = (np.nan, np.inf, -np.inf, -1.5, 0.0, 1e30)
DTYPES = ("bool", "uint8", "int32", "int64", "float16", "bfloat16", "float64", "complex64")
#: Parameters that say where a result goes or what it is called.
IGNORED = ("name", "out", "device", "place", "pin_memory", "requires_grad")


class Repeated(NamedTuple):
    """A view of `data`, which has one element along an axis that is `shape`'s longest."""

    data: Data
    shape: tuple


class Change(NamedTuple):
    """A spoiled call. `is_huge` if it may rightly take long, `is_alike` if no type changed."""

    label: str
    arguments: Any
    is_huge: bool = False
    is_alike: bool = False


def changes_of(call):
    given = dict(enumerate(call.args)) | call.kwargs
    yield Change("nothing", given, is_alike=True)
    for key, value in (_defaults(call) | given).items():
        for label, new, *marks in _spoiled(value):
            yield Change(f"{key}{label}", given | {key: new}, *marks)
    if len(call.data) > 1:
        forms = [{label: rest for label, *rest in _of_tensor(data)} for data in call.data]
        for label, (_, *marks) in forms[0].items():
            remaining = (x.get(label, [data])[0] for x, data in zip(forms, call.data, strict=True))
            together = mapped(lambda _, remaining=remaining: next(remaining), Data, given)
            yield Change(f"all{label}", together, *marks)


def _defaults(call):
    """The parameters that the row leaves out."""
    if call.case.via:
        return {}
    try:
        parameters = list(inspect.signature(resolve(call.case.name)).parameters.values())
    except (TypeError, ValueError):
        return {}
    return {
        x.name: x.default
        for x in parameters[len(call.args) :]
        if x.default is not x.empty and x.name not in IGNORED and type(x.default) is not bool
    }


def _spoiled(value):
    if isinstance(value, Data):
        yield from _of_tensor(value)
        yield from _constants(None, "text", 3)
    elif isinstance(value, bool):
        yield from _constants(not value, None)
    elif isinstance(value, int):
        yield from _constants(*INTS, 1.5, np.nan, None, "text", [], [1] * 7)
    elif isinstance(value, float):
        yield from _constants(*NUMBERS, None, "text")
    elif isinstance(value, list | tuple):
        yield from _of_list(value)
    elif isinstance(value, dict):
        for key, item in value.items():
            for label, new, *marks in _spoiled(item):
                yield f".{key}{label}", value | {key: new}, *marks
    elif value is None:
        yield from _constants(-1, 0, 2**31, 2**63 - 1, np.nan, "text", [], [-7, 2**40])
        for dtype in ("float32", "int64"):
            yield f" is {dtype}[7]", Data(np.arange(-3, 4).astype(dtype) * 1000, dtype)
    else:
        yield from _constants(None, "text", -1)


def _constants(*values):
    for value in values:
        numbers = value if isinstance(value, list) else [value]
        yield f" = {value!r}", value, any(type(x) in (int, float) and x > 1e9 for x in numbers)


def _of_list(items):
    kind = type(items)
    yield from _constants(None, "text", -1, kind())
    if not items:
        return
    yield " is shorter", items[:-1]
    yield " is longer", kind([*items, items[-1]])
    yield " is far longer", kind([*items, *[items[-1]] * 70])
    for at in sorted({0, len(items) - 1}):
        for label, new, *marks in _spoiled(items[at]):
            yield f"[{at}]{label}", kind([*items[:at], new, *items[at + 1 :]]), *marks
    if len(items) > 1 and all(type(item) is int for item in items):
        for label, new, is_huge in _constants(*INTS):
            yield f"[:]{label}", kind([new] * len(items)), is_huge


def _of_tensor(data):
    array = data.array

    def shaped(*shape):
        return data._replace(array=np.resize(array, shape))

    yield " is 0-d", shaped()
    yield " gains a first axis", shaped(2, *array.shape)
    yield " gains a last axis", shaped(*array.shape, 1)
    if array.ndim > 1:
        yield " loses an axis", shaped(*array.shape[1:])
    for axis, size in enumerate(array.shape):
        before, after = array.shape[:axis], array.shape[axis + 1 :]
        for name, new in {"0": 0, "1": 1, "shorter": size - 1, "longer": size + 3}.items():
            if new != size and (new > 1 or name.isdigit()):
                yield f" axis {axis} is {name}", shaped(*before, new, *after), False, True
        if axis in (0, array.ndim - 1):
            view = Repeated(shaped(*before, 1, *after), (*before, 2**40, *after))
            yield f" axis {axis} is repeated", view, True
    # LAPACK takes other ways beyond 25 rows.
    for value in (np.nan, np.inf) if array.ndim in (2, 3) and data.dtype in FLOATS else ():
        larger = shaped(*array.shape[:-2], *(14 * size for size in array.shape[-2:]))
        larger.array.flat[::97] = value
        yield f" is larger, with {value}", larger
    for dtype in DTYPES:
        if dtype != data.dtype:
            yield f" is {dtype}", Data(rounded(array.real, dtype), dtype, data.grad)
    for value in _extremes(data.dtype) if array.size else ():
        for name, where in {"ends with": -1, "is all": slice(None)}.items():
            new = array.copy()
            new.reshape(-1)[where] = value
            is_huge = data.dtype in INTEGERS and value > 1e9
            yield f" {name} {value}", data._replace(array=new), is_huge or value == 1e30, True


def _extremes(dtype):
    if dtype in ("int32", "int64"):
        limits = np.iinfo(dtype)
        return -1, 0, -99, 99, limits.min, limits.max, *([2**32 + 1] * (dtype == "int64"))
    if dtype in FLOATS + COMPLEX:
        return np.nan, np.inf, 0.0, -1.0, *([1e30] * (dtype != "float16"))
    return ()

"""A row of the database, and the calls that it stands for."""

import functools
import itertools
import json
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import paddle
from op_database.inputs import BITS, COMPLEX, FLOATS, Data, Input, rounded

#: Among a row's arguments, the name of the dtype under test.
DTYPE = "<dtype under test>"
#: The usual reason why a `Refused` row differs.
UNCHECKED = "Paddle does not check this, or fails on it by accident."

#: Other usual reasons.
NO_GRADIENT = "Paddle gives no gradient for an argument."
WRONG_GRADIENT = "Paddle's gradient disagrees with finite differences."
FAILS = "Paddle fails on a valid call, or runs it only on a GPU."
OTHER_ERROR = "Paddle raises another type of exception."
#: As a row's reference: what real Paddle gave in float32.
RECORDED = "<recorded from Paddle>"
RECORDS = Path(__file__).with_name("recorded.json")

_EDGES = ("scalar", "empty", "nonfinite")
_OPTIONS = {
    "dtypes": FLOATS,
    "edges": "",
    "gives": None,
    "view": False,
    "derivatives": 2,
    "loosen": 1,
    "via": None,
    "random": False,
    "writes": False,
    "reads": False,
    "strided": True,
    "differs": "",
}


class _Choices(tuple):
    pass


def each(*choices):
    """An argument that takes each of `choices` in turn."""
    return _Choices(choices)


def resolve(name):
    """What a row's name stands for, or None."""
    path = f"nn.functional{name[1:]}" if name.startswith("F.") else name
    return functools.reduce(lambda owner, part: getattr(owner, part, None), path.split("."), paddle)


def mapped(function, kind, tree):
    """`tree` with `function` applied to each leaf of type `kind`."""
    if isinstance(tree, kind):
        return function(tree)
    if type(tree) in (list, tuple):
        return type(tree)(mapped(function, kind, item) for item in tree)
    if type(tree) is dict:
        return {key: mapped(function, kind, item) for key, item in tree.items()}
    return tree


def _found(kind, tree):
    leaves = []
    mapped(leaves.append, kind, tree)
    return leaves


def leaves_of(result):
    """The tensors, arrays or numbers in a result, in order."""
    if isinstance(result, list | tuple):
        return [leaf for item in result for leaf in leaves_of(item)]
    return [] if result is None else [result]


class Case:
    """A call and its reference. The package's docstring describes the arguments."""

    def __init__(self, name, reference, /, *args, **kwargs):
        for option, default in _OPTIONS.items():
            setattr(self, option, kwargs.pop(option, default))
        self.name, self.reference, self.args, self.kwargs = name, reference, args, kwargs
        self.edges = _EDGES if self.edges is True else tuple((self.edges or "").split())
        self.dtypes = (self.dtypes,) if isinstance(self.dtypes, str) else tuple(self.dtypes)
        if not set(self.edges) <= set(_EDGES):
            raise ValueError(f"{name}: the edges are {_EDGES}, not {self.edges}.")

    def calls(self, dtypes=None, edges=_EDGES):
        """Every call of the row, or only those in some dtypes or at some edges."""
        arguments = dict(enumerate(self.args)) | self.kwargs
        choices = [given if type(given) is _Choices else [given] for given in arguments.values()]
        for chosen in itertools.product(*choices):
            args = chosen[: len(self.args)]
            kwargs = dict(zip(self.kwargs, chosen[len(args) :], strict=True))
            for dtype in self.dtypes:
                for edge in ("", *(edge for edge in self.edges if edge in edges)):
                    is_possible = edge != "nonfinite" or dtype in FLOATS
                    if is_possible and (dtypes is None or dtype in dtypes):
                        yield self._call((args, kwargs), dtype, edge)

    def _call(self, arguments, dtype, edge):
        rng = np.random.default_rng(zlib.crc32(self.name.encode()))
        emptied = next((x.shape[0] for x in _found(Input, arguments) if x.shape), None)

        def make(given):
            if edge == "scalar":
                given = replace(given, shape=())
            elif edge == "empty":
                given = replace(given, shape=tuple(n * (n != emptied) for n in given.shape))
            return given.make(rng, dtype, nonfinite=edge == "nonfinite")

        named = mapped(lambda text: dtype if text == DTYPE else text, str, arguments)
        return Call(self, *mapped(make, Input, named), dtype, edge)


class Refused(Case):
    """A call that must raise `exception`."""

    def __init__(self, name, exception, /, *args, says=None, dtypes=("float32",), **kwargs):
        super().__init__(name, None, *args, dtypes=dtypes, **kwargs)
        self.exception, self.says = exception, says


@dataclass
class Call:
    """One call of an op, with `Data` in the place of each tensor."""

    case: Case
    args: tuple
    kwargs: dict
    dtype: str
    edge: str

    @functools.cached_property
    def data(self):
        return _found(Data, (self.args, self.kwargs))

    def arguments(self, tensors):
        """The positional and keyword arguments, with `tensors` for the data."""
        remaining = iter(tensors)
        return mapped(lambda _: next(remaining), Data, (self.args, self.kwargs))

    def apply(self, tensors, op=None):
        """What the op, or another form of it, gives."""
        op = op or resolve(self.case.name)
        assert op is not None, f"There is no {self.case.name}."
        if self.case.writes:
            tensors = [tensors[0].clone(), *tensors[1:]]
        args, kwargs = self.arguments(tensors)
        return self.case.via(op, *args, **kwargs) if self.case.via else op(*args, **kwargs)

    def expected(self):
        """The reference's results, in the dtypes that the op must give."""
        if self.case.reference is RECORDED:
            return [Data(np.reshape(x, shape), dtype) for dtype, shape, x in _records()[str(self)]]
        args, kwargs = self.arguments([_widened(data) for data in self.data])
        with np.errstate(all="ignore"):
            results = [np.asarray(x) for x in leaves_of(self.case.reference(*args, **kwargs))]
        gives = self.case.gives
        if gives is None and len(results) == 1 and isinstance(kwargs.get("dtype"), str):
            gives = kwargs["dtype"]
        names = gives if isinstance(gives, tuple) else [gives] * len(results)
        dtypes = [
            self.dtype if name == DTYPE else name or self._natural_dtype(result)
            for name, result in zip(names, results, strict=True)
        ]
        return [Data(rounded(x, name), name) for x, name in zip(results, dtypes, strict=True)]

    def _natural_dtype(self, result):
        is_double = self.dtype in ("float64", "complex128") and self._depends_on_dtype
        if result.dtype.kind == "c":
            return COMPLEX[is_double]
        if result.dtype.kind != "f":
            return result.dtype.name
        if self.dtype in FLOATS and self._depends_on_dtype:
            return self.dtype
        return "float64" if is_double else "float32"

    @property
    def _depends_on_dtype(self):
        given = self.case.args, self.case.kwargs
        return any(data.dtype == self.dtype for data in self.data) or DTYPE in _found(str, given)

    def __str__(self):
        def text(item):
            if isinstance(item, Data):
                return f"{item.dtype}{list(item.array.shape)}"
            if isinstance(item, list | tuple):
                return f"[{', '.join(map(text, item))}]"
            if isinstance(item, dict):
                return f"{{{', '.join(f'{key}={text(part)}' for key, part in item.items())}}}"
            return repr(item)

        parts = [*map(text, self.args), *(f"{k}={text(v)}" for k, v in self.kwargs.items())]
        return f"{self.case.name}({', '.join(parts)}) {self.edge}".rstrip()


@functools.cache
def _records():
    return json.loads(RECORDS.read_text())


def _widened(data):
    if data.dtype in BITS:
        return data.array.copy()
    return data.array.astype(np.complex128 if data.dtype in COMPLEX else np.float64)

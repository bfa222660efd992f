"""Makes a spoiled call in one of the modes, and judges what comes of it."""

import functools
import importlib
import linecache
import random
import re
import sys
import time
import traceback
import warnings
from typing import NamedTuple

import numpy as np

import paddle
from misuse import worker
from misuse.changes import Change, Repeated, changes_of
from op_database.case import Call, leaves_of, mapped, resolve
from op_database.inputs import COMPLEX, FLOATS, Data
from op_database.tensors import data_of, dtype_of, is_float

#: `kernels` runs small tensors as large ones run. `later` compiles the valid call with unknown
#: sizes first, and gives that function the spoiled tensors.
MODES = ("eager", "kernels", "compiled", "later")
#: The verdicts that fail. The others are value, refused, memory, busy and skipped, and for an error
#: that Python or NumPy raised, named if it names the op and otherwise unclear.
FAULTS = ("died", "hung", "accident", "unchecked", "differs", "invalid")
#: Seconds of processor time: for an eager call, for one that may take long, and with compiling.
LIMIT, HUGE_LIMIT, COMPILING_LIMIT = 3, 0.2, 15
#: These take a count of iterations or of layers, and so may rightly loop for as long as it says.
REPEATING = (
    *("nn.SpectralNorm", "nn.TransformerEncoder", "nn.TransformerDecoder", "nn.Transformer"),
    *("linalg.pca_lowrank", "linalg.svd_lowrank", "sparse.pca_lowrank"),
)

#: A graph leaves out checks on which no address depends: of floats, or for a loop of no steps.
_ONLY_EAGER = re.compile("no variance may be negative|but that does not hold|from 0 to -1")
_EXTREME = re.compile(r"nan|inf|e\+30|repeated|is all|ends with .*\.")
#: No mistake of a user's explains these, unless a `raise` of ours has given them a message.
_ACCIDENTS = (
    AssertionError,
    KeyError,
    MemoryError,
    NameError,
    RecursionError,
    StopIteration,
    SystemError,
    ZeroDivisionError,
)


class Trial(NamedTuple):
    row: str
    call: Call
    change: Change
    mode: str

    def __str__(self):
        return f"{self.row}: {self.call}, where {self.change.label} ({self.mode})"


def trials_of(row, case, mode, share=1.0, seed=0):
    """A seeded share of the changes to one of the row's calls."""
    rng = random.Random(f"{row} {mode} {seed}")
    # In `later` the first call pays for compiling, so the share is one of rows alone.
    of_rows = share if mode == "later" else share**0.5
    if rng.random() >= of_rows or (case.reads and mode in ("compiled", "later")):
        return []
    dtype = "float32" if "float32" in case.dtypes else case.dtypes[0]
    call = rng.choice(list(case.calls([dtype], edges=())))
    changes = [
        x
        for x in changes_of(call)
        if mode != "later" or (x.is_alike and call.data)
        # A huge view has a kernel compiled for it, and may then use all of its time.
        if rng.random() < share / of_rows / (20 if "repeated" in x.label else 1)
    ]
    return [Trial(row, call, change, mode) for change in changes]


def verdicts(trials):
    """For each trial: its verdict, what was said, where, and the seconds that it took."""
    for trial, found in zip(trials, worker.outcomes(trials, _timed), strict=True):
        if found == "SIGVTALRM" and trial.change.is_huge:
            yield "busy", "", "", 2 * HUGE_LIMIT
        elif isinstance(found, str):
            yield "hung" if found.endswith("ALRM") else "died", found, "", 0
        else:
            yield tuple(found)


def _timed(trial):
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        return *_judged(trial), time.process_time() - start


def _judged(trial):
    change, case = trial.change, trial.call.case
    eager, expected = _attempt(trial, _eager, HUGE_LIMIT if change.is_huge else LIMIT)
    if change.label == "nothing" and eager[0] != "value":
        return "invalid", *eager[1:]
    if eager[0] == "hung" and change.is_huge and case.name in REPEATING:
        return "busy", *eager[1:]
    if trial.mode == "eager" or eager[0] in (*FAULTS, "memory"):
        return eager
    if trial.mode == "later" and eager[0] == "value" and change.label.endswith(("is 0", "is 1")):
        return "skipped", "", ""  # These sizes get a graph of their own, as in `compiled`.
    way = {"kernels": _on_kernels, "compiled": _compiled, "later": _later}[trial.mode]
    native, results = _attempt(trial, way, COMPILING_LIMIT / (5 if change.is_huge else 1))
    if native[0] == "value" and eager[0] != "value":
        return "skipped" if _ONLY_EAGER.search(eager[1]) else "unchecked", *eager[1:]
    if native[0] == "value" and native[1] != eager[1]:
        return "differs", f"{native[1]}, not {eager[1]}", ""
    # A read out of bounds shows in the elements. Those of extreme floats may rightly differ.
    if native[0] == "value" and not case.random and not _EXTREME.search(change.label):
        for ours, theirs in zip(data_of(results), data_of(expected), strict=True):
            arrays = [x.array.astype(np.complex128) for x in (ours, theirs)]
            if not np.allclose(*arrays, 0.05, 0.05, equal_nan=True):
                return "differs", f"{ours.array.ravel()[:6]}, not {theirs.array.ravel()[:6]}", ""
    return native


def _attempt(trial, way, seconds):
    tensors = _tensors(trial.change.arguments)
    paddle.seed(1)
    try:
        with worker.limit(seconds):
            results = leaves_of(way(trial, tensors))
    except (Exception, worker.Looping) as error:
        return _of_error(error), None
    results = [x for x in results if isinstance(x, paddle.Tensor)]
    types = [f"{dtype_of(x)}{list(x.shape)}" for x in results[:9]]
    return ("value", " ".join(types), ""), results


def _of_error(error):
    frames = [(x.f_code.co_filename, n) for x, n in traceback.walk_tb(error.__traceback__)]
    ours = [x for x in frames if "/paddle/" in x[0] or "/oarlock/" in x[0]] or frames
    is_raised = ours[-1] == frames[-1] and "raise " in linecache.getline(*ours[-1])
    if isinstance(error, worker.Looping):
        verdict = "hung"
    elif isinstance(error, MemoryError) and str(error):
        verdict = "memory"
    elif str(error) and (is_raised or hasattr(error, "op")):
        verdict = "refused"
    else:
        verdict = "named" if hasattr(error, "_op") else "unclear"
        verdict = "accident" if isinstance(error, _ACCIDENTS) or "LLVM" in str(error) else verdict
    place = "{}:{}".format(ours[-1][0].split("/src/")[-1], ours[-1][1])
    return verdict, f"{type(error).__name__}: {error}"[:300], place


def _tensors(arguments):
    def made(given):
        data = given.data if isinstance(given, Repeated) else given
        tensor = paddle.to_tensor(data.array)
        tensor = tensor.astype(data.dtype) if data.dtype == "bfloat16" else tensor
        tensor.stop_gradient = not (data.grad and data.dtype in FLOATS + COMPLEX)
        if isinstance(given, Repeated):
            steps = zip(tensor.shape, tensor.strides, strict=True)
            tensor = tensor.as_strided(given.shape, [step * (size > 1) for size, step in steps])
        tensors.append(tensor)

    tensors = []
    mapped(made, Data | Repeated, arguments)
    return tensors


def _apply(case, arguments, tensors):
    remaining = iter([tensors[0].clone(), *tensors[1:]] if case.writes and tensors else tensors)
    given = mapped(lambda _: next(remaining), Data | Repeated, arguments)
    args = [value for key, value in given.items() if isinstance(key, int)]
    kwargs = {key: value for key, value in given.items() if isinstance(key, str)}
    op = resolve(case.name)
    return case.via(op, *args, **kwargs) if case.via else op(*args, **kwargs)


def _function(trial):
    return functools.partial(_apply, trial.call.case, trial.change.arguments)


def _with_backward(trial, results):
    if trial.call.case.derivatives:
        taped = [x for x in leaves_of(results) if is_float(x) and not x.stop_gradient]
        for result in taped[:1]:
            result.backward()
    return results


def _eager(trial, tensors):
    return _with_backward(trial, _function(trial)(tensors))


def _on_kernels(trial, tensors):
    from oarlock.core.native import native  # noqa: PLC0415

    sizes = native.primitive_size, native.composite_size
    native.primitive_size = native.composite_size = 1
    try:
        return _eager(trial, tensors)
    finally:
        native.primitive_size, native.composite_size = sizes


def _compiled(trial, tensors):
    function = _function(trial)
    compiled = paddle.jit.to_static(lambda tensors: function(tensors), full_graph=True)
    return _with_backward(trial, compiled(tensors))


_for_any_size = {}


def _later(trial, tensors):
    call = trial.call
    if trial.row not in _for_any_size:
        specs = [paddle.static.InputSpec([-1] * x.array.ndim, x.dtype) for x in call.data]
        _for_any_size.clear()
        _for_any_size[trial.row] = paddle.jit.to_static(call.apply, [specs], full_graph=True)
        _for_any_size[trial.row](_tensors((call.args, call.kwargs)))
        paddle.seed(1)
    return _with_backward(trial, _for_any_size[trial.row](tensors))


def warm_up():
    """Load, before any fork, what the first call of some op would."""
    import scipy.fft  # noqa: PLC0415
    import scipy.linalg  # noqa: PLC0415
    import scipy.sparse  # noqa: PLC0415
    import scipy.special  # noqa: PLC0415

    # OpenBLAS maps its buffers on first use, and exits if it cannot.
    square = np.eye(200)
    scipy.linalg.inv(square @ square)
    if "oarlock" in sys.modules:
        importlib.import_module("paddle._legacy.table").lookup("abs")
        paddle.jit.to_static(lambda x: x + 1, full_graph=True)(paddle.ones([2]))

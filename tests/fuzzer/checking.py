"""Runs a program on kernels and on the NumPy rules, and compares all that a user could see."""

import contextlib
import math
import re
import traceback
import warnings
from collections import Counter
from unittest import mock

import numpy as np

import paddle
from fuzzer import rounding
from fuzzer.programs import as_array, is_inexact
from oarlock.backends.cpu import traffic
from oarlock.backends.cpu.segment import Segment
from oarlock.base.errors import OarlockError, StaleTensorError
from oarlock.runtime import buffers

#: A difference is looked at again with more shaken runs, up to this many.
_SHAKEN_RUNS = (2, 8, 64)
#: The limits of `full_graph=True` that docs/limits.md states, by their messages.
_REFUSALS = re.compile(
    "may share memory with another, through a branch|can be differentiated twice only from outside"
    "|a gradient is taken across the start of a branch|depends on a tensor's values, so Python"
    "|on one path and|so one graph cannot know that it fits"
)
#: A branch may leave a variable with other sizes, or another rank, than it was drawn for.
_EAGER_ERRORS = OarlockError, ValueError, IndexError
_OVERLAP = "a view whose elements may overlap cannot be changed"
_BRANCHES = re.compile(r"\b(if|while|for)\b")
_FENCE, _BYTE = 64, np.dtype(np.uint8)


class MismatchError(AssertionError):
    """`kind` stays the same while a program shrinks."""

    def __init__(self, kind, message):
        super().__init__(f"{kind}: {message}")
        self.kind = kind


def _gradients(outputs, leaves, create_graph, retain_graph=None):
    taped = {number: x for number, x in enumerate(outputs) if not x.stop_gradient}
    if not taped or not leaves:
        return []
    outputs, seeds = list(taped.values()), []
    for number, x in taped.items():
        weights = np.random.default_rng(number).normal(size=x.shape)
        seeds.append(paddle.to_tensor(weights, "float32").astype(x.dtype))
    found = paddle.grad(outputs, leaves, seeds, retain_graph, create_graph, allow_unused=True)
    return [paddle.zeros_like(x) if g is None else g for x, g in zip(leaves, found, strict=True)]


def _keeps_inner_gradients(program):
    """Whether gradients towards the results and the arguments are exact. See docs/limits.md."""
    return program.mode != "whole" or not any(x.is_strided for x in program.inputs.values())


def _gradients_between(results, tensors):
    """The gradients towards the results and the arguments themselves."""
    taped = {id(x): x for x in tensors.values() if not x.stop_gradient}
    found = _gradients(results, list(taped.values()), False, retain_graph=True)
    by_id = dict(zip(taped, found, strict=False))
    return {
        f"derivative towards {k}": as_array(by_id[id(x)])
        for k, x in tensors.items()
        if id(x) in by_id
    }


def observe(program, function, call, order, may_be_stale=False):
    """What one call shows, as arrays by name."""
    paddle.seed(program.seed + call)
    leaves, arguments = program.tensors(call)
    results = function(*arguments)
    tensors = {f"result {number}": x for number, x in enumerate(results)}
    tensors |= {f"argument {number}": x for number, x in enumerate(arguments)}
    seen = {name: as_array(x) for name, x in tensors.items()}
    seen["next draw"] = as_array(paddle.randint(0, 1 << 30, [1]))
    # After a branch a graph knows only what may need a gradient, and what may be the same tensor.
    is_exact = program.mode != "whole" or not _BRANCHES.search(program.source)
    if is_exact:
        seen["stop_gradient"] = np.array([x.stop_gradient for x in tensors.values()])

    wanted = [leaf for leaf in leaves if not leaf.stop_gradient]
    if is_exact and order and _keeps_inner_gradients(program):
        with contextlib.suppress(*[StaleTensorError] * may_be_stale):
            seen |= _gradients_between(results, tensors)
    outputs = results
    with contextlib.suppress(*[StaleTensorError] * may_be_stale):
        for number in range(1, order + 1):
            outputs = _gradients(outputs, wanted, number < order)
            zeros = outputs or [paddle.zeros_like(leaf) for leaf in wanted]
            seen |= {f"derivative {number} of {n}": as_array(x) for n, x in enumerate(zeros)}
            seen[f"order {number}"] = np.array(True)

    if is_exact:
        with paddle.no_grad(), rounding.plain():
            for number, tensor in enumerate(tensors.values()):
                with contextlib.suppress(OarlockError):
                    tensor.fill_(number)
        seen |= {f"sharing of {name}": as_array(x) for name, x in tensors.items()}
    return seen


def _parts(array):
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], -1).astype(np.float64)
    return array.astype(np.float64)


def _distance(a, b):
    if not is_inexact(a.dtype):
        return np.where(a == b, 0, np.inf)
    a, b = _parts(a), _parts(b)
    gap = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.abs(a - b))
    return np.where(np.isnan(gap), np.inf, gap)


def difference(name, found, wanted, others):
    """What is wrong with `found`, given what the shaken runs have in its place. None if nothing."""
    if any(other is None or other.shape != wanted.shape for other in others):
        return None
    if found is None or (found.shape, found.dtype) != (wanted.shape, wanted.dtype):
        shown = "missing" if found is None else f"{found.dtype}{list(found.shape)}"
        return f"is {shown}, not {wanted.dtype}{list(wanted.shape)}"
    if found.tobytes() == wanted.tobytes():
        return None
    gap = _distance(found, wanted)
    room = rounding.MARGIN * np.maximum.reduce(
        [0 * np.isnan(gap), *(_distance(x, wanted) for x in others)]
    )
    wrong = gap > room
    if wanted.dtype.kind == "c":
        wrong, room = wrong.any(-1), room.max(-1)
    elif is_inexact(wanted.dtype):
        is_settled = (room == 0) & (wanted == 0)
        for other in others:
            is_settled &= np.signbit(other) == np.signbit(wanted)
        wrong |= is_settled & (np.signbit(found) != np.signbit(wanted))
    if not wrong.any():
        return None
    return (
        f"is wrong in {wrong.sum()} of {wrong.size} places: {found[wrong][:3]} "
        f"for {wanted[wrong][:3]} within {np.asarray(room)[wrong][:3]}"
    )


@contextlib.contextmanager
def _fenced(segment):
    """What the segment allocates is full of NaN, and lies between bytes that must not change."""
    blocks, usual = [], segment._allocate

    def allocate(shape, dtype):
        blocks.append(buffers.aligned((math.prod(shape) * dtype.itemsize + 2 * _FENCE,), _BYTE))
        blocks[-1][:] = 0xFF
        return np.ndarray(shape, dtype, blocks[-1], _FENCE)

    segment._allocate = allocate
    try:
        yield
    finally:
        segment._allocate = usual
    if any(min(block[:_FENCE].min(), block[-_FENCE:].min()) < 0xFF for block in blocks):
        raise AssertionError("a kernel has written outside its buffer")


@contextlib.contextmanager
def _on_kernels(program, device, tally):
    run = Segment.__call__

    def counted(segment, *given):
        tally["with CPU kernels"] = 1
        with _fenced(segment):
            return run(segment, *given)

    limit = 0 if program.streams else traffic._STREAMING_BYTES
    with (
        rounding.kernels_from(2) if program.mode == "eager" else rounding.plain(),
        mock.patch.object(traffic, "_STREAMING_BYTES", limit),
        mock.patch.object(Segment, "__call__", counted),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", ".* a size that data decides and that is 1")
        paddle.set_device(device)
        try:
            yield
        finally:
            paddle.set_device("cpu")


def _within_limits(program, found, wanted):
    """`found`, but for the ways in which a compiled gradient may differ."""
    has_gradients = "paddle.grad" in program.source
    for name, array in wanted.items():
        given = found.get(name)
        is_gradient = has_gradients or name.startswith("derivative")
        is_alike = given is not None and (given.shape, given.dtype) == (array.shape, array.dtype)
        if is_gradient and is_alike and is_inexact(array.dtype):
            # A sum of one term may lose the sign of its zero.
            given = np.where((given == 0) & (array == 0), array, given)
        yield name, given


def _compare(program, function, call, order, found, wanted):
    """Whether the two are equal to the bit. Raises if they are further apart than rounding."""
    runs, found = [], dict(_within_limits(program, found, wanted))
    for count in (0, *_SHAKEN_RUNS):
        while len(runs) < count:
            with rounding.shaken(len(runs)):
                try:
                    runs.append(observe(program, function, call, order, may_be_stale=True))
                except _EAGER_ERRORS:
                    # Rounding decides whether the program runs at all.
                    return False
        with np.errstate(all="ignore"):
            differences = {
                name: difference(name, found.get(name), array, [run.get(name) for run in runs])
                for name, array in wanted.items()
            }
        wanted = {name: wanted[name] for name, text in differences.items() if text}
        if not wanted:
            return count == 0
    name = next(iter(wanted))
    raise MismatchError(name.split()[0], f"in call {call}, {name} {differences[name]}")


def check(program, device="cpu"):
    """Raises `MismatchError` if the kernels are wrong. Gives counts of what has been compared."""
    paddle.set_device("cpu")
    function = compiled = program.function()
    if program.mode != "eager":
        specs = program.input_spec() if program.declares else None
        compiled = paddle.jit.to_static(function, specs, full_graph=program.mode == "whole")
    tally = Counter()
    for call in range(len(program.calls)):
        try:
            with rounding.plain():
                wanted = observe(program, function, call, program.order, may_be_stale=True)
        except _EAGER_ERRORS:
            tally["calls that eager code refuses"] += 1
            continue
        order = sum(name.startswith("order") for name in wanted)
        try:
            with _on_kernels(program, device, tally):
                found = observe(program, compiled, call, order)
        except Exception as error:
            text = "".join(traceback.format_exception_only(error))
            if _OVERLAP in text or (program.mode == "whole" and _REFUSALS.search(text)):
                return Counter(refused=1)
            kind = f"{type(error).__name__} {re.sub(r'[^a-zA-Z]+', ' ', str(error))[:30]}"
            if _rounding_may_raise(program, function, call, order, error):
                continue
            raise MismatchError(kind, f"in call {call}, {error}") from error
        is_equal = _compare(program, function, call, order, found, wanted)
        tally["calls equal to the bit" if is_equal else "calls equal within rounding"] += 1
        tally["compared"] = 1
    return tally


def _rounding_may_raise(program, function, call, order, error):
    """Whether a shaken run raises the like of `error`, as when it divides by another integer."""
    for number in range(8 if isinstance(error, OarlockError) else 0):
        try:
            with rounding.shaken(number):
                observe(program, function, call, order)
        except OarlockError as other:
            if type(other) is type(error):
                return True
    return False

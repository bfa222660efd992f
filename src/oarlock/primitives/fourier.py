"""Discrete Fourier transforms over some axes, none of which is empty.

`power` scales a result by that power of the number of points: 0, -0.5 or -1. A transform's adjoint
is the one in the other direction with the same power.
"""

import functools
import importlib
from typing import Any

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim
from oarlock.base.dtypes import Array
from oarlock.core.primitive import Primitive
from oarlock.core.tensor import Tensor
from oarlock.ir.graph import TensorType
from oarlock.primitives.complex_parts import complex_dtype, real_dtype
from oarlock.primitives.conversion import cast
from oarlock.primitives.logic import equal
from oarlock.primitives.movement import replaced, reshape
from oarlock.primitives.sources import iota
from oarlock.runtime import cores

Axes = tuple[int, ...]

#: SciPy's names for each power, in a forward transform and in an inverse one.
_NORMS = {0: ("backward", "forward"), -0.5: ("ortho", "ortho"), -1: ("forward", "backward")}
#: With fewer elements, waking other threads takes longer than they save.
_PARALLEL_SIZE = 1 << 16

_thread_count = functools.cache(cores.thread_count)


def _run(name: str, x: Array, shape: Any, axes: Axes, power: float) -> Array:
    # Unlike NumPy's, SciPy's transforms use threads. Importing them is slow.
    routine = getattr(importlib.import_module("scipy.fft"), name)
    workers = _thread_count() if x.size >= _PARALLEL_SIZE else 1
    return routine(x, shape, axes, _NORMS[power][name.startswith("i")], workers=workers)


complex_to_complex: Primitive = Primitive(
    "fft",
    infer=lambda x, *, axes, inverse, power: TensorType(x.shape, x.dtype),
    numpy=lambda x, *, axes, inverse, power: (
        _run("i" * inverse + "fftn", x, None, axes, power) if x.size else x.copy()
    ),
    gradients={
        "x": lambda grad, axes, inverse, power: complex_to_complex(
            grad, axes=axes, inverse=not inverse, power=power
        )
    },
)


def half_of(length: Dim) -> Dim:
    """How many terms of the spectrum of a real signal are not the conjugates of others."""
    return dims.floor_divide(length, 2) + 1


def _multiplicity(spectrum: Tensor, axis: int, length: Dim) -> Tensor:
    """How many terms of the whole spectrum each term of its half stands for."""
    terms = iota(spectrum.shape[axis])
    counts = 2 - cast(equal(terms, 0) | equal(terms * 2, length), dtypes.int64)
    shape = replaced((1,) * spectrum.ndim, axis, spectrum.shape[axis])
    return cast(reshape(counts, shape), spectrum.dtype)


def _real_to_complex_gradient(grad: Tensor, like: TensorType, axes: Axes, power: float) -> Tensor:
    length = like.shape[axes[-1]]
    spectrum = grad / _multiplicity(grad, axes[-1], length)
    return complex_to_real(spectrum, axes=axes, length=length, power=power)


#: The forward transform, with only the first half of the last of the axes.
real_to_complex: Primitive = Primitive(
    "real_fft",
    infer=lambda x, *, axes, power: TensorType(
        replaced(x.shape, axes[-1], half_of(x.shape[axes[-1]])), complex_dtype(x.dtype)
    ),
    numpy=lambda x, *, axes, power: _run("rfftn", x, None, axes, power),
    gradients={"x": _real_to_complex_gradient},
)


def _complex_to_real_gradient(grad: Tensor, axes: Axes, length: Dim, power: float) -> Tensor:
    spectrum = real_to_complex(grad, axes=axes, power=power)
    return spectrum * _multiplicity(spectrum, axes[-1], length)


#: The inverse transform of such a half, which must be the half of `length`.
complex_to_real: Primitive = Primitive(
    "inverse_real_fft",
    infer=lambda x, *, axes, length, power: TensorType(
        replaced(x.shape, axes[-1], length), real_dtype(x.dtype)
    ),
    numpy=lambda x, *, axes, length, power: _run(
        "irfftn", x, [*(x.shape[axis] for axis in axes[:-1]), length], axes, power
    ),
    gradients={"x": _complex_to_real_gradient},
)

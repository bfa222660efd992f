"""Draws from distributions that are sampled by rejection, which NumPy does from a key."""

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from oarlock.base.errors import ArgumentError
from oarlock.core.primitive import Primitive
from oarlock.ir.graph import TensorType


def _draw_numpy(key: Array, *parameters: Array, distribution: str) -> Array:
    source = np.random.Generator(np.random.Philox(key=key.astype(np.uint64)))
    try:
        return np.asarray(getattr(source, distribution)(*parameters), np.float64)
    except ValueError as error:
        raise ArgumentError(f"a parameter is out of range ({error}).") from None


#: `distribution` names a method of NumPy's `Generator`. Its parameters have one shape.
draw_p = Primitive(
    "draw",
    infer=lambda key, first, *others, distribution: TensorType(first.shape, dtypes.float64),
    numpy=_draw_numpy,
    may_fail=True,
)

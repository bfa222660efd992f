"""Sums of whole tensors."""

import functools

from oarlock.composites.composite import Composite
from oarlock.core.tensor import Tensor
from oarlock.primitives.arithmetic import add
from oarlock.primitives.conversion import cast_p, widened


@Composite
def add_n(*terms: Tensor) -> Tensor:
    return cast_p(functools.reduce(add, map(widened, terms)), dtype=terms[0].dtype)

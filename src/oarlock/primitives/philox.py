"""Random bits from Philox-4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3").

The bits are a pure function of a key, the int64 pair (seed, draw), and of their position. Element
`i` is word `i % 4` of the block whose counter is `(i // 4, draw)`.
"""

import math
from typing import Any

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dims import Shape
from oarlock.base.dtypes import Array
from oarlock.core.primitive import Kind, Primitive
from oarlock.loops import expressions
from oarlock.loops.expressions import Expr
from oarlock.loops.reader import Reader
from oarlock.primitives.sources import checked_type
from oarlock.runtime import buffers

_LOW = 0xFFFFFFFF
_BLOCKS_AT_ONCE = 1 << 13


def block(number: Any, draw: Any, seed: Any) -> tuple[Any, Any, Any, Any]:
    """Four 32-bit words. The arguments are uint64, as arrays or as loop expressions."""
    a, b, c, d = number & _LOW, number >> 32, draw & _LOW, draw >> 32
    first_key, second_key = seed & _LOW, seed >> 32
    for _ in range(10):
        left, right = a * 0xD2511F53, c * 0xCD9E8D57
        a, b = (right >> 32) ^ b ^ first_key, right & _LOW
        c, d = (left >> 32) ^ d ^ second_key, left & _LOW
        first_key, second_key = (first_key + 0x9E3779B9) & _LOW, (second_key + 0xBB67AE85) & _LOW
    return a, b, c, d


def _bits_numpy(key: Array, *, shape: tuple[int, ...]) -> Array:
    count = math.prod(shape)
    seed, draw = key.astype(np.uint64)
    words = buffers.empty((-(-count // 4), 4), dtypes.uint32)
    for start in range(0, len(words), _BLOCKS_AT_ONCE):
        piece = words[start : start + _BLOCKS_AT_ONCE]
        numbers = np.arange(start, start + len(piece), dtype=np.uint64)
        for column, word in enumerate(block(numbers, draw, seed)):
            piece[:, column] = word
    return words.reshape(-1)[:count].reshape(shape)


def _bits_loop(index: Shape, key: Reader, *, shape: Shape) -> Expr:
    position = expressions.index(dims.ravel(index, shape)).bits_as(dtypes.uint64)
    seed, draw = (key((i,)).bits_as(dtypes.uint64) for i in range(2))
    a, b, c, d = block(position >> 2, draw, seed)
    is_odd, is_late = (position & 1).equals(1), (position & 2).equals(2)
    early, late = expressions.select(is_odd, b, a), expressions.select(is_odd, d, c)
    return expressions.select(is_late, late, early).cast(dtypes.uint32)


random_bits_p = Primitive(
    "random_bits",
    infer=lambda key, *, shape: checked_type(shape, dtypes.uint32),
    numpy=_bits_numpy,
    kind=Kind.INDEXED,
    loop=_bits_loop,
    eager_kernel=True,
)

"""PyTorch's forms of the functions that have another meaning in `paddle`."""

from paddle.compat import nn as nn
from paddle.compat._functions import (
    equal,
    max,
    median,
    min,
    nanmedian,
    seed,
    slogdet,
    sort,
    split,
    unique,
)

__all__ = [
    "equal",
    "max",
    "median",
    "min",
    "nanmedian",
    "seed",
    "slogdet",
    "sort",
    "split",
    "unique",
]

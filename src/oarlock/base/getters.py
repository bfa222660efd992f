"""Takes some items of a sequence without a loop in Python."""

import operator
from collections.abc import Callable, Sequence
from typing import Any


def picker(keys: Sequence[Any]) -> Callable[[Any], Sequence[Any]]:
    """`operator.itemgetter` for places, but it gives a sequence for one or none too."""
    if len(keys) > 1:
        return operator.itemgetter(*keys)
    return operator.itemgetter(slice(keys[0], keys[0] + 1) if keys else slice(0))

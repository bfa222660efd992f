"""Keeps what has been derived from weights, such as their packed form, until one of them changes.

It is kept with the weight, so every graph that needs the same form shares one copy.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from oarlock.base.dtypes import Array
from oarlock.core.tensor import Tensor


class Derivation(NamedTuple):
    #: One object for all derivations that give the same from the same weights.
    plan: Callable[[list[Array], dict[str, int]], list[Array]]
    #: The numbers of the inputs that it is from.
    sources: Sequence[int]

    def __call__(self, inputs: Sequence[Tensor]) -> Array:
        weights = [inputs[number] for number in self.sources]
        # A write gives a storage a new table, so the tables' identities stand for the elements.
        tables = [table for x in weights if (table := x.derived) is not None]
        if len(tables) < len(weights):
            return self.plan([x.value for x in weights], {})[0]
        home, *others = tables
        kept, array = home.get(self.plan, (None, None))
        if kept is None or any(a is not b for a, b in zip(kept, others, strict=True)):
            array = self.plan([x.value for x in weights], {})[0]
            # A result that is a view of it is then copied.
            array.flags.writeable = False
            home[self.plan] = others, array
        return array

"""The counters behind names such as `linear_0.w_0`."""

import collections
import contextlib
import itertools
from collections.abc import Iterator


class UniqueNameGenerator:
    """Numbers each key from 0."""

    def __init__(self, prefix: str | None = None) -> None:
        self.prefix = prefix or ""
        self._counters: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)
        #: The names that parameters have, which no second one may take.
        self.taken: set[str] = set()

    def __call__(self, key: str) -> str:
        return f"{self.prefix}{key}_{next(self._counters[key])}"


_generator = UniqueNameGenerator()


def generate(key: str) -> str:
    """`key_0` the first time, then `key_1`, and so on."""
    return _generator(key)


def claim(name: str) -> None:
    """Reserve a parameter's name. Optimizers keep their state under it."""
    if name in _generator.taken:
        raise ValueError(f"Each parameter needs a name of its own, but {name!r} is in use.")
    _generator.taken.add(name)


def switch(
    new_generator: UniqueNameGenerator | None = None, new_para_name_checker: set[str] | None = None
) -> tuple[UniqueNameGenerator, set[str]]:
    """Count with other counters, new ones by default. Returns the arguments that switch back."""
    global _generator
    old, _generator = _generator, new_generator or UniqueNameGenerator()
    taken = old.taken
    if new_para_name_checker is not None:
        _generator.taken = new_para_name_checker
    return old, taken


@contextlib.contextmanager
def guard(new_generator: str | bytes | UniqueNameGenerator | None = None) -> Iterator[None]:
    """Count afresh inside a `with` block. A string is put before each name."""
    if isinstance(new_generator, bytes):
        new_generator = new_generator.decode()
    if isinstance(new_generator, str):
        new_generator = UniqueNameGenerator(new_generator)
    old = switch(new_generator)
    try:
        yield
    finally:
        switch(*old)

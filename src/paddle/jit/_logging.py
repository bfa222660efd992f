"""What `to_static` says about its work, on the logger "paddle.jit"."""

import logging
from dataclasses import dataclass

from oarlock.execute import history

_logger = logging.getLogger("paddle.jit")


@dataclass
class Channel:
    """One kind of message, which is off until it has a level."""

    level: int = 0
    also_to_stdout: bool = False

    def set(self, level: int | None, also_to_stdout: bool) -> None:
        if not isinstance(level, int | None):
            raise TypeError(f"The level must be an integer, but is {level!r}.")
        self.level, self.also_to_stdout = level or 0, also_to_stdout

    def say(self, message: str) -> None:
        if self.level > 0:
            _logger.warning(message)
            if self.also_to_stdout:
                print(message)


code, recompiles = Channel(), Channel()
history.listeners.append(recompiles.say)


def set_code_level(level: int = 100, also_to_stdout: bool = False) -> None:
    """With a positive level, log the source of each function as it is rewritten for one graph."""
    code.set(level, also_to_stdout)


def set_verbosity(level: int = 0, also_to_stdout: bool = False) -> None:
    """With a positive level, log why a function is compiled again."""
    recompiles.set(level, also_to_stdout)

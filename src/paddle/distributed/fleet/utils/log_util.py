"""The logger that libraries share with `fleet`."""

import logging
from typing import Any

logger = logging.getLogger(__name__)
_handler = logging.StreamHandler()
_handler.setFormatter(
    logging.Formatter("[%(asctime)s] [%(levelname)8s] %(filename)s:%(lineno)d - %(message)s")
)
logger.addHandler(_handler)
logger.setLevel(logging.INFO)
logger.propagate = False


def set_log_level(level: int | str) -> None:
    logger.setLevel(level.upper() if isinstance(level, str) else level)


def get_log_level_code() -> int:
    return logger.getEffectiveLevel()


def get_log_level_name() -> str:
    return logging.getLevelName(get_log_level_code())


def layer_to_str(base: str, *args: Any, **kwargs: Any) -> str:
    """The text of a call of `base` with these arguments."""
    return f"{base}({', '.join([*map(str, args), *(f'{k}={x}' for k, x in kwargs.items())])})"

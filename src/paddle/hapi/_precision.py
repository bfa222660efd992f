"""The `amp_configs` of `Model.prepare`."""

from __future__ import annotations

import contextlib
from typing import Any

from paddle.amp import GradScaler, auto_cast

_CASTING = ("custom_white_list", "custom_black_list", "dtype")
_SCALING = (
    *("init_loss_scaling", "incr_ratio", "decr_ratio", "incr_every_n_steps"),
    *("decr_every_n_nan_or_inf", "use_dynamic_loss_scaling"),
)


class Precision:
    """What `amp_configs` asks for."""

    def __init__(self, configs: str | dict[str, Any] | None) -> None:
        if not isinstance(configs, str | dict | None):
            raise TypeError(f"prepare: amp_configs must be a str or a dict, but is {configs!r}.")
        given = dict[str, Any](configs if isinstance(configs, dict) else {"level": configs or "O0"})
        self.level = given.pop("level", "O1")
        if self.level not in ("O0", "O1", "O2"):
            raise ValueError(f"prepare: the AMP level must be O0, O1 or O2, but is {self.level!r}.")
        if unknown := sorted(given.keys() - {*_CASTING, *_SCALING}):
            raise ValueError(f"prepare: amp_configs has no option {unknown[0]!r}.")
        self.dtype = given.get("dtype", "float16")
        self._casting = {name: given[name] for name in _CASTING if name in given}
        scaling = {name: given[name] for name in _SCALING if name in given}
        self.scaler = None if self.level == "O0" else GradScaler(**scaling)

    def casting(self, is_training: bool) -> contextlib.AbstractContextManager[None]:
        """Outside training, only a network whose weights have been converted needs casts."""
        if self.level == "O2" or (self.level == "O1" and is_training):
            return auto_cast(level=self.level, **self._casting)
        return contextlib.nullcontext()

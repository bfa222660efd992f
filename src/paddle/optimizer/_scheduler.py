"""`LRScheduler`, the base of the schedules in `paddle.optimizer.lr`."""

import functools
import warnings
from typing import Any

from oarlock.base.state import state
from paddle._core.handle import Handle
from paddle.optimizer._numbers import Cell, require, require_types


class LRScheduler:
    """A learning rate that changes with each `step()`. Calling it gives the present rate.

    A subclass sets its own attributes, calls this constructor, and defines `get_lr`:

        class Halving(LRScheduler):
            def get_lr(self):
                return self.base_lr * 0.5**self.last_epoch
    """

    def __init__(
        self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self._start(learning_rate, last_epoch, verbose)
        self.step()

    def _start(self, learning_rate: float, last_epoch: int, verbose: bool) -> None:
        require_types(self, int | float, "a number", learning_rate=learning_rate)
        require(self, "learning_rate", learning_rate, learning_rate >= 0, "at least 0")
        self.base_lr = self.last_lr = float(learning_rate)
        self.last_epoch = last_epoch
        self.verbose = verbose

    @functools.cached_property
    def _cell(self) -> Cell:
        """`last_lr`, for compiled training steps."""
        return Cell()

    def __setattr__(self, name: str, value: Any) -> None:
        # A schedule that is made while tracing is the same in every call, however it is stepped.
        if name == "last_epoch":
            made_in = vars(self).setdefault("_made_in", id(state.trace))
            if state.trace is not None and made_in != id(state.trace):
                state.trace.refuse_python_effect(f"a step of {type(self).__name__}")
        super().__setattr__(name, value)
        if name == "last_lr" and "_cell" in self.__dict__:
            self._cell.set(value)

    def __call__(self) -> float:
        return self.last_lr

    def get_lr(self) -> float:
        """The rate for the epoch `last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr.")

    def step(self, epoch: int | None = None) -> None:
        """Go to the next epoch, or to `epoch`."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        # A subclass whose `get_lr` builds on the last rate has this method for a jump.
        jump = None if epoch is None else getattr(self, "_get_closed_form_lr", None)
        self._change_to((jump or self.get_lr)())

    def _change_to(self, rate: float) -> None:
        self.last_lr = rate
        if self.verbose:
            print(f"Epoch {self.last_epoch}: {type(self).__name__} set learning rate to {rate}.")

    def state_keys(self) -> None:
        """Set `keys`, the names of the attributes that `state_dict` holds."""
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, Any]:
        """What `set_state_dict` needs to go on from here."""
        self.state_keys()
        found: dict[str, Any] = {key: vars(self)[key] for key in self.keys if key in vars(self)}
        return {key: _plain(value) for key, value in found.items()}

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go on from where `state_dict` was taken."""
        self.state_keys()
        if missing := [key for key in self.keys if key not in state_dict]:
            raise RuntimeError(f"{type(self).__name__}: the state dict lacks {missing}.")
        if unused := [key for key in state_dict if key not in self.keys]:
            warnings.warn(f"{type(self).__name__} has no use for {unused}.", stacklevel=2)
        for key in self.keys:
            setattr(self, key, state_dict[key])

    def set_dict(self, state_dict: dict[str, Any]) -> None:
        """An older name for `set_state_dict`."""
        self.set_state_dict(state_dict)


def _plain(value: Any) -> Any:
    return float(value) if isinstance(value, Handle) else value  # type: ignore[arg-type]

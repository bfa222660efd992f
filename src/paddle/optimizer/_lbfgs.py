"""L-BFGS. Its choices depend on values at every turn, so it works on one flat NumPy vector."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from oarlock.base.state import state
from oarlock.core.tensor import Tensor as EngineTensor, read
from oarlock.core.writes import write
from paddle._core.handle import wrap
from paddle.nn.clip import ClipGradBase, Pairs
from paddle.optimizer._line_search import Trial, strong_wolfe
from paddle.optimizer._numbers import require
from paddle.optimizer.optimizer import Decay, Optimizer, Parameters, Rate
from paddle.regularizer import L1Decay, L2Decay
from paddle.tensor.creation import zeros_like
from paddle.tensor.tensor import Tensor

_READ = "LBFGS takes a step"
#: A pair of a move and a change of gradient that shows less curvature than this is not kept.
_LEAST_CURVATURE = 1e-10
#: A line search stops once its trials differ by less than this in every element.
_RESOLUTION = 1e-9


class LBFGS(Optimizer):
    """A quasi-Newton method that estimates curvature from its last `history_size` moves.

    One `step` makes up to `max_iter` moves and about `max_eval` evaluations. It stops early when
    the gradient is within `tolerance_grad`, or a move or its gain within `tolerance_change`.
    `line_search_fn` is "strong_wolfe", or None for moves as long as the learning rate says.
    """

    def __init__(
        self,
        learning_rate: Rate = 1.0,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        rate = float(learning_rate) if isinstance(learning_rate, int) else learning_rate
        super().__init__(rate, parameters, weight_decay, grad_clip, name)
        require(self, "history_size", history_size, history_size > 0, "positive")
        self.max_iter, self.max_eval = max_iter, max_iter * 5 // 4 if max_eval is None else max_eval
        self.tolerance_grad, self.tolerance_change = tolerance_grad, tolerance_change
        self.history_size, self.line_search_fn = history_size, line_search_fn
        #: Under the names that `state_dict` gives, with arrays for tensors.
        self._memory: dict[str, Any] = {}

    @property
    def learning_rate(self) -> float:
        return self.get_lr()

    @learning_rate.setter
    def learning_rate(self, value: float) -> None:
        self.set_lr(value)

    def step(self, closure: Callable[[], Tensor]) -> Tensor:  # type: ignore[override]
        """Move, and return the first loss. `closure` clears gradients, and runs both passes."""
        search = self.line_search_fn
        is_known = search in (None, "strong_wolfe")
        require(self, "line_search_fn", search, is_known, "'strong_wolfe' or None", RuntimeError)
        if state.trace is not None:
            state.trace.interrupt(_READ)
        memory = self._memory
        if not memory:
            memory |= {"func_evals": 0, "n_iter": 0, "old_yk": [], "old_sk": [], "ro": []}
        with state.using(trace=None, grad_enabled=True):
            first = closure()
            self._descend(closure, *self._objective(first))
        return first

    def _descend(self, closure: Callable[[], Tensor], loss: float, grad: Array) -> None:
        memory = self._memory
        last_evaluation = memory["func_evals"] - 1 + self.max_eval
        for count in range(1, self.max_iter + 1):
            if not np.abs(grad).max(initial=0) > self.tolerance_grad:
                return
            direction = self._direction(grad)
            length = self.get_lr()
            if memory["n_iter"] == 0:
                length *= min(1.0, 1 / float(np.abs(grad).sum()))
            memory["n_iter"] += 1
            memory |= {"d": direction, "alpha": length, "prev_flat_grad": grad, "prev_loss": loss}
            start = Trial(0.0, loss, float(grad @ direction), grad)
            if start.slope > -self.tolerance_change:
                return
            origin, reach = _flat(list(self._all_parameters())), float(np.abs(direction).max())
            evaluate = functools.partial(self._try, closure, origin, direction)
            if self.line_search_fn is not None:
                found = strong_wolfe(evaluate, start, length, _RESOLUTION / reach)
                self._move_to(origin + found.step * direction)
            elif count < self.max_iter:
                found = evaluate(length)
            else:
                self._move_to(origin + length * direction)
                return
            memory["alpha"], loss, grad = found.step, found.loss, found.grad
            if (
                memory["func_evals"] >= last_evaluation
                or reach * found.step <= self.tolerance_change
                or abs(loss - start.loss) < self.tolerance_change
            ):
                return

    def _direction(self, grad: Array) -> Array:
        """Learn from the last move, and multiply `-grad` by the estimated inverse Hessian."""
        memory = self._memory
        changes, moves, inverses = memory["old_yk"], memory["old_sk"], memory["ro"]
        if memory["n_iter"] == 0:
            memory["H_diag"] = grad.dtype.type(1)
        else:
            change, move = grad - memory["prev_flat_grad"], memory["d"] * memory["alpha"]
            if (curvature := change @ move) > _LEAST_CURVATURE:
                for history, new in ((changes, change), (moves, move), (inverses, 1 / curvature)):
                    history.append(new)
                    del history[: -self.history_size]
                memory["H_diag"] = curvature / (change @ change)
        direction, shares = -grad, [None] * self.history_size
        for n in reversed(range(len(moves))):
            shares[n] = moves[n] @ direction * inverses[n]
            direction -= shares[n] * changes[n]
        direction *= memory["H_diag"]
        for change, move, inverse, share in zip(changes, moves, inverses, shares, strict=False):
            direction += (share - change @ direction * inverse) * move
        memory["al"] = shares
        return direction

    def _try(
        self, closure: Callable[[], Tensor], origin: Array, direction: Array, step: float
    ) -> Trial:
        self._move_to(origin + step * direction)
        loss, grad = self._objective(closure())
        return Trial(step, loss, float(grad @ direction), grad)

    def _objective(self, loss: Tensor) -> tuple[float, Array]:
        """The loss and the flat gradient, after clipping and with the penalties."""
        self._memory["func_evals"] += 1
        total, grads = float(loss), []
        with state.using(grad_enabled=False, amp=None):
            for group in self._groups():
                pairs: Pairs = [
                    (param, zeros_like(param) if param.grad is None else param.grad)
                    for param in group["params"]
                ]
                if (clip := group.get("grad_clip", self._grad_clip)) is not None:
                    pairs = clip(pairs)
                for param, grad in self._regularized(pairs):
                    grads.append(zeros_like(grad) if param.stop_gradient else grad)
                    total += self._penalty(param)
        return total, _flat(grads)

    def _penalty(self, param: Tensor) -> float:
        decay = getattr(param, "regularizer", None) or self.regularization
        if not isinstance(decay, L1Decay | L2Decay):
            return 0.0
        values = _flat([param])
        size = np.abs(values).sum() if isinstance(decay, L1Decay) else values @ values / 2
        return float(decay._coeff) * float(size)

    def _move_to(self, position: Array) -> None:
        with state.using(grad_enabled=False):
            for param in self._all_parameters():
                part, position = np.split(position, [int(param.size)])
                values = dtypes.convert(part.reshape(param.shape), param._impl.dtype)
                write(param._impl, EngineTensor(values), invalidates=False, donates=True)

    def minimize(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Not available, as the loss must be computed many times."""
        raise NotImplementedError("LBFGS has no minimize. Call step(closure).")

    def state_dict(self) -> dict[str, Any]:
        """Under "state": the counts "n_iter" and "func_evals", and the history."""
        return super().state_dict() | {"state": _mapped(self._memory, _to_tensor)}

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().set_state_dict({key: item for key, item in state_dict.items() if key != "state"})
        self._memory = _mapped(state_dict["state"], _to_array)


def _flat(tensors: list[Tensor]) -> Array:
    arrays = [read(tensor._impl, _READ) for tensor in tensors]
    return np.concatenate([x.astype(dtypes.computed_in(x.dtype)).ravel() for x in arrays])


def _mapped(memory: dict[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    return {
        key: list(map(convert, item)) if isinstance(item, list) else convert(item)
        for key, item in memory.items()
    }


def _to_tensor(item: Any) -> Any:
    return wrap(EngineTensor(np.array(item))) if isinstance(item, np.ndarray | np.generic) else item


def _to_array(item: Any) -> Any:
    return item.numpy() if isinstance(item, Tensor) else item

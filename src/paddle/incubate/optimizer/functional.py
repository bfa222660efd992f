"""Quasi-Newton minimisers of a function of one vector (Nocedal and Wright, 6.1 and 7.5)."""

from __future__ import annotations

import collections
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.base.dtypes import Array
from paddle import autograd, tensor as T
from paddle._core import static_mode
from paddle.optimizer._line_search import Trial, strong_wolfe
from paddle.tensor.tensor import Tensor

__all__ = ["minimize_bfgs", "minimize_lbfgs"]


class _Dense:
    """An inverse Hessian as a matrix."""

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix

    def times(self, vector: Array) -> Array:
        return self.matrix @ vector

    def learn(self, move: Array, change: Array) -> None:
        unit, image = move / (move @ change), self.matrix @ change
        cross = np.outer(unit, image)
        self.matrix = self.matrix - cross - cross.T + np.outer(unit, move + unit * (change @ image))


class _Recent:
    """An inverse Hessian as a first estimate, if there is one, and the last moves."""

    def __init__(self, first: Array | None, size: int) -> None:
        self._first = first
        self._pairs: collections.deque[tuple[Array, Array]] = collections.deque(maxlen=size)

    def times(self, vector: Array) -> Array:
        shares = []
        for move, change in reversed(self._pairs):
            shares.append(move @ vector / (move @ change))
            vector = vector - shares[-1] * change
        vector = vector if self._first is None else self._first @ vector
        for (move, change), share in zip(self._pairs, reversed(shares), strict=True):
            vector = vector + (share - change @ vector / (move @ change)) * move
        return vector

    def learn(self, move: Array, change: Array) -> None:
        self._pairs.append((move, change))


class _OutOfTrialsError(Exception):
    """Ends a line search."""


class _Problem:
    """A function that is evaluated on tensors, for a search that works on float64 arrays."""

    def __init__(
        self, function: Callable[[Tensor], Tensor], start: Tensor, search: str, dtype: str
    ) -> None:
        if static_mode.builder():
            raise NotImplementedError("The BFGS minimisers cannot be used in static mode.")
        if search != "strong_wolfe":
            raise NotImplementedError(f"line_search_fn must be 'strong_wolfe', not {search!r}.")
        if dtype not in ("float32", "float64"):
            raise ValueError(f"The dtype must be 'float32' or 'float64', but is {dtype!r}.")
        self._function, self._start, self._dtype, self._calls = function, start, dtype, 0

    def tensor(self, array: Any) -> Tensor:
        return T.to_tensor(array, self._dtype, self._start.place)

    def estimate(self, given: Tensor | None) -> Array | None:
        if given is None:
            return None
        matrix, size = given.numpy().astype(np.float64), int(self._start.size)
        is_symmetric = matrix.shape == (size, size) and np.allclose(matrix, matrix.T)
        if not (is_symmetric and np.linalg.eigvalsh(matrix).min() > 0):
            raise ValueError(
                f"The first inverse Hessian must be [{size}, {size}], symmetric, "
                "and positive definite."
            )
        return matrix

    def _evaluate(self, position: Array) -> tuple[float, Array]:
        self._calls += 1
        x = self.tensor(position.reshape(self._start.shape))
        x.stop_gradient = False
        with autograd.enable_grad():
            value = self._function(x)
            return float(value), autograd.grad(value, x)[0].numpy().astype(np.float64).ravel()

    def _search(self, origin: Array, way: Array, start: Trial, step: float, most: int) -> Trial:
        trials = [start]

        def evaluate(length: float) -> Trial:
            if len(trials) > most:
                raise _OutOfTrialsError
            loss, grad = self._evaluate(origin + length * way)
            trials.append(Trial(length, loss, float(grad @ way), grad))
            return trials[-1]

        try:
            return strong_wolfe(evaluate, start, step, 1e-12 / float(np.abs(way).max()))
        except _OutOfTrialsError:
            return min(trials, key=lambda trial: trial.loss)

    def minimize(
        self, inverse: _Dense | _Recent, rounds: int, flat: float, still: float, *search: Any
    ) -> tuple[Tensor, ...]:
        position = self._start.numpy().astype(np.float64).ravel()
        loss, grad = self._evaluate(position)
        has_converged = np.abs(grad).max() <= flat
        for _ in range(rounds):
            if has_converged or not np.isfinite(grad).all():
                break
            way = -inverse.times(grad)
            found = self._search(position, way, Trial(0.0, loss, float(grad @ way), grad), *search)
            move, change = found.step * way, found.grad - grad
            if move @ change > 0:
                inverse.learn(move, change)
            position, loss, grad = position + move, found.loss, found.grad
            has_converged = np.abs(grad).max() <= flat or np.abs(way).max() <= still
            if not found.step:
                break
        shape = self._start.shape
        return (
            T.to_tensor([bool(has_converged)]),
            T.to_tensor([self._calls]),
            *map(self.tensor, (position.reshape(shape), loss, grad.reshape(shape))),
        )


def minimize_bfgs(
    objective_func: Callable[[Tensor], Tensor],
    initial_position: Tensor,
    max_iters: int = 50,
    tolerance_grad: float = 1e-07,
    tolerance_change: float = 1e-09,
    initial_inverse_hessian_estimate: Tensor | None = None,
    line_search_fn: str = "strong_wolfe",
    max_line_search_iters: int = 50,
    initial_step_length: float = 1.0,
    dtype: str = "float32",
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Whether it converged, the calls, and the position, value, gradient and inverse Hessian."""
    problem = _Problem(objective_func, initial_position, line_search_fn, dtype)
    first = problem.estimate(initial_inverse_hessian_estimate)
    inverse = _Dense(np.eye(int(initial_position.size)) if first is None else first)
    search = initial_step_length, max_line_search_iters
    found = problem.minimize(inverse, max_iters, tolerance_grad, tolerance_change, *search)
    return (*found, problem.tensor(inverse.matrix))


def minimize_lbfgs(
    objective_func: Callable[[Tensor], Tensor],
    initial_position: Tensor,
    history_size: int = 100,
    max_iters: int = 50,
    tolerance_grad: float = 1e-08,
    tolerance_change: float = 1e-08,
    initial_inverse_hessian_estimate: Tensor | None = None,
    line_search_fn: str = "strong_wolfe",
    max_line_search_iters: int = 50,
    initial_step_length: float = 1.0,
    dtype: str = "float32",
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Like `minimize_bfgs`, but it keeps the last `history_size` moves and gives no matrix."""
    problem = _Problem(objective_func, initial_position, line_search_fn, dtype)
    inverse = _Recent(problem.estimate(initial_inverse_hessian_estimate), history_size)
    search = initial_step_length, max_line_search_iters
    return problem.minimize(inverse, max_iters, tolerance_grad, tolerance_change, *search)

"""Checks of first, second and third derivatives against finite differences."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.base.dtypes import Array
from paddle import static
from paddle._core.place import PlaceLike
from paddle._core.trees import as_list
from paddle.autograd.backward_mode import grad
from paddle.static._builder import in_mode
from paddle.tensor.creation import to_tensor, zeros_like
from paddle.testing._arrays import require_close, widened
from paddle.testing._differences import central_differences

#: The step of the eager checks, which work in double precision.
_DOUBLE_STEP = 1e-6


class _Checked:
    """A clone of a program, in which gradients are appended and variables are given values."""

    def __init__(
        self, x: Any, y: Any, values: Any, place: PlaceLike | None, program: static.Program | None
    ) -> None:
        self.program = (program or as_list(y)[0].block.program).clone()
        self.x, self.y = ([self.program.own(v).handle() for v in as_list(side)] for side in (x, y))
        self._executor, self._scope = static.Executor(place), static.global_scope().new_scope()
        self._executor.run(static.default_startup_program(), scope=self._scope)
        self.feed: dict[str, Array] = dict(values) if isinstance(values, Mapping) else {}
        if values is not None and not self.feed:
            pairs = zip(self.x, as_list(values), strict=True)
            self.feed = {v.name: np.asarray(array, v._impl.dtype) for v, array in pairs}
        for variable in self.x:
            variable.stop_gradient = False
            self.feed[variable.name] = self.run([variable])[0]

    def run(self, fetches: Sequence[Any], **changed: Array) -> list[Array]:
        feed = self.feed | changed
        return self._executor.run(self.program, feed, fetches, scope=self._scope, use_prune=True)

    def _seeded_gradients(self, targets: list[Any], fill: Callable[..., Array]) -> tuple[Any, Any]:
        with in_mode(static=True), static.program_guard(self.program):
            seeds = []
            for array in self.run(targets):
                seeds.append(static.data(f"seed_{len(self.feed)}", array.shape, array.dtype))
                seeds[-1].stop_gradient = False
                self.feed[seeds[-1].name] = np.asarray(fill(array.shape), array.dtype)
            found = static.gradients(targets, self.x, seeds)
            pairs = zip(self.x, found, strict=True)
            return seeds, [zeros_like(x) if g is None else g for x, g in pairs]

    def differentiate(self) -> None:
        """Make the gradients, for random weights that are now inputs too, the outputs to check."""
        seeds, self.y = self._seeded_gradients(self.y, np.random.random)
        self.x += seeds

    def require_jacobians(self, eps: float, atol: float, rtol: float) -> None:
        measured = {x.name: self._differences(x.name, eps) for x in self.x}
        for number, y in enumerate(self.y):
            (seed,), grads = self._seeded_gradients([y], np.zeros)
            unit, rows = self.feed[seed.name], []
            for place in np.ndindex(unit.shape):
                unit[place] = 1
                rows.append(self.run(grads))
                unit[place] = 0
            for position, x in enumerate(self.x):
                wanted = measured[x.name][number]
                found = np.array([row[position].ravel() for row in rows]).reshape(wanted.shape)
                subject = f"The Jacobian of {y.name} for {x.name}, set against finite differences,"
                require_close(subject, found, wanted, rtol, atol, equal_nan=False)

    def _differences(self, name: str, eps: float) -> list[Array]:
        """For each output, a row for each of its elements and a column for each of the input's."""
        x = self.feed[name]
        jacobians = [np.zeros((y.size, x.size)) for y in self.run(self.y)]
        for column in range(x.size):
            above, below = x.copy(), x.copy()
            above.flat[column] += eps
            below.flat[column] -= eps
            step = float(above.flat[column]) - float(below.flat[column])
            sides = self.run(self.y, **{name: above}), self.run(self.y, **{name: below})
            for jacobian, high, low in zip(jacobians, *sides, strict=True):
                jacobian[:, column] = (widened(high) - widened(low)).ravel() / step
        return jacobians


def _passes(check: Callable[[], None], raise_exception: bool) -> bool:
    try:
        check()
    except AssertionError as error:
        if raise_exception:
            raise RuntimeError(str(error)) from None
        return False
    return True


def _check(order: int, checked: _Checked, tolerances: Any, raise_exception: bool) -> bool:
    for _ in range(order - 1):
        checked.differentiate()
    return _passes(lambda: checked.require_jacobians(*tolerances), raise_exception)


def grad_check(
    x: Any,
    y: Any,
    x_init: Any = None,
    place: PlaceLike | None = None,
    program: static.Program | None = None,
    scope: Any = None,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    *,
    feeds: Mapping[str, Array] | None = None,
    fetch_list: Any = None,
) -> bool:
    """Whether the Jacobian of `y` for `x`, at `x_init`, matches finite differences."""
    with static.scope_guard(scope or static.global_scope()):
        checked = _Checked(x, y, feeds or x_init, place, program)
    return _check(1, checked, (eps, atol, rtol), raise_exception)


def double_grad_check(
    x: Any,
    y: Any,
    x_init: Any = None,
    y_grads: Any = None,
    place: PlaceLike | None = None,
    program: static.Program | None = None,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """`grad_check` of the gradients of `y`. They are always taken for random `y_grads`."""
    return _check(2, _Checked(x, y, x_init, place, program), (eps, atol, rtol), raise_exception)


def triple_grad_check(
    x: Any,
    y: Any,
    x_init: Any = None,
    y_grads: Any = None,
    x_grads_grads: Any = None,
    place: PlaceLike | None = None,
    program: static.Program | None = None,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """`grad_check` of the gradients of the gradients of `y`."""
    return _check(3, _Checked(x, y, x_init, place, program), (eps, atol, rtol), raise_exception)


def _eager_derivatives(func: Any, arrays: list[Array], order: int) -> tuple[float, list[Array]]:
    """A weighted sum of the derivatives of one order less, and its gradient for each array."""
    tensors = [to_tensor(array, stop_gradient=False) for array in arrays]
    results, weights = as_list(func(tensors)), np.random.default_rng(0)
    for _ in range(order):
        total: Any = sum((x * to_tensor(weights.random(x.shape), x.dtype)).sum() for x in results)
        found = grad(total, tensors, create_graph=True, allow_unused=True)
        results = [zeros_like(x) if g is None else g for x, g in zip(tensors, found, strict=True)]
    return float(total), [result.numpy() for result in results]


def _eager_check(order: int) -> Callable[..., bool]:
    def check(
        func: Callable[[list[Any]], Any],
        x: Any,
        y: Any,
        x_init: Any = None,
        place: PlaceLike | None = None,
        program: static.Program | None = None,
        atol: float = 1e-5,
        rtol: float = 1e-3,
        raise_exception: bool = True,
    ) -> bool:
        """Whether the eager `func(x)` gives `y`, and its derivatives match finite differences."""
        checked = _Checked(x, y, x_init, place, program)
        given = [checked.feed[variable.name] for variable in checked.x]

        def compare() -> None:
            results = as_list(func([to_tensor(array) for array in given]))
            for result, wanted in zip(results, checked.run(checked.y), strict=False):
                require_close("The eager result", result.numpy(), wanted, rtol, atol)
            arrays = list(map(widened, given))
            for number, found in enumerate(_eager_derivatives(func, arrays, order)[1]):

                def loss(array: Array, number: int = number) -> float:
                    moved = [*arrays[:number], array, *arrays[number + 1 :]]
                    return _eager_derivatives(func, moved, order)[0]

                wanted = central_differences(loss, arrays[number], _DOUBLE_STEP)
                subject = f"Derivative {order} for input {number}, set against finite differences,"
                require_close(subject, found, wanted, rtol, atol, equal_nan=False)

        with in_mode(static=False):
            return _passes(compare, raise_exception)

    return check


double_grad_check_for_dygraph = _eager_check(2)
triple_grad_check_for_dygraph = _eager_check(3)

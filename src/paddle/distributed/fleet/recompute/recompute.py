"""`recompute` and `recompute_sequential`."""

from __future__ import annotations

import contextlib
import functools
import random
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.autodiff.recomputation import Recomputation, TracedRecomputation
from oarlock.base.state import state
from oarlock.core.tensor import Tensor as EngineTensor
from paddle._core.handle import Handle, wrap
from paddle._core.trees import flatten, unflatten
from paddle.distributed.fleet.layers.mpu.random import RNG_STATE_TRACKER
from paddle.framework.random import get_rng_state, set_rng_state
from paddle.jit._rewriting import functions as rewriting
from paddle.jit._rewriting.runtime import present_call


def recompute(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """`function(*args, **kwargs)`, with no activations kept. The backward pass calls it again.

    That call draws the same random tensors, has the same `auto_cast` settings, and changes no
    tensor: a batch norm's statistics are updated once. Unless `preserve_rng_state=False`, it also
    draws the same numbers from `random` and `numpy.random`. `use_reentrant` and `offload_indices`
    make no difference.

        hidden = recompute(self.block, hidden, mask=mask)
    """
    if not callable(function):
        raise TypeError(f"recompute: a function is needed, but got {type(function).__name__}.")
    preserves = kwargs.pop("preserve_rng_state", True)
    for option in ("use_reentrant", "offload_indices"):
        kwargs.pop(option, None)
    if state.trace is not None:
        return _traced(functools.partial(_as_called(function), *args, **kwargs))
    if not state.grad_enabled:
        return function(*args, **kwargs)
    tensors, rebuild = _taken_apart((args, kwargs))
    blanks = [(type(x), dict(vars(x))) for x in tensors]
    draws = _python_draws() if preserves else None

    def again(impls: list[EngineTensor]) -> None:
        args, kwargs = rebuild(map(_handle, blanks, impls))
        with _drawing_from(draws) if draws else contextlib.nullcontext():
            function(*args, **kwargs)

    call = Recomputation(again, [x._impl for x in tensors])
    return call.first(functools.partial(function, *args, **kwargs))


def recompute_sequential(
    ctx: Mapping[str, Any], functions: Iterable[Callable[..., Any]], *args: Any, **kwargs: Any
) -> Any:
    """Apply `functions` in turn, as `ctx["segments"]` runs, and recompute all runs but the last.

    `ctx` may have "preserve_rng_state" too. The first function takes the arguments.
    """
    steps, count = list(functions), ctx.get("segments", 1)
    if type(count) is not int or not 1 <= count <= len(steps):
        raise ValueError(
            f"recompute_sequential: segments must be from 1 to {len(steps)}, but is {count!r}."
        )
    for option in ("use_reentrant", "preserve_rng_state"):
        kwargs.pop(option, None)
    size, preserves = len(steps) // count, ctx.get("preserve_rng_state", True)
    for start in range(0, size * (count - 1), size):
        run = functools.partial(_in_turn, steps[start : start + size])
        args, kwargs = (recompute(run, args, kwargs, preserve_rng_state=preserves),), {}
    return _in_turn(steps[size * (count - 1) :], args, kwargs)


def check_recompute_necessary(inputs: Iterable[Any]) -> None:
    """Warn if there are tensors among `inputs`, and none of them needs a gradient."""
    tensors, _ = _taken_apart(list(inputs))
    if tensors and all(x.stop_gradient for x in tensors):
        warnings.warn("recompute: no input needs a gradient.", stacklevel=2)


@contextlib.contextmanager
def switch_rng_state_tracker(
    rng_state: Any, tracker: Any, numpy_state: Any, random_state: Any
) -> Iterator[None]:
    """Draw from these earlier states in this block, and from the present ones after it."""
    present = get_rng_state(), RNG_STATE_TRACKER.get_states_tracker()
    set_rng_state(rng_state)
    RNG_STATE_TRACKER.set_states_tracker(tracker)
    try:
        with _drawing_from((random_state, numpy_state)):
            yield
    finally:
        set_rng_state(present[0])
        RNG_STATE_TRACKER.set_states_tracker(present[1])


def _in_turn(steps: Sequence[Callable[..., Any]], args: Any, kwargs: Any) -> Any:
    for step in steps:
        args, kwargs = (_as_called(step)(*args, **kwargs),), {}
    return args[0]


def _as_called(function: Callable[..., Any]) -> Callable[..., Any]:
    """In a whole graph, its branches and loops are rewritten, as if the user had called it."""
    return function if present_call.get() is None else rewriting.rewritten(function)


def _traced(function: Callable[[], Any]) -> Any:
    # A program or an exported model keeps the ops themselves.
    if not state.grad_enabled or state.trace.defers_calls or state.trace.interceptor:
        return function()
    call = TracedRecomputation()
    tensors, rebuild = _taken_apart(function())
    pairs = zip(tensors, call.marked([x._impl for x in tensors]), strict=True)
    return rebuild(x if impl is x._impl else wrap(impl) for x, impl in pairs)


def _taken_apart(tree: Any) -> tuple[list[Any], Callable[[Iterable[Any]], Any]]:
    """The distinct tensors of `tree`, and a function that puts others in their places."""
    leaves, structure = flatten(tree, lambda x: isinstance(x, Handle))
    places = list(map(id, leaves))

    def rebuild(others: Iterable[Any]) -> Any:
        by_place = dict(zip(dict.fromkeys(places), others, strict=True))
        return unflatten(structure, (by_place[place] for place in places))

    return list({id(x): x for x in leaves}.values()), rebuild


def _handle(blank: tuple[type, dict[str, Any]], impl: EngineTensor) -> Any:
    """A tensor with the class and the attributes of the one that the first call was given."""
    tensor: Any = object.__new__(blank[0])
    vars(tensor).update(blank[1])
    tensor._impl = impl
    return tensor


def _python_draws() -> tuple[Any, Any]:
    return random.getstate(), np.random.get_state()


@contextlib.contextmanager
def _drawing_from(draws: tuple[Any, Any]) -> Iterator[None]:
    def restore(python: Any, numpy: Any) -> None:
        random.setstate(python)
        np.random.set_state(numpy)

    present = _python_draws()
    restore(*draws)
    try:
        yield
    finally:
        restore(*present)

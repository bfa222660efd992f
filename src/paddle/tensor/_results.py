"""Where a result goes: `out=`, the in-place forms, and the options of new tensors."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from oarlock.autodiff.tensor_state import set_requires_grad
from oarlock.base.errors import TraceError
from oarlock.base.state import state
from oarlock.core.tensor import Tensor as EngineTensor
from oarlock.core.writes import share
from paddle._core import static_mode
from paddle._core.following import beside
from paddle._core.handle import unwrap, wrap
from paddle._core.place import PlaceLike, making_at
from paddle._ops.indexing import overwrite

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])


def deliver(result: Tensor, out: Tensor | None) -> Tensor:
    """`result`, or `out` holding it. An `out` of another shape or dtype is replaced whole."""
    if out is None:
        return result
    target = unwrap(out, "out")
    if builder := static_mode.builder():
        builder.assign(result, out)
    elif target.type == result._impl.type:
        overwrite(out, result, True)
    elif _may_fit(result._impl, target):
        raise TraceError(
            "A size depends on a tensor's values, so one graph cannot know that it fits the view "
            "that is written to. Use full_graph=False."
        )
    else:
        out._impl = result._impl
    return out


def _may_fit(result: EngineTensor, target: EngineTensor) -> bool:
    """Whether only a run can tell that `result` has the type of `target`, which is a view."""
    if state.guards is None or (result.dtype, result.ndim) != (target.dtype, target.ndim):
        return False
    pairs = zip(result.shape, target.shape, strict=True)
    is_view = target.storage is not None and target.step is not None
    return is_view and all(not state.guards.is_known(a - b) or a == b for a, b in pairs)


def in_place(
    name: str, function: Callable[..., Tensor], x: Tensor, *others: Any, may_flatten: bool = False
) -> Tensor:
    """Put `function(x, *others)` into `x`. If it `may_flatten`, `x` can become a vector."""
    impl = unwrap(x, name)
    if static_mode.builder():
        return deliver(function(x, *others), x)
    is_taped = state.grad_enabled and any(
        not getattr(t, "stop_gradient", True) for t in (x, *others)
    )
    # The gradient may need the elements that are about to be overwritten.
    before = wrap(share(impl)) if is_taped else x
    result = function(before, *(before if other is x else other for other in others))
    if may_flatten and result.ndim != x.ndim:
        return deliver(result.reshape(x.shape), x).flatten_()
    if result._impl.shape != impl.shape:
        raise ValueError(
            f"{name}: the result must have the shape of x, {list(impl.shape)}, "
            f"but is {list(result._impl.shape)}."
        )
    return deliver(result, x)


def in_place_form(function: Function, *, may_flatten: bool = False) -> Function:
    """`abs_ = in_place_form(abs)` writes the result into its first argument, and returns that."""
    name = f"{function.__name__}_"
    first = next(iter(inspect.signature(function).parameters))

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not args:
            args = (kwargs.pop(first if first in kwargs else "input", None),)
        count = len(args)

        def apply(*given: Any) -> Tensor:
            return function(*given[:count], **dict(zip(kwargs, given[count:], strict=True)))

        return in_place(name, apply, *args, *kwargs.values(), may_flatten=may_flatten)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"`{function.__name__}`, in place."
    return call  # type: ignore[return-value]


def created(
    make: Callable[[], Tensor],
    out: Tensor | None,
    device: PlaceLike | None,
    requires_grad: bool,
    like: Tensor | None = None,
) -> Tensor:
    """`make()`, on `device`, or else beside `like` or `out`, or else on the default device."""
    if device is None and not state.has_devices:
        result = make()
    else:
        with beside(like, out) if device is None else making_at(device):
            result = make()
    result = deliver(result, out)
    if requires_grad:
        set_requires_grad(result._impl, True)
    return result

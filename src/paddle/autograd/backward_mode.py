"""`paddle.grad` and `paddle.autograd.backward`."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oarlock.autodiff.backward import accumulate, gradients
from oarlock.autodiff.drawing import to_dot
from oarlock.autodiff.tensor_state import requires_grad
from oarlock.base.state import state
from oarlock.core.tensor import Tensor as EngineTensor
from paddle._core.handle import Handle, unwrap, wrap

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, (list, tuple, set)) else [given]


def _unwrapped(given: Any, name: str) -> list[EngineTensor]:
    if isinstance(given, Handle):
        return [given._impl]
    return [x._impl if isinstance(x, Handle) else unwrap(x, name) for x in _listed(given)]


def _seeds(name: str, outputs: list[EngineTensor], given: Any) -> list[EngineTensor | None]:
    if given is None:
        return [None] * len(outputs)
    seeds = [None if seed is None else unwrap(seed, name) for seed in _listed(given)]
    if len(seeds) != len(outputs):
        raise ValueError(
            f"{name}: {len(outputs)} outputs need as many gradients, but got {len(seeds)}."
        )
    for output, seed in zip(outputs, seeds, strict=True):
        if seed is not None and seed.type != output.type:
            raise ValueError(
                f"{name}: an output's gradient must be {output.type} like it, but is {seed.type}."
            )
    return seeds


def _draw(outputs: list[EngineTensor], directory: str | None) -> None:
    if not directory:
        return
    if state.trace is not None:
        state.trace.interrupt("the backward graph is drawn")
    Path(directory).mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(suffix="_backward.dot", dir=directory, delete=False) as file:
        file.write(to_dot(outputs).encode())


def backward(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool = False,
    *,
    dump_backward_graph_path: str | None = None,
) -> None:
    """Add the gradient of `tensors` to the `grad` of each leaf that they depend on.

    `dump_backward_graph_path` is a directory in which to draw the pass, as a new Graphviz file.
    """
    outputs = _unwrapped(tensors, "backward")
    if not outputs:
        raise AssertionError("backward: at least one Tensor is needed, but the list is empty.")
    _draw(outputs, dump_backward_graph_path)
    accumulate(outputs, _seeds("backward", outputs, grad_tensors), retain_graph=retain_graph)


def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Tensor | Sequence[Tensor] | set[Tensor] | None = None,
    *,
    dump_backward_graph_path: str | None = None,
) -> list[Any]:
    """The gradient of the sum of `outputs` for each of `inputs`. No tensor's `grad` changes.

    With `create_graph` the results can be differentiated in turn:

        (slope,) = paddle.grad(y, x, create_graph=True)
        (curvature,) = paddle.grad(slope, x)
    """
    if not only_inputs:
        raise AssertionError("grad: only_inputs=False is not supported.")
    results, targets = _unwrapped(outputs, "grad"), _unwrapped(inputs, "grad")
    if len(set(targets)) < len(targets):
        raise RuntimeError("grad: each input must be given once, but one is repeated.")
    _draw(results, dump_backward_graph_path)
    grads = gradients(
        *(results, _seeds("grad", results, grad_outputs), targets),
        create_graph=create_graph,
        retain_graph=create_graph if retain_graph is None else retain_graph,
        barriers=[] if no_grad_vars is None else _unwrapped(no_grad_vars, "grad"),
    )
    if not allow_unused and None in grads:
        number = grads.index(None)
        is_unused = requires_grad(targets[number])
        cause = "no output depends on it" if is_unused else "its stop_gradient is True"
        raise ValueError(
            f"grad: input {number} has no gradient, as {cause}. "
            "Pass allow_unused=True to get None for it."
        )
    return [None if found is None else wrap(found) for found in grads]

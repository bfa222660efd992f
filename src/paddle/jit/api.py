"""`to_static` and `explain`."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.execute.page import DrawnReport
from oarlock.execute.report import STAGES, Label, watching
from paddle._core.handle import Handle
from paddle.jit._static_function import StaticFunction
from paddle.nn.layer.layers import Layer


def to_static(
    function: Callable[..., Any] | None = None,
    input_spec: Sequence[Any] | None = None,
    build_strategy: Any = None,
    backend: str | None = "CINN",
    *,
    full_graph: bool | None = False,
) -> Any:
    """Compile a function of tensors into fused native kernels. It is also a decorator.

        @paddle.jit.to_static(full_graph=True)
        def swish(x):
            return x / (1 + paddle.exp(-x))

    With `full_graph=True` the Python runs once for each kind of argument, and must not read a
    tensor's value. Otherwise it runs on every call, and reading a value ends one graph and begins
    another. `input_spec` describes the leading arguments, and marks the sizes that will change.
    A Layer is returned itself, with its `forward` compiled.
    With `backend=None` the graph runs on NumPy, unless `build_strategy.build_cinn_pass` is true.
    """
    if backend not in ("CINN", None):
        raise ValueError(f"to_static: backend must be 'CINN' or None, but is {backend!r}.")
    if not (input_spec is None or isinstance(input_spec, list | tuple)):
        raise TypeError(
            f"to_static: input_spec must be a list, but is {type(input_spec).__name__}."
        )
    native = backend == "CINN" or bool(getattr(build_strategy, "build_cinn_pass", False))

    def make(target: Any) -> Any:
        if not isinstance(target, Layer):
            return StaticFunction(target, input_spec, native, bool(full_graph))
        vars(target)["forward"] = make(target.forward)
        return target

    return make if function is None else make(function)


def enable_to_static(enable_to_static_bool: bool) -> None:
    """With False, every compiled function runs eagerly, which helps when debugging."""
    if not isinstance(enable_to_static_bool, bool):
        raise TypeError(f"enable_to_static takes a bool, but got {enable_to_static_bool!r}.")
    StaticFunction.enabled = enable_to_static_bool


def explain(
    function: Callable[..., Any],
    /,
    *args: Any,
    stages: bool | str | Sequence[str] = (),
    **kwargs: Any,
) -> DrawnReport:
    """Call `function`, compiled, and report on its kernels. This is an addition to Paddle's API.

    Printed, the report lists the ops of each kernel and why others did not fuse, and the reason
    for each graph break and recompilation. `stages` adds the graph after a pass, or the kernels as
    "loops", "llvm" or "assembly". True adds all of them.

    `report.save("page.html")` writes a page that draws each graph by kernel, with measured times
    and source lines. `report.html()` gives its text, and a notebook shows it.
    """
    shown = (
        STAGES if stages is True else (stages,) if isinstance(stages, str) else tuple(stages or ())
    )
    if unknown := set(shown) - set(STAGES):
        raise ValueError(f"explain: there is no stage {min(unknown)!r}, only {', '.join(STAGES)}.")
    blocks = os.path.dirname(inspect.getfile(Layer)) + os.sep
    asker = sys._getframe(1).f_code.co_filename, sys._getframe(1).f_lineno
    report = DrawnReport(shown_stages=shown, building_blocks=blocks, asker=asker)
    called = function.forward if isinstance(function, Layer) else function
    if not isinstance(called, StaticFunction):
        called = function = StaticFunction(function, None, native=True, full_graph=False)
    report.name = called._history.name
    owner = getattr(called.dygraph_function, "__self__", called.dygraph_function)
    if isinstance(owner, Layer):
        report.name = type(owner).__name__
    with watching(report, _labels(called.dygraph_function, owner, args, kwargs)):
        function(*args, **kwargs)
    report.recompiles = list(called._history.recompiles)
    return report


def _labels(
    function: Any, owner: Any, args: Sequence[Any], kwargs: dict[str, Any]
) -> dict[Tensor, Label]:
    """The paths of a layer's tensors, and the names of the arguments that are tensors."""
    labels = {}
    if isinstance(owner, Layer):
        for path, tensor in (*owner.named_buffers(), *owner.named_parameters()):
            labels[tensor._impl] = Label(path, is_argument=False)
    code = getattr(function.forward if isinstance(function, Layer) else function, "__code__", None)
    has_self = isinstance(function, Layer) or inspect.ismethod(function)
    names = code.co_varnames[has_self : code.co_argcount] if code else ()
    places = [*names, *(f"argument {n}" for n in range(len(names), len(args)))]
    for place, given in (*zip(places, args, strict=False), *kwargs.items()):
        if isinstance(given, Handle):
            # To ask for a tensor's name would give it one, and so renumber later tensors.
            own = vars(given).get("_name")
            labels[given._impl] = Label(f"{place}: {own}" if own else place, is_argument=True)
    return labels

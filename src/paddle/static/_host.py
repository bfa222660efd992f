"""Ops that hand a variable's elements to Python while the program runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.base import dtypes
from oarlock.base.state import state
from oarlock.core.tensor import Tensor
from paddle._core.handle import unwrap, wrap
from paddle._core.trees import as_list
from paddle._legacy.printing import printer
from paddle._ops.creation import from_data
from paddle.autograd.py_layer import PyLayer
from paddle.static._appending import append, new_results, put_off, retyped
from paddle.static._builder import require_static
from paddle.static._inference import Signature
from paddle.static._program import default_main_program
from paddle.static._variables import Declaration


def _signature(declarations: Sequence[Declaration], is_differentiable: bool) -> Signature:
    flows = [is_differentiable and x.dtype in dtypes.INEXACT for x in declarations]
    shapes, kinds = [x.shape for x in declarations], [x.dtype for x in declarations]
    return Signature(shapes, kinds, flows, has_effect=True)


def Print(  # noqa: N802
    input: Any,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_layout: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "both",
) -> Any:
    """A copy of `input`, whose first `summarize` elements each of the `first_n` runs prints.

    A negative count means all. Gradients are not printed, so "backward" prints nothing.
    """
    require_static("Print")
    unwrap(input, "Print")
    declared, shown = default_main_program().own(input), (print_tensor_type, print_tensor_shape)
    show = printer(
        declared.name, first_n, message, summarize, print_tensor_name, *shown, print_phase
    )
    signature = _signature([declared], True)
    results = new_results("print", signature)
    append("print", show, *put_off([input]), signature, results)
    return results[0].handle()


def py_func(
    func: Callable[..., Any],
    x: Any,
    out: Any,
    backward_func: Callable[..., Any] | None = None,
    skip_vars_in_backward_input: Any = None,
) -> Any:
    """Have each run call `func` with the values of `x`, and put what it returns into `out`.

    `out` are variables from `create_var`, with their shapes and dtypes. `backward_func` takes `x`
    and `out` but for the skipped ones, then the gradients of `out`, and gives those of `x`.
    """
    require_static("py_func")
    program = default_main_program()
    inputs, outputs = ([program.own(v) for v in as_list(side)] for side in (x, out))
    skipped = {program.own(variable) for variable in as_list(skip_vars_in_backward_input)}

    def tensors(given: Any, like: Sequence[Declaration]) -> list[Any]:
        if len(values := as_list(given)) != len(like):
            raise ValueError(f"py_func: {len(like)} values are needed, but got {len(values)}.")
        pairs = zip(values, like, strict=True)
        return [None if v is None else wrap(from_data(v, x.dtype)) for v, x in pairs]

    class Call(PyLayer):
        @staticmethod
        def forward(ctx: Any, *given: Any) -> Any:
            results = tensors(func(*given), outputs)
            pairs = zip([*given, *results], inputs + outputs, strict=True)
            ctx.kept = [value.detach() for value, declared in pairs if declared not in skipped]
            ctx.stopped = [value.stop_gradient for value in given]
            return results

        @staticmethod
        def backward(ctx: Any, *grads: Any) -> Any:
            assert backward_func is not None
            found = tensors(backward_func(*ctx.kept, *grads), inputs)
            return [None if stops else g for g, stops in zip(found, ctx.stopped, strict=True)]

    def run(*operands: Tensor) -> list[Tensor]:
        if state.trace is not None:
            state.trace.interrupt("py_func calls Python")
        with state.using(trace=None, grad_enabled=state.grad_enabled and bool(backward_func)):
            if not outputs:
                func(*map(wrap, operands))
                return []
            return [result._impl for result in Call.apply(*map(wrap, operands))]

    signature = _signature(outputs, backward_func is not None)
    results = retyped([declared.tensor for declared in outputs], signature)
    append("py_func", run, *put_off([x.tensor for x in inputs]), signature, results)
    return out

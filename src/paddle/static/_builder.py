"""Static mode: a recorder that appends each call to the default program, instead of making it."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from oarlock.base.dims import Dim, Symbolic
from oarlock.base.dtypes import DType
from oarlock.base.errors import TraceError
from oarlock.base.guards import SizeGuards
from oarlock.base.state import state
from oarlock.core.tensor import Tensor
from oarlock.core.writes import write
from oarlock.ir.graph import Graph, TensorType
from oarlock.primitives.conversion import copy
from oarlock.trace.recorder import Recorder
from paddle._core import names, static_mode
from paddle._core.handle import Handle, wrap
from paddle._core.trees import as_list
from paddle.framework.core import disable_static
from paddle.static import _backward, _legacy_calls
from paddle.static._appending import append, infer_call, new_results, put_off, retyped
from paddle.static._operations import Operation, Role, mapped
from paddle.static._program import default_main_program, default_startup_program, program_guard
from paddle.static._variables import declaration_of


class NoValueError(TraceError, TypeError, AssertionError):
    """Python asked for what only a run has. Paddle raises either of the last two types."""


def enable_static() -> None:
    """Have this thread's ops join the default program, until `paddle.disable_static()`."""
    if state.trace is None:
        state.trace, state.guards = Builder(), _Undecided()
    elif static_mode.builder() is None:
        raise RuntimeError("enable_static cannot be called inside a compiled function.")


@contextlib.contextmanager
def in_mode(static: bool | None) -> Iterator[None]:
    """Static or eager mode inside a `with` block, or with None the present one, to come back to."""
    was_static = static_mode.builder() is not None
    try:
        if static is not None:
            (enable_static if static else disable_static)()
        yield
    finally:
        (enable_static if was_static else disable_static)()


def require_static(name: str) -> None:
    if static_mode.builder() is None:
        raise AssertionError(f"{name} needs static mode. Call paddle.enable_static() first.")


def _unknown_size_error() -> Exception:
    return NoValueError(
        "This needs a size that is declared as -1, which only a run knows. Declare the size."
    )


class _Undecided(SizeGuards):
    """Outside an op, nothing is assumed about a size that only a run knows."""

    def is_zero(self, margin: Dim) -> bool:
        raise _unknown_size_error()

    def _example(self, dim: Dim) -> int:
        raise _unknown_size_error()


class Builder(Recorder):
    """An eager tensor among an op's arguments stays there, and each run reads it afresh."""

    defers_calls = True

    # What the engine asks of a recorder

    def apply(
        self, name: str, function: Callable[..., Any], operands: list[Any], modes: Hashable = None
    ) -> Any:
        arguments, read = put_off(mapped(operands, _checked))
        signature = infer_call(name, function, arguments, read)
        results = new_results(name, signature)
        append(name, function, arguments, read, signature, results)
        tensors = [declared.tensor for declared in results]
        return tensors[0] if signature.gives_one else tensors or None

    def record(self, op: Any, operands: Sequence[Tensor], params: dict[str, Any]) -> list[Tensor]:
        params = {name: value for name, value in params.items() if name != "body"}
        return self.apply(op.name, _replayer(op), [list(operands), params])

    def region(self, function: Callable[..., Sequence[Tensor]], types: list[TensorType]) -> Graph:
        """A composite's body is traced when it runs."""
        return None  # type: ignore[return-value]

    def localize(self, tensor: Tensor) -> Tensor:
        return tensor

    def takes_write(self, target: Tensor, source: Tensor, invalidates: bool) -> bool:
        if declaration_of(target) and state.grad_enabled:
            self.assign(source, target)
        elif declaration_of(target) or declaration_of(source):
            self.apply("assign_", write, [target, source])
        else:
            with state.using(trace=None, guards=None):
                write(target, source, invalidates=invalidates)
        return True

    def before_flag_change(self, tensor: Tensor, requires_grad: bool) -> Tensor:
        if declared := declaration_of(tensor):
            declared.set_stop_gradient(not requires_grad)
        return tensor

    def comes_from_outside(self, tensor: Tensor) -> bool:
        return False

    def known_elements(self, tensor: Tensor) -> None:
        return None

    def interrupt(self, reason: str) -> NoReturn:
        raise NoValueError(
            f"In static mode a variable has no value until it is run, but {reason}. Fetch it with "
            "Executor.run, branch with paddle.static.nn.cond, or call paddle.disable_static()."
        )

    def interrupts_for_gradients(
        self, outputs: Sequence[Tensor], targets: Sequence[Tensor] | None
    ) -> NoReturn:
        raise NoValueError(
            "In static mode there is no tape. Use paddle.static.gradients, append_backward or an "
            "optimizer's minimize."
        )

    # What the layers below `paddle.static` ask of static mode

    def append_call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Append one op that calls a public function, and give variables for its tensors."""
        bound = inspect.signature(function).bind(*args, **kwargs)
        if "training" in bound.signature.parameters:
            bound.apply_defaults()
        out = bound.arguments.pop("out", None)
        call = _PublicCall(function, bound.signature)
        results = self.apply(function.__name__, call, [dict(bound.arguments)]) or ()
        writes = self.current_block().ops[-1].writes
        written = {
            name: value
            for name, value in bound.arguments.items()
            if (declared := declaration_of(value)) and declared.key in writes
        }
        given = call.rebuilt(map(wrap, results), written)
        if out is None:
            return given
        for source, target in zip(as_list(given), as_list(out), strict=True):
            self.assign(source, target)
        return out

    def append_legacy(
        self,
        type: str,
        inputs: Mapping[str, Any],
        outputs: Mapping[str, Any],
        attributes: Mapping[str, Any],
        stop_gradient: bool,
    ) -> Operation:
        with state.using(grad_enabled=state.grad_enabled and not stop_gradient):
            return _legacy_calls.append_legacy(type, inputs, outputs, attributes)

    def new_state(
        self, name: str, shape: Iterable[int], dtype: DType, start: Callable[[], Any]
    ) -> Any:
        """A persistable variable, to which the startup program gives the value `start()`."""
        variable = default_main_program().persistent(name, shape, dtype).handle()
        with self.initializing(None):
            self.assign(start(), variable)
        return variable

    def new_parameter(
        self, shape: Sequence[int], dtype: DType, initializer: Any, attributes: dict[str, Any]
    ) -> Any:
        """Layers that name the same parameter share it."""
        declared = default_main_program().persistent(attributes["name"], shape, dtype)
        if declared.parameter is None:

            def make_another() -> Any:
                name = attributes["name"] + names.generate("_deepcopy")
                return self.new_parameter(
                    shape, declared.dtype, initializer, attributes | {"name": name}
                )

            parameter = declared.as_parameter(attributes | {"_make_another": make_another})
            with self.initializing(None):
                initializer(parameter)
        return declared.handle()

    def convert(self, variable: Any, dtype: DType) -> None:
        """Give a layer's variable another dtype. The startup program casts a persistable one."""
        declared, startup = variable._declared, default_startup_program()
        if not declared.persistable:
            with state.using(grad_enabled=False, amp=None):
                variable._impl = variable.astype(dtype)._impl
            return
        programs = {declared.block.program, default_main_program()}
        ops = (op for program in programs for block in program.blocks for op in block.ops)
        if any(declared.key in (*op.reads, *op.defines) for op in ops):
            raise NotImplementedError(
                f"{declared.name!r} cannot become {dtype}, because the program already uses it as "
                f"{declared.dtype}. Convert the layer before calling it."
            )
        if declared.key not in startup.declarations:
            raise NotImplementedError(
                f"{declared.name!r} cannot become {dtype}, because the default startup program "
                "does not fill it. Convert the layer under the program_guard that it was made in."
            )
        with self.initializing(None):
            self.assign(variable.astype(dtype), variable)
        for program in programs:
            program.own(variable).set_type(declared.shape, dtype)
            program.changed()

    @contextlib.contextmanager
    def initializing(self, block: Any) -> Iterator[None]:
        """Have ops join `block`, or else the startup program."""
        block = default_startup_program().global_block() if block is None else block
        with block.entered(), state.using(grad_enabled=False, amp=None):
            yield

    def current_block(self) -> Any:
        return default_main_program().current_block()

    def assign(self, source: Any, target: Any) -> None:
        """Give the variable `target` the value of `source`, whatever its type was."""
        arguments, read = put_off([source])
        signature = infer_call("assign", copy, arguments, read)
        append("assign", copy, arguments, read, signature, retyped([target], signature))

    def append_backward(self, loss: Any, parameters: Any, no_grad_set: Any) -> Any:
        """As `static.append_backward`, but by default for parameters alone."""
        if parameters is None and (declared := declaration_of(loss)):
            parameters = declared.block.program.all_parameters()
        return _backward.append_backward(loss, parameters, no_grad_set)

    def note_rate(self, get_rate: Callable[[], float]) -> None:
        """Have `static.save` write this learning rate with the default program's state."""
        if get_rate not in (rates := default_main_program().rates).values():
            rates[names.generate("learning_rate")] = get_rate

    def training_only(self) -> contextlib.AbstractContextManager[None]:
        """Have ops join the default program as those that a clone for testing drops."""
        return default_main_program().in_role(Role.OPTIMIZE)

    @contextlib.contextmanager
    def optimizing(self, variable: Any, startup_program: Any) -> Iterator[None]:
        """Have ops join the program of `variable`, as those that a clone for testing drops."""
        program = variable.block.program
        with program_guard(program, startup_program), program.in_role(Role.OPTIMIZE):
            yield


def _checked(item: Any) -> Any:
    if type(item) is Symbolic:
        raise _unknown_size_error()
    return item.copy() if isinstance(item, np.ndarray) else item


@functools.cache
def _replayer(op: Any) -> Callable[..., Any]:
    return lambda operands, params: list(op.replay(operands, params))


class _PublicCall:
    """A public function as a function of engine tensors. It notes the form of what it gives."""

    def __init__(self, function: Callable[..., Any], signature: inspect.Signature) -> None:
        self._function, self._signature = function, signature
        self._form: Any = None

    def __call__(self, arguments: dict[str, Any]) -> list[Tensor]:
        given = mapped(arguments, lambda item: wrap(item) if type(item) is Tensor else item)
        bound = inspect.BoundArguments(self._signature, given)
        results: list[Tensor] = []

        def take(item: Any) -> Any:
            if not isinstance(item, Handle):
                return item
            results.append(item._impl)
            return _Result(next((name for name, value in given.items() if value is item), ""))

        self._form = mapped(self._function(*bound.args, **bound.kwargs), take)
        return results

    def rebuilt(self, results: Iterator[Any], written: Mapping[str, Any]) -> Any:
        """What the function gave. One that works in place gives a `written` argument itself."""

        def put(item: Any) -> Any:
            return written.get(item, next(results)) if type(item) is _Result else item

        return mapped(self._form, put)


class _Result(str):
    """A tensor that a function gave, with the name of the argument that it is, if any."""

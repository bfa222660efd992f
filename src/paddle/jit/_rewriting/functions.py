"""Gives the rewritten form of whatever can be called, and traces a call of it."""

import ast
import copy
import functools
import linecache
import re
import traceback
from collections.abc import Callable, Mapping
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

from oarlock.base import dtypes
from oarlock.base.errors import ArgumentError, TraceError
from oarlock.base.state import state
from paddle._core.static_mode import is_exporting
from paddle.jit import _layers, _logging
from paddle.jit._rewriting import blocks, runtime, source
from paddle.jit._rewriting.effects import Snapshot, contents
from paddle.jit._rewriting.syntax import PREFIX, located, parsed
from paddle.tensor.tensor import Tensor

#: The attribute of a function, and the names of the modules, that are not to be rewritten.
UNTOUCHED = "_is_not_to_static"
ignored_modules: set[str] = set()

_RUNTIME = CellType(runtime)
#: Our own layers are rewritten on the way from a call to the user's `forward` methods and hooks.
_LAYER_CALLS = "__call__", "_call_with_hooks", "forward"
#: By the identity of what they stand in for, which need not have a hash.
_CONVERSIONS = {
    id(bool): runtime.conversion(bool, dtypes.bool_),
    id(int): runtime.conversion(int, dtypes.int64),
    id(float): runtime.conversion(float, dtypes.float64),
    id(Tensor.item): runtime.conversion(Tensor.item),
}


def trace(
    function: Callable[..., Any], args: Any, kwargs: Any, buffers: Mapping[_layers.Slot, Any]
) -> tuple[Any, _layers.ReachedLayers]:
    """The result of the rewritten `function` in a whole graph, with stand-ins in some `buffers`."""
    reached = Snapshot([function, args, kwargs])
    layers = _layers.ReachedLayers(reached.objects(), buffers)
    if layers:
        state.trace.conditions.append(layers.are_unchanged)
    call = runtime.Call(reached.names)
    token = runtime.present_call.set(call)
    try:
        with layers.holding(buffers):
            result = rewritten(function)(*args, **kwargs)
        if call.failure is not None:
            raise call.failure
    except TraceError as error:
        _explain(error)
        raise
    except ArgumentError as error:
        found = set(re.findall(r"\bs\d+\b", str(error))) - state.guards.examples.keys()
        if found and not is_exporting():
            error.add_note(
                f"The size {min(found)} depends on a tensor's values, so one graph cannot know "
                "that it fits. Use full_graph=False."
            )
        raise
    finally:
        runtime.present_call.reset(token)
    return result, layers


def _explain(error: TraceError) -> None:
    """If `error` comes from a function that could not be rewritten, say why."""
    codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    for code in [code for code in codes if not source.is_library(code.co_filename)][-1:]:
        reason = PREFIX not in code.co_freevars and _rewritten_code(code, code.co_filename)
        if isinstance(reason, str):
            error.args = (
                f"{error.args[0]} The control flow of {code.co_name} was not rewritten, because "
                f"{reason}.",
            )


def rewritten(target: Any) -> Any:
    """What acts as `target` does, but can branch and loop on traced tensors."""
    if id(target) in _CONVERSIONS:
        return _CONVERSIONS[id(target)]
    kind = type(target)
    if kind is FunctionType:
        return _rewritten_function(target)
    if kind is MethodType:
        return MethodType(rewritten(target.__func__), target.__self__)
    if kind is functools.partial:
        return functools.partial(rewritten(target.func), *target.args, **target.keywords)
    method = next((vars(c)["__call__"] for c in kind.__mro__ if "__call__" in vars(c)), None)
    return MethodType(rewritten(method), target) if type(method) is FunctionType else target


runtime.callee = rewritten


def _is_left_alone(function: FunctionType) -> bool:
    module = f"{function.__module__}."
    return UNTOUCHED in vars(function) or any(module.startswith(f"{x}.") for x in ignored_modules)


def _rewritten_function(function: FunctionType) -> FunctionType:
    code = function.__code__
    if PREFIX in code.co_freevars or _is_left_alone(function):
        return function
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    is_layer_call = code.co_name in _LAYER_CALLS and str(function.__module__).startswith(
        "paddle.nn."
    )
    if source.is_library(code.co_filename) and not is_layer_call:
        # A library's decorator stays as it is, around the rewritten function.
        inner = vars(function).get("__wrapped__")
        if inner is None or (new := rewritten(inner)) is inner:
            return function
        cells |= {name: CellType(new) for name, cell in cells.items() if contents(cell) is inner}
    else:
        # Python 3.15 warns of a module without a loader, such as one that `runpy` has made.
        if getattr(function.__globals__.get("__spec__"), "loader", None):
            linecache.lazycache(code.co_filename, function.__globals__)
        found = _rewritten_code(code, code.co_filename)
        if isinstance(found, str):
            return function
        code, cells[PREFIX] = found, _RUNTIME
    # A `super()` outside any class leaves `__class__` without a cell.
    closure = tuple(cells[name] if name in cells else CellType() for name in code.co_freevars)
    made = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    made.__kwdefaults__ = function.__kwdefaults__
    return made


@functools.lru_cache(maxsize=4096)
def _rewritten_code(code: CodeType, filename: str) -> CodeType | str:
    """The new code, or why there is none. Code objects from different files can be equal."""
    try:
        shared, owner = source.find(code)
        function: Any = copy.deepcopy(shared)
        blocks.rewrite(function)
        if _logging.code.level:
            _logging.code.say(f"{code.co_qualname} is rewritten as:\n{ast.unparse(function)}")
        module = source.compile_like(code, [_enclosed(function, code.co_freevars, owner)])
    except source.NotRewritableError as error:
        return str(error)
    except RecursionError:
        return "it is nested too deeply"
    made = list(source.codes_in(module))[3 if owner else 2]
    return _renamed(made, code.co_name, code.co_qualname)


def _enclosed(function: Any, free: tuple[str, ...], owner: str | None) -> ast.stmt:
    """`function` in scopes that give it its free variables and mangle its private names.

    They never run, and the new function takes its defaults from the old.
    """
    arguments = function.args
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    scope = parsed(f"def {PREFIX}scope({', '.join([PREFIX, *free])}): pass")
    if isinstance(function, ast.Lambda):
        scope.body = [ast.Expr(function)]
    else:
        function.name, function.returns = f"{PREFIX}function", None
        function.decorator_list, function.type_params = [], []
        scope.body = [function]
    if owner:
        scope, inner = parsed(f"class {owner}: pass"), scope
        scope.body = [inner]
    return located(scope, function)


def _renamed(code: CodeType, name: str, qualified: str) -> CodeType:
    """`code` under the user's names, which its blocks share in a traceback."""
    constants = list(code.co_consts)
    for number, inner in enumerate(constants):
        if isinstance(inner, CodeType) and inner.co_name.startswith(PREFIX):
            constants[number] = _renamed(inner, name, qualified)
        elif isinstance(inner, CodeType):
            path = f"{qualified}.<locals>.{inner.co_name}"
            constants[number] = _renamed(inner, inner.co_name, path)
    return code.replace(co_name=name, co_qualname=qualified, co_consts=tuple(constants))

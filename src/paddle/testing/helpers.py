"""What tests import as `utils` and `decorator_helper`: guards for modes, and kernel counts."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from oarlock.compiler.fusion import Kernel
from oarlock.execute.plan import HostCall, Plan
from paddle import jit, static
from paddle.framework.core import get_flags, set_flags
from paddle.jit._static_function import StaticFunction
from paddle.static._builder import in_mode
from paddle.utils import unique_name

JIT_KERNEL_NAME = "jit_kernel"

#: What Paddle's tests call each region of a branch or a loop.
_REGIONS = {("cond", "then"): "if", ("cond", "otherwise"): "else", ("while", "body"): "while"}

static_guard = functools.partial(in_mode, static=True)
dygraph_guard = functools.partial(in_mode, static=False)


@contextlib.contextmanager
def flags_guard(**flags: Any) -> Iterator[None]:
    """Set flags inside a `with` block."""
    before = get_flags(list(flags))
    set_flags(flags)
    try:
        yield
    finally:
        set_flags(before)


@contextlib.contextmanager
def prog_scope() -> Iterator[None]:
    """New default programs, scope and names. It is also a decorator."""
    programs = static.program_guard(static.Program(), static.Program())
    with programs, static.scope_guard(static.Scope()), unique_name.guard():
        yield


def compare_legacy_with_pt(function: Callable[..., Any]) -> Callable[..., Any]:
    """In Paddle this runs a test on each of two executors. Here there is one."""
    return function


to_pir_pt_test = compare_legacy_with_pt


def pir_executor_guard() -> contextlib.AbstractContextManager[None]:
    """Set the flag for Paddle's newer executor, inside a `with` block."""
    return flags_guard(FLAGS_enable_pir_in_executor=True)


def unittest_use_cinn() -> bool:
    """Whether the environment's `FLAGS_pd_unittest_use_cinn` is on."""
    return os.environ.get("FLAGS_pd_unittest_use_cinn", "").lower() in ("1", "true")  # noqa: SIM112


def apply_to_static(net: Any, use_cinn: bool, input_spec: Sequence[Any] | None = None) -> Any:
    """`net` as one graph, which runs on kernels or else on NumPy."""
    return jit.to_static(net, input_spec, backend="CINN" if use_cinn else None, full_graph=True)


def _structure(plan: Plan) -> dict[str, Any]:
    found: dict[str, Any] = {
        JIT_KERNEL_NAME: sum(isinstance(x, Kernel) for x in plan.program.steps)
    }
    for call in plan.calls:
        for name, region in call.regions.items() if isinstance(call, HostCall) else ():
            inner = _structure(region)
            if kind := _REGIONS.get((call.node.op.name, name)):  # type: ignore[union-attr]
                found[f"{kind}_{sum(key.startswith(f'{kind}_') for key in found)}"] = inner
            else:
                found[JIT_KERNEL_NAME] += _count(inner)
    return found


def _count(structure: Mapping[str, Any]) -> int:
    return sum(_count(x) if isinstance(x, Mapping) else x for x in structure.values())


def _regions(structure: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _regions(x) for name, x in structure.items() if isinstance(x, Mapping)}


def get_jit_kernel_structure(static_fn: Any) -> dict[str, Any]:
    """The kernels of the forward pass of a compiled function's last call, by branch and loop."""
    function = getattr(static_fn, "forward", static_fn)
    if not isinstance(function, StaticFunction) or not function._history.last_run:
        raise AssertionError("Only a function that to_static has compiled and run has kernels.")
    first, *others = (_structure(x.forward) for x in function._history.last_run)
    return first | {JIT_KERNEL_NAME: first[JIT_KERNEL_NAME] + sum(map(_count, others))}


def get_jit_kernel_number(static_fn: Any) -> int:
    return _count(get_jit_kernel_structure(static_fn))


def check_jit_kernel_number(static_fn: Any, expected_number: int) -> None:
    """Require at least one kernel, and no more than CINN needs."""
    found = get_jit_kernel_number(static_fn)
    if not min(1, expected_number) <= found <= expected_number:
        raise AssertionError(f"The function has {found} kernels, not 1 to {expected_number}.")


def check_jit_kernel_structure(static_fn: Any, expected_structure: Mapping[str, Any]) -> None:
    """Require the same branches and loops, and in all no more kernels than CINN needs."""
    found = get_jit_kernel_structure(static_fn)
    if _regions(found) != _regions(expected_structure):
        raise AssertionError(f"The function's structure is {found}, not {expected_structure}.")
    check_jit_kernel_number(static_fn, _count(expected_structure))

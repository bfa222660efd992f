"""Has LLVM turn its IR into machine code. Several threads may do so at once."""

import ctypes
import functools
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from oarlock.backends.cpu.target import Target
from oarlock.base import settings

#: The target machines that no thread is using. One is slow to make, and serves one at a time.
_idle: dict[Target, list[Any]] = {}


@functools.cache
def llvm() -> Any:
    """llvmlite, which is slow to import and of no use to a program that compiles nothing."""
    binding = importlib.import_module("llvmlite.binding")
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return binding


def _unlocked(name: str) -> Any:
    """A function of llvmlite's library, without the lock that it takes for every call.

    LLVM itself allows any number of threads that share no context and no target machine.
    """
    return getattr(llvm().ffi.lib, name)._cfn


@contextmanager
def _machine(target: Target) -> Iterator[Any]:
    idle = _idle.setdefault(target, [])
    try:
        machine = idle.pop()
    except IndexError:
        kind = llvm().Target.from_triple(target.triple)
        machine = kind.create_target_machine(
            target.cpu, target.features, 2, reloc="pic", codemodel="small"
        )
    yield machine
    idle.append(machine)


def _passes(builder: Any, optimizes: bool) -> Any:
    if optimizes:
        return builder.getModulePassManager()
    passes = llvm().create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    return passes


def _optimize(module: Any, machine: Any, optimizes: bool) -> None:
    tuning = llvm().create_pipeline_tuning_options(speed_level=1)
    tuning.loop_vectorization = tuning.slp_vectorization = False
    tuning.loop_unrolling = tuning.loop_interleaving = False
    builder = llvm().create_pass_builder(machine, tuning)
    passes = _passes(builder, optimizes)
    _unlocked("LLVMPY_RunNewModulePassManager")(passes, module, builder)
    # llvmlite's own `close` finds another base class's empty method first, and leaks 50 KB.
    llvm().newpassmanagers.NewPassManager._dispose(passes)
    passes.detach()


def translate(source: str, target: Target, optimizes: bool = True, as_text: bool = False) -> bytes:
    """An object file, or assembly. The target need not be this machine.

    The optimizer takes as long as all the rest, so some code does without it.
    """
    binding = llvm()
    with (
        _machine(target) as machine,
        binding.create_context() as context,
        binding.parse_assembly(source, context) as module,
        binding.ffi.OutputString() as complaint,
    ):
        module.triple, module.data_layout = target.triple, str(machine.target_data)
        if settings.debugging("verify"):
            module.verify()
        _optimize(module, machine, optimizes)
        emit, library = _unlocked("LLVMPY_TargetMachineEmitToMemory"), binding.ffi.lib
        if not (buffer := emit(machine, module, int(not as_text), complaint)):
            raise RuntimeError(str(complaint))
    code = ctypes.string_at(
        library.LLVMPY_GetBufferStart(buffer), library.LLVMPY_GetBufferSize(buffer)
    )
    library.LLVMPY_DisposeMemoryBuffer(buffer)
    return code

"""Has LLVM turn its IR into machine code. Several threads may do so at once."""

import ctypes
import enum
import functools
import importlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import astuple
from typing import Any

from oarlock.backends.cpu.target import Target
from oarlock.base import settings

#: The functions that run for long enough to be worth letting go of the GIL.
_LONG = ("ParseAssembly", "RunNewModulePassManager", "TargetMachineEmitToMemory")
_LIGHT_PASSES = ("AlwaysInliner", "SROA", "SimplifyCFG")
_SPEED_LEVEL = 1


class Effort(enum.Enum):
    """What LLVM spends on a routine. Each takes about twice as long as the one before."""

    #: The instructions as they come, for code that only steers.
    LEAST = enum.auto()
    #: Good instructions and registers, but no optimizer.
    SOME = enum.auto()
    FULL = enum.auto()


@functools.cache
def llvm() -> Any:
    """llvmlite, which is slow to import and of no use to a program that compiles nothing."""
    binding = importlib.import_module("llvmlite.binding")
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return binding


@functools.cache
def _function(name: str) -> Callable[..., Any]:
    """A function of llvmlite's library, without llvmlite's wrapper.

    That takes one lock for every call, where LLVM allows any number of threads that share no
    context and no machine. It also lets go of the GIL for each, and while another thread runs
    Python it takes 5 ms to get that back.
    """
    wrapped = getattr(llvm().ffi.lib, f"LLVMPY_{name}")._cfn
    prototype = ctypes.CFUNCTYPE if name in _LONG else ctypes.PYFUNCTYPE
    address = ctypes.cast(wrapped, ctypes.c_void_p).value
    assert address is not None
    return prototype(wrapped.restype, *wrapped.argtypes or ())(address)


def _call(name: str, *arguments: Any) -> Any:
    return _function(name)(*arguments)


class Translator:
    def __init__(self, target: Target) -> None:
        """The target need not be this machine."""
        self._target, self._kind = target, llvm().Target.from_triple(target.triple)
        self._data_layout = str(self._kind.create_target_machine().target_data).encode()
        tuning = self._tuning = llvm().create_pipeline_tuning_options(speed_level=_SPEED_LEVEL)
        tuning.loop_vectorization = tuning.slp_vectorization = False
        tuning.loop_unrolling = tuning.loop_interleaving = False
        #: The target machines that no thread is using, by their level. One is slow to get going.
        self._idle: dict[int, list[Any]] = {0: [], 2: []}

    def translate(self, source: str, effort: Effort, as_text: bool = False) -> bytes:
        """An object file, or assembly."""
        with ExitStack() as stack:
            machine = stack.enter_context(self._machine(0 if effort is Effort.LEAST else 2))
            # A context owns the modules that are made in it.
            context = _call("ContextCreate")
            stack.callback(_call, "ContextDispose", context)
            error = stack.enter_context(llvm().ffi.OutputString())
            module = _call("ParseAssembly", context, source.encode(), error)
            if error or (settings.debugging("verify") and _call("VerifyModule", module, error)):
                raise RuntimeError(f"LLVM refuses a kernel: {error}")
            _call("SetTarget", module, self._target.triple.encode())
            _call("SetDataLayout", module, self._data_layout)
            self._optimize(module, machine, effort)
            if not (
                code := _call("TargetMachineEmitToMemory", machine, module, not as_text, error)
            ):
                raise RuntimeError(f"LLVM cannot compile a kernel: {error}")
            stack.callback(_call, "DisposeMemoryBuffer", code)
            return ctypes.string_at(_call("GetBufferStart", code), _call("GetBufferSize", code))

    @contextmanager
    def _machine(self, level: int) -> Iterator[Any]:
        try:
            machine = self._idle[level].pop()
        except IndexError:
            names = (x.encode() for x in astuple(self._target))
            # The rest are the relocation and code models, two switches, and the ABI's name.
            rest = b"pic", b"small", False, False, b""
            machine = _call("CreateTargetMachine", self._kind, *names, level, *rest)
        yield machine
        self._idle[level].append(machine)

    def _optimize(self, module: Any, machine: Any, effort: Effort) -> None:
        builder = _call("CreatePassBuilder", machine, self._tuning)
        if effort is Effort.FULL:
            passes = _call("buildPerModuleDefaultPipeline", builder, _SPEED_LEVEL)
        else:
            passes = _call("CreateNewModulePassManager")
            for name in _LIGHT_PASSES:
                _call(f"module_Add{name}Pass", passes)
        _call("RunNewModulePassManager", passes, module, builder)
        _call("DisposeNewModulePassManger", passes)
        _call("DisposePassBuilder", builder)


translator_for = functools.cache(Translator)

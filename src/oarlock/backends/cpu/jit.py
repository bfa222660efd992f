"""Compiles LLVM IR, keeps the machine code in the kernel cache, and loads it into the process."""

import functools
import hashlib
import importlib
import itertools
import os
import threading
import weakref
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from oarlock.backends.cpu.target import Target
from oarlock.base import settings
from oarlock.runtime.kernel_cache import KernelCache

#: How many libraries this process has "compiled", and how many it has "loaded" from the cache.
counters: Counter[str] = Counter()


class Library:
    """Addresses by name, which are good for as long as this is kept."""

    def __init__(self, tracker: Any) -> None:
        self._tracker = tracker

    def __getitem__(self, name: str) -> int:
        return self._tracker[name]


_lock = threading.RLock()
_library_numbers = itertools.count()
_libraries: weakref.WeakValueDictionary[str, Library] = weakref.WeakValueDictionary()
#: What keeps each library's code loaded. Only `load` lets go of one, as LLVM needs the lock.
_trackers: dict[weakref.ref[Library], Any] = {}
_unused: list[weakref.ref[Library]] = []
_cache_in = functools.cache(KernelCache)

# A child must not inherit LLVM half way through another thread's work.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@functools.cache
def _llvm() -> Any:
    """llvmlite, which is slow to import and of no use to a program that compiles nothing."""
    llvm = importlib.import_module("llvmlite.binding")
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm


@functools.cache
def host_target() -> Target:
    with _lock:
        llvm = _llvm()
        features = llvm.get_host_cpu_features().flatten()
        return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


@functools.cache
def _machine(target: Target) -> Any:
    return (
        _llvm()
        .Target.from_triple(target.triple)
        .create_target_machine(target.cpu, target.features, 2, reloc="pic", codemodel="small")
    )


@functools.cache
def linker() -> Any:
    return _llvm().create_lljit_compiler(use_jit_link=True)


@functools.cache
def _generator_digest() -> str:
    """Stands for the version of everything between a routine's text and its machine code."""
    package = Path(__file__).parents[2]
    digest = hashlib.sha256(str(_llvm().llvm_version_info).encode())
    for folder in ("base", "loops", "backends/cpu"):
        for path in sorted((package / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _optimized(source: str, target: Target) -> Any:
    llvm, machine = _llvm(), _machine(target)
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=1)
    tuning.loop_vectorization = tuning.slp_vectorization = False
    tuning.loop_unrolling = tuning.loop_interleaving = False
    builder = llvm.create_pass_builder(machine, tuning)
    passes = builder.getModulePassManager()
    passes.run(module, builder)
    # llvmlite's own `close` finds another base class's empty method first, and leaks 50 KB.
    llvm.newpassmanagers.NewPassManager._dispose(passes)
    passes.detach()
    return module


def assembly(source: str, target: Target) -> str:
    """The assembly for LLVM IR. The target need not be this machine."""
    with _lock:
        return str(_machine(target).emit_assembly(_optimized(source, target)))


def load(description: str, source: Callable[[], str], target: Target, *names: str) -> Library:
    """A library, which maps `names` to addresses for as long as it is kept.

    `description` must determine the LLVM IR. `source` gives that, if the cache lacks the code.
    """
    with _lock:
        key = hashlib.sha256(f"{_generator_digest()}{target}{description}".encode()).hexdigest()
        library = _libraries.get(key)
        if library is None:
            while _unused:
                _trackers.pop(_unused.pop(), None)
            cache = _cache_in(settings.cache_directory())
            code = cache.read(key)
            counters["loaded" if code else "compiled"] += 1
            if code is None:
                code = _machine(target).emit_object(_optimized(source(), target))
                cache.write(key, code)
            builder = _llvm().JITLibraryBuilder().add_object_img(code).add_current_process()
            for name in names:
                builder.export_symbol(name)
            tracker = builder.link(linker(), f"library{next(_library_numbers)}")
            library = Library(tracker)
            _trackers[weakref.ref(library, _unused.append)] = tracker
            _libraries[key] = library
        return library

"""Finds machine code in the kernel cache, or has it made, and loads it into the process."""

import functools
import hashlib
import itertools
import weakref
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from oarlock.backends.cpu.machine_code import llvm, translate
from oarlock.backends.cpu.target import Target
from oarlock.base import settings
from oarlock.base.forks import lock_that_forks_wait_for
from oarlock.runtime import cores
from oarlock.runtime.kernel_cache import KernelCache

#: How many libraries this process has "compiled", and how many it has "loaded" from the cache.
counters: Counter[str] = Counter()
#: One thread writes IR about four times as fast as another compiles it.
_MOST_COMPILERS = 4


class Request(NamedTuple):
    #: It must determine the LLVM IR.
    description: str
    #: Gives that IR, if the cache lacks the code.
    source: Callable[[], str]
    #: The functions whose addresses are wanted.
    names: tuple[str, ...] = ("run",)
    optimizes: bool = True


class Library:
    """Addresses by name, which are good for as long as this is kept."""

    def __init__(self, tracker: Any) -> None:
        self._tracker = tracker

    def __getitem__(self, name: str) -> int:
        return self._tracker[name]


_lock = lock_that_forks_wait_for()
_library_numbers = itertools.count()
_libraries: weakref.WeakValueDictionary[str, Library] = weakref.WeakValueDictionary()
#: What keeps each library's code loaded. Only `load` lets go of one, as LLVM needs the lock.
_trackers: dict[weakref.ref[Library], Any] = {}
_unused: list[weakref.ref[Library]] = []
_cache_in = functools.cache(KernelCache)


@functools.cache
def host_target() -> Target:
    with _lock:
        features = llvm().get_host_cpu_features().flatten()
        return Target(llvm().get_process_triple(), llvm().get_host_cpu_name(), features)


@functools.cache
def linker() -> Any:
    return llvm().create_lljit_compiler(use_jit_link=True)


@functools.cache
def _generator_digest() -> str:
    """Stands for the version of everything between a routine's text and its machine code."""
    package = Path(__file__).parents[2]
    digest = hashlib.sha256(str(llvm().llvm_version_info).encode())
    for folder in ("base", "loops", "backends/cpu"):
        for path in sorted((package / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


@functools.cache
def _compiler_count() -> int:
    return min(cores.thread_count(), _MOST_COMPILERS)


def assembly(source: str, target: Target) -> str:
    """The assembly for LLVM IR. The target need not be this machine."""
    with _lock:
        return translate(source, target, as_text=True).decode()


def load(requests: Iterable[Request], target: Target) -> list[Library]:
    """A library for each request. Other threads compile them while this one makes the next."""
    with _lock:
        while _unused:
            _trackers.pop(_unused.pop(), None)
        cache, keys = _cache_in(settings.cache_directory()), []
        found: dict[str, Library] = {}
        compiling: dict[str, tuple[Request, Future[bytes]]] = {}
        compilers = ThreadPoolExecutor(_compiler_count())
        try:
            for request in requests:
                text = f"{_generator_digest()}{target}{request.optimizes}{request.description}"
                keys.append(key := hashlib.sha256(text.encode()).hexdigest())
                if key in found or key in compiling:
                    continue
                if (library := _libraries.get(key)) is not None:
                    found[key] = library
                elif code := cache.read(key):
                    counters["loaded"] += 1
                    found[key] = _link(key, code, request.names)
                else:
                    job = functools.partial(translate, request.source(), target, request.optimizes)
                    compiling[key] = request, _started(compilers, job)
            for key, (request, future) in compiling.items():
                cache.write(key, code := future.result())
                counters["compiled"] += 1
                found[key] = _link(key, code, request.names)
        finally:
            compilers.shutdown(cancel_futures=True)
        return [found[key] for key in keys]


def _started(compilers: ThreadPoolExecutor, job: Callable[[], bytes]) -> Future[bytes]:
    try:
        return compilers.submit(job)
    except RuntimeError:
        # The system has refused a thread, or Python is shutting down.
        done = Future[bytes]()
        done.set_result(job())
        return done


def _link(key: str, code: bytes, names: Iterable[str]) -> Library:
    builder = llvm().JITLibraryBuilder().add_object_img(code).add_current_process()
    for name in names:
        builder.export_symbol(name)
    tracker = builder.link(linker(), f"library{next(_library_numbers)}")
    library = _libraries[key] = Library(tracker)
    _trackers[weakref.ref(library, _unused.append)] = tracker
    return library

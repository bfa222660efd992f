"""Finds machine code in the kernel cache, or has it made, and loads it into the process."""

import functools
import hashlib
import itertools
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from oarlock.backends.cpu.machine_code import Effort, llvm, translator_for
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
    effort: Effort = Effort.FULL


class Library:
    """Addresses by name, which are good for as long as this is kept. The first may need a wait."""

    def __init__(self, names: Iterable[str], code: Callable[[], bytes]) -> None:
        self._names = names
        self._code: Callable[[], bytes] | None = code
        self._tracker: Any = None

    def link(self) -> None:
        with _lock:
            if self._code is None:
                return
            builder = llvm().JITLibraryBuilder().add_object_img(self._code()).add_current_process()
            for name in self._names:
                builder.export_symbol(name)
            self._tracker = builder.link(linker(), f"library{next(_library_numbers)}")
            _trackers[weakref.ref(self, _unused.append)] = self._tracker
            self._code = None

    def __getitem__(self, name: str) -> int:
        if self._code is not None:
            with compiling():
                self.link()
        return self._tracker[name]


class _Compilers:
    """The threads that compile while Python goes on. They exist only while there is work."""

    def __init__(self) -> None:
        self._threads: ThreadPoolExecutor | None = None
        self.unlinked: list[Library] = []

    def start(self, job: Callable[[], bytes]) -> Callable[[], bytes]:
        """A function that waits for the job's result, or does the job if no thread has done it."""
        self._threads = self._threads or ThreadPoolExecutor(_compiler_count())
        try:
            future = self._threads.submit(job)
        except RuntimeError:
            # The system has refused a thread, or Python is shutting down.
            return job
        return lambda: job() if future.cancelled() or future.exception() else future.result()

    def stop(self) -> None:
        """Drop the jobs that have not begun, and wait for the others."""
        self.unlinked = []
        if self._threads is not None:
            self._threads.shutdown(cancel_futures=True)
            self._threads = None


_compilers = _Compilers()
_lock = lock_that_forks_wait_for(then=_compilers.stop)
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
        return translator_for(target).translate(source, Effort.FULL, as_text=True).decode()


def load(request: Request, target: Target) -> Library:
    """If the code must be compiled, another thread begins on it, and this one goes on."""
    with _lock:
        while _unused:
            _trackers.pop(_unused.pop(), None)
        text = f"{_generator_digest()}{target}{request.effort}{request.description}"
        key = hashlib.sha256(text.encode()).hexdigest()
        if (library := _libraries.get(key)) is None:
            library = _libraries[key] = Library(request.names, _code_for(key, request, target))
            _compilers.unlinked.append(library)
        return library


def _code_for(key: str, request: Request, target: Target) -> Callable[[], bytes]:
    cache = _cache_in(settings.cache_directory())
    if stored := cache.read(key):
        counters["loaded"] += 1
        return lambda: stored
    counters["compiled"] += 1
    job = functools.partial(translator_for(target).translate, request.source(), request.effort)
    result = _compilers.start(job)

    def store() -> bytes:
        cache.write(key, code := result())
        return code

    return store


@contextmanager
def compiling() -> Iterator[None]:
    """At its end all that has been loaded is ready. After an error, nothing more is begun."""
    try:
        yield
        with _lock:
            for library in _compilers.unlinked:
                library.link()
            _compilers.stop()
    except BaseException:
        with _lock:
            _compilers.stop()
        raise

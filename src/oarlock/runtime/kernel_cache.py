"""Machine code kept on disk between processes. Any failure here costs only a recompile.

An entry is the SHA-256 of its key and its code, followed by the code.
"""

import contextlib
import hashlib
import os
import tempfile
import time
from pathlib import Path

SIZE_LIMIT = 256 << 20
_DIGEST_BYTES = 32
#: A draft takes milliseconds to write, so one as old as this has lost its writer.
_DRAFT_PREFIX, _DRAFT_SECONDS = "tmp", 60


class KernelCache:
    def __init__(self, directory: Path, size_limit: int = SIZE_LIMIT) -> None:
        self.directory = directory / "kernels"
        self._size_limit = size_limit
        self._room = 0

    def read(self, key: str) -> bytes | None:
        """The code stored under `key`, unless it is missing or damaged."""
        path = self.directory / key
        try:
            entry = path.read_bytes()
        except OSError:
            return None
        code = entry[_DIGEST_BYTES:]
        if entry[:_DIGEST_BYTES] != _digest(key, code):
            return None
        with contextlib.suppress(OSError):
            path.touch()
        return code

    def write(self, key: str, code: bytes) -> None:
        """Store `code`. Other processes see the whole entry or none of it."""
        with contextlib.suppress(OSError):
            self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            handle, draft = tempfile.mkstemp(prefix=_DRAFT_PREFIX, dir=self.directory)
            try:
                with os.fdopen(handle, "wb") as file:
                    file.write(_digest(key, code) + code)
                os.replace(draft, self.directory / key)
            finally:
                Path(draft).unlink(missing_ok=True)
            self._room -= len(code) + _DIGEST_BYTES
            if self._room < 0:
                self._evict()

    def _evict(self) -> None:
        """Delete stale drafts, and the entries used longest ago until a quarter is free."""
        entries, stale = [], time.time() - _DRAFT_SECONDS
        for name in os.listdir(self.directory):
            path = os.path.join(self.directory, name)
            # Another process may have renamed or deleted it since it was listed.
            with contextlib.suppress(OSError):
                status = os.stat(path)
                if name.startswith(_DRAFT_PREFIX) and status.st_mtime < stale:
                    os.unlink(path)
                else:
                    entries.append((status, path))
        used = sum(status.st_size for status, _ in entries)
        for status, path in sorted(entries, key=lambda entry: entry[0].st_mtime_ns):
            if used <= self._size_limit * 3 // 4:
                break
            with contextlib.suppress(OSError):
                os.unlink(path)
                used -= status.st_size
        self._room = self._size_limit - used


def _digest(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()

"""Fetches a file over HTTP, once however many processes ask, and keeps it only if it is whole."""

from __future__ import annotations

import hashlib
import http.client
import os
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import IO

import filelock
from tqdm import tqdm

from paddle.utils._archives import replacing

#: The seconds for which a server may be silent.
_PATIENCE = 60
_ATTEMPTS = 3


def digest_of(path: str | os.PathLike[str], algorithm: str = "md5") -> str:
    with open(path, "rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
    return digest.hexdigest()


def is_whole(path: str | os.PathLike[str], md5: str | None) -> bool:
    return os.path.isfile(path) and (not md5 or digest_of(path) == md5.lower())


def file_name_of(url: str) -> str:
    if (name := os.path.basename(url)) in ("", ".", ".."):
        raise ValueError(f"{url!r} does not end in the name of a file.")
    return name


def _receive(url: str, file: IO[bytes], md5: str | None) -> None:
    digest = hashlib.md5(usedforsecurity=False)
    address = urllib.parse.quote(url, safe="%/:=&?~#+!$,;'@()*[]")
    with urllib.request.urlopen(address, timeout=_PATIENCE) as response:
        size = response.length
        # The bar shows only on a terminal.
        with tqdm(
            desc=file_name_of(url), total=size, unit="B", unit_scale=True, disable=None
        ) as bar:
            while piece := response.read(1 << 16):
                file.write(piece)
                digest.update(piece)
                bar.update(len(piece))
    if size is not None and file.tell() != size:
        raise OSError(f"only {file.tell()} of its {size} bytes arrived")
    if md5 and digest.hexdigest() != md5.lower():
        raise OSError(f"its md5 is {digest.hexdigest()}, where {md5} was expected")


def fetch(url: str, path: str, md5: str | None = None, *, again: bool = False) -> str:
    """`path`, which then holds the file at `url`. One that is there is kept, unless `again`."""
    if not again and is_whole(path, md5):
        return path
    if not url.startswith(("http://", "https://")):
        raise ValueError(f"{url!r} is not an http or https address.")
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(target.with_name(f".{target.name}.lock")):
        if not again and is_whole(path, md5):
            return path
        for _ in range(_ATTEMPTS):
            try:
                with replacing(target) as file:
                    _receive(url, file, md5)
                return path
            except (OSError, http.client.HTTPException) as error:
                cause = str(error)
                if isinstance(error, urllib.error.HTTPError):
                    error.close()
                    if error.code < 500:
                        break
    damaged = " The file that is there now is damaged." if md5 and target.exists() else ""
    raise RuntimeError(
        f"Cannot download {url}: {cause}. You can fetch it another way and save it as {path}."
        + damaged
    )

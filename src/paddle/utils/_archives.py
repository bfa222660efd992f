"""Unpacks tar and zip files, writing nothing outside the folder and no half file inside it."""

from __future__ import annotations

import contextlib
import functools
import gzip
import lzma
import os
import shutil
import tarfile
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

#: What the readers raise for bytes that are not what the format promises.
DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile),
    *(EOFError, zlib.error, lzma.LZMAError),
)


class Member(NamedTuple):
    name: str
    #: None for a folder.
    open: Callable[[], IO[bytes]] | None
    is_executable: bool = False

    @property
    def parts(self) -> tuple[str, ...]:
        return PurePosixPath(self.name).parts


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file, which takes the name `path` only if the block ends well.

    Unlike that of `paddle._formats.files`, it replaces a link and does not write through it.
    """
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def folder_for(path: str) -> str:
    """Where an archive is unpacked beside itself: its name, less the last suffix."""
    stem, suffix = os.path.splitext(path)
    return stem if suffix else f"{stem}.unpacked"


def is_archive(path: str) -> bool:
    if zipfile.is_zipfile(path):
        return True
    with _naming_damage(path):
        if not tarfile.is_tarfile(path):
            return False
        # Any file that begins with zeros reads as an empty tar.
        with tarfile.open(path) as archive:
            return archive.firstmember is not None  # type: ignore[attr-defined]


@contextlib.contextmanager
def _naming_damage(path: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise ValueError(f"The archive {path} is damaged: {error}") from None


def _tar_member(path: str, archive: tarfile.TarFile, info: tarfile.TarInfo) -> Member:
    """A link becomes a copy of its target, so that no later member can be written through it."""
    if info.isdir():
        return Member(info.name, None)
    with contextlib.suppress(KeyError, RecursionError):
        if (content := archive.extractfile(info)) is not None:
            content.close()
            opener = functools.partial(archive.extractfile, info)
            return Member(info.name, opener, info.isfile() and bool(info.mode & 0o100))  # type: ignore[arg-type]
    raise ValueError(
        f"The archive {path} holds {info.name!r}, which is not a file, a folder, or a link to a "
        "file in the archive."
    )


@contextlib.contextmanager
def members_of(path: str) -> Iterator[list[Member]]:
    """What the archive holds, once every name is known to stay inside its folder."""
    with _naming_damage(path), contextlib.ExitStack() as stack:
        if tarfile.is_tarfile(path) or not zipfile.is_zipfile(path):
            tar = stack.enter_context(tarfile.open(path))
            members = [_tar_member(path, tar, info) for info in tar.getmembers()]
        else:
            zipped = stack.enter_context(zipfile.ZipFile(path))
            members = [
                Member(
                    info.filename, None if info.is_dir() else functools.partial(zipped.open, info)
                )
                for info in zipped.infolist()
            ]
        for member in members:
            if (place := Path(member.name)).anchor or ".." in place.parts:
                raise ValueError(
                    f"The archive {path} holds {member.name!r}, which would land outside the "
                    "folder that it is unpacked in."
                )
        yield members


def unpack(members: list[Member], folder: str | os.PathLike[str]) -> None:
    for member in members:
        target = Path(folder, member.name)
        (target.parent if member.open else target).mkdir(parents=True, exist_ok=True)
        if member.open:
            with member.open() as source, replacing(target) as file:
                shutil.copyfileobj(source, file)
            if member.is_executable:
                target.chmod(target.stat().st_mode | 0o111)

"""Downloads that are checked, kept and unpacked."""

from __future__ import annotations

import os
from collections.abc import Iterable

from paddle.utils import _archives, _fetching

__all__ = ["get_weights_path_from_url"]

WEIGHTS_HOME = os.path.expanduser("~/.cache/paddle/hapi/weights")


def is_url(path: str) -> bool:
    """Whether `path` is an http or https address."""
    return path.startswith(("http://", "https://"))


def get_weights_path_from_url(url: str, md5sum: str | None = None) -> str:
    """The path of the weights at `url`, which are downloaded to `WEIGHTS_HOME` on first use."""
    return get_path_from_url(url, WEIGHTS_HOME, md5sum)


def get_path_from_url(
    url: str,
    root_dir: str | os.PathLike[str],
    md5sum: str | None = None,
    check_exist: bool = True,
    decompress: bool = True,
    method: str = "get",
) -> str:
    """The path in `root_dir` of the file at `url` or, for an archive, of what it unpacks to.

    A file that is already there is used if it has `md5sum`. Without `check_exist` it is fetched
    again.
    """
    if not is_url(url):
        raise AssertionError(f"get_path_from_url: {url!r} is not an http or https address.")
    if method != "get":
        raise AssertionError(f"get_path_from_url: method must be 'get', but is {method!r}.")
    path = os.path.join(root_dir, _fetching.file_name_of(url))
    _fetching.fetch(url, path, md5sum, again=not check_exist)
    return _decompress(path) if decompress and _archives.is_archive(path) else path


def _decompress(fname: str | os.PathLike[str]) -> str:
    """Unpacks an archive beside itself, and returns the one file or folder that it held.

    Several go into a folder that has the archive's name, less its last suffix.
    """
    path = os.fspath(fname)
    if not _archives.is_archive(path):
        raise TypeError(f"{path} is neither a tar nor a zip file.")
    folder = os.path.dirname(path)
    with _archives.members_of(path) as members:
        # "." counts as a folder here, so that files land where Paddle puts them.
        if len({member.name.split("/")[0] for member in members}) != 1:
            folder = _archives.folder_for(path)
            _archives.unpack(members, folder)
            return folder
        _archives.unpack(members, folder)
    tops = {top for member in members for top in member.parts[:1]}
    return os.path.join(folder, *tops) if len(tops) == 1 else folder


def _get_unique_endpoints(trainer_endpoints: Iterable[str]) -> set[str]:
    """One "host:port" for each host: the first in sorted order."""
    descending = sorted(trainer_endpoints, reverse=True)
    return set({endpoint.split(":")[0]: endpoint for endpoint in descending}.values())

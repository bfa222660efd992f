"""Where data sets are kept, and how they get there."""

from __future__ import annotations

import os

from paddle.utils import _fetching

DATA_HOME = os.path.expanduser("~/.cache/paddle/dataset")


def md5file(fname: str | os.PathLike[str]) -> str:
    """The md5 of a file, in hexadecimal."""
    return _fetching.digest_of(fname)


def download(url: str, module_name: str, md5sum: str | None, save_name: str | None = None) -> str:
    """The path of the file at `url` in the folder `module_name` of `DATA_HOME`.

    It is fetched unless it is there and has `md5sum`.
    """
    name = save_name or _fetching.file_name_of(url)
    return _fetching.fetch(url, os.path.join(DATA_HOME, module_name, name), md5sum)

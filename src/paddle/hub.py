"""Models that a repository offers in its `hubconf.py`. Using one runs that repository's code."""

from __future__ import annotations

import builtins
import importlib.util
import os
import re
import sys
import tempfile
import urllib.parse
import zipfile
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import filelock

import paddle
from paddle.utils import _archives, _fetching, download

__all__ = ["help", "list", "load", "load_state_dict_from_url"]

HUB_DIR = os.path.expanduser("~/.cache/paddle/hub")

#: Where each source serves a branch as an archive, and its default branch.
_SOURCES = {
    "github": ("https://github.com/{}/{}/archive/{}.zip", "main"),
    "gitee": ("https://gitee.com/{}/{}/repository/archive/{}.zip", "master"),
}


def _checkout(repository: str, source: str, again: bool) -> Path:
    """The folder that holds a remote repository. A fetch that fails leaves the old one."""
    template, default = _SOURCES[source]
    if not (match := re.fullmatch(r"([\w.-]+)/([\w.-]+)(?::([^\\\s]+))?", repository)):
        raise ValueError(
            f"A repository on {source} is named 'owner/name' or 'owner/name:branch', not "
            f"{repository!r}. For a folder, pass source='local'."
        )
    parts = match.groups(default)
    folder = Path(HUB_DIR, source, urllib.parse.quote("{}/{}:{}".format(*parts), safe=""))
    if folder.exists() and not again:
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder.with_name(f".{folder.name}.lock")):
        if folder.exists() and not again:
            return folder
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            url = template.format(*map(urllib.parse.quote, parts))
            archive = _fetching.fetch(url, os.path.join(scratch, "repository.zip"))
            unpacked = Path(download._decompress(archive))
            if folder.exists():
                folder.rename(Path(scratch, ".replaced"))
            unpacked.rename(folder)
    return folder


def _hubconf(repo_dir: str | os.PathLike[str], source: str, again: bool) -> ModuleType:
    if source != "local" and source not in _SOURCES:
        raise ValueError(f"source must be 'github', 'gitee' or 'local', but is {source!r}.")
    folder = (
        Path(repo_dir).expanduser()
        if source == "local"
        else _checkout(str(repo_dir), source, again)
    )
    if not (path := folder.absolute() / "hubconf.py").is_file():
        raise RuntimeError(f"{folder} has no hubconf.py, in which a repository lists its models.")
    spec = importlib.util.spec_from_file_location("hubconf", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules["hubconf"] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    try:
        spec.loader.exec_module(module)
    finally:
        sys.path.remove(str(path.parent))
    return module


def _is_installed(name: str) -> bool:
    try:
        importlib.import_module(name)
    except ImportError:
        return False
    return True


def _entries(module: ModuleType) -> builtins.list[str]:
    return [name for name in dir(module) if name[0] != "_" and callable(getattr(module, name))]


def _entry(module: ModuleType, name: str) -> Callable[..., Any]:
    if not isinstance(name, str):
        raise ValueError(f"model must be the name of a function, but is {name!r}.")
    if not callable(getattr(module, name, None)):
        raise RuntimeError(f"{module.__file__} has no model {name!r}, only {_entries(module)}.")
    return getattr(module, name)


def list(
    repo_dir: str | os.PathLike[str], source: str = "github", force_reload: bool = False
) -> builtins.list[str]:
    """The names of a repository's models.

    `repo_dir` is a folder for the source "local", and "owner/name[:branch]" for "github" and
    "gitee". A remote one is fetched once, or again with `force_reload`.
    """
    return _entries(_hubconf(repo_dir, source, force_reload))


def help(
    repo_dir: str | os.PathLike[str], model: str, source: str = "github", force_reload: bool = False
) -> str | None:
    """The docstring of one of the models that `list` names."""
    return _entry(_hubconf(repo_dir, source, force_reload), model).__doc__


def load(
    repo_dir: str | os.PathLike[str],
    model: str,
    source: str = "github",
    force_reload: bool = False,
    **kwargs: Any,
) -> Any:
    """One of the models that `list` names, made with `kwargs`."""
    module = _hubconf(repo_dir, source, force_reload)
    needed = getattr(module, "dependencies", None) or ()
    if missing := [name for name in needed if not _is_installed(name)]:
        raise RuntimeError(f"Missing dependencies of {repo_dir}: {', '.join(missing)}.")
    return _entry(module, model)(**kwargs)


def _check_hash(url: str, path: str) -> None:
    name = os.path.basename(urllib.parse.urlsplit(url).path)
    if not (match := re.search(r"-([0-9a-f]{8,})\.", name)):
        raise ValueError(f"check_hash needs a name like 'model-<sha256>.pdparams', not {name!r}.")
    if not (digest := _fetching.digest_of(path, "sha256")).startswith(match[1]):
        os.remove(path)
        raise RuntimeError(f"{url} gave a file whose SHA-256 is {digest}, not {match[1]}.")


def load_state_dict_from_url(
    url: str,
    model_dir: str | os.PathLike[str] | None = None,
    check_hash: bool = False,
    file_name: str | None = None,
    map_location: str | None = None,
) -> Any:
    """What `paddle.load` reads from the file at `url`, or from the only file of a zip there.

    It is kept in `model_dir`. `check_hash` compares its SHA-256 with the digits in a name like
    "model-1a2b3c4d.pdparams". `map_location` is a device, or "numpy" for arrays.
    """
    folder = os.path.join(HUB_DIR, "checkpoints") if model_dir is None else model_dir
    name = file_name or _fetching.file_name_of(urllib.parse.urlsplit(url).path)
    path = _fetching.fetch(url, os.path.join(folder, name))
    if check_hash:
        _check_hash(url, path)
    if zipfile.is_zipfile(path):
        with _archives.members_of(path) as members:
            if len(files := [member for member in members if member.open]) != 1:
                raise RuntimeError(f"{path} must hold one file of weights, but has {len(files)}.")
            _archives.unpack(files, folder)
        path = os.path.join(folder, files[0].name)
    if map_location in (None, "numpy", "np"):
        return paddle.load(path, return_numpy=map_location is not None)
    usual = paddle.get_device()
    paddle.set_device(map_location)
    try:
        return paddle.load(path)
    finally:
        paddle.set_device(usual)

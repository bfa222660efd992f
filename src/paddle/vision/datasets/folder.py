"""Data sets of the files in a folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from PIL import Image

from oarlock.base.dtypes import Array
from paddle._core.dtype import get_default_dtype
from paddle.io import Dataset
from paddle.vision import image

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")

#: What systems and tools leave among a user's files, besides names that begin with a dot.
_LITTER = ("__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini")
_Path = str | os.PathLike[str]


def has_valid_extension(filename: str, extensions: str | Sequence[str]) -> bool:
    """Whether the name ends in one of `extensions`, in either case."""
    endings = [extensions] if isinstance(extensions, str) else extensions
    return filename.lower().endswith(tuple(ending.lower() for ending in endings))


def pil_loader(path: _Path) -> Image.Image:
    """The image in a file, as RGB."""
    with image._naming(path), Image.open(path) as opened:
        return image._as_rgb(opened)


def cv2_loader(path: _Path) -> Array:
    """The image in a file, as a uint8 [H, W, 3] array in RGB order."""
    return image._upright_pixels(path)


def default_loader(path: _Path) -> Image.Image | Array:
    """The image in a file, as the image backend has it."""
    return cv2_loader(path) if image.get_image_backend() == "cv2" else pil_loader(path)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return [x for x in entries if not x.name.startswith(".") and x.name not in _LITTER]


def _walk(folder: str, above: frozenset[str] = frozenset()) -> Iterator[tuple[str, str]]:
    """The folder and the name of each file below. Links are followed, but not in a circle."""
    if (real := os.path.realpath(folder)) not in above:
        for entry in _entries(folder):
            if entry.is_dir():
                yield from _walk(entry.path, above | {real})
            else:
                yield folder, entry.name


class _Folder(Dataset[Any]):
    samples: list[Any]

    def __init__(
        self,
        root: _Path,
        loader: Callable[[str], Any] | None = None,
        extensions: Sequence[str] | None = None,
        transform: Callable[[Any], Any] | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
    ) -> None:
        self.root, self.transform, self.dtype = root, transform, get_default_dtype()
        self.loader = default_loader if loader is None else loader
        self.extensions = IMG_EXTENSIONS if extensions is None else extensions

        def files(folder: str) -> list[str]:
            paths = [os.path.join(*place) for place in sorted(_walk(folder))]
            if extensions is not None or is_valid_file is None:
                paths = [path for path in paths if has_valid_extension(path, self.extensions)]
            return paths if is_valid_file is None else list(filter(is_valid_file, paths))

        place = self._gather(os.path.expanduser(root), files)
        if not self.samples:
            wanted = "pass is_valid_file" if is_valid_file else f"end in {self.extensions}"
            raise RuntimeError(f"Found 0 files that {wanted} in {place}.")

    def _gather(self, root: str, files: Callable[[str], list[str]]) -> str:
        """Sets `samples`, and says where it looked."""
        raise NotImplementedError

    def _sample(self, path: str) -> Any:
        sample = self.loader(path)
        return sample if self.transform is None else self.transform(sample)

    def __len__(self) -> int:
        return len(self.samples)


class DatasetFolder(_Folder):
    """Pairs of a sample and its class, from `root/<class>/**/<file>`.

    Classes are numbered in sorted order. A file is taken if it has one of `extensions` and passes
    `is_valid_file`; with neither, if it is named as an image. Hidden files and folders are left
    out. `loader` reads a path, by default as an RGB image.
    """

    def _find_classes(self, dir: str) -> tuple[list[str], dict[str, int]]:
        classes = sorted(entry.name for entry in _entries(dir) if entry.is_dir())
        return classes, {name: at for at, name in enumerate(classes)}

    def _gather(self, root: str, files: Callable[[str], list[str]]) -> str:
        self.classes, self.class_to_idx = self._find_classes(root)
        self.samples = [
            (path, target)
            for name, target in sorted(self.class_to_idx.items())
            for path in files(os.path.join(root, name))
        ]
        self.targets = [target for _, target in self.samples]
        return f"the subfolders of {root}, of which each class needs one"

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path, target = self.samples[index]
        return self._sample(path), target


class ImageFolder(_Folder):
    """Each file below `root`, in a list of one, with no label. See `DatasetFolder`."""

    def _gather(self, root: str, files: Callable[[str], list[str]]) -> str:
        self.samples = files(root)
        return root

    def __getitem__(self, index: int) -> list[Any]:
        return [self._sample(self.samples[index])]

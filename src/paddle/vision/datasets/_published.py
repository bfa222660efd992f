"""What the published data sets share: their options, their files, and the form of a sample."""

from __future__ import annotations

import contextlib
import os
import pickle
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
from PIL import Image

from paddle._core.dtype import get_default_dtype
from paddle.dataset import common
from paddle.io import Dataset
from paddle.utils._archives import DAMAGE
from paddle.vision.image import get_image_backend

File = str | os.PathLike[str] | None
Transform = Callable[[Any], Any] | None


@contextlib.contextmanager
def reading(path: str, content: str) -> Iterator[None]:
    """Names the file in whatever its bytes make a reader raise."""
    try:
        yield
    except (*DAMAGE, pickle.UnpicklingError, ValueError, LookupError, TypeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged, or does not hold {content}: {cause}") from None


class Published(Dataset[Any]):
    def __init__(
        self, mode: str, modes: Collection[str], transform: Transform, backend: str | None
    ) -> None:
        if mode.lower() not in modes:
            raise AssertionError(f"mode must be one of {list(modes)}, but is {mode!r}.")
        self.backend = get_image_backend() if backend is None else backend
        if self.backend not in ("pil", "cv2"):
            raise ValueError(f"backend must be 'pil' or 'cv2', but is {self.backend!r}.")
        self.mode, self.transform, self.dtype = mode.lower(), transform, get_default_dtype()

    def _file(
        self, argument: str, given: File, download: bool, folder: str, url: str, md5: str
    ) -> str:
        if given is not None:
            return os.path.expanduser(given)
        if not download:
            raise AssertionError(f"{type(self).__name__}: with download=False, pass {argument}.")
        return common.download(url, folder, md5)

    def _sample(self, image: Any) -> Any:
        """An array or a PIL image as the backend has it, and transformed."""
        if self.backend == "cv2":
            image = np.array(image)
        elif isinstance(image, np.ndarray):
            image = Image.fromarray(image.astype(np.uint8))
        if self.transform is not None:
            image = self.transform(image)
        return image.astype(self.dtype) if self.backend == "cv2" else image

"""Reads an image file as a PIL image or as an array."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from oarlock.base.dtypes import Array
from paddle import tensor as T

__all__ = ["get_image_backend", "image_load", "set_image_backend"]

_BACKENDS = ("pil", "cv2", "tensor")
_backend = "pil"


def _checked(backend: str) -> str:
    if backend not in _BACKENDS:
        raise ValueError(f"The image backend must be one of {list(_BACKENDS)}, not {backend!r}.")
    return backend


def set_image_backend(backend: str) -> None:
    """Chooses what images are read as: "pil" images, "cv2" arrays, or a "tensor"."""
    global _backend
    _backend = _checked(backend)


def get_image_backend() -> str:
    """What `set_image_backend` chose, which is "pil" at first."""
    return _backend


@contextlib.contextmanager
def _naming(path: object) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        if getattr(error, "filename", None):
            raise
        raise OSError(f"Cannot read the image {path}: {error}") from None


def _decoded(source: Any, name: object) -> Image.Image:
    with _naming(name):
        image = Image.open(source)
        try:
            image.load()
        except BaseException:
            image.close()
            raise
    return image


def _as_rgb(image: Image.Image) -> Image.Image:
    """Eight bits for each of three colours. Transparency is dropped."""
    if image.mode.startswith("I;16") or (image.mode == "I" and np.asarray(image).max() > 255):
        # Pillow would clip at 255, which turns a 16-bit picture white.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    elif "transparency" in image.info:
        image = image.convert("RGBA")
    return image.convert("RGB")


def _upright_pixels(path: str | os.PathLike[str]) -> Array:
    """RGB, and turned as the file's EXIF tag asks, which OpenCV does and Pillow does not."""
    with _naming(path), Image.open(path) as image:
        return np.array(_as_rgb(ImageOps.exif_transpose(image)))


def image_load(path: str | os.PathLike[str], backend: str | None = None) -> Any:
    """The image in a file.

    "pil" gives it in the file's own mode, "cv2" gives a uint8 [H, W, 3] array in BGR order, and
    "tensor" gives a uint8 [3, H, W] tensor in RGB order.
    """
    backend = _checked(_backend if backend is None else backend)
    if backend == "pil":
        return _decoded(path, path)
    pixels = _upright_pixels(path)
    return pixels[..., ::-1].copy() if backend == "cv2" else T.to_tensor(pixels.transpose(2, 0, 1))

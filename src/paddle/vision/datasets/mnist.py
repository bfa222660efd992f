"""MNIST and Fashion-MNIST, from IDX files."""

from __future__ import annotations

import gzip
import math
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.base.dtypes import Array
from paddle.vision.datasets._published import File, Published, Transform, reading


def _read_idx(path: str, rank: int, content: str) -> Array:
    data = Path(path).read_bytes()
    with reading(path, content):
        # Browsers and archive tools often unpack these files.
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        if not data.startswith(bytes([0, 0, 8, rank])):
            raise ValueError(f"it does not begin as an IDX file of bytes with {rank} axes does")
        shape = np.frombuffer(data, ">u4", rank, 4).tolist()
        values = np.frombuffer(data, np.uint8, offset=4 + 4 * rank)
        if len(values) != math.prod(shape):
            raise ValueError(f"it has {len(values)} bytes for the shape {shape}")
    return values.reshape(shape)


class MNIST(Published):
    """Handwritten digits: a grey image of 28 by 28, and an int64 label of shape [1].

    `mode` is "train" or "test". A file whose path is not given is downloaded.
    """

    NAME = "mnist"
    URL_PREFIX = "https://dataset.bj.bcebos.com/mnist/"
    TEST_IMAGE_URL = URL_PREFIX + "t10k-images-idx3-ubyte.gz"
    TEST_IMAGE_MD5 = "9fb629c4189551a2d022fa330f9573f3"
    TEST_LABEL_URL = URL_PREFIX + "t10k-labels-idx1-ubyte.gz"
    TEST_LABEL_MD5 = "ec29112dd5afa0611ce80d1b7f02629c"
    TRAIN_IMAGE_URL = URL_PREFIX + "train-images-idx3-ubyte.gz"
    TRAIN_IMAGE_MD5 = "f68b3c2dcbeaaa9fbdd348bbdeb94873"
    TRAIN_LABEL_URL = URL_PREFIX + "train-labels-idx1-ubyte.gz"
    TRAIN_LABEL_MD5 = "d53e105ee54ea40749a09fcbcd1e9432"

    def __init__(
        self,
        image_path: File = None,
        label_path: File = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, ("train", "test"), transform, backend)

        def located(part: str, given: File) -> str:
            url, md5 = (getattr(self, f"{mode}_{part}_{end}".upper()) for end in ("url", "md5"))
            return self._file(f"{part}_path", given, download, self.NAME, url, md5)

        self.image_path = located("image", image_path)
        self.label_path = located("label", label_path)
        images = _read_idx(self.image_path, 3, "images")
        labels = _read_idx(self.label_path, 1, "labels")
        if len(images) != len(labels):
            raise ValueError(
                f"{self.image_path} has {len(images)} images, but {self.label_path} has "
                f"{len(labels)} labels."
            )
        self._shape = images.shape[1:]
        # Lists of flat images and of labels, which programs cut down and add to.
        self.images = list(images.reshape(-1, math.prod(self._shape)).astype(np.float32))
        self.labels = list(labels.astype(np.int64)[:, None])

    def __getitem__(self, idx: int) -> tuple[Any, Array]:
        image = np.reshape(self.images[idx], self._shape)
        return self._sample(image), np.array(self.labels[idx], np.int64)

    def __len__(self) -> int:
        return len(self.labels)


class FashionMNIST(MNIST):
    """Pictures of clothes, in the form of `MNIST`."""

    NAME = "fashion-mnist"
    URL_PREFIX = "https://dataset.bj.bcebos.com/fashion_mnist/"
    TEST_IMAGE_URL = URL_PREFIX + "t10k-images-idx3-ubyte.gz"
    TEST_IMAGE_MD5 = "bef4ecab320f06d8554ea6380940ec79"
    TEST_LABEL_URL = URL_PREFIX + "t10k-labels-idx1-ubyte.gz"
    TEST_LABEL_MD5 = "bb300cfdad3c16e7a12a480ee83cd310"
    TRAIN_IMAGE_URL = URL_PREFIX + "train-images-idx3-ubyte.gz"
    TRAIN_IMAGE_MD5 = "8d4fb7e6c68d591d4c3dfef9ec88bf0d"
    TRAIN_LABEL_URL = URL_PREFIX + "train-labels-idx1-ubyte.gz"
    TRAIN_LABEL_MD5 = "25c81989df183df01b3e8a0aad5dffbe"

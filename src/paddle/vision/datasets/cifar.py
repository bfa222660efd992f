"""CIFAR-10 and CIFAR-100, from their archives of pickles."""

from __future__ import annotations

import io
import re
import tarfile
from typing import Any

import numpy as np

from oarlock.base.dtypes import Array
from paddle._formats import pickles
from paddle.vision.datasets._published import File, Published, Transform, reading

URL_PREFIX = "https://dataset.bj.bcebos.com/cifar/"
CIFAR10_URL = URL_PREFIX + "cifar-10-python.tar.gz"
CIFAR10_MD5 = "c58f30108f718f92721af3b95e74349a"
CIFAR100_URL = URL_PREFIX + "cifar-100-python.tar.gz"
CIFAR100_MD5 = "eb9058c3a382ffc7106e4002c42a8d85"


def _array(value: Any) -> Array:
    return value.build(int) if isinstance(value, pickles.DescribedArray) else np.array(value)


def _samples(content: bytes) -> list[tuple[Array, int]]:
    try:
        stored = dict(pickles.read_safely(io.BytesIO(content)))
    except pickles.RefusedError:
        raise ValueError("a batch holds objects whose making could run code") from None
    batch = {key.decode() if isinstance(key, bytes) else key: x for key, x in stored.items()}
    images = _array(batch["data"])
    labels = _array(batch["fine_labels" if "fine_labels" in batch else "labels"])
    if images.shape != (len(labels), 3072):
        raise ValueError(f"a batch has {len(labels)} labels and data of shape {list(images.shape)}")
    return list(zip(images, map(int, labels), strict=True))


class Cifar10(Published):
    """Photographs in 10 classes: an RGB image of 32 by 32, and an int64 label with no axes.

    `mode` is "train" or "test". The archive is downloaded unless `data_file` is its path.
    """

    def __init__(
        self,
        data_file: File = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, ("train", "test"), transform, backend)
        url, md5, pattern = self._source()
        self.data_file = self._file("data_file", data_file, download, "cifar", url, md5)
        batches = {}
        with reading(self.data_file, type(self).__name__), tarfile.open(self.data_file) as archive:
            for member in archive:
                is_batch = member.isfile() and re.fullmatch(pattern, member.name.split("/")[-1])
                if is_batch and (file := archive.extractfile(member)):
                    batches[member.name] = _samples(file.read())
            if not batches:
                raise ValueError(f"no file in it is named like {pattern}")
        self.data = [sample for name in sorted(batches) for sample in batches[name]]

    def _source(self) -> tuple[str, str, str]:
        """The archive's address and md5, and what its batches of this mode are named."""
        return (
            CIFAR10_URL,
            CIFAR10_MD5,
            "data_batch_[0-9]+" if self.mode == "train" else "test_batch",
        )

    def __getitem__(self, idx: int) -> tuple[Any, Array]:
        image, label = self.data[idx]
        return self._sample(image.reshape(3, 32, 32).transpose(1, 2, 0)), np.array(label, np.int64)

    def __len__(self) -> int:
        return len(self.data)


class Cifar100(Cifar10):
    """Photographs in 100 classes, in the form of `Cifar10`."""

    def _source(self) -> tuple[str, str, str]:
        return CIFAR100_URL, CIFAR100_MD5, self.mode

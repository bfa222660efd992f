"""Oxford's 102 flowers, from an archive of photographs and two MATLAB files."""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.base.dtypes import Array
from paddle.utils import _archives
from paddle.vision.datasets._published import File, Published, Transform, reading
from paddle.vision.datasets.folder import pil_loader

DATA_URL = "http://paddlemodels.bj.bcebos.com/flowers/102flowers.tgz"
LABEL_URL = "http://paddlemodels.bj.bcebos.com/flowers/imagelabels.mat"
SETID_URL = "http://paddlemodels.bj.bcebos.com/flowers/setid.mat"
DATA_MD5 = "52808999861908f626f3c1f4e79d11fa"
LABEL_MD5 = "e0620be6f572b9609742df49c70aed4d"
SETID_MD5 = "a5357ecc9cb78c4bef273ce3793fc85c"

#: Paddle trains on the larger part, which its authors meant for testing.
MODE_FLAG_MAP = {"train": "tstid", "test": "trnid", "valid": "valid"}


def _variable(path: str, name: str) -> Array:
    import scipy.io  # type: ignore[import-untyped]  # noqa: PLC0415

    content = io.BytesIO(Path(path).read_bytes())
    with reading(path, f"the MATLAB variable {name}"):
        try:
            return scipy.io.loadmat(content)[name].ravel()
        except (OSError, scipy.io.matlab.MatReadError) as error:
            raise ValueError(error) from None


class Flowers(Published):
    """Photographs of flowers: an RGB image, and an int64 label from 1 to 102 of shape [1].

    `mode` is "train", "valid" or "test". A file whose path is not given is downloaded. The archive
    is unpacked beside itself.
    """

    def __init__(
        self,
        data_file: File = None,
        label_file: File = None,
        setid_file: File = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, MODE_FLAG_MAP, transform, backend)
        archive = self._file("data_file", data_file, download, "flowers", DATA_URL, DATA_MD5)
        labels = self._file("label_file", label_file, download, "flowers", LABEL_URL, LABEL_MD5)
        parts = self._file("setid_file", setid_file, download, "flowers", SETID_URL, SETID_MD5)
        self.labels = _variable(labels, "labels")
        self.indexes = _variable(parts, MODE_FLAG_MAP[self.mode])
        self.data_path = _archives.folder_for(archive)
        changed, photographs = os.path.getmtime(archive), map(self._photograph, self.indexes)
        if not all(path.exists() and path.stat().st_mtime >= changed for path in photographs):
            with _archives.members_of(archive) as members:
                _archives.unpack(members, self.data_path)

    def _photograph(self, number: int) -> Path:
        return Path(self.data_path, "jpg", f"image_{number:05}.jpg")

    def __getitem__(self, idx: int) -> tuple[Any, Array]:
        number = int(self.indexes[idx])
        label = np.array([self.labels[number - 1]], np.int64)
        return self._sample(pil_loader(self._photograph(number))), label

    def __len__(self) -> int:
        return len(self.indexes)

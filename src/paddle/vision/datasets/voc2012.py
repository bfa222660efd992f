"""The segmentation task of PASCAL VOC 2012, read in place from its archive."""

from __future__ import annotations

import io
import posixpath
import tarfile
from typing import Any

import numpy as np
from PIL import Image

from paddle.vision.datasets._published import File, Published, Transform, reading
from paddle.vision.image import _decoded

VOC_URL = "https://dataset.bj.bcebos.com/voc/VOCtrainval_11-May-2012.tar"
VOC_MD5 = "6cd6e144f989b92b3379bac3b3de84fd"
SET_FILE = "VOCdevkit/VOC2012/ImageSets/Segmentation/{}.txt"
DATA_FILE = "VOCdevkit/VOC2012/JPEGImages/{}.jpg"
LABEL_FILE = "VOCdevkit/VOC2012/SegmentationClass/{}.png"

#: The list that each of Paddle's modes reads.
MODE_FLAG_MAP = {"train": "trainval", "test": "train", "valid": "val"}


class VOC2012(Published):
    """A photograph, and an image of the class of each pixel, which is not transformed.

    `mode` is "train", "valid" or "test". The archive is downloaded unless `data_file` is its path.
    """

    def __init__(
        self,
        data_file: File = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, MODE_FLAG_MAP, transform, backend)
        self.data_file = self._file("data_file", data_file, download, "voc2012", VOC_URL, VOC_MD5)
        with reading(self.data_file, "VOC2012"), tarfile.open(self.data_file) as archive:
            self._members = {posixpath.normpath(x.name): x for x in archive if x.isfile()}
        names = self._read(SET_FILE.format(MODE_FLAG_MAP[self.mode])).decode("utf-8-sig").split()
        self.data = [DATA_FILE.format(name) for name in names]
        self.labels = [LABEL_FILE.format(name) for name in names]

    def _read(self, name: str) -> bytes:
        # An archive that stayed open would share its position among a loader's workers.
        with reading(self.data_file, "VOC2012"), tarfile.open(self.data_file) as archive:
            file = archive.extractfile(self._members[name])
            assert file is not None
            return file.read()

    def _image(self, name: str) -> Image.Image:
        return _decoded(io.BytesIO(self._read(name)), f"{name} in {self.data_file}")

    def __getitem__(self, idx: int) -> tuple[Any, Any]:
        image, label = self._sample(self._image(self.data[idx])), self._image(self.labels[idx])
        return image, np.array(label).astype(self.dtype) if self.backend == "cv2" else label

    def __len__(self) -> int:
        return len(self.data)

"""The published data sets, from small files in their formats."""

import gzip
import io
import pickle
import struct

import numpy as np
import pytest
import scipy.io
from PIL import Image

import paddle
from paddle.dataset import common
from paddle.vision import datasets, transforms as T
from served_files import serving, tarred

PIXELS = np.random.RandomState(0).randint(0, 256, (4, 3, 32, 32)).astype(np.uint8)
DIGITS = PIXELS[:, 0, :28, :28]
IMAGES = struct.pack(">4i", 2051, 4, 28, 28) + DIGITS.tobytes()
LABELS = struct.pack(">2i", 2049, 4) + bytes([7, 0, 9, 3])


def saved(folder, **files):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [str(folder / name) for name in files]


def encoded(image, form):
    image.save(file := io.BytesIO(), form)
    return file.getvalue()


def photograph(at):
    return encoded(Image.fromarray(PIXELS[at].transpose(1, 2, 0)), "JPEG")


def decoded(at):
    return np.array(Image.open(io.BytesIO(photograph(at))))


def batch(places, key="labels"):
    content = {"data": PIXELS[places].reshape(-1, 3072), key: places}
    return pickle.dumps({name.encode(): x for name, x in content.items()}, 2)


def cifar10():
    batches = {"data_batch_2": [2], "test_batch": [3], "data_batch_1": [0, 1]}
    files = {f"cifar/{name}": batch(places) for name, places in batches.items()}
    return tarred(files | {"cifar/._data_batch_1": b"litter", "cifar/readme.html": b""})


def cifar100():
    return tarred({"c/train": batch([1, 2], "fine_labels"), "c/test": batch([3], "fine_labels")})


def flowers(folder):
    archive = tarred({f"jpg/image_{at + 1:05}.jpg": photograph(at) for at in range(4)})
    scipy.io.savemat(folder / "labels.mat", {"labels": np.uint8([[5, 102, 1, 7]])})
    parts = {"tstid": [[4, 2]], "trnid": [[1]], "valid": [[3]]}
    scipy.io.savemat(folder / "parts.mat", {name: np.uint16(x) for name, x in parts.items()})
    (path,) = saved(folder, **{"flowers.tgz": archive})
    return path, str(folder / "labels.mat"), str(folder / "parts.mat")


def voc():
    root, files = "VOCdevkit/VOC2012", {}
    for at in range(4):
        files[f"{root}/JPEGImages/n{at}.jpg"] = photograph(at)
        mask = Image.new("P", (32, 32), at)
        mask.putpalette(list(range(256)) * 3)
        files[f"{root}/SegmentationClass/n{at}.png"] = encoded(mask, "PNG")
    for name, text in {"trainval": b"n0\nn1\nn2\nn3\n", "train": b"n1\n", "val": b"n3\r\n"}.items():
        files[f"{root}/ImageSets/Segmentation/{name}.txt"] = text
    return tarred(files, "w")


@pytest.mark.parametrize("pack", [gzip.compress, bytes])
def test_mnist(tmp_path, pack):
    paths = saved(tmp_path, images=pack(IMAGES), labels=pack(LABELS))
    image, label = datasets.MNIST(*paths, download=False)[2]
    assert image.mode == "L"
    np.testing.assert_array_equal(image, DIGITS[2])
    np.testing.assert_array_equal(label, np.int64([9]), strict=True)
    arrays = datasets.FashionMNIST(*paths, transform=T.Transpose(), download=False, backend="cv2")
    assert len(arrays) == 4
    np.testing.assert_array_equal(arrays[-1][0], DIGITS[3:].astype(np.float32), strict=True)


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (gzip.compress(IMAGES)[:99], LABELS, "images is damaged"),
        (IMAGES[:-1], LABELS, r"3135 bytes for the shape \[4, 28, 28\]"),
        (LABELS, IMAGES, "does not hold images"),
        (IMAGES, struct.pack(">2i", 2049, 1) + b"0", "has 4 images, but .* has 1 labels"),
    ],
    ids=["cut gzip", "cut", "exchanged", "unequal"],
)
def test_damaged_digits_are_named(tmp_path, images, labels, message):
    with pytest.raises(ValueError, match=message):
        datasets.MNIST(*saved(tmp_path, images=images, labels=labels), download=False)


def test_files_are_downloaded_once(tmp_path, monkeypatch):
    monkeypatch.setattr(common, "DATA_HOME", str(tmp_path))
    with serving() as server:
        for owner, prefix, content in (
            (datasets.MNIST, "TEST_IMAGE", gzip.compress(IMAGES)),
            (datasets.MNIST, "TEST_LABEL", gzip.compress(LABELS)),
            (datasets.cifar, "CIFAR10", cifar10()),
        ):
            url, md5 = server.offer(prefix, content)
            monkeypatch.setattr(owner, f"{prefix}_URL", url)
            monkeypatch.setattr(owner, f"{prefix}_MD5", md5)
        for _ in range(2):
            assert (len(datasets.MNIST(mode="test")), len(datasets.Cifar10())) == (4, 3)
    assert len(server.requests) == 3
    assert (tmp_path / "mnist" / "TEST_IMAGE").exists()


def test_cifar(tmp_path):
    ten, hundred = saved(tmp_path, ten=cifar10(), hundred=cifar100())
    for kind, path, mode, places in (
        (datasets.Cifar10, ten, "train", [0, 1, 2]),
        (datasets.Cifar10, ten, "TEST", [3]),
        (datasets.Cifar100, hundred, "train", [1, 2]),
    ):
        images, labels = zip(*kind(path, mode, download=False), strict=True)
        np.testing.assert_array_equal(np.stack(labels), np.int64(places), strict=True)
        np.testing.assert_array_equal(np.stack(images), PIXELS[places].transpose(0, 2, 3, 1))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (tarred({"data_batch_1": pickle.dumps({"data": print})}), "could run code"),
        (tarred({"data_batch_1": batch([0])[:99]}), "is damaged"),
        (tarred({"data_batch_1": batch([0], "names")}), "lacks 'labels'"),
        (cifar10()[:5000], "is damaged"),
        (cifar100(), "no file in it is named like"),
        (b"<html>", "is damaged"),
    ],
    ids=["code", "cut batch", "no labels", "cut archive", "other set", "page"],
)
def test_a_wrong_cifar_archive_is_named(tmp_path, content, message):
    with pytest.raises(ValueError, match=f"wrong .*{message}"):
        datasets.Cifar10(*saved(tmp_path, wrong=content), download=False)


def test_flowers(tmp_path):
    paths = flowers(tmp_path)
    train = datasets.Flowers(*paths, download=False)
    assert [label.tolist() for _, label in train] == [[7], [102]]
    np.testing.assert_array_equal(train[0][0], decoded(3))
    (tmp_path / "flowers" / "jpg" / "image_00003.jpg").unlink()
    image, _ = datasets.Flowers(*paths, "valid", download=False, backend="cv2")[0]
    np.testing.assert_array_equal(image, decoded(2).astype(np.float32), strict=True)
    with pytest.raises(ValueError, match=r"parts\.mat .* lacks 'labels'"):
        datasets.Flowers(paths[0], paths[2], paths[1], download=False)


def test_voc_in_workers(tmp_path):
    (path,) = saved(tmp_path, voc=voc())
    ((image, mask),) = datasets.VOC2012(path, "valid", download=False)
    assert (image.mode, mask.mode, mask.getpixel((0, 0))) == ("RGB", "P", 3)
    dataset = pickle.loads(pickle.dumps(datasets.VOC2012(path, download=False, backend="cv2")))
    batches = list(paddle.io.DataLoader(dataset, num_workers=2))
    assert [masks.max().item() for _, masks in batches] == [0, 1, 2, 3]
    np.testing.assert_array_equal(batches[2][0][0], decoded(2))


def test_wrong_options_are_named():
    with pytest.raises(AssertionError, match="pass image_path"):
        datasets.MNIST(download=False)
    with pytest.raises(AssertionError, match="mode must be"):
        datasets.Cifar10(mode="valid", download=False)
    with pytest.raises(ValueError, match="backend must be"):
        datasets.VOC2012(download=False, backend="tensor")

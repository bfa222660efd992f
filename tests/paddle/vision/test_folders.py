"""Folders of images as users have them."""

import os

import numpy as np
import pytest
from PIL import Image

import paddle
from paddle.vision import image, image_load, transforms as T
from paddle.vision.datasets import DatasetFolder, ImageFolder

ORANGE = Image.new("RGB", (6, 4), (250, 120, 10))


@pytest.fixture(autouse=True)
def _backend_is_restored(monkeypatch):
    monkeypatch.setattr(image, "_backend", "pil")


def write(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        ORANGE.save(root / name, "PNG")


def test_litter_is_neither_a_sample_nor_a_class(tmp_path):
    wanted = ["cat/B.JPG", "cat/a.png", "cat/old/c.Jpeg", "猫 é/图.webp"]
    write(tmp_path, *wanted, "cat/._a.png", "cat/.DS_Store", "cat/Thumbs.db", "cat/notes.txt")
    write(tmp_path, ".ipynb_checkpoints/a.png", "cat/.ipynb_checkpoints/a.png", "__MACOSX/a.png")
    (tmp_path / "cat" / "old" / "again").symlink_to(tmp_path / "cat")
    paths = [str(tmp_path / name) for name in wanted]
    dataset = DatasetFolder(tmp_path)
    assert dataset.class_to_idx == {"cat": 0, "猫 é": 1}
    assert dataset.samples == list(zip(paths, [0, 0, 0, 1], strict=True))
    assert dataset[3][1] == dataset.targets[3] == 1
    assert ImageFolder(str(tmp_path)).samples == paths


def test_the_caller_chooses_the_files(tmp_path):
    write(tmp_path, "a.npy", "b.NPY", "b.png")

    def taken(**options):
        return [name for (name,) in ImageFolder(tmp_path, os.path.basename, **options)]

    def is_b(path):
        return os.path.basename(path)[0] == "b"

    assert taken(extensions=[".NPY"]) == ["a.npy", "b.NPY"]
    assert taken(is_valid_file=is_b) == ["b.NPY", "b.png"]
    assert taken(extensions=(".npy",), is_valid_file=is_b) == ["b.NPY"]
    with pytest.raises(RuntimeError, match=r"Found 0 files.*each class needs one"):
        DatasetFolder(tmp_path)
    with pytest.raises(FileNotFoundError, match="absent"):
        ImageFolder(tmp_path / "absent")


DEEP = Image.fromarray(np.full((4, 6), 100 * 257, np.uint16))
INDEXED = ORANGE.quantize(2)
FORMS = {
    "grey.png": (Image.new("L", (6, 4), 100), {}, [100] * 3),
    "bits.bmp": (Image.new("1", (6, 4), 1), {}, [255] * 3),
    "deep.png": (DEEP, {}, [100] * 3),
    "deep.tif": (DEEP, {}, [100] * 3),
    "deep.pgm": (DEEP.convert("I"), {}, [100] * 3),
    "palette.png": (INDEXED, {}, [250, 120, 10]),
    "clear palette.png": (INDEXED, {"transparency": b"\x80"}, [250, 120, 10]),
    "clear.png": (Image.new("RGBA", (6, 4), (250, 120, 10, 77)), {}, [250, 120, 10]),
    "print.jpg": (ORANGE.convert("CMYK"), {"quality": 100}, [250, 120, 10]),
}


@pytest.mark.parametrize("backend", ["pil", "cv2"])
@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_picture_is_rgb(tmp_path, name, backend):
    picture, options, colour = FORMS[name]
    picture.save(tmp_path / name, **options)
    paddle.vision.set_image_backend(backend)
    (sample,) = ImageFolder(tmp_path)[0]
    assert isinstance(sample, Image.Image if backend == "pil" else np.ndarray)
    np.testing.assert_allclose(np.array(sample, int), np.full((4, 6, 3), colour), atol=1)


@pytest.mark.parametrize("backend", ["pil", "cv2"])
@pytest.mark.parametrize("length", [0, 20, 200])
def test_a_broken_image_is_named(tmp_path, backend, length):
    Image.effect_noise((32, 32), 50).save(path := tmp_path / "half.png")
    path.write_bytes(path.read_bytes()[:length])
    paddle.vision.set_image_backend(backend)
    for read in (lambda: ImageFolder(tmp_path)[0], lambda: image_load(path)):
        with pytest.raises(OSError, match=r"Cannot read the image .*half\.png"):
            read()


def test_each_backend_has_its_form(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    ORANGE.save(path := tmp_path / "turned.png", exif=exif)
    assert image_load(path).size == (6, 4)
    np.testing.assert_array_equal(image_load(path, "cv2"), np.full((6, 4, 3), [10, 120, 250]))
    assert image_load(path, "tensor")[:, 5, 3].tolist() == [250, 120, 10]
    with pytest.raises(FileNotFoundError):
        image_load(tmp_path / "absent.png")
    with pytest.raises(ValueError, match="'opencv'"):
        paddle.vision.set_image_backend("opencv")


def test_workers_load_a_folder(tmp_path):
    write(tmp_path, "a/1.png", "a/2.png", "b/1.png", "c/1.png")
    dataset = DatasetFolder(tmp_path, transform=T.Compose([T.Resize(2), T.ToTensor()]))
    batches = list(paddle.io.DataLoader(dataset, batch_size=2, num_workers=2))
    assert [labels.tolist() for _, labels in batches] == [[0, 0], [1, 2]]
    np.testing.assert_allclose(batches[1][0][1, :, 1, 2] * 255, [250, 120, 10], rtol=1e-6)

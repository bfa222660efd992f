"""Transforms, against what real Paddle gives from the same seeds, and against Pillow."""

import numpy as np
import pytest
from PIL import Image

import paddle
import vision_cases
from paddle.vision import transforms as T
from paddle.vision.transforms import functional as F
from vision_cases import image_of

KINDS = ["picture", "array", "tensor"]


def levels(image):
    """[H, W, C] from 0 to 255."""
    if isinstance(image, paddle.Tensor):
        return np.rint(image.numpy().transpose(1, 2, 0) * 255)
    return np.array(image, float)


@pytest.fixture(scope="module")
def record():
    with np.load(vision_cases.RECORD) as file:
        yield file


@pytest.mark.parametrize("case", vision_cases.TRANSFORMS)
def test_the_result_is_paddles(record, case):
    result, expected = vision_cases.transformed(case), record[case]
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    rounds = case.endswith("array") and any(x in case for x in ("area", "lanczos", "bicubic"))
    np.testing.assert_allclose(result.astype(float), expected, 0, 1 if rounds else 2e-5)


@pytest.mark.parametrize("kind", ["array", "tensor"])
@pytest.mark.parametrize("center", [None, (5, 4)])
def test_every_kind_has_the_affine_geometry_of_pictures(kind, center):
    def warped(image):
        return levels(F.affine(image, 25, (2, -1), 1.2, (10, -7), center=center))

    np.testing.assert_array_equal(warped(image_of(kind)), warped(image_of("picture")))


@pytest.mark.parametrize("kind", KINDS)
def test_one_number_fills_every_channel(kind):
    image, white = image_of(kind), 1 if kind == "tensor" else 255
    corners = [[0, 0], [13, 0], [13, 10], [0, 10]]
    for result in (
        F.pad(image, 1, white),
        F.rotate(image, 45, fill=white),
        F.affine(image, 0, (3, 3), 1, 0, fill=white),
        F.perspective(image, corners, [[4, 4], *corners[1:]], fill=white),
    ):
        assert levels(result)[0, 0].tolist() == [255] * 3


@pytest.mark.parametrize("kind", KINDS)
def test_a_quarter_turn_and_a_large_crop_lose_nothing(kind):
    image = image_of(kind)
    turned = levels(F.rotate(image, 90, expand=True))
    np.testing.assert_array_equal(turned, np.rot90(levels(image)))
    expected = np.array(Image.fromarray(image_of("array")).crop((-2, -2, 15, 12)))
    np.testing.assert_array_equal(levels(F.center_crop(image, (14, 17))), expected)


def test_the_saturation_of_an_array_is_what_was_asked():
    array = image_of("array")
    grey = np.array(Image.fromarray(array[..., ::-1]).convert("L"), float)[..., None]
    for factor in (0, 0.4, 1.7):
        expected = (grey + (array - grey) * factor).clip(0, 255)
        np.testing.assert_allclose(F.adjust_saturation(array, factor), expected, 0, 1.5)
    np.testing.assert_array_equal(F.adjust_saturation(array, 1), array)


MOVES = [
    *(T.Resize((11, 14)), T.RandomHorizontalFlip(1), T.RandomVerticalFlip(1)),
    *(T.RandomRotation(30), T.RandomAffine(30), T.RandomPerspective(1)),
    *(T.RandomCrop((11, 14), 2), T.RandomCrop((11, 14), 2, padding_mode="reflect")),
    *(T.RandomResizedCrop((11, 14)), T.RandomErasing(1)),
]


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "CMYK", "I", "F"])
def test_a_picture_keeps_its_mode_and_its_palette(mode):
    image = image_of("picture").convert(mode)
    for move in MOVES:
        result = move(image)
        assert (result.mode, result.size) == (mode, image.size)
        assert result.getpalette() == image.getpalette()


@pytest.mark.parametrize("shape", [(11, 14), (11, 14, 1), (11, 14, 4)])
@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32"])
def test_an_array_keeps_its_shape_and_its_type(shape, dtype):
    array = np.resize(image_of("array"), shape).astype(dtype)
    for change in [*MOVES, T.HueTransform(0.3), T.SaturationTransform(0.3)]:
        result = change(array)
        assert (result.shape, result.dtype) == (shape, dtype)


def test_a_batch_is_transformed_as_its_images_are():
    images = [image_of("tensor"), 1 - image_of("tensor")]
    for change in (
        *(T.Resize(5), T.CenterCrop(4), T.Pad(1, 0.5), T.Grayscale(), T.Normalize(0.5, 2)),
        *(T.RandomRotation((9, 9)), T.ContrastTransform((2, 2)), T.HueTransform((0.2, 0.2))),
    ):
        expected = np.stack([change(image).numpy() for image in images])
        np.testing.assert_allclose(change(paddle.stack(images)), expected, atol=1e-6)


def test_a_tensor_of_bytes_is_transformed_as_floats_are():
    floats, raw = image_of("tensor"), paddle.to_tensor(image_of("array").transpose(2, 0, 1))
    for change in (T.Resize(5), T.BrightnessTransform((2, 2)), T.RandomRotation((9, 9))):
        assert change(raw).dtype == paddle.uint8
        np.testing.assert_allclose(F.to_tensor(change(raw)), change(floats), atol=0.51 / 255)


def test_gradients_reach_a_tensor():
    image = image_of("tensor")
    image.stop_gradient = False
    chain = T.Compose([T.Pad(1), T.RandomHorizontalFlip(1), T.Normalize(0, 4)])
    chain(image).sum().backward()
    np.testing.assert_array_equal(image.grad, np.full(image.shape, 0.25))


def test_sixteen_bits_keep_their_values():
    pixels = np.array([[0, 40000]], np.uint16)
    assert F.to_tensor(Image.fromarray(pixels)).tolist() == [[[0, 40000]]]


@pytest.mark.parametrize("kind", ["array", "tensor"])
def test_erasing_copies_unless_asked(kind):
    image = image_of(kind)
    assert not levels(F.erase(image, 1, 2, 3, 4, 0))[1:4, 2:6].any()
    np.testing.assert_array_equal(levels(image), image_of("array"))
    F.erase(image, 1, 2, 3, 4, 0, inplace=True)
    assert not levels(image)[1:4, 2:6].any()


def test_keys_name_the_parts_of_a_sample():
    class Shift(T.BaseTransform):
        def _get_params(self, inputs):
            return len(inputs)

        def _apply_image(self, image):
            return image + self.params

        def _apply_points(self, points):
            return points - self.params

    assert Shift()(10) == 11
    assert Shift(("image", "points"))((10, 20, "label")) == (13, 17, "label")
    with pytest.raises(NotImplementedError, match="does not transform boxes"):
        Shift(["boxes"])(1)
    with pytest.raises(NotImplementedError, match="_apply_sound"):
        Shift(["sound"])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: F.hflip([1]), TypeError, "must be a PIL image"),
        (lambda x: F.hflip(x[None]), TypeError, r"shape \[1, 11, 14, 3\]"),
        (lambda x: F.hflip(paddle.ones([2, 2])), RuntimeError, r"is \[2, 2\]"),
        (lambda x: F.resize(x, 0), ValueError, "11 by 14 image to 0"),
        (lambda x: F.resize(x, (1, 2, 3)), TypeError, "size must be"),
        (lambda x: F.resize(x, 3, "box"), KeyError, "of an array must be one of"),
        (lambda x: F.pad(x, (1, 2, 3)), ValueError, "2 or 4 numbers"),
        (lambda x: F.pad(x, 1, 0, "wrap"), AssertionError, "padding_mode"),
        (lambda x: F.adjust_hue(x, 0.7), ValueError, "hue_factor"),
        (lambda x: F.affine(x, 0, 1, 1, 0), TypeError, "translate"),
        (lambda x: F.to_tensor(x, "NCHW"), ValueError, "data_format"),
        (lambda x: T.Normalize()(x), ValueError, "need data_format='HWC'"),
        (lambda x: T.RandomCrop(12)(x), ValueError, "pad_if_needed"),
        (lambda x: T.RandomErasing(1, value=(1, 2))(x), ValueError, "1 number or 3"),
        (lambda x: T.RandomHorizontalFlip(2), AssertionError, "between 0 and 1"),
        (lambda x: T.RandomRotation(-1), ValueError, "negative"),
        (lambda x: T.HueTransform((0, 0.7)), ValueError, "within -0.5 to 0.5"),
    ],
)
def test_a_mistake_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call(image_of("array"))

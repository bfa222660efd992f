"""Reading images."""

import numpy as np
import pytest
from PIL import Image

from paddle.vision import ops


def test_a_jpeg_is_read_and_decoded(tmp_path):
    Image.new("RGB", (5, 3), (200, 100, 0)).save(tmp_path / "é.jpg", quality=100)
    data = ops.read_file(tmp_path / "é.jpg")
    pixels = ops.decode_jpeg(data).numpy()
    assert pixels.shape == (3, 3, 5) and np.allclose(pixels.T, (200, 100, 0), atol=2)
    assert ops.decode_jpeg(data, "gray").shape == [1, 3, 5]
    with pytest.raises(ValueError, match="JPEG"):
        ops.decode_jpeg(data[:100])

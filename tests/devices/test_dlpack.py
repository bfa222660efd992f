"""A device's memory is never shared through DLPack. It is copied when that is asked for."""

import numpy as np
import pytest

import paddle


class Foreign:
    """Another library's array on the device."""

    def __init__(self, x):
        self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__


def test_giving(kind):
    x = paddle.ones([3])
    assert x.__dlpack_device__() == ({"gpu": 2, "xpu": 4}[kind], 0)
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 1, 1]
    for options in ({}, {"device": "cpu", "copy": False}):
        with pytest.raises(BufferError, match=kind):
            np.from_dlpack(x, **options)


def test_taking(kind):
    x, array = paddle.ones([3]), np.ones(3, "float32")
    assert paddle.from_dlpack(array).place.is_cpu_place()
    for source in (array, Foreign(x)):
        taken = paddle.from_dlpack(source, device=kind)
        assert (taken.place, taken.tolist()) == (x.place, [1, 1, 1])
        with pytest.raises(BufferError, match="copy is False"):
            paddle.from_dlpack(source, device=kind, copy=False)

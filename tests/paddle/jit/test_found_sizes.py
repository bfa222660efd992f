"""Whole graphs with sizes that a tensor's values decide."""

import numpy as np
import pytest

import paddle
from paddle.vision import ops

SOME, NONE = [1.0, -3.0, 2.0], [-1.0, -3.0, -2.0]


def equals_zero(y):
    if y.shape[0] == 0:
        return paddle.full([], -1.0)
    return y.sum()


def is_true(y):
    return y.sum() if y.shape[0] else paddle.full([], -1.0)


def is_between(y):
    return y.sum() if 0 < y.shape[0] <= 3 else paddle.full([], -1.0)


def equals_itself(y):
    assert y.shape[0] == (2 * y).shape[0]
    return y.sum() - (y.shape[0] < 1) * 1.0


@pytest.mark.parametrize("finish", [equals_zero, is_true, is_between, equals_itself])
def test_the_graph_compares_such_a_size(finish):
    compiled = paddle.jit.to_static(lambda x: finish(x[x > 0]), full_graph=True)
    assert [float(compiled(paddle.to_tensor(x))) for x in (SOME, NONE, SOME)] == [3, -1, 3]


@paddle.jit.not_to_static
def left_to_python(y):
    return y.sum() if y.shape[0] else -1


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.sum() * (x[x > 0].shape == [0]),
        lambda x: left_to_python(x[x > 0]),
        lambda x: paddle.stack([x[x > 0], x]),
    ],
)
def test_what_python_would_have_to_know_is_refused(function):
    with pytest.raises((RuntimeError, ValueError), match=r"depends on a tensor's values"):
        paddle.jit.to_static(function, full_graph=True)(paddle.to_tensor(SOME))


def multiclass(boxes, scores):
    return paddle._C_ops.multiclass_nms3(boxes, scores, None, 0.5, 8, 6, 0.3, True, 1.0, -1)


def matrix(boxes, scores):
    return ops.matrix_nms(boxes, scores, 0.5, 0.2, 8, 6, background_label=-1, return_index=True)


def by_category(boxes, scores):
    return [ops.nms(boxes[0], 0.3, scores[0, 0], scores[0].argmax(0), [0, 2], top_k=5)]


def by_level(boxes, scores):
    counts = paddle.full([2], boxes.shape[1], "int32")
    found = ops.distribute_fpn_proposals(boxes.flatten(0, 1) * 400, 2, 4, 3, 100, rois_num=counts)
    return paddle.utils.flatten(found)


def detections(count, highest):
    random = np.random.default_rng(count)
    starts = random.uniform(0, 0.5, (2, count, 2))
    boxes = np.concatenate([starts, starts + random.uniform(0.1, 0.5, starts.shape)], -1)
    scores = random.uniform(0, highest, (2, 3, count))
    return paddle.to_tensor(boxes, "float32"), paddle.to_tensor(scores, "float32")


def assert_same(function, other):
    for inputs in detections(9, 1), detections(12, 1), detections(7, 0.1):
        for found, expected in zip(other(*inputs), function(*inputs), strict=True):
            np.testing.assert_array_equal(found.numpy(), expected.numpy(), strict=True)


@pytest.mark.parametrize("function", [multiclass, matrix, by_category, by_level])
def test_boxes_are_chosen_inside_one_graph(function):
    assert_same(function, paddle.jit.to_static(function, full_graph=True))


@pytest.mark.parametrize("function", [multiclass, matrix])
def test_a_detector_is_saved_with_its_nms(function, tmp_path):
    specs = [paddle.static.InputSpec([None, None, 4]), paddle.static.InputSpec([None, 3, None])]
    paddle.jit.save(paddle.jit.to_static(function, specs, full_graph=True), tmp_path / "model")
    assert_same(function, paddle.jit.load(tmp_path / "model"))

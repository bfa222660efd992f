"""The ops of `paddle.vision.ops`."""

import numpy as np

from op_database import (
    RECORDED,
    UNCHECKED,
    WIDE,
    WRONG_GRADIENT,
    Case,
    Refused,
    each,
    positive,
    real,
    unit,
    values,
)
from op_database.layers import layer


def boxes(*shape, reach=6):
    corners = real(*shape, 4, low=0, high=reach, grad=False)
    return corners.then(lambda a: np.concatenate([a[..., :2] / 2, a[..., :2] / 2 + a[..., 2:]], -1))


def recorded(name, *args, **options):
    return Case(f"vision.ops.{name}", RECORDED, *args, **{"dtypes": WIDE, "loosen": 2} | options)


def on_host(name, *args, **options):
    return recorded(name, *args, reads=True, derivatives=0, dtypes="float32", **options)


REGIONS = real(2, 8, 6, 7), boxes(3), values([1, 2], "int32")
OFFSETS, MASK = real(1, 16, 2, 2), unit(1, 8, 2, 2)
ANCHORS = [10, 13, 16, 30, 33, 23]
TRUTH = values([[[0.3, 0.4, 0.2, 0.25], [0.8, 0.7, 0.5, 0.4], [0, 0, 0, 0]]] * 2, grad=False)

#: The last is a `Sequential`, which the tests of the classifiers cover.
NOT_OPS = ["vision.ops.read_file", "vision.ops.decode_jpeg", "vision.ops.ConvNormActivation"]

CASES = [
    recorded("roi_align", *REGIONS, (2, 1), 0.9, each(-1, 2), each(True, False), reads=True),
    recorded("roi_pool", *REGIONS, 2, 0.9, reads=True),
    recorded("psroi_pool", *REGIONS, 2, 0.9, reads=True),
    layer("vision.ops.RoIAlign vision.ops.RoIPool vision.ops.PSRoIPool", [1, 0.5], *REGIONS,
          reads=True, differs=WRONG_GRADIENT),
    Refused("vision.ops.roi_align vision.ops.roi_pool vision.ops.psroi_pool", ValueError,
            *REGIONS[:2], values([5, 9], "int32"), 2, reads=True, differs=UNCHECKED),
    recorded("deform_conv2d", real(1, 4, 3, 4), OFFSETS, real(4, 2, 2, 2), real(4), 2, [1, 0],
             [2, 1], 2, 2, each(None, MASK), loosen=4),
    layer("vision.ops.DeformConv2D", [2, 2, 2, {"deformable_groups": 2}], real(1, 2, 3, 3), OFFSETS,
          MASK),
    recorded("box_coder", boxes(3), each([0.5, 0.5, 2.0, 2.0], positive(3, 4, grad=False)),
             boxes(2), box_normalized=each(True, False)),
    recorded("box_coder", boxes(2), positive(2, 4, grad=False), real(2, 2, 4, grad=False),
             "decode_center_size", each(True, False), each(0, 1)),
    recorded("prior_box", real(1, 1, 1, 2, grad=False), real(1, 1, 9, 12, grad=False), [2.0, 4.0],
             [5.0, 8.0], [2.0], flip=True, clip=True,
             min_max_aspect_ratios_order=each(False, True)),
    recorded("yolo_box", real(2, 14, 2, 2, grad=False), values([[60, 80], [64, 64]], "int32"),
             ANCHORS[:4], 2, 0.4, 32, each(True, False), scale_x_y=1.1),
    recorded("yolo_box", real(1, 16, 2, 2, grad=False), values([[60, 80]], "int32"), ANCHORS[:4], 2,
             0.4, 32, iou_aware=True),
    recorded("yolo_loss", real(2, 14, 2, 2), TRUTH, values([[0, 1, 0]] * 2, "int32"), ANCHORS,
             each([0, 2], [1, 2]), 2, 0.2, 32, each(None, unit(2, 3, grad=False)),
             each(True, False), scale_x_y=1.1),
    on_host("nms", boxes(12), 0.2, each(None, unit(12))),
    on_host("nms", boxes(12), 0.2, unit(12), values([0, 1, 2] * 4, "int64"), [0, 1, 2],
            each(None, 4)),
    on_host("matrix_nms", boxes(2, 6), unit(2, 3, 6), 0.2, 0.3, 4, 5, each(False, True),
            normalized=each(True, False), return_index=True),
    on_host("generate_proposals", unit(2, 2, 2, 2), real(2, 8, 2, 2), values([[14, 18], [20, 16]]),
            boxes(2, 2, 2, reach=14), unit(2, 2, 2, 4), 7, 4, 0.3, 2.0,
            pixel_offset=each(False, True), return_rois_num=True),
    on_host("distribute_fpn_proposals", boxes(7, reach=500), 2, 5, 4, 224, each(False, True),
            values([3, 4], "int32")),
]  # fmt: skip

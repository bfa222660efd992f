"""Ops for detection: boxes, regions of interest, deformable convolution, and reading images."""

from paddle.vision._blocks import ConvNormActivation as ConvNormActivation
from paddle.vision._boxes import box_coder, prior_box
from paddle.vision._deformable import DeformConv2D, deform_conv2d
from paddle.vision._files import decode_jpeg, read_file
from paddle.vision._proposals import distribute_fpn_proposals, generate_proposals, matrix_nms, nms
from paddle.vision._regions import PSRoIPool, RoIAlign, RoIPool, psroi_pool, roi_align, roi_pool
from paddle.vision._yolo import yolo_box, yolo_loss

__all__ = [
    "DeformConv2D",
    "PSRoIPool",
    "RoIAlign",
    "RoIPool",
    "box_coder",
    "decode_jpeg",
    "deform_conv2d",
    "distribute_fpn_proposals",
    "generate_proposals",
    "matrix_nms",
    "nms",
    "prior_box",
    "psroi_pool",
    "read_file",
    "roi_align",
    "roi_pool",
    "yolo_box",
    "yolo_loss",
]

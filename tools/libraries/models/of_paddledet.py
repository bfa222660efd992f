"""PaddleDetection's detectors, built from configurations as its trainer builds them.

A case gives the training losses, or with "boxes" in its name the detections.
"""

import numpy as np
import yaml
from case import Case, images
from ppdet.core.workspace import create, merge_config
from ppdet.data import transform

import paddle

SIDE = 128
BOXES = np.array(
    [[[8, 12, 70, 90], [60, 30, 120, 100]], [[20, 20, 110, 115], [5, 70, 45, 122]]], "float32"
)
CLASSES = np.array([[[0], [2]], [[1], [0]]], "int32")
NMS = """{name: MultiClassNMS, nms_top_k: 100, keep_top_k: 10, score_threshold: 0.001,
    nms_threshold: 0.6}"""
RESNET = "ResNet: {depth: 18, norm_type: bn, freeze_at: 0, return_idx: %s, num_stages: 4}"

PPYOLOE = f"""
architecture: PPYOLOE
depth_mult: 0.33
width_mult: 0.25
PPYOLOE: {{backbone: CSPResNet, neck: CustomCSPPAN, yolo_head: PPYOLOEHead, post_process: ~}}
CSPResNet: {{layers: [3, 6, 6, 3], channels: [64, 128, 256, 512, 1024], return_idx: [1, 2, 3],
  use_large_stem: true, use_alpha: true}}
CustomCSPPAN: {{out_channels: [768, 384, 192], stage_num: 1, block_num: 3, act: swish, spp: true}}
PPYOLOEHead:
  fpn_strides: [32, 16, 8]
  static_assigner_epoch: 1
  use_varifocal_loss: true
  static_assigner: {{name: ATSSAssigner, topk: 9}}
  assigner: {{name: TaskAlignedAssigner, topk: 13, alpha: 1.0, beta: 6.0}}
  nms: {NMS}
"""
YOLOV3 = f"""
architecture: YOLOv3
YOLOv3: {{backbone: MobileNet, neck: YOLOv3FPN, yolo_head: YOLOv3Head,
  post_process: BBoxPostProcess}}
MobileNet: {{scale: 0.25, norm_type: bn, feature_maps: [4, 6, 13], with_extra_blocks: false,
  extra_block_filters: []}}
YOLOv3Head: {{loss: YOLOv3Loss}}
YOLOv3Loss: {{ignore_thresh: 0.7, downsample: [32, 16, 8], label_smooth: false}}
BBoxPostProcess:
  decode: {{name: YOLOBox, conf_thresh: 0.005, downsample_ratio: 32, clip_bbox: true}}
  nms: {NMS}
"""
FCOS = f"""
architecture: FCOS
FCOS: {{backbone: ResNet, neck: FPN, fcos_head: FCOSHead}}
{RESNET % [1, 2, 3]}
FPN: {{out_channel: 256, spatial_scales: [0.125, 0.0625, 0.03125], extra_stage: 2,
  has_extra_convs: true,
  use_c5: false}}
FCOSHead:
  fcos_feat: {{name: FCOSFeat, feat_in: 256, feat_out: 256, num_convs: 1, norm_type: gn,
    use_dcn: true}}
  fcos_loss: {{name: FCOSLoss}}
  nms: {NMS}
"""
DETR = f"""
architecture: DETR
hidden_dim: 32
DETR: {{backbone: ResNet, transformer: DETRTransformer, detr_head: DETRHead,
  post_process: DETRBBoxPostProcess}}
{RESNET % [3]}
DETRTransformer: {{num_queries: 10, nhead: 4, num_encoder_layers: 1, num_decoder_layers: 2,
  dim_feedforward: 64, dropout: 0.0}}
DETRHead: {{num_mlp_layers: 3}}
DETRLoss: {{aux_loss: true, loss_coeff: {{class: 1, bbox: 5, giou: 2, no_object: 0.1}}}}
DETRBBoxPostProcess: {{num_top_queries: 10}}
"""
PICODET = f"""
architecture: PicoDet
PicoDet: {{backbone: LCNet, neck: LCPAN, head: PicoHeadV2}}
LCNet: {{scale: 0.35, feature_maps: [3, 4, 5]}}
LCPAN: {{out_channels: 32, use_depthwise: true, num_features: 4,
  spatial_scales: [0.125, 0.0625, 0.03125]}}
PicoHeadV2:
  conv_feat: {{name: PicoFeat, feat_in: 32, feat_out: 32, num_convs: 2, num_fpn_stride: 4,
    norm_type: bn,
    share_cls_reg: true, use_se: true}}
  fpn_stride: [8, 16, 32, 64]
  feat_in_chan: 32
  reg_max: 7
  cell_offset: 0.5
  static_assigner_epoch: 100
  static_assigner: {{name: ATSSAssigner, topk: 4, force_gt_matching: false}}
  assigner: {{name: TaskAlignedAssigner, topk: 13}}
  loss_class: {{name: VarifocalLoss, use_sigmoid: false, iou_weighted: true}}
  loss_dfl: {{name: DistributionFocalLoss, loss_weight: 0.5}}
  loss_bbox: {{name: GIoULoss, loss_weight: 2.5}}
  nms: {NMS}
"""


def padded():
    mask = np.ones((2, 2, 1), "float32")
    return {
        "gt_bbox": BOXES,
        "gt_class": CLASSES.astype("int64"),
        "pad_gt_mask": mask,
        "epoch_id": 5,
    }


def listed(boxes=BOXES):
    crowds = np.zeros_like(CLASSES)
    return {"gt_bbox": list(boxes), "gt_class": list(CLASSES), "is_crowd": list(crowds)}


def centred():
    starts, ends = BOXES[..., :2] / SIDE, BOXES[..., 2:] / SIDE
    return np.concatenate([(starts + ends) / 2, ends - starts], -1)


def through(step, boxes, classes):
    """The targets that one of the library's batch transforms makes."""
    image, zeros = np.zeros((3, SIDE, SIDE), "float32"), np.zeros((2, 1), "int32")
    samples = [
        {"image": image, "gt_bbox": box.copy(), "gt_class": kind, "is_crowd": zeros}
        for box, kind in zip(boxes, classes, strict=True)
    ]
    samples = step(samples)
    return {key: np.stack([one[key] for one in samples]) for key in samples[0] if key != "image"}


def for_yolo():
    anchors = [10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326]
    masks = [[6, 7, 8], [3, 4, 5], [0, 1, 2]]
    step = transform.Gt2YoloTarget(np.reshape(anchors, (9, 2)).tolist(), masks, [32, 16, 8], 3)
    return through(step, centred(), CLASSES[..., 0])


def for_fcos():
    step = transform.Gt2FCOSTarget([64, 128, 256, 512], 1.5, [8, 16, 32, 64, 128])
    return through(step, BOXES, CLASSES)


def for_detr():
    return listed(centred())


def as_tensors(value):
    if isinstance(value, list):
        return [as_tensors(part) for part in value]
    return paddle.to_tensor(value) if isinstance(value, np.ndarray) else value


def detector(text, targets=None, reads_values=""):
    def make():
        config = merge_config(yaml.safe_load(text) | {"num_classes": 3})
        feed = {
            "im_id": np.arange(2).reshape(2, 1),
            "im_shape": np.full((2, 2), SIDE, "float32"),
            "scale_factor": np.ones((2, 2), "float32"),
            "pad_mask": np.ones((2, SIDE, SIDE), "float32"),
            **(targets() if targets else {}),
        }
        feed = {key: as_tensors(value) for key, value in feed.items()} | {"image": images(SIDE)}
        model = create(config["architecture"])
        return Case(model, (feed,), trains=bool(targets), reads_values=reads_values)

    return make


def ppyoloe_head():
    """The scores and distances that its loss and its NMS start from."""
    case = detector(PPYOLOE)()
    model = case.model
    case.call = lambda feed: model.yolo_head(model.neck(model.backbone(feed)))[:2]
    return case


def yolov3():
    """Its last maps have 32 pixels in all, whose own statistics would magnify rounding."""
    case = detector(YOLOV3, for_yolo)()
    for layer in case.model.sublayers():
        if isinstance(layer, paddle.nn.BatchNorm2D):
            layer._use_global_stats = True
    return case


BRANCHES = "a tensor chooses between losses of different shapes"
CASES = {
    "PP-YOLOE": detector(PPYOLOE, padded, BRANCHES),
    "PP-YOLOE head": ppyoloe_head,
    "PP-YOLOE boxes": detector(PPYOLOE),
    "YOLOv3": yolov3,
    "FCOS": detector(FCOS, for_fcos),
    "PicoDet": detector(PICODET, padded, BRANCHES),
    "DETR": detector(DETR, for_detr, "its matcher gives the costs to SciPy"),
    "DETR boxes": detector(DETR),
}
WIDE = {
    "YOLOv3 boxes": detector(YOLOV3),
    "FCOS boxes": detector(FCOS),
}

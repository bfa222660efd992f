"""PaddleSeg's segmenters."""

import dataclasses

from case import Case, floats, images
from paddleseg import models
from paddleseg.models import backbones


def on(name, backbone=None, side=64, **options):
    def make():
        base = {"backbone": backbone()} if backbone else {}
        return Case(getattr(models, name)(num_classes=4, **base, **options), (images(side),))

    return make


def resnet():
    return backbones.ResNet18_vd(output_stride=8)


def hrnet():
    return backbones.HRNet_W18_Small_V1()


def segnext():
    """Its factorization starts from random bases, which each framework would draw differently."""
    case = on("SegNeXt", backbones.MSCAN_T, decoder_cfg={"channels": 64, "ham_channels": 64})()
    (factors,) = [x for x in case.model.sublayers() if type(x).__name__ == "NMF2D"]
    bases = floats(2, 64, factors.R, low=0.0)
    factors._build_bases = lambda *sizes: bases / bases.norm(2, 1, keepdim=True)
    return case


CASES = {
    "SegFormer": on("SegFormer", backbones.MixVisionTransformer_B0, embedding_dim=64),
    "PPLiteSeg": on("PPLiteSeg", backbones.STDC1),
    "DeepLabV3P": on("DeepLabV3P", resnet, backbone_indices=(0, 3)),
    "OCRNet": on("OCRNet", hrnet, backbone_indices=(0,), ocr_mid_channels=32, ocr_key_channels=16),
    "UNet": on("UNet", side=32, use_deconv=True),
    "BiSeNetV2": on("BiSeNetV2"),
}
ALONE = "FastSCNN HarDNet ESPNetV2 U2Netp PPHumanSegLite SegNet DDRNet_23 RTFormer"
ON_RESNET = "PSPNet ANN GCNet CCNet DMNet ENCNet GloRe"
WIDE = {
    **{name: on(name, side=128) for name in ALONE.split()},
    **{name: on(name, resnet) for name in ON_RESNET.split()},
    "UPerNet": on("UPerNet", resnet, backbone_indices=(0, 1, 2, 3), channels=32),
    "SegNeXt": segnext,
    "ENet": lambda: dataclasses.replace(on("ENet", side=128)(), needs_float64=True),
    "TopFormer": on("TopFormer", backbones.TopTransformer_Tiny, side=128),
    "Lite_HRNet": on("FCN", backbones.Lite_HRNet_18),
    "LRASPP": on("LRASPP", backbones.MobileNetV3_small_x1_0, side=128, use_gap=True),
}

"""PaddleClas's classifiers."""

from case import Case, images
from paddleclas.ppcls.arch import backbone
from paddleclas.ppcls.arch.backbone.legendary_models.swin_transformer import SwinTransformer
from paddleclas.ppcls.arch.backbone.model_zoo.vision_transformer import VisionTransformer


def named(name, side=64, batch=2, **more):
    make = getattr(backbone, name)
    return lambda: Case(make(class_num=10), (images(side, batch),), **more)


def swin():
    model = SwinTransformer(
        img_size=56, embed_dim=24, depths=[2, 2], num_heads=[2, 4], window_size=7, class_num=10
    )
    return Case(model, (images(56),))


def vit():
    model = VisionTransformer(
        img_size=32, patch_size=8, embed_dim=48, depth=2, num_heads=3, qkv_bias=True, class_num=10
    )
    return Case(model, (images(32),))


CASES = {
    "Swin": swin,
    "ViT": vit,
    "ResNet18_vd": named("ResNet18_vd", batch=4, trains=True),
    "PPLCNet": named("PPLCNet_x0_25"),
    "MobileNetV3": named("MobileNetV3_small_x0_35"),
    "EfficientNet": named("EfficientNetB0"),
}
ANY_SIZE = """MobileNetV4_conv_small FasterNet_T0 StarNet_S1 PPLCNetV2_small ESNet_x0_25
    SE_ResNet18_vd DPN68 ResNeSt50_fast_1s1x64d ShuffleNetV2_x0_25 GhostNet_x0_5 SqueezeNet1_0
    RegNetX_200MF PPHGNetV2_B0 ReXNet_1_0 DLA34 HarDNet39_ds PVT_V2_B0 RepVGG_A0 VAN_B0
    ConvNeXt_tiny MicroNet_M0 MobileNeXt_x0_35 MobileViTV2_x0_5 TinyNet_E"""
FIXED_SIZE = "GoogLeNet CSWinTransformer_tiny_224 LeViT_128S TNT_small CvT_13_224"
WIDE = {
    **{name: named(name) for name in ANY_SIZE.split()},
    **{name: named(name, 224, 1) for name in FIXED_SIZE.split()},
    "MobileViT_XXS": named("MobileViT_XXS", 128),
    "PeleeNet": named("PeleeNet", needs_float64=True),
    # With untrained running statistics its activations pass 1e7, and rounding decides the rest.
    "DSNet_tiny": named("DSNet_tiny", 224, trains=True),
}

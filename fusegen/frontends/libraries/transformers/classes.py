"""The table of image processors: each class's defaults, and the stages that it runs."""

from dataclasses import replace

from fusegen.frontends.libraries.transformers import sizes, stages
from fusegen.frontends.libraries.transformers.processor import (
    BICUBIC,
    BILINEAR,
    CLIP,
    HALF,
    IMAGENET,
    LANCZOS,
    ONLY_SHORT,
    PADS,
    RAW,
    RGB,
    Processor,
    Values,
    crops,
    defaults,
    short,
    square,
)
from fusegen.frontends.libraries.transformers.stages import (
    crop,
    gives,
    mask_if_padded,
    pad,
    rescale,
    resize,
    resize_to,
    scale,
)
from fusegen.frontends.libraries.transformers.vision_language import VISION_LANGUAGE
from fusegen.frontends.settings import Settings, is_integer


def _clip(values: Values) -> Values:
    is_square = Settings(values, "CLIPImageProcessor").flag("use_square_size", False)
    return values | {"size": (224, 224)} if is_square else values


def _mobilevit(values: Values) -> Values:
    """The first checkpoints have a key that transformers ignores. Off, it would mislead."""
    args = Settings(values, "MobileViTImageProcessor")
    if not args.flag("do_flip_channels", True) and not args.has("do_flip_channel_order"):
        why = "transformers flips them all the same; set do_flip_channel_order"
        raise args.unsupported("do_flip_channels", why)
    return {key: value for key, value in values.items() if key != "do_flip_channels"}


def _owlvit(values: Values) -> Values:
    return values | {"do_rescale": values["rescale"]} if "rescale" in values else values


def _maskformer(values: Values, max_size: int | None = None) -> Values:
    size, limit = values.get("size"), values.get("max_size", max_size)
    if size is None:
        size = {"shortest_edge": 800, "longest_edge": limit or 1333}
    elif is_integer(size):
        size = {"shortest_edge": size, "longest_edge": limit}
    return values | {"size": size}


def _detr(values: Values) -> Values:
    if values.get("size") is None:
        values.pop("max_size", None)
    return {"do_pad": values.get("pad_and_return_pixel_mask", True)} | _maskformer(values, 1333)


def _poolformer(values: Values) -> Values:
    """The first checkpoints have one flag for both steps. transformers always does both."""
    return {key: value for key, value in values.items() if key != "do_resize_and_center_crop"}


def _swin2sr(values: Values) -> Values:
    return {"size_divisor": values["pad_size"]} | values if values.get("pad_size") else values


def _donut(values: Values) -> Values:
    size = values.pop("size", None)
    if size is not None:
        values["size"] = size[::-1] if isinstance(size, list | tuple) else size
    return values


_NO_PAD = resize, crop, scale
_BOUNDED = defaults({"shortest_edge": 800, "longest_edge": 1333}, BILINEAR, IMAGENET, ONLY_SHORT)
_CLIP_224 = short(224, BICUBIC, CLIP, crops(224), RGB)
_MOBILENET = short(256, BILINEAR, HALF, crops(224))
_DETR = Processor("", _BOUNDED, (resize_to(sizes.detr), scale, pad, mask_if_padded), _detr)
_MASKFORMER = Processor(
    "",
    _BOUNDED | {"size_divisor": 32},
    (resize_to(sizes.maskformer), scale, stages.pad_to_size, gives("pixel_mask")),
    _maskformer,
)
_DPT = resize_to(sizes.dpt), stages.dpt_crop, scale, stages.dpt_pad
_SAM2 = resize, crop, scale, pad, gives("original_sizes")
_TIPS = Processor("", square(448, BILINEAR, RAW, RGB), has_pillow=False)
_DOC_LAYOUT = Processor(
    "",
    square(800, BICUBIC, image_mean=0, image_std=1),
    (stages.aliased_resize_to(sizes.standard), crop, scale, pad),
    has_pillow=False,
)
_JANUS = Processor(
    "",
    square(384, BICUBIC, CLIP, PADS, min_size=14),
    (resize_to(sizes.janus), stages.pad_to_square, scale),
)

_PLAIN = {
    "Beit": Processor("beit data2vec-vision", square(224, BICUBIC, HALF, crop_size=224), _NO_PAD),
    "Bit": Processor("bit dinov2 focalnet hiera pixio", _CLIP_224),
    "Blip": Processor("blip blip-2 instructblip", square(384, BICUBIC, CLIP, RGB)),
    "BridgeTower": Processor(
        "bridgetower",
        short(288, BICUBIC, CLIP, crops({"shortest_edge": 288}), PADS, size_divisor=32),
        (resize_to(sizes.vilt), stages.bridgetower_crop, scale, mask_if_padded),
    ),
    "Chameleon": Processor(
        "chameleon",
        short(512, LANCZOS, crops(512), RGB, image_mean=1, image_std=1, rescale_factor=0.0078),
    ),
    "ChineseCLIP": Processor("chinese_clip", _CLIP_224),
    "CHMv2": Processor(
        "chmv2",
        square(384, BICUBIC, PADS, do_resize=False, keep_aspect_ratio=True)
        | {"image_mean": (0.42, 0.411, 0.296), "image_std": (0.213, 0.156, 0.143)}
        | {"ensure_multiple_of": 16, "size_divisor": 16},
        _DPT,
        has_pillow=False,
    ),
    "CLIP": Processor(
        "clip aimv2 aimv2_vision_model altclip florence2 git groupvit kosmos-2 metaclip_2 mlcd "
        "vipllava xclip",
        _CLIP_224,
        upgrade=_clip,
    ),
    "ConditionalDetr": replace(_DETR, model_types="conditional_detr"),
    "ConvNext": Processor(
        "convnext convnextv2 cvt regnet resnet",
        short(384, BICUBIC, HALF, crop_pct=0.875),
        (stages.convnext_resize, crop, scale),
    ),
    "DeepseekVL": replace(_JANUS, model_types="deepseek_vl"),
    "DeformableDetr": replace(_DETR, model_types="deformable_detr lw_detr"),
    "DeiT": Processor("deit", square(256, BICUBIC, HALF, crops(224))),
    "Detr": replace(_DETR, model_types="detr omdet-turbo table-transformer"),
    "DINOv3ViT": Processor(
        "dinov3_vit",
        square(224, BILINEAR, IMAGENET),
        (rescale, resize, crop, stages.normalize),
        has_pillow=False,
    ),
    "Donut": Processor(
        "donut-swin",
        defaults((2560, 1920), BILINEAR, HALF, PADS, do_thumbnail=True),
        (
            stages.refuses("align_long_axis", "it turns the image"),
            *(resize_to(sizes.donut), stages.donut_fit, crop, scale),
        ),
        _donut,
    ),
    "DPT": Processor("dpt depth_anything", square(384, BICUBIC, HALF, ensure_multiple_of=1), _DPT),
    "EfficientNet": Processor(
        "efficientnet align",
        square(346, BICUBIC, HALF, crop_size=289, include_top=True),
        (resize, crop, stages.efficientnet_scale),
    ),
    "GLPN": Processor(
        "glpn", defaults(None, BILINEAR, RAW, size_divisor=32), (resize_to(sizes.glpn), scale)
    ),
    "GroundingDino": replace(_DETR, model_types="grounding-dino mm-grounding-dino"),
    "Janus": replace(_JANUS, model_types="janus"),
    "LayoutLMv2": Processor("layoutlmv2 layoutxlm", square(224, BILINEAR), (resize, stages.to_bgr)),
    "LayoutLMv3": Processor("layoutlmv3 udop", square(224, BILINEAR, HALF), _NO_PAD),
    "Levit": Processor(
        "levit",
        short(224, BICUBIC, IMAGENET, crops(224)),
        (resize_to(sizes.levit), crop, scale, pad),
    ),
    "Llava": Processor("llava", _CLIP_224, (stages.pad_to_square, *_NO_PAD)),
    "Mask2Former": replace(_MASKFORMER, model_types="mask2former"),
    "MaskFormer": replace(_MASKFORMER, model_types="maskformer"),
    "MobileNetV1": Processor("mobilenet_v1", _MOBILENET),
    "MobileNetV2": Processor("mobilenet_v2", _MOBILENET, _NO_PAD),
    "MobileViT": Processor(
        "mobilevit mobilevitv2",
        short(224, BICUBIC, crops(256), do_flip_channel_order=True),
        (resize, crop, rescale, stages.mobilevit_flip),
        _mobilevit,
    ),
    "OneFormer": Processor("oneformer", _BOUNDED | RGB, (resize, scale, gives("pixel_mask"))),
    "OwlViT": Processor("owlvit", square(768, BICUBIC, CLIP, RGB, crop_size=768), upgrade=_owlvit),
    "Perceiver": Processor(
        "perceiver",
        square(224, BICUBIC, IMAGENET, crops(256)),
        (stages.perceiver_crop, resize, scale),
    ),
    "PI0": Processor(
        "pi0 pi05",
        defaults({"max_height": 224, "max_width": 224}, BICUBIC, HALF, ONLY_SHORT, RGB, PADS)
        | {"pad_size": 224},
        has_pillow=False,
    ),
    "PoolFormer": Processor(
        "poolformer",
        short(224, BICUBIC, IMAGENET, crops(224), crop_pct=0.9),
        (resize_to(sizes.poolformer), crop, scale, pad),
        _poolformer,
    ),
    "PPChart2Table": Processor("pp_chart2table", square(1024, BICUBIC, CLIP)),
    "PPDocLayoutV2": replace(_DOC_LAYOUT, model_types="pp_doclayout_v2"),
    "PPDocLayoutV3": replace(_DOC_LAYOUT, model_types="pp_doclayout_v3"),
    "PPDocLayoutV4": replace(
        _DOC_LAYOUT,
        model_types="pp_doclayout_v4",
        stages=(
            stages.aliased_resize_to(sizes.standard, in_floats=True),
            crop,
            rescale,
            stages.normalize,
            pad,
        ),
    ),
    "PPLCNet": Processor(
        "pp_lcnet",
        square(256, BILINEAR, crops(224), resize_short=256)
        | {key: numbers[::-1] for key, numbers in IMAGENET.items()},
        (resize_to(sizes.pp_lcnet), crop, scale, stages.swap_channels),
        has_pillow=False,
    ),
    "Pvt": Processor("pvt pvt_v2", square(224, BICUBIC, IMAGENET)),
    "RfDetr": Processor(
        "rf_detr",
        _BOUNDED,
        (rescale, stages.aliased_resize_to(sizes.detr), stages.normalize, pad, mask_if_padded),
        _detr,
        has_pillow=False,
    ),
    "RTDetr": Processor(
        "rt_detr deimv2", square(640, BILINEAR, IMAGENET, RAW, ONLY_SHORT), _DETR.stages
    ),
    "Sam": Processor(
        "sam sam_hq",
        defaults({"longest_edge": 1024}, BILINEAR, IMAGENET, RGB, PADS, pad_size=1024),
        (resize_to(sizes.sam), crop, scale, pad, gives("original_sizes", "reshaped_input_sizes")),
    ),
    "Sam2": Processor(
        "sam2 edgetam sam2_video",
        square(1024, BILINEAR, IMAGENET, RGB),
        _SAM2,
        has_pillow=False,
    ),
    "Sam3": Processor(
        "sam3 sam3_lite_text sam3_tracker sam3_tracker_video sam3_video",
        square(1008, BILINEAR, HALF, RGB),
        _SAM2,
        has_pillow=False,
    ),
    "Segformer": Processor("segformer upernet", square(512, BILINEAR, IMAGENET), (resize, scale)),
    "Siglip": Processor(
        "siglip colpali gemma3n paligemma", square(224, BICUBIC, HALF, ONLY_SHORT, RGB)
    ),
    "Swin2SR": Processor(
        "swin2sr",
        defaults(None, BILINEAR, PADS, size_divisor=8),
        (rescale, stages.swin2sr_pad),
        _swin2sr,
    ),
    "TextNet": Processor(
        "textnet",
        short(640, BILINEAR, IMAGENET, RGB, crop_size=224, size_divisor=32),
        (resize_to(sizes.textnet), crop, scale),
    ),
    "Tipsv2": replace(_TIPS, model_types="tipsv2"),
    "Tipsv2Dpt": replace(_TIPS, model_types="tipsv2_dpt"),
    "Vilt": Processor(
        "vilt",
        short(384, BICUBIC, HALF, PADS, size_divisor=32),
        (resize_to(sizes.vilt), scale, mask_if_padded),
    ),
    "ViT": Processor(
        "vit clipseg dinat ijepa mgp-str swiftformer swin swinv2 trocr vit_mae vit_msn",
        square(224, BILINEAR, HALF),
    ),
    "VitPose": Processor(
        "vitpose",
        defaults((256, 192), BILINEAR, IMAGENET, do_affine_transform=True, normalize_factor=200),
        (stages.vitpose_warp, scale),
    ),
    "Yolos": Processor("yolos", _BOUNDED, (resize_to(sizes.yolos), *_DETR.stages[1:]), _detr),
}
PROCESSORS = dict(sorted((_PLAIN | VISION_LANGUAGE).items(), key=lambda row: row[0].lower()))

REFUSED = {
    "fusegen lacks its rules for patches or tiles": (
        "Aria DeepseekOcr2 Eomt Fuyu Inkling Inkling2 Kosmos2_5 Llama4 "
        "MiniCPMOcr MiniCPMV4_6 Molmo2 MuseGlimmer NeoMME Ovis2 Phi4Multimodal "
        "Pix2Struct Step3p7 UnlimitedOcr"
    ),
    "it resizes with arithmetic that fusegen does not have": "DepthPro Owlv2 ZoeDepth",
    "it takes several images at once": (
        "EfficientLoFTR LightGlue SegGpt SuperGlue Tvp VideoMAE VitMatte Vivit"
    ),
}

"""The table of image processors: each class's defaults, and the stages that it runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from fusegen.frontends.libraries.chain import IMAGENET_MEAN, IMAGENET_STD
from fusegen.frontends.libraries.transformers import sizes, stages
from fusegen.frontends.libraries.transformers.stages import (
    Stage,
    crop,
    gives,
    mask_if_padded,
    pad,
    rescale,
    resize,
    resize_to,
    scale,
)
from fusegen.frontends.settings import Settings, is_integer

Values = dict[str, Any]


@dataclass(frozen=True)
class Processor:
    model_types: str
    """Those that use this class when their file names none."""
    defaults: Values
    stages: tuple[Stage, ...] = (resize, crop, scale, pad)
    upgrade: Callable[[Values], Values] = dict
    """Rewrites the keys of older files, as the class's constructor does."""
    has_pillow: bool = True


_LANCZOS, _BILINEAR, _BICUBIC = 1, 2, 3
_HALF = {"image_mean": 0.5, "image_std": 0.5}
_IMAGENET = {"image_mean": IMAGENET_MEAN, "image_std": IMAGENET_STD}
_CLIP = {
    "image_mean": (0.48145466, 0.4578275, 0.40821073),
    "image_std": (0.26862954, 0.26130258, 0.27577711),
}
_RAW = {"do_normalize": False}
_RGB = {"do_convert_rgb": True}
_PADS = {"do_pad": True}
_ONLY_SHORT = {"default_to_square": False}


def _defaults(size: object, resample: int, *others: Values, **keys: Any) -> Values:
    values = {"do_resize": True, "do_rescale": True, "do_normalize": True, "size": size}
    values |= {"resample": resample, "rescale_factor": 1 / 255, "default_to_square": True}
    for each in (*others, keys):
        values |= each
    return values


def _square(side: int, resample: int, *others: Values, **keys: Any) -> Values:
    return _defaults((side, side), resample, *others, **keys)


def _short(side: int, resample: int, *others: Values, **keys: Any) -> Values:
    return _defaults({"shortest_edge": side}, resample, _ONLY_SHORT, *others, **keys)


def _crops(size: object) -> Values:
    return {"do_center_crop": True, "crop_size": size}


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
_BOUNDED = _defaults(
    {"shortest_edge": 800, "longest_edge": 1333}, _BILINEAR, _IMAGENET, _ONLY_SHORT
)
_CLIP_224 = _short(224, _BICUBIC, _CLIP, _crops(224), _RGB)
_MOBILENET = _short(256, _BILINEAR, _HALF, _crops(224))
_DETR = Processor("", _BOUNDED, (resize_to(sizes.detr), scale, pad, mask_if_padded), _detr)
_MASKFORMER = Processor(
    "",
    _BOUNDED | {"size_divisor": 32},
    (resize_to(sizes.maskformer), scale, stages.pad_to_size, gives("pixel_mask")),
    _maskformer,
)
_DPT = resize_to(sizes.dpt), stages.dpt_crop, scale, stages.dpt_pad
_SAM2 = resize, crop, scale, pad, gives("original_sizes")
_TIPS = Processor("", _square(448, _BILINEAR, _RAW, _RGB), has_pillow=False)
_JANUS = Processor(
    "",
    _square(384, _BICUBIC, _CLIP, _PADS, min_size=14),
    (resize_to(sizes.janus), stages.pad_to_square, scale),
)

PROCESSORS = {
    "Beit": Processor(
        "beit data2vec-vision", _square(224, _BICUBIC, _HALF, crop_size=224), _NO_PAD
    ),
    "Bit": Processor("bit dinov2 focalnet hiera pixio", _CLIP_224),
    "Blip": Processor("blip blip-2 instructblip", _square(384, _BICUBIC, _CLIP, _RGB)),
    "BridgeTower": Processor(
        "bridgetower",
        _short(288, _BICUBIC, _CLIP, _crops({"shortest_edge": 288}), _PADS, size_divisor=32),
        (resize_to(sizes.vilt), stages.bridgetower_crop, scale, mask_if_padded),
    ),
    "Chameleon": Processor(
        "chameleon",
        _short(512, _LANCZOS, _crops(512), _RGB, image_mean=1, image_std=1, rescale_factor=0.0078),
    ),
    "ChineseCLIP": Processor("chinese_clip", _CLIP_224),
    "CHMv2": Processor(
        "chmv2",
        _square(384, _BICUBIC, _PADS, do_resize=False, keep_aspect_ratio=True)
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
        _short(384, _BICUBIC, _HALF, crop_pct=0.875),
        (stages.convnext_resize, crop, scale),
    ),
    "DeepseekVL": replace(_JANUS, model_types="deepseek_vl"),
    "DeformableDetr": replace(_DETR, model_types="deformable_detr lw_detr"),
    "DeiT": Processor("deit", _square(256, _BICUBIC, _HALF, _crops(224))),
    "Detr": replace(_DETR, model_types="detr omdet-turbo table-transformer"),
    "DINOv3ViT": Processor(
        "dinov3_vit",
        _square(224, _BILINEAR, _IMAGENET),
        (rescale, resize, crop, stages.normalize),
        has_pillow=False,
    ),
    "Donut": Processor(
        "donut-swin",
        _defaults((2560, 1920), _BILINEAR, _HALF, _PADS, do_thumbnail=True),
        (
            stages.refuses("align_long_axis", "it turns the image"),
            *(resize_to(sizes.donut), stages.donut_fit, crop, scale),
        ),
        _donut,
    ),
    "DPT": Processor(
        "dpt depth_anything", _square(384, _BICUBIC, _HALF, ensure_multiple_of=1), _DPT
    ),
    "EfficientNet": Processor(
        "efficientnet align",
        _square(346, _BICUBIC, _HALF, crop_size=289, include_top=True),
        (resize, crop, stages.efficientnet_scale),
    ),
    "Gemma3": Processor(
        "gemma3 shieldgemma2 t5gemma2 t5gemma2_encoder",
        _square(224, _BILINEAR, _HALF, _RGB),
        (stages.refuses("pan_and_scan", "it makes tiles"), resize, scale),
    ),
    "GLPN": Processor(
        "glpn", _defaults(None, _BILINEAR, _RAW, size_divisor=32), (resize_to(sizes.glpn), scale)
    ),
    "GroundingDino": replace(_DETR, model_types="grounding-dino mm-grounding-dino"),
    "Janus": replace(_JANUS, model_types="janus"),
    "LayoutLMv2": Processor(
        "layoutlmv2 layoutxlm", _square(224, _BILINEAR), (resize, stages.to_bgr)
    ),
    "LayoutLMv3": Processor("layoutlmv3 udop", _square(224, _BILINEAR, _HALF), _NO_PAD),
    "Levit": Processor(
        "levit",
        _short(224, _BICUBIC, _IMAGENET, _crops(224)),
        (resize_to(sizes.levit), crop, scale, pad),
    ),
    "Llava": Processor("llava", _CLIP_224, (stages.pad_to_square, *_NO_PAD)),
    "Mask2Former": replace(_MASKFORMER, model_types="mask2former"),
    "MaskFormer": replace(_MASKFORMER, model_types="maskformer"),
    "MobileNetV1": Processor("mobilenet_v1", _MOBILENET),
    "MobileNetV2": Processor("mobilenet_v2", _MOBILENET, _NO_PAD),
    "MobileViT": Processor(
        "mobilevit mobilevitv2",
        _short(224, _BICUBIC, _crops(256), do_flip_channel_order=True),
        (resize, crop, rescale, stages.mobilevit_flip),
        _mobilevit,
    ),
    "OneFormer": Processor("oneformer", _BOUNDED | _RGB, (resize, scale, gives("pixel_mask"))),
    "OwlViT": Processor(
        "owlvit", _square(768, _BICUBIC, _CLIP, _RGB, crop_size=768), upgrade=_owlvit
    ),
    "Perceiver": Processor(
        "perceiver",
        _square(224, _BICUBIC, _IMAGENET, _crops(256)),
        (stages.perceiver_crop, resize, scale),
    ),
    "PI0": Processor(
        "pi0 pi05",
        _defaults({"max_height": 224, "max_width": 224}, _BICUBIC, _HALF, _ONLY_SHORT, _RGB, _PADS)
        | {"pad_size": 224},
        has_pillow=False,
    ),
    "PoolFormer": Processor(
        "poolformer",
        _short(224, _BICUBIC, _IMAGENET, _crops(224), crop_pct=0.9),
        (resize_to(sizes.poolformer), crop, scale, pad),
        _poolformer,
    ),
    "PPChart2Table": Processor("pp_chart2table", _square(1024, _BICUBIC, _CLIP)),
    "Pvt": Processor("pvt pvt_v2", _square(224, _BICUBIC, _IMAGENET)),
    "RTDetr": Processor(
        "rt_detr deimv2", _square(640, _BILINEAR, _IMAGENET, _RAW, _ONLY_SHORT), _DETR.stages
    ),
    "Sam": Processor(
        "sam sam_hq",
        _defaults({"longest_edge": 1024}, _BILINEAR, _IMAGENET, _RGB, _PADS, pad_size=1024),
        (resize_to(sizes.sam), crop, scale, pad, gives("original_sizes", "reshaped_input_sizes")),
    ),
    "Sam2": Processor(
        "sam2 edgetam sam2_video",
        _square(1024, _BILINEAR, _IMAGENET, _RGB),
        _SAM2,
        has_pillow=False,
    ),
    "Sam3": Processor(
        "sam3 sam3_lite_text sam3_tracker sam3_tracker_video sam3_video",
        _square(1008, _BILINEAR, _HALF, _RGB),
        _SAM2,
        has_pillow=False,
    ),
    "Segformer": Processor(
        "segformer upernet", _square(512, _BILINEAR, _IMAGENET), (resize, scale)
    ),
    "Siglip": Processor(
        "siglip colpali gemma3n paligemma", _square(224, _BICUBIC, _HALF, _ONLY_SHORT, _RGB)
    ),
    "Swin2SR": Processor(
        "swin2sr",
        _defaults(None, _BILINEAR, _PADS, size_divisor=8),
        (rescale, stages.swin2sr_pad),
        _swin2sr,
    ),
    "TextNet": Processor(
        "textnet",
        _short(640, _BILINEAR, _IMAGENET, _RGB, crop_size=224, size_divisor=32),
        (resize_to(sizes.textnet), crop, scale),
    ),
    "Tipsv2": replace(_TIPS, model_types="tipsv2"),
    "Tipsv2Dpt": replace(_TIPS, model_types="tipsv2_dpt"),
    "Vilt": Processor(
        "vilt",
        _short(384, _BICUBIC, _HALF, _PADS, size_divisor=32),
        (resize_to(sizes.vilt), scale, mask_if_padded),
    ),
    "ViT": Processor(
        "vit clipseg dinat ijepa mgp-str swiftformer swin swinv2 trocr vit_mae vit_msn",
        _square(224, _BILINEAR, _HALF),
    ),
    "VitPose": Processor(
        "vitpose",
        _defaults((256, 192), _BILINEAR, _IMAGENET, do_affine_transform=True, normalize_factor=200),
        (stages.vitpose_warp, scale),
    ),
    "Yolos": Processor("yolos", _BOUNDED, (resize_to(sizes.yolos), *_DETR.stages[1:]), _detr),
}

REFUSED = {
    "it makes patches or tiles, and a kernel makes one image": (
        "Aria Cohere2Vision CohereCompass Cosmos3Edge DeepseekOcr2 Eomt Ernie4_5_VLMoe Fuyu Gemma4 "
        "Gemma4Unified Glm46V Glm4v Glm5Next GlmImage Glmga GotOcr2 GraniteDocling HunYuanVL "
        "HYV4VL Idefics2 Idefics3 Inkling Inkling2 Kimi_K25 Kosmos2_5 Lfm2Vl Llama4 LlavaNext "
        "LlavaOnevision MiniCPMOcr MiniCPMV4_6 MiniMaxM3VL Mllama Molmo2 MuseGlimmer NeoMME Ovis2 "
        "Ovis2_5 PaddleOCRVL PerceptionLM Phi4Multimodal Pix2Struct Qwen2VL Qwen2_5_VL Siglip2 "
        "SmolVLM Step3p7 UltraVBert UnlimitedOcr VideoLlama3"
    ),
    "it resizes with arithmetic that fusegen does not have": "DepthPro Owlv2 RfDetr ZoeDepth",
    "it takes several images at once": (
        "EfficientLoFTR LightGlue SegGpt SuperGlue Tvp VideoMAE VitMatte Vivit"
    ),
}

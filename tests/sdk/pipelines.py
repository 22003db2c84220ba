"""SDK pipelines of every kind, for the tests of both routes."""

LOAD = {"type": "LoadImageFromFile"}
NORMALIZE = {"type": "Normalize", "mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375]}
GRAY = LOAD | {"color_type": "grayscale"}
CHW, BUNDLE = {"type": "ImageToTensor", "keys": ["img"]}, {"type": "DefaultFormatBundle"}
KEEP_RATIO = {"type": "Resize", "size": [133, 80], "keep_ratio": True}
META_KEYS = (
    "ori_shape img_shape pad_shape scale_factor img_norm_cfg valid_ratio pad_param border center "
    "scale offset keep_ratio pad_fixed_size pad_size_divisor resize_shape"
)
COLLECT = {"type": "Collect", "keys": ["img"], "meta_keys": META_KEYS.split()}


def _step(name, **settings):
    return {"type": name, **settings}


def _letterbox(**settings):
    return _step("LetterResize", scale=[96, 128], pad_val={"img": 114}, **settings)


_PAD_32 = _step("Pad", size_divisor=32)
_POSE = {"image_size": [48, 64]}
_ONE = {"ratio_range": [1, 1], "aspect_ratio_range": [1, 1]}
_STEPS = {
    "classifier": [
        LOAD,
        _step("Resize", size=[64, -1], keep_ratio=True),
        _step("CenterCrop", crop_size=[57, 50]),
        NORMALIZE,
        CHW,
    ],
    "detector": [LOAD, KEEP_RATIO, NORMALIZE, _PAD_32, BUNDLE],
    "rgb-reflected": [
        LOAD | {"channel_order": "rgb"},
        KEEP_RATIO | {"interpolation": "area"},
        _step("Pad", size=[140, 150], orientation_agnostic=True, padding_mode="reflect"),
        NORMALIZE,
    ],
    "centred": [
        LOAD | {"to_float32": True},
        _step("Pad", logical_or_val=31, add_pix_val=1),
        NORMALIZE,
        _step("Pad", size_divisor=1),
        BUNDLE,
    ],
    "two-pads": [
        LOAD,
        KEEP_RATIO,
        _step("Pad", pad_to_square=True, pad_val={"img": [114.5, 0, 0]}),
        NORMALIZE,
        _PAD_32,
        BUNDLE,
    ],
    "bytes": [LOAD, KEEP_RATIO, NORMALIZE | {"mean": [0] * 3, "std": [1] * 3, "to_float": False}],
    "letterbox": [LOAD, _letterbox(allow_scale_up=False), NORMALIZE, _PAD_32, BUNDLE],
    "letterbox-mini": [LOAD, KEEP_RATIO, _letterbox(use_mini_pad=True), BUNDLE],
    "letterbox-stretch": [LOAD, _letterbox(stretch_only=True, interpolation="lanczos"), BUNDLE],
    "ocr": [
        GRAY,
        _step("ResizeOCR", height=32, min_width=20, max_width=100, width_downsample_ratio=0.25),
        NORMALIZE | {"mean": [127], "std": [127]},
        BUNDLE,
    ],
    "ocr-height": [
        LOAD,
        _step("RescaleToHeight", height=48, min_width=48, max_width=160, width_divisor=4),
        BUNDLE,
    ],
    "ocr-short": [
        LOAD,
        _step("ShortScaleAspectJitter", short_size=73, scale_divisor=8, **_ONE),
        NORMALIZE,
        _PAD_32,
        BUNDLE,
    ],
    "pose": [
        LOAD,
        _step("TopDownGetBboxCenterScale", padding=1.1, **_POSE),
        _step("TopDownAffine", **_POSE),
        NORMALIZE,
        CHW,
    ],
}
_STEPS["pose-rgb"] = [LOAD | {"channel_order": "rgb"}, *_STEPS["pose"][1:]]
# Nearest, because the wheel resizes floats with IPP. The pad's 114.5 shows when the cast happens.
_NEAREST = KEEP_RATIO | {"interpolation": "nearest"}
_STEPS["float-two-pads"] = [LOAD | {"to_float32": True}, _NEAREST, *_STEPS["two-pads"][2:]]
PIPELINES = {name: [*steps, COLLECT] for name, steps in _STEPS.items()}


def lifted(input_format, *crops):
    """A VideoRecognizer's steps, less Collect."""
    steps = [LOAD, {"type": "Resize", "size": [16, -1]}, NORMALIZE, *crops]
    stack = {"type": "FormatShape", "input_format": input_format}
    return [{"type": "Lift", "transforms": steps}, stack]

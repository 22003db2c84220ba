"""The least config of each codebase and generation that can be exported."""

from pathlib import Path

from fusegen.discover.configs.model import ModelConfig

LOAD = {"type": "LoadImageFromFile"}
STATISTICS = {"mean": [1, 2, 3], "std": [4, 5, 6]}
PREPROCESSOR = {**STATISTICS, "bgr_to_rgb": True, "pad_size_divisor": 32}


def step(name, **settings):
    return {"type": name, **settings}


def config(**values):
    return ModelConfig(Path("net.py"), values, ())


def current(scope, *steps, preprocessor=PREPROCESSOR, **values):
    defaults = {
        "default_scope": scope,
        "test_pipeline": list(steps),
        "test_dataloader": {"dataset": {"pipeline": list(steps)}},
        "data_preprocessor": preprocessor,
        "model": {"data_preprocessor": preprocessor, "test_cfg": {}},
    }
    return config(**(defaults | values))


def legacy(part, *steps, **values):
    """`part` is the key of `model` that gives the codebase away."""
    return config(model={part: {}}, data={"test": {"pipeline": list(steps)}}, **values)


def wrapped(*steps):
    return step("MultiScaleFlipAug", img_scale=[1333, 800], transforms=list(steps))


RESIZE = step("Resize", scale=[1333, 800], keep_ratio=True)
NORMALIZE = step("Normalize", **STATISTICS, to_rgb=True)
TO_TENSOR = step("ImageToTensor", keys=["img"])
COLLECT = step("Collect", keys=["img"])
_LEGACY_RESIZE = step("Resize", keep_ratio=True)
_LEGACY_TAIL = (NORMALIZE, step("Pad", size_divisor=32), TO_TENSOR, COLLECT)

EXAMPLES = {
    "mmpretrain": current(
        "mmpretrain",
        step("RandomFlip"),
        step("ResizeEdge", scale=256, backend="pillow"),
        step("PackInputs"),
        step("CenterCrop", crop_size=224),
        preprocessor={**STATISTICS, "to_rgb": True},
    ),
    "mmdet": current(
        "mmdet",
        LOAD,
        RESIZE,
        step("Pad", size=[9, 9]),
        step("LoadAnnotations"),
        step("PackDetInputs"),
    ),
    "centernet": current(
        "mmdet",
        LOAD,
        step("RandomCenterCropPad", test_pad_mode=["logical_or", 31], test_pad_add_pix=1),
        step("PackDetInputs"),
    ),
    "mmyolo": current(
        "mmyolo",
        LOAD,
        step("YOLOv5KeepRatioResize", scale=[9, 9]),
        step("LetterResize", scale=[9, 9]),
        step("mmdet.LoadAnnotations"),
        step("mmdet.PackDetInputs"),
    ),
    "mmrotate": current(
        "mmrotate",
        step("mmdet.LoadImageFromFile"),
        RESIZE | {"type": "mmdet.Resize"},
        step("mmdet.LoadAnnotations"),
        step("mmdet.PackDetInputs"),
    ),
    "mmseg": current("mmseg", LOAD, RESIZE, step("ResizeToMultiple"), step("PackSegInputs")),
    "text-detection": current(
        "mmocr",
        LOAD,
        step("ShortScaleAspectJitter", short_size=736),
        step("PackTextDetInputs", meta_keys=["instances", "img_path"]),
    ),
    "text-recognition": current(
        "mmocr", LOAD, step("RescaleToHeight", height=48), step("PackTextRecogInputs")
    ),
    "mmpose": current(
        "mmpose",
        step("LoadImage"),
        step("GetBBoxCenterScale", padding=1.5),
        step("TopdownAffine", input_size=[1, 1]),
        step("PackPoseInputs"),
        codec=[{"input_size": [1, 1]}, {"input_size": [288, 384]}],
    ),
    "mmagic": current(
        "mmagic",
        LOAD | {"key": "img"},
        LOAD | {"key": "gt"},
        step("PackInputs"),
        preprocessor=step("DataPreprocessor", **STATISTICS),
    ),
    "mmcls-v1": legacy("head", step("Resize", size=[256, -1]), NORMALIZE, TO_TENSOR, COLLECT),
    "mmdet-v1": legacy(
        "bbox_head", LOAD, wrapped(_LEGACY_RESIZE, step("RandomFlip"), *_LEGACY_TAIL)
    ),
    "mmrotate-v1": legacy("bbox_head", LOAD, wrapped(step("RResize"), *_LEGACY_TAIL)),
    "mmseg-v1": legacy("decode_head", LOAD, wrapped(_LEGACY_RESIZE, *_LEGACY_TAIL)),
    "text-detection-v1": config(
        model={"type": "DBNet"},
        data={
            "test": {
                "type": "ConcatDataset",
                "datasets": [{"pipeline": [LOAD, wrapped(_LEGACY_RESIZE, *_LEGACY_TAIL)]}],
            }
        },
    ),
    "text-recognition-v1": legacy("label_convertor", LOAD, step("ResizeOCR", height=48), COLLECT),
    "mmpose-v1": legacy(
        "keypoint_head",
        LOAD,
        step("TopDownAffine"),
        step("ToTensor"),
        step("NormalizeTensor", mean=[0.5] * 3, std=[0.25] * 3),
        COLLECT,
        data_cfg={"image_size": [288, 384]},
    ),
    "mmedit-v1": legacy(
        "generator",
        test_pipeline=[
            LOAD | {"key": "lq"},
            LOAD | {"key": "gt"},
            step("RescaleToZeroOne", keys=["lq", "gt"]),
            NORMALIZE | {"keys": ["lq", "gt"]},
            step("Collect", keys=["lq", "gt"], meta_keys=["gt_path"]),
        ],
    ),
}

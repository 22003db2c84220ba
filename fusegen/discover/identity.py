"""Infer a config's codebase, generation and task from its content.

Its path is not used: users rename checkouts, and keep dumped configs in work directories.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

from fusegen.errors import UnsupportedError


class Generation(Enum):
    """V1 is the legacy line, on mmcv 1.x and MMDeploy 0.x. V2 is the one on mmengine."""

    V1 = "v1"
    V2 = "v2"


@dataclass(frozen=True)
class Identity:
    codebase: str
    """One of CODEBASES, in either generation."""
    generation: Generation
    task: str
    """Such as classification, detection or text-recognition: see docs/cli.md."""


_DEFAULT_TASKS = {
    "mmaction": "video-recognition",
    "mmagic": "super-resolution",
    "mmdet": "detection",
    "mmdet3d": "monocular-3d",
    "mmocr": "text-detection",
    "mmpose": "pose",
    "mmpretrain": "classification",
    "mmrotate": "rotated-detection",
    "mmseg": "segmentation",
    "mmyolo": "detection",
}
CODEBASES = tuple(_DEFAULT_TASKS)
FORMER_NAMES = {"mmcls": "mmpretrain", "mmedit": "mmagic"}
STOCK_PACKAGES = frozenset({*CODEBASES, *FORMER_NAMES, "mmcv", "mmengine", "mmrazor"})

# In the tables below, the first row that shares a feature with the config decides. A feature is
# the type of a step, a data set, the model or one of its parts, or else `model.KEY`, `.KEY`,
# or `PACKAGE.` for the model's class.
_V2_CODEBASES = (
    ("mmaction", "PackActionInputs PackLocalizationInputs ActionDataPreprocessor"),
    ("mmdet3d", "Pack3DDetInputs"),
    ("mmocr", "PackTextDetInputs PackTextRecogInputs PackKIEInputs"),
    ("mmyolo", "YOLODetector YOLOv5KeepRatioResize LetterResize YOLOv5DetDataPreprocessor"),
    ("mmrotate", "ConvertBoxType DOTADataset HRSCDataset RResize .angle_version"),
    ("mmdet", "PackDetInputs PackTrackInputs DetDataPreprocessor"),
    ("mmseg", "PackSegInputs SegDataPreProcessor"),
    ("mmpose", "PackPoseInputs PoseDataPreprocessor"),
    ("mmagic", "PackEditInputs DataPreprocessor model.generator model.unet"),
    ("mmpretrain", "PackInputs PackClsInputs ImageClassifier"),
)
_V1_CODEBASES = (
    (None, "SampleFrames SampleAVAFrames VideoCollect"),
    ("mmdet3d", "LoadPointsFromFile LoadImageFromFileMono3D LoadMultiViewImageFromFiles"),
    ("mmdet3d", "Collect3D DefaultFormatBundle3D MultiScaleFlipAug3D model.pts_bbox_head"),
    ("mmocr", "model.label_convertor ResizeOCR OCRMaskRCNN UniformConcatDataset KIEDataset"),
    ("mmocr", "IcdarDataset TextDetDataset DBNet DRRG FCENet PANet PSENet TextSnake"),
    ("mmrotate", "RResize RRandomFlip DOTADataset .angle_version"),
    ("mmpose", "model.keypoint_head model.mesh_head model.pose_regressor TopDownAffine"),
    ("mmseg", "model.decode_head EncoderDecoder CascadeEncoderDecoder"),
    ("mmagic", "model.generator model.encdec RescaleToZeroOne BasicRestorer LoadMask"),
    ("mmdet", "model.bbox_head model.roi_head model.rpn_head model.mask_head model.panoptic_head"),
    ("mmpretrain", "ImageClassifier model.head"),
    ("mmdet", "CocoDataset VOCDataset"),
    ("mmpose", ".data_cfg"),
)
_OTHER_TASKS = {
    "mmaction": (
        ("action-detection", "SampleAVAFrames"),
        ("action-localization", "PackLocalizationInputs"),
        ("skeleton", "PoseDataset RecognizerGCN"),
        ("audio", "RecognizerAudio"),
        ("multimodal", "model.tokenizer CLIPSimilarity"),
    ),
    "mmagic": (
        ("inpainting", "LoadMask model.encdec"),
        ("matting", "DIM GCA IndexNet model.loss_alpha"),
        ("video", "GenerateSegmentIndices GenerateFrameIndiceswithPadding LoadImageFromFileList"),
        ("video", "BasicVSR EDVR BasicInterpolator CAIN FLAVR"),
        ("super-resolution", "model.pixel_loss BaseEditModel BasicRestorer DeblurGanV2"),
        ("generation", "model.discriminator model.unet model.generator DiffusionPipeline"),
    ),
    "mmdet": (("tracking", "PackTrackInputs"),),
    "mmdet3d": (("point-cloud", "LoadPointsFromFile"),),
    "mmocr": (
        ("key-information", "PackKIEInputs KIEDataset SDMGR"),
        ("text-recognition", "PackTextRecogInputs model.label_convertor ResizeOCR"),
    ),
    "mmpose": (("pose-3d", "PoseLifter model.mesh_head model.pose_regressor"),),
    "mmpretrain": (
        ("classification", "ImageClassifier"),
        ("multimodal", "model.tokenizer model.vision_backbone model.vision_encoder"),
        ("self-supervised", "SelfSupDataPreprocessor TwoNormDataPreprocessor"),
    ),
    "mmseg": (("depth", "DepthEstimator"),),
}
_V2_KEYS = {
    "default_scope",
    "data_preprocessor",
    "test_dataloader",
    "val_dataloader",
    "train_dataloader",
}
_WRAPPED_KEYS = ("algorithm", "architecture", "model", "student")
_DATA_KEYS = ("test_pipeline", "val_pipeline", "test_dataloader", "data")


def identify(values: Mapping[str, Any]) -> Identity:
    """Raise UnsupportedError if the config belongs to no codebase that fusegen knows."""
    features = _features(values)
    generation = _generation(values, features)
    if generation is Generation.V1:
        codebase = _first_match(_V1_CODEBASES, features)
    else:
        codebase = _v2_codebase(str(values.get("default_scope")), features)
    if codebase is None:
        raise UnsupportedError(_why_unknown(values))
    task = _first_match(_OTHER_TASKS.get(codebase, ()), features) or _DEFAULT_TASKS[codebase]
    return Identity(codebase, generation, task)


def split_type(type: str) -> tuple[str | None, str]:
    """Return the package or scope of `mmdet.Resize` or `mine.transforms.Resize`, and the name."""
    prefix, dot, name = type.rpartition(".")
    return (prefix.partition(".")[0] or "a relative import") if dot else None, name


def imported_modules(values: Mapping[str, Any]) -> list[str]:
    """Return what the runner imports for a config: its `custom_imports`, and a project's scope."""
    custom, scope = values.get("custom_imports"), values.get("default_scope")
    names = custom.get("imports") if isinstance(custom, dict) else None
    names = [*(names if isinstance(names, list) else [names])]
    names += [] if str(scope) in STOCK_PACKAGES else [scope]
    return [name for name in names if name and isinstance(name, str)]


def _generation(values: Mapping[str, Any], features: set[str]) -> Generation:
    # Some current configs still carry a `data` that nothing reads.
    packs = any(feature.startswith("Pack") and feature.endswith("Inputs") for feature in features)
    if packs or "model.data_preprocessor" in features or not _V2_KEYS.isdisjoint(values):
        return Generation.V2
    return Generation.V1 if "data" in values or "test_pipeline" in values else Generation.V2


def _v2_codebase(scope: str, features: set[str]) -> str | None:
    scope = FORMER_NAMES.get(scope, scope)
    if scope == "mmdet3d" and "PackDetInputs" in features:
        return "mmdet"  # Its nuImages models are plain 2D detectors.
    if scope in CODEBASES:
        return scope
    by_package = tuple((codebase, f"{codebase}.") for codebase in CODEBASES)
    return _first_match(_V2_CODEBASES + by_package, features)


def _first_match(table: tuple[tuple[str | None, str], ...], features: set[str]) -> str | None:
    return next((name for name, row in table if not features.isdisjoint(row.split())), None)


def _features(values: Mapping[str, Any]) -> set[str]:
    model = values.get("model")
    model = model if isinstance(model, dict) else {}
    for wrapped in _wrapped_models(model):
        model = model | {key: value for key, value in wrapped.items() if value is not None}
    parts = [model, model.get("data_preprocessor"), values.get("data_preprocessor")]
    types = [part.get("type") for part in parts if isinstance(part, dict)]
    types += _types([values.get(key) for key in _DATA_KEYS])
    return {
        *(name.rpartition(".")[2] for name in types if isinstance(name, str)),
        f"{split_type(str(model.get('type')))[0]}.",
        *(f"model.{key}" for key in model),
        *(f".{key}" for key in values),
    }


def _wrapped_models(model: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the models inside a wrapper, such as mmrazor's or a mean teacher, outermost first."""
    for key, part in model.items():
        if isinstance(part, dict) and key in _WRAPPED_KEYS:
            yield part
            yield from _wrapped_models(part)
        elif isinstance(part, dict) and part.get("data_preprocessor"):
            yield {"data_preprocessor": model.get("data_preprocessor") or part["data_preprocessor"]}


def _types(tree: list[Any]) -> Iterator[Any]:
    pending = [tree]
    for children in pending:
        for child in children:
            if isinstance(child, dict):
                yield child.get("type")
                pending.append(list(child.values()))
            elif isinstance(child, list):
                pending.append(child)


def _why_unknown(values: Mapping[str, Any]) -> str:
    if "codebase_config" in values or "backend_config" in values:
        return "this is a deploy config, not a model's; pass it with --deploy-cfg"
    is_network = all(isinstance(values.get(key), list) for key in ("backbone", "head"))
    if is_network or ("imgsz" in values and isinstance(values.get("model"), str)):
        return (
            "this YAML of Ultralytics does not say how the trained model takes images; run "
            "`yolo export model=WEIGHTS.pt format=onnx`, and name the .onnx file that it writes"
        )
    if "model" not in values and not any(key in values for key in _DATA_KEYS):
        return "it defines neither a `model` nor a test pipeline; name a model's config"
    if "FormatShape" in _types([values.get(key) for key in _DATA_KEYS]):
        return "this config is for mmaction2 0.x, and fusegen reads those of 1.x; migrate it"
    scope = values.get("default_scope")
    subject = f"its codebase, {scope}," if scope else "its codebase"
    return (
        f"{subject} is none of {', '.join(CODEBASES)}; if MMDeploy supports it, use "
        "--frontend mmdeploy with --deploy-cfg, or give the exported model's folder"
    )

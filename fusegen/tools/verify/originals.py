"""transformers, timm, torchvision or Ultralytics itself, as a reference.

This checks fusegen's reading of the model too, which the other references take on trust.
"""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from fusegen import reference
from fusegen.discover.libraries.model import Library, LibraryModel
from fusegen.errors import InputError, UnsupportedError, assert_never
from fusegen.frontends.libraries.live import Original, runner
from fusegen.frontends.libraries.transformers import class_name
from fusegen.frontends.libraries.ultralytics import PILLOW_CROP, release_of, takes_rect
from fusegen.ir.formats import PixelFormat, YuvCoding
from fusegen.ir.geometry import Box, place, source_size
from fusegen.ir.pipeline import Color, Layout, Pipeline, Resize
from fusegen.reference import opencv_pillow
from fusegen.reference.pixels import Pixels
from fusegen.resolve import ImageJob, Options
from fusegen.tools.subject import Reference
from fusegen.tools.verify.references import import_extra

# The releases that define the answer.
_RELEASES = {"transformers": "5.27", "timm": "1.0", "torchvision": "0.29", "ultralytics": "8.4"}


def in_original(job: ImageJob) -> Reference:
    model, pipeline = job.model, job.program.pipeline
    assert isinstance(model, LibraryModel)
    if job.pipeline.is_float > pipeline.is_float:
        raise UnsupportedError(
            "the library does not give the pixels before normalisation; use --reference libraries"
        )
    name = model.library.value.lower()
    # The libraries log to stdout, which may be taken by --json.
    with redirect_stdout(sys.stderr):
        version, original = _import(name).__version__, original_of(model, job.options)

    def run(image: Pixels, format: PixelFormat, box: Box | None, yuv: YuvCoding) -> Pixels:
        place(pipeline, source_size(image.shape, format), box)  # What has no geometry is refused.
        region = None if pipeline.uses_box else box
        color = Color.GRAY if pipeline.color is Color.GRAY else Color.RGB
        load = replace(pipeline, color=color, steps=(), layout=Layout.HWC)
        pixels = reference.run(load, image, format, region, yuv)
        picture = _import("PIL.Image").fromarray(pixels[..., 0] if color is Color.GRAY else pixels)
        try:
            with opencv_pillow.without_ipp():
                tensor = np.asarray(original(picture, box))
        except (ValueError, RuntimeError) as error:
            raise InputError(f"{name} refuses it: {error}") from None
        return tensor if pipeline.layout is Layout.CHW else tensor.transpose(1, 2, 0)

    # A live object's pipeline follows the installed releases.
    caveats = () if model.original else tuple(_caveats(name, version, pipeline))
    caveats += tuple(opencv_pillow.caveats(pipeline))
    return Reference(f"{name} {version}", run, caveats)


def original_of(model: LibraryModel, options: Options) -> Original:
    match model.library:
        case Library.TRANSFORMERS:
            return _transformers(model, options.given.get("backend"))
        case Library.TIMM:
            return _timm(dict(model.values), options)
        case Library.TORCHVISION:
            return runner(model.original, options.given.get("backend"))
        case Library.ULTRALYTICS:
            return _ultralytics(dict(model.values), options)
        case _:
            assert_never(model.library)


def _import(module: str) -> Any:
    package = module.partition(".")[0]
    return import_extra(module, f"pip install {'pillow' if package == 'PIL' else package}")


def _transformers(model: LibraryModel, backend: str | None) -> Original:
    processor = model.original
    if processor is None:
        transformers, name = _import("transformers"), f"{class_name(model.values)}ImageProcessor"
        is_pillow = backend == "pillow" and f"{name}Pil" in dir(transformers)
        processor = getattr(transformers, name + "Pil" * is_pillow).from_dict(dict(model.values))
    return runner(processor, backend)


def _timm(config: dict[str, Any], options: Options) -> Original:
    data, settings = _import("timm.data"), dict(config.get("pretrained_cfg", config))
    if arguments := config.get("model_args"):  # Only building the model applies them.
        with _import("torch").device("meta"):
            built = _import("timm").create_model(
                config["architecture"], pretrained_cfg=settings, **arguments
            )
        settings = built.pretrained_cfg
    given = {"input_size": (3, *options.input_shape[::-1])} if options.input_shape else {}
    resolved = data.resolve_data_config(
        given, settings or {"": 0}, use_test_size="test_size" in options.given
    )
    colour = data.create_transform(**resolved)
    gray = data.create_transform(**resolved | {key: resolved[key][:1] for key in ("mean", "std")})
    return lambda picture, _: (gray if picture.mode == "L" else colour)(picture)


def _ultralytics(metadata: dict[str, Any], options: Options) -> Original:
    predictor = ultralytics_predictor(metadata, options)

    def run(picture: Any, _: Box | None) -> Any:
        pixels = np.atleast_3d(np.array(picture))
        return predictor.preprocess([pixels[..., ::-1].copy()])[0]

    return run


def ultralytics_predictor(metadata: dict[str, Any], options: Options) -> Any:
    """Return the library's predictor, around a stand-in for the exported network."""
    is_dynamic = bool((metadata.get("args") or {}).get("dynamic"))
    size = options.input_shape[::-1] if options.input_shape else metadata["imgsz"]
    size, stride = 640 if is_dynamic and not options.input_shape else size, metadata["stride"]
    size = _import("ultralytics.utils.checks").check_imgsz(size, stride=stride, min_dim=2)
    if "RTDETR" in metadata.get("head", ""):
        predictor = _import("ultralytics.models.rtdetr").RTDETRPredictor()
    else:
        classes = _import("ultralytics").YOLO.task_map.fget(None)[metadata["task"]]
        predictor = classes["predictor"]()
    is_rect = options.given.get("rect", takes_rect(metadata))
    predictor.model = SimpleNamespace(fp16=False, format="onnx", dynamic=is_rect, stride=stride)
    predictor.imgsz, predictor.device, predictor.args.rect = size, "cpu", True
    if metadata["task"] == "classify":
        if release_of(metadata) < PILLOW_CROP:
            raise UnsupportedError(
                "the release that made this export crops otherwise; use --reference libraries"
            )
        predictor.transforms = _import("ultralytics.data.augment").classify_transforms(size)
        predictor.device_transform, predictor.model.device = None, "cpu"
    return predictor


def _caveats(name: str, version: str, pipeline: Pipeline) -> Iterator[str]:
    """Say why what is installed may give other bits than the releases that fusegen matches."""
    if version.split(".")[0] != _RELEASES[name].split(".")[0]:
        yield f"fusegen matches {name} {_RELEASES[name]}, and this is {version}"
    filters = [step.filter for step in pipeline.steps if isinstance(step, Resize)]
    if any(each.is_pillow for each in filters):
        pillow = _import("PIL").__version__
        release = tuple(map(int, pillow.split(".")[:2]))
        if release >= (12, 2):
            when = "when the height shrinks most" if release >= (13,) else "if h > 100 w"
            yield (
                f"Pillow {pillow} resizes vertically first {when}, which moves values by a few "
                "levels; fusegen always starts horizontally, as Pillow did up to 12.1"
            )
    if any(each.is_torch for each in filters):
        capability = _import("torch").backends.cpu.get_cpu_capability()
        if capability not in ("AVX2", "AVX512"):
            yield (
                f"torch runs its {capability} code here, whose float resize rounds differently and "
                "may replace the 8-bit one; fusegen matches its code for AVX2 and AVX-512"
            )

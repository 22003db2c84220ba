"""transformers, timm, torchvision or Ultralytics itself, as a reference.

This checks fusegen's reading of the model too, which the other references take on trust.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from fusegen.discover.libraries.model import Library, LibraryModel
from fusegen.errors import InputError, UnsupportedError, assert_never
from fusegen.frontends.libraries.live import Original, runner
from fusegen.frontends.libraries.transformers import full_name
from fusegen.frontends.libraries.ultralytics import PILLOW_CROP, release_of, takes_rect
from fusegen.ir.encoding import Program
from fusegen.ir.geometry import Box
from fusegen.ir.pipeline import Color, Filter, Pipeline, Resize
from fusegen.options import Options
from fusegen.reference import opencv_pillow
from fusegen.reference.encoding import store
from fusegen.reference.opencv_pillow import import_extra
from fusegen.reference.pixels import Pixels
from fusegen.resolve import ImageJob
from fusegen.runtime.model_inputs import pixel_key
from fusegen.tools.bfloat16 import for_python
from fusegen.tools.cases import Case
from fusegen.tools.items import Items
from fusegen.tools.subject import Reference
from fusegen.tools.verify.references import Answer, each_frame, joined, loaded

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
        version = _import(name).__version__
        if model.library is Library.TRANSFORMERS:
            processor = processor_of(model, job.options.given.get("backend"))
            answer = partial(_processed, processor, job.program)
        else:
            answer = partial(_transformed, original_of(model, job.options), job.program)

    def run(cases: Sequence[Case]) -> Answer:
        for case in cases:
            Items(pipeline, case.size, case.box, case.frames)  # What has no geometry is refused.
        try:
            with opencv_pillow.without_ipp(), _torch_threads_for(pipeline):
                return answer(cases)
        except InputError:
            raise
        except (ValueError, RuntimeError) as error:
            raise InputError(f"{name} refuses it: {error}") from None

    # A live object's pipeline follows the installed releases.
    caveats = () if model.original else tuple(_caveats(name, version, pipeline))
    caveats += tuple(opencv_pillow.caveats(pipeline))
    return Reference(f"{name} {version}", run, caveats)


def _picture(pipeline: Pipeline, case: Case) -> Any:
    color = Color.GRAY if pipeline.color is Color.GRAY else Color.RGB
    pixels = loaded(pipeline, color, case)
    return _import("PIL.Image").fromarray(pixels[..., 0] if color is Color.GRAY else pixels)


def _transformed(original: Original, program: Program, cases: Sequence[Case]) -> Answer:
    tensors = [np.asarray(original(_picture(program.pipeline, case), case.box)) for case in cases]
    return Answer(joined(program, tensors), {})


def _processed(processor: Any, program: Program, cases: Sequence[Case]) -> Answer:
    """Return all that a processor of transformers gives for one call."""
    pipeline, kind = program.pipeline, type(processor).__name__
    picture = partial(_picture, pipeline)
    given: list[Any] = [each_frame(picture, case) for case in cases]
    options: dict[str, Any] = {"apply_ocr": False} if kind.startswith("LayoutLM") else {}
    if pipeline.takes_clips:
        # With the channels last, transformers would take a height of 1 or 3 for them.
        given = [np.stack(frames).transpose(0, 3, 1, 2).copy() for frames in given]
        options["do_sample_frames"] = False
    else:
        given = [image for (image,) in given]
    if pipeline.uses_box:
        boxes = [case.box or (0, 0, *case.size) for case in cases]
        options["boxes"] = [[[x0, y0, x1 - x0, y1 - y0]] for x0, y0, x1, y1 in boxes]
    tensors = "np" if pipeline.origin and pipeline.origin.backend == "pillow" else "pt"
    items = [Items(pipeline, case.size, case.box, case.frames) for case in cases]
    if not pipeline.view and len({each.shape for each in items}) > 1:
        # Only some processors pad a batch, so each image goes alone.
        return _transformed(runner(processor, "pillow" * (tensors == "np")), program, cases)
    outputs = dict(processor(given, return_tensors=tensors, **options))
    pixels = np.asarray(outputs[key := pixel_key(pipeline)])

    def stored(encoding: Program, values: Pixels) -> Pixels:
        return store(encoding, values) if pipeline.view else joined(encoding, list(values))

    outputs[key] = stored(for_python(program), pixels)
    rank = len(items[0].shape) + (not pipeline.view or pipeline.view.stacks)
    # Some have a first axis for the samples of a prompt, and these images are one sample.
    return Answer(stored(program, pixels[0] if pixels.ndim > rank else pixels), outputs)


@contextmanager
def _torch_threads_for(pipeline: Pipeline) -> Iterator[None]:
    """The number of threads decides which float bilinear resize torch runs without antialiasing."""
    wanted = {Filter.TORCH_SERIAL_ALIASED_BILINEAR: 1, Filter.TORCH_FLOAT_ALIASED_BILINEAR: 2}
    with ExitStack() as restoring:
        for step in pipeline.steps:
            if isinstance(step, Resize) and step.filter in wanted:
                torch = _import("torch")
                restoring.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(wanted[step.filter])
        yield


def original_of(model: LibraryModel, options: Options) -> Original:
    match model.library:
        case Library.TRANSFORMERS:
            backend = options.given.get("backend")
            return runner(processor_of(model, backend), backend)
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


def processor_of(model: LibraryModel, backend: str | None) -> Any:
    processor = model.original
    if processor is None:
        transformers, name = _import("transformers"), full_name(model)
        is_pillow = backend == "pillow" and f"{name}Pil" in dir(transformers)
        processor = getattr(transformers, name + "Pil" * is_pillow).from_dict(dict(model.values))
    return processor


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

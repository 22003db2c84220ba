"""Check that the SDK's post-processing can map results on the evaluated tensor back to the image.

Each post-processor undoes a fixed set of steps, whatever the metadata say. The table comes from
reading those of MMDeploy 1.3.1 against what frontends/sdk/metadata.py writes.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from typing import Any, NamedTuple

from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.exported import Deployment
from fusegen.discover.identity import identify
from fusegen.errors import InputError, UnsupportedError
from fusegen.frontends import datasets
from fusegen.ir import pipeline as ir
from fusegen.ir.geometry import Placement, output_size, place
from fusegen.resolve import ImageJob, resolve_image
from fusegen.sdk.levels import flattened


class _Effect(Enum):
    """What a step can do to the picture's position in the tensor."""

    RESIZE = "a resize"
    MARGIN = "padding on the right and below"
    SHIFT = "padding on the left and above"
    CROP = "a crop"
    WARP = "a warp"


class _Fitted(NamedTuple):
    """How a pipeline came to have a static shape."""

    shape: tuple[int, int]
    evaluated: ir.Pipeline
    stretching: str
    """What the user must do for the image to fill the shape."""


_SCALE = {_Effect.RESIZE, _Effect.MARGIN}
_UNDONE_BY = {
    # Divide by `scale_factor`; some subtract `pad_param` first.
    "ResizeBBox YOLOV3Head YOLOv5Head": {*_SCALE, _Effect.SHIFT},
    "RTMDetSepBNHead BaseDenseHead ResizeRBBox DBHead PANHead PSEHead": _SCALE,
    # Read the first `valid_ratio` of the columns.
    "CTCConvertor": _SCALE,
    # Stretch the whole output to `ori_shape`, or return it as it is.
    "ResizeMask TensorToImg": {_Effect.RESIZE},
    # Read `center` and `scale`, which only a warp sets.
    "SimCCLabelDecode DeepposeRegressionHeadDecode TopdownHeatmapBaseHeadDecode "
    "TopdownHeatmapSimpleHeadDecode TopdownHeatmapMultiStageHeadDecode "
    "TopdownHeatmapMSMUHeadDecode ViPNASHeatmapSimpleHeadDecode": {_Effect.WARP},
    # Return no position.
    "LinearClsHead MultiLabelLinearClsHead ConformerHead AttnConvertor": {*_Effect},
    "BaseHead SlowFastHead TSNHead": {*_Effect},
}
_UNDONE = {name: effects for names, effects in _UNDONE_BY.items() for name in names.split()}

# A pad or a crop may change nothing, as a pad to a multiple of 32 after a resize to 512x512. These
# sizes show whether it can: small and large, odd and even, square and as oblong as a line of text.
_PROBES = (1280, 720), (333, 517), (640, 640), (37, 23), (4001, 3001), (3001, 97), (97, 3001)

_WAY_OUT = (
    "Keep the SDK's own preprocessing with --match sdk. Or take the rest of the evaluated pipeline "
    "without that step, with --cfg-options. Or run the model outside the SDK, with `fusegen.load` "
    "or `fusegen build`, whose geometry maps results back"
)


def check_job(deployment: Deployment, job: ImageJob) -> list[str]:
    """As `check_postprocessing`, for a config's job, which may be fitted to a static shape."""
    config, fitted = job.model, None
    assert isinstance(config, ModelConfig)
    if shape := job.options.input_shape:
        unfitted = resolve_image(config, job.options.changed(input_shape=None), is_stamped=True)
        fitted = _Fitted(shape, unfitted.pipeline, _stretching(config))
    return check_postprocessing(deployment.postprocessing, job.pipeline, deployment.outputs, fitted)


def check_postprocessing(
    task: Mapping[str, Any],
    pipeline: ir.Pipeline,
    outputs: Collection[Any] = (),
    fitted: _Fitted | None = None,
) -> list[str]:
    """Raise UnsupportedError if this task would misplace its results. Return any warnings."""
    name, params = str(task.get("component")), task.get("params")
    effects, undone = dict(_effects(pipeline)), _UNDONE.get(name)
    if name == "ResizeInstanceMask":
        # Mask R-CNN's masks lie in their boxes. Others cover the tensor, from its corner.
        in_boxes = not isinstance(params, dict) or "rcnn" in params
        undone = _UNDONE["ResizeBBox"] if in_boxes else _SCALE
    if name == "ResizeBBox" and "detection_output" in outputs:
        # ncnn's boxes are fractions of the tensor, and are scaled by `img_shape`.
        undone = {_Effect.RESIZE, _Effect.SHIFT}
    if undone is None:
        steps = "; ".join(dict.fromkeys(effects.values()))
        warning = f"fusegen does not know the post-processor {name}; check that it undoes: {steps}"
        return [warning] if task and steps else []
    if undone == {_Effect.WARP} and _Effect.WARP not in effects:
        raise UnsupportedError(
            f"the SDK's {name} needs the centre and scale of a warp, and evaluation has none; "
            "use --match sdk"
        )
    own = dict(_effects(fitted.evaluated)) if fitted else effects
    for effect in sorted(effects, key=lambda effect: effect not in own):
        if effect in undone:
            continue
        harm = f"the SDK's {name} does not undo {effect.value}, so its results would be misplaced"
        if fitted and effect not in own:
            raise UnsupportedError(
                "fusegen keeps the aspect ratio for the static {}x{} input, ".format(*fitted.shape)
                + f"and so adds a {effects[effect]}, but {harm}. To stretch the image as the "
                f"export does, {fitted.stretching}. Or keep the SDK's own steps with --match sdk"
            )
        raise UnsupportedError(f"evaluation has a {own[effect]}, and {harm}. {_WAY_OUT}")
    if name == "SimCCLabelDecode" and isinstance(params, dict) and "input_size" in params:
        size = output_size(pipeline, _PROBES[0])
        if params["input_size"] != list(size):
            raise UnsupportedError(
                f"the SDK's {name} scales key points for an `input_size` of "
                f"{params['input_size']}, but the tensor is {size}; "
                "name the model's own config and shape"
            )
    return []


def _stretching(config: ModelConfig) -> str:
    dataset, *_ = datasets.find(config.values, identify(config.values).generation)
    resizes = [step for name, step in flattened(dataset.transforms) if name == "Resize"]
    if not resizes:
        return "make the pipeline's last resize a Resize with keep_ratio=False"
    return f"pass --cfg-options {datasets.key_of(config.values, resizes[-1])}.keep_ratio=False"


def _effects(pipeline: ir.Pipeline) -> Iterator[tuple[_Effect, str]]:
    for size in _PROBES:
        with suppress(InputError):  # the pipeline takes no image of this size
            for placement in place(pipeline, size):
                yield from _effects_of(placement)


def _effects_of(placement: Placement) -> Iterator[tuple[_Effect, str]]:
    match step := placement.step:
        case ir.Pointwise():
            return
        case ir.Resize():
            effect = _Effect.RESIZE
        case ir.Pad():
            effect = _Effect.SHIFT if any(placement.corner) else _Effect.MARGIN
        case ir.Crop():
            effect = _Effect.CROP
        case _:  # Only the pose decoders undo any other map.
            effect = _Effect.WARP
    if effect is _Effect.WARP or placement.after != placement.before:
        yield effect, " ".join(step.words).partition(", with")[0]

"""The front end for match="sdk": SDK transforms, as the unfused SDK computes them on a CPU."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fusegen.discover.identity import CODEBASES, FORMER_NAMES, Generation
from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.clips import CROPS
from fusegen.frontends.sdk import clips, letterbox, pose, stock, text
from fusegen.frontends.sdk.state import State
from fusegen.frontends.settings import Settings
from fusegen.ir.metadata import Annotated, Conventions
from fusegen.ir.origin import Origin
from fusegen.ir.pipeline import Layout, Pipeline

# The SDK ignores settings that it does not know, so these do too.
_TRANSFORMS: dict[str, Callable[[State, Settings], None]] = {
    "CenterCrop": stock.centre_crop,
    "DefaultFormatBundle": stock.format_bundle,
    "ImageToTensor": stock.image_to_tensor,
    "LetterResize": letterbox.letter_resize,
    "Normalize": stock.normalize,
    "Pad": stock.pad,
    "RescaleToHeight": text.rescale_to_height,
    "Resize": stock.resize,
    "ResizeOCR": text.resize_ocr,
    "ShortScaleAspectJitter": text.short_scale,
    "TopDownAffine": pose.top_down_affine,
    "TopDownGetBboxCenterScale": pose.centre_and_scale,
}
_ONLY_IN_V2 = {"LetterResize"}
_SCOPES = {"mmcv", "mmengine", *CODEBASES, *FORMER_NAMES}


def lower(
    transforms: Sequence[Mapping[str, Any]], generation: Generation = Generation.V2
) -> Pipeline:
    return annotate(transforms, generation).pipeline


def annotate(
    transforms: Sequence[Mapping[str, Any]], generation: Generation = Generation.V2
) -> Annotated:
    """Return the pipeline and the metadata that the SDK sets along with it."""
    if not transforms:
        raise SourceError("the pipeline has no transforms")
    first, *rest = map(_unscoped, transforms)
    after_lift, fields = None, {}
    if first.name == "Lift":
        if not isinstance(lifted := first.require("transforms"), list) or not lifted:
            raise first.invalid("transforms", "a list of steps")
        after_lift, (first, *rest) = rest, map(_unscoped, lifted)
    if first.name != "LoadImageFromFile":
        raise UnsupportedError(f"the pipeline starts with {first.name}, not LoadImageFromFile")
    state = stock.load(first, generation)
    for settings in rest:
        name = settings.name
        if name == "Collect" and after_lift is None:
            continue
        if name in CROPS and after_lift is not None:
            if settings is not rest[-1]:
                raise UnsupportedError(f"the SDK does not run the steps after {name} on its crops")
            fields = clips.several_crops(state, settings)
            continue
        if name == "LoadImageFromFile":
            raise UnsupportedError("the pipeline loads more than one image")
        if name not in _TRANSFORMS:
            raise UnsupportedError(f"{name} is not an SDK transform that fusegen can fuse")
        if name in _ONLY_IN_V2 and generation is Generation.V1:
            raise UnsupportedError(f"MMDeploy 0.x has no {name}")
        if state.layout is Layout.CHW:
            raise UnsupportedError(
                f"{name} comes after the change to CHW, where the SDK takes planes for rows"
            )
        _TRANSFORMS[name](state, settings)
    if after_lift is not None:
        fields |= clips.format_shape(state, after_lift)
    centre = state.recorded("center")  # The OCR transforms have a `scale` of another meaning.
    scale = (side * pose.SCALE_UNIT for side in state.recorded("scale") if centre)
    state.conventions = Conventions(pads_batch=True, center_and_scale=(*centre, *scale))
    pipeline = state.finish(_origin(first, state), layout=state.layout, **fields)
    if pipeline.takes_clips and pipeline.uses_box:
        raise UnsupportedError("the frames inside a Lift have no box to warp")
    return Annotated(pipeline, state.metadata)


def _origin(load: Settings, state: State) -> Origin:
    """The SDK decodes no file, but its load step keeps the settings of the config's."""
    color_type = "grayscale" if state.channels == 1 else "color"
    if "ignore_orientation" in str(load.get("color_type")):
        color_type += "_ignore_orientation"
    return Origin(decoder=str(load.get("imdecode_backend", "cv2")), color_type=color_type)


def _unscoped(transform: Mapping[str, Any]) -> Settings:
    """`mmdet.Resize` is Resize. Another package's class of that name may do anything."""
    scope, _, name = Settings(transform).name.rpartition(".")
    return Settings(transform, name if scope in _SCOPES else None)

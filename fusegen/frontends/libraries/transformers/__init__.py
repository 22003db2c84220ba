"""transformers' image and video processors, as its release 5 runs them."""

import re
from collections.abc import Mapping
from typing import Any

from fusegen.discover.libraries.model import LibraryModel
from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.libraries.chain import ZEROS, Chain, is_per_colour
from fusegen.frontends.libraries.transformers import classes
from fusegen.frontends.libraries.transformers.classes import PROCESSORS
from fusegen.frontends.libraries.transformers.processor import Processor
from fusegen.frontends.libraries.transformers.stages import Run
from fusegen.frontends.libraries.transformers.videos import VIDEO_PROCESSORS
from fusegen.frontends.settings import Settings, is_integer
from fusegen.ir.inputs import ModelInputs
from fusegen.ir.origin import Origin
from fusegen.ir.pipeline import Measure, Pipeline

# Flags that a class either reads or is known to ignore.
_KNOWN_FLAGS = frozenset(
    f"do_{name}"
    for name in (
        *("center_crop", "convert_annotations", "convert_rgb", "normalize", "pad"),
        *("reduce_labels", "rescale", "resize"),
    )
)
# Keys of config.json by which InternVL, LLaVA, MiniCPM-V, DeepSeek-VL2, VILA and their kin tile.
_TILE_COUNTS = "max_dynamic_patch", "max_slice_nums", "max_num_tiles", "max_crops"
_TILE_SWITCHES = (
    *("dynamic_image_size", "pad2square", "image_grid_pinpoints", "slice_mode", "slice_config"),
    *("candidate_resolutions", "s2", "dynamic_s2"),
)


def lower(model: LibraryModel, backend: str | None) -> Pipeline:
    """The model's `values` are the processor's file, with `model_type` if it names no class."""
    name, config = class_name(model.values, model.is_video), model.config
    _refuse_own_tiles(config)
    processor, chain = (VIDEO_PROCESSORS if model.is_video else PROCESSORS)[name], Chain()
    if backend == "pillow" and not processor.has_pillow:
        chain.notes.append(f"{name} has no Pillow backend, so transformers runs torchvision's")
    is_pillow = backend == "pillow" and processor.has_pillow
    values = processor.upgrade(dict(model.values))
    args = Settings(processor.defaults | values, full_name(model))
    if not is_pillow and args.get("device", "cpu") != "cpu":
        raise args.unsupported("device", "on a GPU, torchvision resizes with other arithmetic")
    usual = ModelInputs("pixel_values")
    inputs = ModelInputs("pixel_values_videos") if model.is_video else usual
    run = Run(
        args, chain, is_pillow, inputs, model.is_video, Settings(model.processor, "the processor")
    )
    for stage in processor.stages:
        stage(run)
    # A later release, or the model's own code, would act on a flag that release 5 does not know.
    flags = {key for key, on in values.items() if key.startswith("do_") and on} - _KNOWN_FLAGS
    args.refuse_unread({*processor.defaults, *values} - flags)
    converts = args.flag("do_convert_rgb", False)
    # The statistics that the table gives a class stand for three numbers.
    statistics = [values.get(key, ZEROS) for key in ("image_mean", "image_std")]
    statistics = statistics if run.does("normalize") else []
    keeps_gray = not (converts or run.needs_colour or any(map(is_per_colour, statistics)))
    channels = _channels(values, config)
    # Pillow's backend does not broadcast a list of one number.
    is_gray = is_pillow and any(isinstance(each, list) for each in statistics)
    is_gray = keeps_gray and (channels == 1 or (is_gray and channels is None))
    if is_gray and run.view:
        raise UnsupportedError("this model takes patches, tiles or clips of one channel, not of 3")
    # A clip's alpha is blended by another rule than an image's, which kernels lack.
    blends = converts and not model.is_video
    is_strict = is_gray or model.is_video or bool(run.view and keeps_gray and channels is None)
    origin = Origin(
        "transformers",
        decoder="pillow",
        extra_inputs=tuple(run.extra_inputs),
        converts_to_rgb=converts,
        keeps_alpha=blends,
        backend="pillow" if is_pillow else "torchvision",
        keeps_gray=keeps_gray and channels is None and not is_strict,
        inputs=None if run.inputs == usual else run.inputs,
    )
    return chain.pipeline(
        origin,
        gray=is_gray,
        keeps_channels=is_strict,
        alpha_over_white=blends,
        view=run.view,
        count=run.count,
        requirements=tuple(run.requirements),
        measures=tuple(Measure(*each) for each in run.measures.items()),
    )


def _channels(values: Mapping[str, Any], config: Mapping[str, Any]) -> int | None:
    """Return how many the model takes, if its files say."""
    for each in values, *_sections(config):
        if is_integer(count := each.get("num_channels")):
            if count not in (1, 3):
                raise UnsupportedError(f"this model takes {count} channels; fusegen gives 1 or 3")
            return count
    return None


def _sections(config: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    parts = (config.get(key) for key in ("vision_config", "encoder", "backbone_config"))
    return [config, *(part for part in parts if isinstance(part, Mapping))]


def _refuse_own_tiles(config: Mapping[str, Any]) -> None:
    """Such a model's folder has the file of its vision tower, which only ever gets the tiles."""
    for part in _sections(config):
        for key, value in part.items():
            is_many = key in _TILE_COUNTS and is_integer(value) and value > 1
            is_many = is_many and part.get("dynamic_image_size") is not False
            is_reshaped = key == "image_aspect_ratio" and value not in (None, "square")
            if is_many or is_reshaped or (key in _TILE_SWITCHES and value):
                raise UnsupportedError(
                    f"config.json has {key}={value!r:.40}, so the model's own code cuts or pads an "
                    "image before this processor sees it; to preprocess tiles that you cut "
                    "yourself, copy the processor's file to a folder of its own"
                )


def full_name(model: LibraryModel) -> str:
    """Return the name of the class in transformers, on torchvision's backend."""
    kind = "Video" if model.is_video else "Image"
    return f"{class_name(model.values, model.is_video)}{kind}Processor"


def class_name(values: Mapping[str, Any], is_video: bool = False) -> str:
    """Return the key, in the table of its kind, of the class that transformers would pick."""
    kind, table = ("video", VIDEO_PROCESSORS) if is_video else ("image", PROCESSORS)
    code, own = values.get("auto_map"), values.get(f"{kind}_processor_type")
    # An image processor's file serves for videos too, if nothing else does.
    others = () if is_video and own else ("AutoImageProcessor", "AutoFeatureExtractor")
    for key in f"Auto{kind.title()}Processor", *others:
        if isinstance(code, Mapping) and key in code:
            raise UnsupportedError(
                f"`auto_map` names the model's own code, {code[key]}, which fusegen does not run; "
                "if a stock class computes the same, remove `auto_map` and name that class"
            )
    written = own or values.get("image_processor_type") or values.get("feature_extractor_type")
    name = re.sub("(ImageProcessor|VideoProcessor|FeatureExtractor)?(Fast|Pil)?$", "", str(written))
    if name in table:
        return name
    if written is None or (is_video and not own and values.get("model_type")):
        return _by_model_type(values.get("model_type"), kind, table)
    why = next((why for why, names in classes.REFUSED.items() if name in names.split()), None)
    if not why or is_video:
        why = f"fusegen knows no {kind} processor of this name"
    if name in VIDEO_PROCESSORS and not is_video:
        why += '; for its video processor, give modality="video"'
    raise UnsupportedError(f"{written} is not supported: {why}")


def _by_model_type(model_type: object, kind: str, table: Mapping[str, Processor]) -> str:
    if model_type is None:
        raise SourceError(
            f"it names no `{kind}_processor_type`, and no config.json beside it has a "
            "`model_type`; add either"
        )
    for name, processor in table.items():
        if model_type in processor.model_types.split():
            return name
    raise UnsupportedError(
        f"fusegen has no {kind} processor for the model_type {model_type!r}; if it takes {kind}s, "
        f"name its class as `{kind}_processor_type`"
    )

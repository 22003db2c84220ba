"""transformers' image processors, as its release 5 runs them."""

from collections.abc import Mapping
from typing import Any

from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.libraries.chain import Chain
from fusegen.frontends.libraries.transformers import classes
from fusegen.frontends.libraries.transformers.classes import PROCESSORS
from fusegen.frontends.libraries.transformers.stages import Run
from fusegen.frontends.settings import Settings
from fusegen.ir.origin import Origin
from fusegen.ir.pipeline import Pipeline

# Flags that a class either reads or is known to ignore.
_KNOWN_FLAGS = frozenset(
    f"do_{name}"
    for name in (
        *("center_crop", "convert_annotations", "convert_rgb", "normalize", "pad"),
        *("reduce_labels", "rescale", "resize"),
    )
)


def lower(values: Mapping[str, Any], backend: str | None) -> Pipeline:
    """`values` are the processor's file, with `model_type` if it names no class."""
    name = class_name(values)
    processor, chain = PROCESSORS[name], Chain()
    if backend == "pillow" and not processor.has_pillow:
        chain.notes.append(f"{name} has no Pillow backend, so transformers runs torchvision's")
    is_pillow = backend == "pillow" and processor.has_pillow
    values = processor.upgrade(dict(values))
    args = Settings(processor.defaults | values, f"{name}ImageProcessor")
    if not is_pillow and args.get("device", "cpu") != "cpu":
        raise args.unsupported("device", "on a GPU, torchvision resizes with other arithmetic")
    run = Run(args, chain, is_pillow)
    for stage in processor.stages:
        stage(run)
    # A later release, or the model's own code, would act on a flag that release 5 does not know.
    flags = {key for key, on in values.items() if key.startswith("do_") and on} - _KNOWN_FLAGS
    args.refuse_unread({*processor.defaults, *values} - flags)
    blends, extras = args.flag("do_convert_rgb", False), tuple(run.extra_inputs)
    origin = Origin(
        "transformers",
        decoder="pillow",
        extra_inputs=extras,
        converts_to_rgb=True,
        keeps_alpha=blends,
    )
    return chain.pipeline(origin, alpha_over_white=blends)


def class_name(values: Mapping[str, Any]) -> str:
    """Return the key in PROCESSORS of the class that transformers would pick."""
    code = values.get("auto_map")
    for key in "AutoImageProcessor", "AutoFeatureExtractor":
        if isinstance(code, Mapping) and key in code:
            raise UnsupportedError(
                f"`auto_map` names the model's own code, {code[key]}, which fusegen does not run; "
                "if a stock class computes the same, remove `auto_map` and name that class"
            )
    written = values.get("image_processor_type") or values.get("feature_extractor_type")
    if written is None:
        return _by_model_type(values.get("model_type"))
    name = str(written).removesuffix("Fast").removesuffix("Pil")
    name = name.removesuffix("ImageProcessor").removesuffix("FeatureExtractor")
    if name in PROCESSORS:
        return name
    why = next((why for why, names in classes.REFUSED.items() if name in names.split()), None)
    raise UnsupportedError(
        f"{written} is not supported: {why or 'fusegen knows no image processor of this name'}"
    )


def _by_model_type(model_type: object) -> str:
    if model_type is None:
        raise SourceError(
            "it names no `image_processor_type`, and no config.json beside it has a `model_type`; "
            "add either"
        )
    for name, processor in PROCESSORS.items():
        if model_type in processor.model_types.split():
            return name
    raise UnsupportedError(
        f"fusegen has no image processor for the model_type {model_type!r}; if it takes images, "
        "name its class as `image_processor_type`"
    )

"""Notes on the evaluation protocol, beyond preparing one image: windows, flips and batches."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from fusegen.errors import SourceError
from fusegen.frontends.datasets import section, type_of
from fusegen.frontends.evaluation.builder import Builder
from fusegen.frontends.settings import Settings, is_number
from fusegen.ir.origin import Windows

FLIPS = "Evaluation also ran the mirrored image and merged the results; this is the unflipped one."
SLIDES = "Evaluation cut sliding windows"
FRAMES = "The model takes a sequence of frames; the kernel prepares one frame."


def translates_images(values: Mapping[str, Any]) -> bool:
    """Whether a generative model starts from an image, rather than from noise or text."""
    return type_of(values.get("model")) in ("CycleGAN", "Pix2Pix")


def several_scales(count: int, chosen: str) -> str:
    return f"Evaluation ran {count} scales and merged the results; this is {chosen}."


def describe(values: Mapping[str, Any], model: Mapping[str, Any], builder: Builder) -> None:
    """Add the notes for a config's `values`, whose innermost known model is `model`."""
    outer = section(values, "model")
    owners = outer, model, *_wrapped(outer), values
    test_cfg: Mapping[str, Any] = next(filter(None, (section(o, "test_cfg") for o in owners)), {})
    window = stride = None
    if slides := str(test_cfg.get("mode")).startswith("slide"):
        builder.origin = replace(builder.origin, windows=_windows(test_cfg, [*owners]))
        window, stride = test_cfg.get("crop_size"), test_cfg.get("stride")
    elif slides := bool(model.get("slide_crop")):  # SCLIP's key, and its many descendants'
        window, stride = model["slide_crop"], model.get("slide_stride")
    if slides:
        size = f" of {_width_by_height(window)}" if window else ""
        pace = f", at a stride of {_width_by_height(stride)}," if stride else ""
        builder.note(f"{SLIDES}{size}{pace} from this tensor and ran the model on each.")
    if test_cfg.get("flip_test") or test_cfg.get("mode") == "slide_flip":
        builder.note(FLIPS)
    if builder.dataset.name == "BasicFramesDataset":
        builder.note(FRAMES)

    batch_size = builder.dataset.loader.get("batch_size")
    if builder.dataset.settings.get("batch_shapes_cfg"):
        builder.assume(
            "Evaluation letterboxed each batch to a shape of its own (batch_shapes_cfg); this is "
            "the letterbox that a single image gets."
        )
    elif is_number(batch_size) and batch_size != 1 and not builder.bounds.fixed:
        builder.note(f"Evaluation padded each batch of {batch_size} to its largest member.")


def _windows(test_cfg: Mapping[str, Any], models: list[Mapping[str, Any]]) -> Windows:
    """A fork's own keys for the size leave the whole tensor, but no windows."""
    try:
        size, stride = (Settings(test_cfg, "test_cfg").pair(k) for k in ("crop_size", "stride"))
    except SourceError:
        return Windows()
    head = next((model["decode_head"] for model in models if model.get("decode_head")), None)
    last = section(head[-1] if isinstance(head, list) else head)  # of a cascade
    return Windows(size[::-1], stride[::-1], bool(last.get("align_corners")))


def _wrapped(model: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    for key in "architecture", "model", "student", "segmentor":
        if inner := section(model, key):
            yield inner
            yield from _wrapped(inner)


def _width_by_height(pair: object) -> str:
    return "x".join(map(str, pair[::-1])) if isinstance(pair, list) else str(pair)

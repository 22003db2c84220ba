"""Notes on the evaluation protocol, beyond preparing one image: windows, flips and batches."""

from collections.abc import Mapping
from typing import Any

from fusegen.frontends.datasets import section, type_of
from fusegen.frontends.evaluation.builder import Builder
from fusegen.frontends.settings import is_number

FLIPS = "Evaluation also ran the mirrored image and merged the results; this is the unflipped one."
FRAMES = "The model takes a sequence of frames; the kernel prepares one frame."


def translates_images(values: Mapping[str, Any]) -> bool:
    """Whether a generative model starts from an image, rather than from noise or text."""
    return type_of(values.get("model")) in ("CycleGAN", "Pix2Pix")


def several_scales(count: int, chosen: str) -> str:
    return f"Evaluation ran {count} scales and merged the results; this is {chosen}."


def describe(values: Mapping[str, Any], builder: Builder) -> None:
    test_cfg = section(values, "model", "test_cfg") or section(values, "test_cfg")
    if str(test_cfg.get("mode")).startswith("slide"):
        builder.record(slides=True)
        window, stride = (_width_by_height(test_cfg.get(key)) for key in ("crop_size", "stride"))
        builder.note(
            f"Evaluation cut sliding windows of {window}, at a stride of {stride}, from this "
            "tensor and ran the model on each."
        )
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


def _width_by_height(pair: object) -> str:
    return "x".join(map(str, pair[::-1])) if isinstance(pair, list) else str(pair)

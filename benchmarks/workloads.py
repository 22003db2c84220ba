"""What is measured, and each workload's numbers in the form that a peer needs."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from fusegen import reference
from fusegen.ir.formats import PixelFormat
from fusegen.ir.geometry import Box, Size, place
from fusegen.ir.pipeline import Crop, Filter, Normalize, Pad, Resize, SwapChannels
from fusegen.resolve import resolve_image

CASES = Path(__file__).parents[1] / "cases"
Image = NDArray[np.uint8]
Tensor = NDArray[np.float32]

FULL_HD = Size(1920, 1080)
# People of several sizes, at a detector's fractional coordinates.
_BOXES = tuple(
    (x, y, x + 90.3 + 14.7 * i, y + 210.9 + 31.1 * i)
    for i, (x, y) in enumerate(np.random.default_rng(0).uniform(60, (1500, 330), (16, 2)).tolist())
)


@dataclass(frozen=True)
class Workload:
    name: str
    config: str
    source: Size
    format: PixelFormat = PixelFormat.BGR
    boxes: tuple[Box, ...] = ()

    @property
    def path(self) -> Path:
        return CASES / self.config


WORKLOADS = (
    Workload("ResNet-50, 500x375", "mmpretrain/configs/resnet50.py", Size(500, 375)),
    Workload("Swin-T, 500x375", "mmpretrain/configs/swin-tiny.py", Size(500, 375)),
    Workload("ATSS, 640x480", "mmdetection/configs/atss-r50.py", Size(640, 480)),
    Workload("ATSS, 1080p", "mmdetection/configs/atss-r50.py", FULL_HD),
    Workload("RTMDet-s, 1080p", "mmdetection/configs/rtmdet-s.py", FULL_HD),
    Workload("PSPNet, 1080p", "mmsegmentation/configs/pspnet-r50-ade20k.py", FULL_HD),
    Workload("YOLOv8-s, 1080p", "mmyolo/configs/yolov8-s.py", FULL_HD),
    Workload("RTMPose-m, 1 box", "mmpose/configs/rtmpose-m.py", FULL_HD, boxes=_BOXES[8:9]),
    Workload("RTMPose-m, 16 boxes", "mmpose/configs/rtmpose-m.py", FULL_HD, boxes=_BOXES),
    Workload("RTMDet-s, NV12", "mmdetection/configs/rtmdet-s.py", FULL_HD, PixelFormat.NV12),
)


_NAMED = {load.name: load for load in WORKLOADS}
# A second size for each filter whose work depends on the ratio.
GPU_WORKLOADS = (
    *(load for load in WORKLOADS if len(load.boxes) <= 1),
    replace(_NAMED["Swin-T, 500x375"], name="Swin-T, 1080p", source=FULL_HD),
    replace(_NAMED["RTMDet-s, 1080p"], name="RTMDet-s, 1000x750", source=Size(1000, 750)),
    replace(_NAMED["YOLOv8-s, 1080p"], name="YOLOv8-s, 1000x750", source=Size(1000, 750)),
)

MODELS = Path(__file__).with_name("models")
CLIP_FRAMES = 16


@dataclass(frozen=True)
class ItemWorkload:
    """A model of patches, tiles, clips or windows. A folder's `modality` picks its processor."""

    name: str
    path: Path
    modality: Literal["image", "video"] | None = "image"


PATCH_WORKLOADS = (
    ItemWorkload("Qwen2-VL", MODELS / "qwen2-vl"),
    ItemWorkload("InternVL", MODELS / "internvl"),
    ItemWorkload("LLaVA-NeXT", MODELS / "llava-next"),
    ItemWorkload("SmolVLM", MODELS / "smolvlm"),
    ItemWorkload("SigLIP2", MODELS / "siglip2"),
    ItemWorkload("Gemma 4", MODELS / "gemma4"),
)
CLIP_WORKLOADS = (
    ItemWorkload("Qwen2-VL, a clip", MODELS / "qwen2-vl", "video"),
    ItemWorkload("Qwen3-VL, a clip", MODELS / "qwen3-vl", "video"),
    ItemWorkload("InternVL, a clip", MODELS / "internvl", "video"),
    ItemWorkload("LLaVA-OneVision, a clip", MODELS / "llava-onevision", "video"),
    ItemWorkload("VideoMAE, a clip", MODELS / "videomae", "video"),
    ItemWorkload("V-JEPA 2, a clip", MODELS / "vjepa2", "video"),
)
# One of each kind.
GPU_ITEM_WORKLOADS = (
    *PATCH_WORKLOADS[:2],
    CLIP_WORKLOADS[0],
    ItemWorkload("PSPNet's windows", MODELS / "pspnet-slide.py", None),
)


def picture(size: Size, format: PixelFormat = PixelFormat.BGR) -> Image:
    """Smooth shapes with a little grain, so that an inexact peer comes close but differs."""
    random = np.random.default_rng(1)
    shapes = cv2.resize(random.uniform(20, 235, (5, 7, 3)), size, interpolation=cv2.INTER_LINEAR)
    bgr = (shapes + random.uniform(-4, 4, shapes.shape)).astype(np.uint8)
    if format is PixelFormat.BGR:
        return bgr
    luma, chroma = np.split(cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420), [size.height])
    return np.vstack([luma, chroma.reshape(2, -1).T.reshape(chroma.shape)])


class Job:
    """A workload as: resize and crop, or warp; pad; swap; normalise."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.image = picture(workload.source, workload.format)
        self.pipeline = resolve_image(workload.path).pipeline
        self.filter = Filter.BILINEAR
        self.swaps = self.shrinks_by_area = False
        self.resized = workload.source
        self.crop = self.corner = (0, 0)
        self.pads_pixels = False
        """Whether the pad comes before the normalisation."""
        self.pad_value = np.zeros(3, np.float32)
        self.matrices = [
            np.reshape(place(self.pipeline, workload.source, box)[0].matrix or (), (2, 3))
            for box in workload.boxes
        ]
        is_float = False
        for placement in place(self.pipeline, workload.source):
            step, self.size = placement.step, placement.after
            if isinstance(step, Resize):
                self.filter, self.resized = step.filter, placement.after
                is_area = step.filter in (Filter.AREA, Filter.AREA_OR_BILINEAR)
                self.shrinks_by_area |= is_area and placement.after < placement.before
            elif isinstance(step, Crop):
                self.crop = placement.corner
            elif isinstance(step, SwapChannels):
                self.swaps = True
            elif isinstance(step, Normalize):
                self.mean, self.std = np.float32(step.mean), np.float32(step.std)
                is_float = True
            elif isinstance(step, Pad):
                self.corner, self.pads_pixels = placement.corner, not is_float
                self.pad_value[:] = step.value
            if not isinstance(step, Pad | SwapChannels | Normalize):
                self.content = placement.after

    @cached_property
    def expected(self) -> Tensor:
        boxes = self.workload.boxes or (None,)
        results = [reference.run(self.pipeline, self.image, self.workload.format, b) for b in boxes]
        return np.stack(results)

    @property
    def fill(self) -> Tensor:
        """The pad's value in the output."""
        return (self.pad_value - self.mean) / self.std if self.pads_pixels else self.pad_value

    @property
    def margins(self) -> tuple[int, int, int, int]:
        """Top, bottom, left and right."""
        (left, top), content, size = self.corner, self.content, self.size
        return top, size.height - content.height - top, left, size.width - content.width - left

    def cropped(self, resized: Image) -> Image:
        (left, top), (width, height) = self.crop, self.content
        return resized[top : top + height, left : left + width]

    def source_region(self) -> tuple[float, float, float, float]:
        """The x, y, width and height in the source that the crop shows."""
        x, y = (a / b for a, b in zip(self.workload.source, self.resized, strict=True))
        return self.crop[0] * x, self.crop[1] * y, self.content.width * x, self.content.height * y

    def new_output(self) -> Tensor:
        return np.zeros_like(self.expected)

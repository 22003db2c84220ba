"""What a model's own code does before and after its pipeline. No tag depends on it."""

from dataclasses import dataclass
from typing import Literal

from fusegen.ir.formula import Formula
from fusegen.ir.inputs import ModelInputs


@dataclass(frozen=True)
class Recorded:
    """Numbers that post-processing reads about an image. ir/metadata.py has the keys."""

    key: str
    values: tuple[Formula, ...]


@dataclass(frozen=True)
class Windows:
    """The model runs on sliding windows of the tensor. Each pair is (width, height)."""

    size: tuple[int, int] | None = None
    """None if it is not known: release 0.2.0 did not store it."""
    stride: tuple[int, int] = (1, 1)
    align_corners: bool = False
    """Of the bilinear resizes of its logits."""


@dataclass(frozen=True)
class Sampler:
    """Which frames of a video mmaction2 takes. runtime/clip_sampling.py has the rules."""

    rule: Literal["spread", "segments", "dense", "untrimmed", "key frame", "random"]
    clip_len: int
    num_clips: int = 1
    frame_interval: int = 1
    twice: bool = False
    repeats_last: bool = False
    """Past the video's end. If not, the video loops."""
    target_fps: float | None = None
    reads_fps: bool = False
    """The video's reader tells its rate. If not, that counts as `target_fps`."""
    span: int = 1
    """In frames: the range of a dense sample, or the distance between untrimmed clips."""
    positions: int = 1
    """Of dense samples."""

    @property
    def frames(self) -> int | None:
        """How many it takes, unless that follows from the video's length."""
        count = self.clip_len * self.num_clips * self.positions * (1 + self.twice)
        return None if self.rule == "untrimmed" else count


@dataclass(frozen=True)
class Origin:
    """The facts that decoding a file and `Kernel.metainfo` need, besides the steps."""

    codebase: str | None = None
    """Whose post-processing follows, such as "mmdet". None if that is not known."""
    is_legacy: bool = False

    # The arguments of mmcv.imfrombytes.
    decoder: str = "cv2"
    color_type: str = "color"

    metadata: tuple[Recorded, ...] = ()
    windows: Windows | None = None
    sampler: Sampler | None = None
    letterbox: bool = False
    """Ultralytics centres the image on a canvas, which depends on the batch."""
    extra_inputs: tuple[str, ...] = ()
    """What a transformers model takes besides its pixels, such as "pixel_mask"."""
    converts_to_rgb: bool = False
    """transformers' `do_convert_rgb`."""
    keeps_alpha: bool = False
    """That conversion keeps a Pillow image's transparency, for the kernel to blend."""
    backend: Literal["torchvision", "pillow"] | None = None
    """transformers' backend. With `codebase`, it picks the row of runtime/loading/rules.py."""
    keeps_gray: bool = False
    """Nothing fixes the number of channels, so the library gives a gray image one plane."""
    inputs: ModelInputs | None = None
    """What `Kernel.model_inputs` gives, where that is more than the pixels under the usual key."""

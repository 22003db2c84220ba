"""All that a model takes, as data. runtime/model_inputs.py builds it."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Extra:
    """An input beside the pixels. Each image gives it an entry, from the measures named in `of`.

    "numbers" are those measures, and one alone has no axis. A "mask" has ones that far along each
    of its axes. "positions" are the (x, y) of each cell of a grid of columns and rows, then -1.
    """

    key: str
    of: tuple[str, ...]
    kind: Literal["numbers", "mask", "positions"] = "numbers"
    shape: tuple[str, ...] = ()
    """The measures that give an entry's shape. Without them, a mask is as large as any needs."""
    dtype: Literal["int64", "int32", "bool", "list"] = "int64"
    tiles: tuple[str, ...] = ()
    """With these, each item has an entry, and each frame if there is a measure "frames". Taken in
    turn, they stand for `of` in all entries but an image's last."""
    absent: int = 0
    """The value of each measure, in the entries that pad a sample."""


@dataclass(frozen=True)
class Sampling:
    """Which frames of a video make its clip. runtime/video_sampling.py has the rules."""

    rule: Literal["all", "even", "qwen2", "qwen3", "internvl", "glm4v"] = "all"
    num_frames: int | None = None
    fps: float | None = None
    min_frames: int = 1
    max_frames: int = 1
    group: int = 1
    """The temporal patch size."""
    shift: float | None = None
    """InternVL's first frame. None is half a step."""
    max_duration: float = 0.0


@dataclass(frozen=True)
class ModelInputs:
    pixel_key: str
    extras: tuple[Extra, ...] = ()
    samples: Literal["flattened", "padded", "single"] = "flattened"
    """What becomes of a list of samples, each a list of images. "padded" gives every input a first
    axis for them, and takes a flat list as one. With "single", a sample must have one image."""
    sampling: Sampling | None = None

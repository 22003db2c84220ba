"""The frames that transformers' video processors take from a video, with their roundings."""

import math

import numpy as np

from fusegen.errors import InputError, UnsupportedError, assert_never, counted
from fusegen.ir.inputs import Sampling
from fusegen.ir.origin import Origin

_MAX_FRAMES = 1 << 24  # Up to here float32, in which torch counts, holds every frame's number.
_LANES = 8


def frame_indices(origin: Origin, length: int, fps: float | None = None) -> list[int]:
    """Return the numbers of the frames for a clip, from a video of `length` frames at `fps`."""
    if not (sampling := origin.inputs and origin.inputs.sampling):
        raise UnsupportedError("fusegen does not know which frames this model samples")
    if not isinstance(length, int | np.integer) or not 1 <= length <= _MAX_FRAMES:
        raise InputError(f"a video has from 1 to {_MAX_FRAMES:,} frames, not {length!r}")
    if fps is not None and not 1e-6 < (fps := float(fps)) < 1e6:
        raise InputError(f"fps must be a positive number, not {fps!r}")
    length = int(length)
    match sampling.rule:
        case "all":
            return list(range(length))
        case "even" | "qwen2" | "internvl":
            return _strided(sampling, length, fps)
        case "qwen3":
            count = sampling.num_frames
            if count is None:
                count = int(_wanted(sampling, length, fps)) if sampling.fps else length
                count = min(max(count, sampling.min_frames), sampling.max_frames)
                count = min(count, length) if sampling.fps else count
            return list(map(int, np.linspace(0, length - 1, count).round()))
        case "glm4v":
            return _by_seconds(sampling, length, _rate(fps))
        case _:
            assert_never(sampling.rule)


def _rate(fps: float | None) -> float:
    if fps is None:
        raise InputError("this model samples frames by time, so give the video's fps")
    return fps


def _wanted(sampling: Sampling, length: int, fps: float | None) -> float:
    return length / _rate(fps) * (sampling.fps or 0)


def _strided(sampling: Sampling, length: int, fps: float | None) -> list[int]:
    group = sampling.group
    if sampling.num_frames is not None:
        count = round(sampling.num_frames / group) * group
    elif sampling.rule == "qwen2":
        most = min(sampling.max_frames, length) // group * group
        count = int(min(max(_wanted(sampling, length, fps), sampling.min_frames), most))
        count -= count % group
    else:
        count = max(int(_wanted(sampling, length, fps)), int(sampling.rule == "even"))
    if not 1 <= count <= length:
        raise InputError(
            f"this model would sample {count} of {counted(length, 'frame')}; give a longer video"
        )
    step = length / count
    if sampling.rule == "even":
        return [i * length // count for i in range(count)]
    frames = _torch_range(step / 2 if sampling.shift is None else sampling.shift, length, step)
    # Rounding can give the library one frame past the end, on which it fails.
    return [frame for frame in frames if 0 <= frame < length]


def _torch_range(start: float, stop: int, step: float) -> list[int]:
    """`torch.arange(...).int()`. Whole pairs of vectors count on from a rounded first lane."""
    index = np.arange(max(math.ceil((stop - start) / step), 0))
    lane = np.where(index < len(index) - len(index) % (2 * _LANES), index % _LANES, 0)
    first = (start + step * (index - lane)).astype(np.float32)
    return list(map(int, (first + step * lane).astype(np.float32)))


def _by_seconds(sampling: Sampling, length: int, fps: float) -> list[int]:
    """No frame comes twice, unless the last must make their number even."""
    rate, duration = sampling.fps or 1, length / fps
    if duration <= sampling.max_duration:
        wanted = np.arange(max(math.floor(duration * rate), 1)) * fps / rate
    elif (count := int(sampling.max_duration * rate)) >= length:
        wanted = np.arange(length, dtype=float)
    else:
        wanted = np.linspace(0, duration, count) * fps
    frames = list(dict.fromkeys(min(math.ceil(each), length - 1) for each in wanted))
    return frames + frames[-1:] * (len(frames) % 2)

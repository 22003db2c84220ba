"""The frames that mmaction2's samplers take from a video at test time, with their roundings."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusegen.errors import InputError, UnsupportedError, assert_never
from fusegen.ir.origin import Sampler

_MAX_FRAMES = 1 << 24


def frame_indices(
    sampler: Sampler, length: int, fps: float | None, key_frame: int | None
) -> list[int]:
    """Return their numbers, from 0, clip after clip."""
    if not isinstance(length, int | np.integer) or not 1 <= length <= _MAX_FRAMES:
        raise InputError(f"a video has from 1 to {_MAX_FRAMES:,} frames, not {length!r}")
    if fps is not None and not 1e-6 < (fps := float(fps)) < 1e6:
        raise InputError(f"fps must be a positive number, not {fps!r}")
    if key_frame is not None and sampler.rule != "key frame":
        raise InputError("this model samples a whole video; leave `key_frame` out")
    return list(map(int, _clips(sampler, int(length), fps, key_frame).ravel()))


def _clips(sampler: Sampler, length: int, fps: float | None, key_frame: int | None) -> Any:
    """Return a row for each clip."""
    clips, count = np.arange(sampler.num_clips), sampler.clip_len
    steps = np.arange(count) * sampler.frame_interval
    centred = steps - steps[count // 2]
    match sampler.rule:
        case "spread":
            return _inside(sampler, _spread(sampler, length, fps), length)
        case "dense":
            firsts = np.linspace(0, max(length - sampler.span, 0), sampler.positions, dtype=int)
            starts = np.add.outer(firsts, clips * (sampler.span // len(clips))).ravel() % length
            return _inside(sampler, np.add.outer(starts, steps), length)
        case "segments":
            segment = (length - 1) / count
            shifts = np.trunc(segment / (len(clips) + 1) * (clips + 1))
            return np.add.outer(shifts, np.rint(segment * np.arange(count)))
        case "untrimmed":
            centres = np.arange(sampler.span // 2, length, sampler.span)
            if not len(centres):
                raise InputError(f"this model needs more than {sampler.span // 2} frames")
            return np.add.outer(centres, centred).clip(0, length - 1)
        case "key frame":
            if not isinstance(key_frame, int | np.integer) or not 0 <= key_frame < length:
                raise InputError(
                    f"this model looks at the frames around one; give its number, from 0 to "
                    f"{length - 1}, as `key_frame`"
                )
            return np.add.outer([key_frame], centred).clip(0, length - 1)
        case "random":
            raise UnsupportedError(
                "evaluation samples this model's frames at random; give its sampler "
                "test_mode=True and no temporal_jitter, with --cfg-options"
            )
        case _:
            assert_never(sampler.rule)


def _spread(sampler: Sampler, length: int, fps: float | None) -> Any:
    """SampleFrames: single frames lie mid-segment, and longer clips run from end to end."""
    count, clips = sampler.clip_len, sampler.num_clips
    steps = np.arange(count) * sampler.frame_interval
    reach: float = steps[-1] + 1
    if sampler.target_fps:
        if sampler.reads_fps and fps is None:
            raise InputError("this model samples frames by time, so give the video's fps")
        ratio = fps / sampler.target_fps if fps and sampler.reads_fps else 1
        reach = max(count * sampler.frame_interval * ratio, 1)
        steps = np.linspace(0, reach - 1, count).astype(int)
    spare = max(length - reach, 0)
    if count == 1:
        segment = length / clips
        borders = np.arange(clips) * segment
        starts = np.concatenate([borders + segment / 2, *[borders] * sampler.twice])
    elif clips == 1:
        starts = np.array([spare // 2])
    else:
        distance = np.floor(spare / (clips - 1)) if sampler.target_fps else spare / (clips - 1)
        starts = np.rint(np.arange(clips * (1 + sampler.twice)) * distance)
    return np.add.outer(starts, steps)


def _inside(sampler: Sampler, clips: NDArray[Any], length: int) -> Any:
    if not sampler.repeats_last:
        return clips % length
    last = np.where(clips < length, clips, 0).max(axis=1, keepdims=True)
    return np.where(clips < length, clips, last)

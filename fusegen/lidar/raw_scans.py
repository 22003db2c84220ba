"""Read a .bin scan. It has no header, so its values must show that they are float32 rows."""

import math
import re
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fusegen.errors import InputError

# The magic numbers of formats that would be garbage if read as raw floats.
_OTHER_FORMATS = {
    b"\x93NUMPY": "a NumPy file",
    b"# .PCD": "a PCD file",
    b"VERSION ": "a PCD file",
    b"ply\n": "a PLY file",
    b"ply\r\n": "a PLY file",
    b"LASF": "a LAS file",
    b"#ROSBAG": "a ROS bag",
    b"\x89MCAP": "an MCAP recording",
    b"version https://git-lfs": "a Git LFS pointer",
}
# ASCII with a number in it, or lines in any 8-bit encoding that are too long to occur by chance.
_TEXT = re.compile(rb"(?=.*\d[\s,;])[\t\n\r -~]+|(?=.*[\n\r])[\t\n\r -\xff]{512,}", re.DOTALL)
_SAMPLED_BYTES = 1 << 16
# No coordinate in metres is outside these bounds, but 60% of random bit patterns are. Some
# drivers mark a missing return with the largest float, so that does not count.
_SMALLEST, _LARGEST, _SENTINEL = 1e-18, 1e12, 3e38
_USUAL_WIDTHS = range(3, 9)
_PERIODS = range(2, 8)


def read_points(path: str | PathLike[str], width: int) -> Any:
    """Return the points of a headerless .bin file, as float32 [N, width]."""
    try:
        data = Path(path).read_bytes()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read the points: {cause}", path) from None
    with np.errstate(all="ignore"):
        fault = _fault(data, width)
    if fault:
        raise InputError(fault, path)
    return np.frombuffer(data, "<f4").reshape(-1, width).astype(np.float32)


def _fault(data: bytes, width: int) -> str | None:
    for start, kind in _OTHER_FORMATS.items():
        if data.startswith(start):
            return f"this is {kind}, not raw float32 points; convert it to a .bin"
    if _TEXT.fullmatch(data[:_SAMPLED_BYTES]):
        return "this is text, not raw float32 points; read it with np.loadtxt and give the array"
    if len(data) % (4 * width):
        return (
            f"{len(data):,} bytes are not a whole number of points of {width} float32 values; "
            "the file is truncated, or its points have another number of columns"
        )
    values = np.frombuffer(data, "<f4")
    sample = values[: _SAMPLED_BYTES // 4 // width * width]
    if _holds_doubles(sample):
        return "its values seem to be float64; read it with np.fromfile and give the array"
    sample = np.where(abs(sample) < _SENTINEL, sample, np.nan)
    rows = sample.reshape(-1, width)
    if not _are_coordinates(rows[:, :3]):
        return (
            f"read as rows of {width} little-endian float32 values, its x, y and z are not "
            "coordinates; if it has another type, such as float64, or padded points, read it "
            "with np.fromfile and give the array"
        )
    advice = "use a scan of the model's own data set, or give the right columns as an array"
    if other := _smoother_width(sample, width, len(values)):
        return f"its points seem to have {other} columns, but the config loads {width}; {advice}"
    if _rows_alternate(rows) or _holds_two_points(rows):
        return (
            f"its points seem to be padded, or not to have the {width} float32 columns that the "
            f"config loads; {advice}"
        )
    return None


def _holds_doubles(values: Any) -> bool:
    """Doubles that were floats end in 29 zero bits. Others end in noise, which is no coordinate."""
    low, high = values[: len(values) // 2 * 2].view("<u4").reshape(-1, 2).T
    return len(low) >= 8 and bool(high.any()) and not (low << 3).any()


def _are_coordinates(values: Any) -> bool:
    size = abs(values)
    absurd = ((size > 0) & (size < _SMALLEST)) | (size > _LARGEST)
    return bool(absurd.sum() <= np.count_nonzero(size > 0) / 10)


def _median(differences: Any, least: int) -> float:
    """NaN, which fails every comparison, unless there are `least` differences to go by."""
    known = abs(differences[np.isfinite(differences)])
    return float(np.median(known)) if len(known) >= least else math.nan


def _gap(values: Any, lag: int) -> float:
    # A missing return is NaN or zeros, and says nothing about the layout.
    values = np.where(values == 0, np.nan, values)
    return _median(values[lag:] - values[:-lag], least=8)


def _smoother_width(values: Any, width: int, total: int) -> int | None:
    """A scanner's next point is near its last, so values one row apart differ least."""
    others = [other for other in _USUAL_WIDTHS if total % other == 0]
    margin = max(4, 300 / (1 + int(np.count_nonzero(values))))  # A few may agree by chance.
    limit = _gap(values, width) / margin
    gaps = {other: gap for other in others if (gap := _gap(values, other)) < limit}
    # Lasers may fire in an interleaved order, which makes a multiple of the true width smoother.
    return min(gaps, key=gaps.__getitem__) if any(other % width for other in gaps) else None


def _holds_two_points(rows: Any) -> bool:
    """Whether each row repeats itself halfway, as with points of half the width or of float16."""
    half, odd = divmod(rows.shape[1], 2)
    if odd:
        return False
    values = rows.ravel()
    is_smooth = _gap(values, half) <= min(1.5 * _gap(values, 2 * half), _gap(values, 1) / 4)
    if is_smooth and len(rows) >= 8:
        return True
    return _differ(rows[:, 0], rows[:, half - 1]) and not any(
        _differ(rows[:, i], rows[:, i + half], by=0.05, significance=1.5) for i in range(half)
    )


def _rows_alternate(rows: Any) -> bool:
    """Whether every n-th row lies in another direction than the row after it.

    All lasers of a scanner cover the same azimuths. Rows of the wrong width do not: they cycle
    through (x, y), (intensity, x) and so on, or through points and their padding.
    """
    is_blank = ~rows.any(axis=1)
    azimuth = np.where(is_blank, np.nan, np.arctan2(rows[:, 1], rows[:, 0]))
    height = np.where(is_blank, np.nan, rows[:, 2])

    def turn(lag: int) -> float:
        return _median((azimuth[lag:] - azimuth[:-lag] + np.pi) % (2 * np.pi) - np.pi, least=10)

    for period in _PERIODS:
        points, padding = rows[::period, 1:3], rows[1::period, 1:3]
        if len(padding) >= 8 and (padding == padding[0]).all() and _varies(points[:, 0]):
            return True
        # The first test needs few points, but in a scanner's order. The second takes any order.
        if turn(1) > 0.1 + 20 * turn(period) or _differ(azimuth[::period], azimuth[1::period]):
            return True
        # Heights do differ from one laser to the next, but lasers interleave in powers of two.
        if period % 2 and _differ(height[::period], height[1::period]):
            return True
    return False


def _varies(values: Any) -> bool:
    return len(np.unique(values)) > min(0.8 * len(values), 100)


def _differ(first: Any, second: Any, by: float = 0.3, significance: float = 2.5) -> bool:
    """The Kolmogorov-Smirnov test: whether two distributions differ `by` at least so much.

    A significance of 2.5 is passed by chance less than once in 100,000 times.
    """
    first, second = (np.sort(each[np.isfinite(each)]) for each in (first, second))
    if not len(first) or not len(second):
        return False
    both = np.concatenate([first, second])
    a, b = (np.searchsorted(each, both, "right") / len(each) for each in (first, second))
    by_chance = significance * math.sqrt(1 / len(first) + 1 / len(second))
    return bool(abs(a - b).max() > max(by, by_chance))

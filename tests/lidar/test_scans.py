"""Raw files and arrays with named fields give the right points, or a clear error."""

import numpy as np
import pytest

import fusegen
from fusegen import InputError
from fusegen.lidar import reference
from fusegen.lidar.clouds import Sweep, read_points
from tests.lidar.helpers import CONFIGS, STREET, assert_same, real_scan

POINTS = np.fromfile(STREET, np.float32).reshape(-1, 4)
XYZI = ["x", "y", "z", "intensity"]


@pytest.fixture
def read(tmp_path):
    def read(content, width):
        (tmp_path / "scan.bin").write_bytes(bytes(content))
        return read_points(tmp_path / "scan.bin", width)

    return read


def in_columns(points, width):
    extra = np.random.default_rng(0).random((len(points), width), np.float32)
    return np.ascontiguousarray(np.column_stack([points, extra])[:, :width])


def spinning(lasers, firings=120):
    """One firing after another, with the low and the high lasers taking turns."""
    pitch = np.radians(np.linspace(-15, 15, lasers).reshape(2, -1).T.ravel())
    yaw = np.linspace(0, 6, firings)[:, None]
    reach = np.minimum(1.7 / np.maximum(-np.tan(pitch), 1e-9), 60 + 20 * np.sin(5 * yaw))
    xyz = reach * np.cos(yaw), reach * np.sin(yaw), reach * np.tan(pitch)
    return in_columns(np.float32(xyz).reshape(3, -1).T, 4)


def with_fields(points, names, **layout):
    cloud = np.zeros(len(points), {"names": names, "formats": ["f4"] * len(names), **layout})
    for name, column in zip(names, points.T, strict=False):
        cloud[name] = column
    return cloud


def with_missing_returns(value):
    return np.where(np.random.default_rng(0).random((len(POINTS), 1)) < 0.6, value, POINTS)


GOOD = {
    "street": POINTS,
    "shuffled": np.random.default_rng(0).permutation(POINTS),
    "interleaved lasers": spinning(16),
    "dual returns": POINTS.repeat(2, axis=0),
    "flat, with no intensity": POINTS * [1, 1, 0, 0],
    "zeros": with_missing_returns(0),
    "NaN": with_missing_returns(np.nan),
    "the largest float": with_missing_returns(np.finfo(np.float32).max),
    "uniform": np.random.default_rng(0).uniform(-40, 40, (3000, 4)),
    "whole metres": POINTS.round(),
    "nanoseconds": np.column_stack([POINTS, np.full(len(POINTS), 1.7e18)]),
    **{f"{width} columns": in_columns(POINTS, width) for width in (3, 5, 6, 8)},
}


@pytest.mark.parametrize("points", GOOD.values(), ids=GOOD)
def test_a_good_scan_of_any_length_is_read(read, points):
    for count in 0, 1, 2, 5, 12, 60, 600, None:
        part = points[:count].astype(np.float32)
        assert_same(read(part, part.shape[1]), part)


@pytest.mark.parametrize(("pattern", "width"), [("kitti", 4), ("nuscenes", 5)])
def test_every_stretch_of_a_real_scan_is_read(read, pattern, width):
    points = real_scan(pattern, width)
    for count in 8, 64, 1000:
        for start in range(0, len(points), 997):
            part = points[start : start + count]
            assert_same(read(part, width), part)


@pytest.mark.parametrize("count", [60, 3000])
@pytest.mark.parametrize(
    ("actual", "loaded"), [(3, 4), (5, 4), (6, 4), (8, 4), (4, 5), (7, 5), (10, 5), (3, 6), (4, 6)]
)
def test_another_width_is_refused_even_if_the_size_suits(read, actual, loaded, count):
    with pytest.raises(InputError, match=r"scan\.bin: its points seem to"):
        read(in_columns(POINTS[:count], actual), loaded)


def test_the_other_width_is_named_and_is_seen_in_any_order(read):
    with pytest.raises(InputError, match="seem to have 5 columns, but the config loads 4"):
        read(in_columns(POINTS[:12], 5), 4)
    with pytest.raises(InputError, match="its points seem to"):
        read(in_columns(GOOD["shuffled"], 8), 4)


def as_text(points, separator, encoding="ascii"):
    lines = "\r\n".join(separator.join(map(str, row)) for row in [XYZI, *points])
    return (lines + " " * 16).encode(encoding)[: len(lines) // 16 * 16]


BAD = {
    "doubles from floats": (lambda p: p.astype("f8"), "float64"),
    "doubles": (lambda p: p.astype("f8") * 1.001, "float64"),
    "halves": (lambda p: p.astype("f2"), "float32 columns"),
    "big-endian": (lambda p: p.astype(">f4"), "little-endian"),
    "millimetres": (lambda p: (p * 1000).astype("i4"), "another type"),
    "text": (lambda p: as_text(p, " "), "this is text"),
    "CSV": (lambda p: as_text(p, ",", "utf-8-sig"), "this is text"),
    "a Latin-1 title": (lambda p: "Höhe über NN, m\n".encode("latin-1") + as_text(p, ";"), "text"),
    "UTF-16": (lambda p: as_text(p, "\t", "utf-16"), "another type"),
    "padded": (lambda p: with_fields(p, XYZI, offsets=[0, 4, 8, 16], itemsize=32), "seem"),
    "padded to 48": (lambda p: with_fields(p, XYZI, offsets=[0, 4, 8, 16], itemsize=48), "padded"),
    "padded, with no intensity": (lambda p: with_fields(p, XYZI[:3], itemsize=32), "padded"),
    "unaligned": (lambda p: with_fields(p, XYZI, itemsize=22), "padded"),
}


@pytest.mark.parametrize("count", [64, 3000])
@pytest.mark.parametrize(("store", "words"), BAD.values(), ids=BAD)
def test_other_encodings_are_refused(read, store, words, count):
    with pytest.raises(InputError, match=words):
        read(store(POINTS[:count]), 4)


def test_named_fields_are_taken_in_any_order_type_and_layout():
    voxelize = fusegen.load(CONFIGS / "second.py")
    mixed = np.zeros(
        len(POINTS), [("ring", "u2"), ("Intensity", "f8"), *[(n, ">f4") for n in "zyx"]]
    )
    mixed["x"], mixed["y"], mixed["z"], mixed["Intensity"] = POINTS.T
    padded = with_fields(POINTS, XYZI, offsets=[0, 4, 8, 16], itemsize=32)
    for cloud in padded, padded.reshape(16, -1), padded.view(np.recarray), mixed:
        assert reference.difference(voxelize(cloud), voxelize(POINTS)) is None


def test_a_column_that_the_model_overwrites_needs_no_field():
    voxelize, plain = fusegen.load(CONFIGS / "centerpoint.py"), in_columns(POINTS, 5)
    named = with_fields(POINTS, XYZI)
    found, wanted = (voxelize(scan, [Sweep(scan, np.eye(4), 0.05)]) for scan in (named, plain))
    assert reference.difference(found, wanted) is None


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["f0", "f1", "f2", "f3"], "need fields named x, y and z"),
        (["x", "y", "z"], "reads column 3"),
        (["x", "y", "z", "ring"], "reads column 3"),
        (["x", "y", "z", "speed", "power"], "reads column 3"),
    ],
)
def test_fields_that_do_not_say_enough_are_refused(names, words):
    with pytest.raises(InputError, match=words):
        fusegen.load(CONFIGS / "second.py")(with_fields(POINTS, names))

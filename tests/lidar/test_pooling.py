import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from fusegen import InputError
from fusegen.lidar.pooling import RoiCells
from tests.lidar.helpers import CudaOnHost, assert_same, floats, on_each_device, recorded

CASES = recorded("roiaware")["cases"]
CUBE = [0, 0, 0, 2, 2, 2, 0]


@on_each_device
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_mmcvs_results_from_one_assignment(device, case):
    sizes = case["out_size"], case["max_pts_per_voxel"]
    cells = RoiCells(case["rois"], case["points"], *sizes, device=device)
    assert_same(np.diff(cells.starts).reshape(cells.shape), case["count"])
    pooled, argmax = cells.max_with_argmax(case["features"])
    assert_same(argmax, case["max"]["argmax"])
    assert_same(pooled, case["max"]["pooled"])
    assert_same(cells.backward(case["grad_out"], argmax), case["max"]["grad_in"])
    assert_same(cells.backward(case["grad_out"]), case["avg"]["grad_in"])
    for mode in "max", "avg":
        assert_same(cells.pool(case["features"], mode), case[mode]["pooled"])


@on_each_device
def test_legacy_boxes(device):
    case = CASES[1]
    boxes = floats(case["rois"])[:, [0, 1, 2, 4, 3, 5, 6]]
    boxes[:, 6] = -boxes[:, 6] - np.pi / 2
    cells = RoiCells(boxes, case["points"], case["out_size"], 4, "legacy", device)
    assert_same(cells.pool(case["features"]), case["max"]["pooled"])


def scene(rng, boxes, points):
    centers, extents = rng.normal(0, 0.5, (boxes, 3)) - [0, 0, 2], rng.uniform(1, 6, (boxes, 3))
    return np.column_stack([centers, extents, rng.normal(0, 4, boxes)]), rng.normal(
        size=(points, 3)
    )


@settings(max_examples=50)
@given(st.integers(0, 20), st.integers(0, 400), st.integers(1, 5), st.sampled_from([2, 3, 128]))
def test_cuda_gives_the_cpus_bits(boxes, points, size, cap):
    rng = np.random.default_rng([boxes, points])
    given = *scene(rng, boxes, points), (size, 2, 3), cap
    features = rng.integers(-3, 3, (points, 2)) / 7
    gradient = rng.normal(size=(boxes, size, 2, 3, 2))

    def results(cells):
        pooled, argmax = cells.max_with_argmax(features)
        backward = cells.backward(gradient, argmax), cells.backward(gradient)
        return cells.starts, cells.members, pooled, argmax, cells.pool(features, "avg"), *backward

    both = results(RoiCells(*given, device=CudaOnHost())), results(RoiCells(*given))
    for found, expected in zip(*both, strict=True):
        assert_same(found, expected)


@pytest.mark.parametrize("mode", ["max", "avg"])
def test_the_gradient_is_the_numerical_one(mode):
    rng = np.random.default_rng(0)
    cells = RoiCells(*scene(rng, 5, 60), 2, 4)
    # Values are further apart than the step, so no argmax changes.
    features, step = rng.permutation(120).reshape(60, 2) / 8, 1 / 32
    gradient = rng.normal(size=(*cells.shape, 2))
    numerical = np.zeros_like(features)
    for at in np.ndindex(features.shape):
        nudge = np.zeros_like(features)
        nudge[at] = step
        change = cells.pool(features + nudge, mode) - cells.pool(features - nudge, mode)
        numerical[at] = (change * gradient).sum() / (2 * step)
    argmax = cells.max_with_argmax(features)[1] if mode == "max" else None
    assert np.count_nonzero(numerical) > 20
    np.testing.assert_allclose(cells.backward(gradient, argmax), numerical, atol=2e-4)


@on_each_device
def test_many_boxes_over_the_same_points(device):
    cells = RoiCells([CUBE] * 50, [[0, 0, 1]] * 3, 1, device=device)
    assert_same(cells.members, [0, 1, 2] * 50)


@on_each_device
def test_nan_and_infinity_are_in_no_cell_and_never_the_maximum(device):
    boxes = [CUBE, [*CUBE[:6], np.nan], [*CUBE[:6], 1e30], [0, 0, 1, 2, 2, 0, 0], [np.inf] * 7]
    points = [[np.nan, 0, 1], [0, 0, np.nan], [0, -np.inf, 1], [0, 0, 1], [0, 0, 1]]
    cells = RoiCells(boxes, points, 1, device=device)
    pooled, argmax = cells.max_with_argmax([[9, 9]] * 3 + [[np.nan, np.nan], [-2, -np.inf]])
    assert_same(argmax.reshape(5, 2), [[4, -1], [-1, -1], [-1, -1], [4, -1], [-1, -1]])
    assert_same(pooled[0].ravel(), [-2, 0])


@on_each_device
def test_no_boxes_and_no_points(device):
    cells = RoiCells([], [[0, 0, 1]], 14, device=device)
    assert cells.pool([[1, 2]]).shape == (0, 14, 14, 14, 2)
    assert_same(cells.backward(np.empty((0, 14, 14, 14, 2))), [[0, 0]])
    assert_same(RoiCells([CUBE], [], 1, device=device).pool(np.empty((0, 1))), [[[[[0]]]]])


def test_bad_input_is_named():
    cells = RoiCells([CUBE], [[0, 0, 1]], 1)
    for action, message in [
        (lambda: RoiCells([CUBE[:6]], [], 1), r"boxes must be \[N, 7\]"),
        (lambda: RoiCells([], [[0, 0, 0, 0]], 1), r"points must be \[N, 3\]"),
        (lambda: RoiCells([], [], (1, 2)), "one whole number or three"),
        (lambda: RoiCells([], [], 257), "at most 256"),
        (lambda: RoiCells([], [], 1, 1), "max_pts_per_voxel must be 2 or more"),
        (lambda: RoiCells([], [], 1, convention="kitti"), "mmcv, legacy"),
        (lambda: RoiCells([CUBE] * 200, [], 256), "beyond the limits"),
        (lambda: cells.pool([[1], [2]]), r"features must be \[1, C\]"),
        (lambda: cells.pool([[1]], "sum"), "max, avg"),
        (lambda: cells.backward([[1]]), "the gradient must be"),
        (lambda: cells.backward([[[[[1]]]]], [0]), "argmax must be"),
    ]:
        with pytest.raises(InputError, match=message):
            action()

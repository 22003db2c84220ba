import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import fusegen
from fusegen import InputError, Voxelizer
from fusegen.lidar import native, reference
from fusegen.lidar.clouds import Sweep
from fusegen.lidar.emit import loadable_source
from fusegen.lidar.ir import Caps, Pillars, Rows, Sweeps, encode
from fusegen.lidar.lowering import lower_program
from fusegen.lidar.tools.samples import edge_case_cloud
from tests.lidar.helpers import (
    CONFIGS,
    STREET,
    assert_same,
    floats,
    on_each_device,
    pipeline,
    recorded,
)


@on_each_device
@pytest.mark.parametrize("case", recorded("voxelization")["cases"], ids=lambda case: case["name"])
def test_mmcvs_results(device, case):
    caps = Caps(case["max_num_points"], case["max_voxels"])
    hard = pipeline(case["point_cloud_range"], case["voxel_size"], caps)
    result = Voxelizer(encode(hard), device)(case["points"])
    assert_same(result.voxels, case["voxels"])
    assert_same(result.num_points, case["num_points"])
    assert_same(result.coors[:, 1:], case["coors_zyx"])

    dynamic = replace(hard, caps=None)
    result = Voxelizer(encode(dynamic), device)(case["points"])
    assert_same(result.coors[:, 1:], case["dynamic_coors_zyx"])
    result = Voxelizer(encode(replace(dynamic, filter=hard.grid.range)), device)(case["points"])
    assert_same(result.voxels, floats(case["points"])[case["range_filter_would_keep"]])


@pytest.mark.parametrize("index", range(4))
def test_mmdetection3ds_pillars(index):
    data = recorded("pillar")
    case, bounds, size = data["cases"][index], data["point_cloud_range"], data["voxel_size"]
    encoder = Pillars(size, bounds[:3], distance=case["with_distance"], legacy=case["legacy"])
    kept = zip(data["voxels"], data["num_points"], strict=True)
    points = [point for voxel, count in kept for point in voxel[:count]]
    result = Voxelizer(encode(pipeline(bounds, size, Caps(4, 9), encoder=encoder), "pillars"))(
        points
    )
    assert_same(result.coors, data["coors_bzyx"])
    assert_same(result.voxels, case["decorated"])


@st.composite
def pipelines(draw):
    low = draw(st.tuples(*[st.sampled_from([0, -3, -39.68, -0.7])] * 3))
    size = draw(st.tuples(*[st.sampled_from([0.05, 0.075, 0.16, 0.5, 4])] * 3))
    cells = draw(st.tuples(*[st.sampled_from([1, 2.5, 3, 7.4, 500])] * 3))
    caps = Caps(draw(st.integers(1, 6)), draw(st.sampled_from([1, 7, 300, 9999])))
    steps = pipeline([*low, *np.multiply(cells, size) + low], size, caps)
    sweeps = st.builds(
        Sweeps,
        st.integers(0, 3),
        st.just(Rows(5, (0, 1, 2, 4))),
        st.sampled_from([3, None]),
        st.booleans(),
        st.booleans(),
    )
    return replace(
        steps,
        key=draw(st.sampled_from([steps.key, Rows(6, (0, 1, 2, 3)), Rows(7, (2, 0, 5, 6))])),
        sweeps=draw(st.none() | sweeps),
        filter=draw(st.sampled_from([None, steps.grid.range])),
        encoder=Pillars(size, low, distance=True, legacy=draw(st.booleans())),
    )


@on_each_device
@pytest.mark.parametrize(
    ("output", "dtype"),
    [("voxels", "float32"), ("mean", "float16"), ("pillars", "float32"), (None, "float32")],
)
@settings(max_examples=60)
@given(pipelines(), st.sampled_from(["zyx", "xyz"]), st.integers(0, 1500), st.integers(0, 99))
def test_any_pipeline_equals_the_reference(device, output, dtype, steps, order, count, seed):
    program = encode(steps if output else replace(steps, caps=None), output, order, dtype)
    cloud = edge_case_cloud(steps, count, np.random.default_rng(seed))
    found = Voxelizer(program, device)(*cloud, batch_index=seed)
    assert reference.difference(found, reference.voxelize(program, *cloud, seed)) is None


def test_the_comparison_sees_one_bit():
    result = fusegen.load(CONFIGS / "second.py")(STREET)
    other = replace(result, voxels=result.voxels.copy())
    other.voxels[2, 4, 1] = -0.0
    assert reference.difference(other, result) == "voxels[2, 4, 1] is -0.0, not 0.0"


def test_each_dropped_point_is_counted_once():
    steps = pipeline([0, 0, 0, 4, 4, 4], [1, 1, 1], Caps(2, 2))
    steps = replace(steps, filter=replace(steps.grid.range, high=(9, 4, 4)))
    xs = [0.5, 1.5, 2.5, 0.6, 0.7, 0, np.nan, np.inf, 5, 1.6]
    result = Voxelizer(encode(steps, "mean"))([[x, 1, 1, 0] for x in xs])
    assert result.dropped == (0, 3, 1, 1, 1)
    assert_same(result.voxels[:, 0], floats([[0.5, 0.6], [1.5, 1.6]]).mean(axis=1))


def test_sweeps_are_moved_timed_and_thinned():
    rule = Sweeps(2, Rows(5, (0, 1, 2, 4)), 3, remove_close=True, pad_empty=True)
    steps = pipeline([-9, -9, -9, 9, 9, 9], [1, 1, 1], None, sweeps=rule)
    kernel = Voxelizer(encode(replace(steps, key=rule.rows)))
    scan = [[0.5, 0.5, 0, 7, 7], [1, 0, 2, 7, 7]]
    key = [[0.5, 0.5, 0, 0], [1, 0, 2, 0]]
    assert_same(kernel(scan).voxels, [*key, key[1], key[1]])

    pose = np.array([[0, -1, 0, 3], [1, 0, 0, 0], [0, 0, 1, 1]])
    stored = Sweep.from_mmdet3d(scan, np.vstack([pose, [0, 0, 0, 1]]), 0.25)
    result = kernel(
        scan, [Sweep.from_bevfusion(scan, pose[:, :3], pose[:, 3], 0.5), stored, stored]
    )
    assert_same(result.voxels, [*key, [3, 1, 3, 0.5], [-3, -1, 1, 0.25]])
    assert result.dropped.too_close == 2


@on_each_device
def test_an_empty_cloud(device):
    result = Voxelizer(fusegen.load(CONFIGS / "second.py").program, device)(np.empty((0, 4)))
    assert (result.voxels.shape, result.coors.shape, sum(result.dropped)) == ((0, 5, 4), (0, 4), 0)


@on_each_device
def test_memory_follows_the_points_and_never_the_grid(device):
    def workspace(size, count):
        lowered = lower_program(
            encode(pipeline([0, 0, 0, 200, 200, 200], [size] * 3, Caps(5, 10**8)))
        )
        library = device.load(loadable_source("voxels", device.name, lowered))
        cloud = native.CLOUD.pack(0, count, 0, 0, 0)
        return len(device.workspace(library, "workspace", lowered.packed(), cloud))

    assert workspace(100, 3_000_000) == workspace(1e-4, 3_000_000) < 100 * 3_000_000
    assert workspace(1e-4, 100) < 50_000


def test_a_grid_of_2_to_the_62_cells():
    program = encode(pipeline([0, 0, 0, 2**21, 2**21, 2**20], [1, 1, 1], Caps(1, 9)))
    result = Voxelizer(program)([[2**21 - 1, 2**21 - 1, 2**20 - 1, 0], [2**21, 0, 0, 0]])
    assert_same(result.coors, [[0, 2**20 - 1, 2**21 - 1, 2**21 - 1]])


def test_a_kernel_is_shared_by_threads_and_pickled():
    kernel = fusegen.load(CONFIGS / "second.py")
    points = np.fromfile(STREET, np.float32).reshape(-1, 4)
    clouds = [points[i::3] for i in range(3)] * 8
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(pickle.loads(pickle.dumps(kernel)), clouds))
    assert not any(map(reference.difference, results, map(kernel, clouds)))


@pytest.mark.parametrize("order", ["zyx", "xyz"])
def test_a_centre_lies_in_its_own_voxel(order):
    kernel = fusegen.load(CONFIGS / "second.py", order=order)
    coors = kernel(STREET).coors
    assert_same(kernel(np.pad(kernel.centers(coors), ((0, 0), (0, 1)))).coors, coors)
    assert kernel.grid_shape == {"zyx": (40, 1600, 1408), "xyz": (1408, 1600, 40)}[order]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros((3, 4)),), r"must be \[N, 5\], not \[3, 4\]"),
        ((np.zeros(10),), r"must be \[N, 5\], not \[10\]"),
        (([[1, 2], [3]],), "array of numbers"),
        ((None,), "array of numbers"),
        (("absent.bin",), "absent.bin: cannot read"),
        ((STREET,), "truncated, or its points have another number of columns"),
        (([], [np.zeros((1, 5))]), "must be a Sweep"),
        (([], [Sweep([], np.eye(3), 0)]), "3x4 or 4x4"),
        (([], [Sweep([], np.ones((4, 4)), 0)]), "transposed"),
        (([], [Sweep([], np.eye(4), np.nan)]), "time_lag"),
        (([], [Sweep(np.zeros((1, 4)), np.eye(4), 0)]), "points of sweep 0"),
        (([], [], -1), "batch_index"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        fusegen.load(CONFIGS / "centerpoint.py")(*arguments)


def test_sweeps_and_files_that_do_not_suit_the_model(tmp_path):
    kernel = fusegen.load(CONFIGS / "second.py")
    with pytest.raises(InputError, match="merges no sweeps"):
        kernel([], [Sweep([], np.eye(4), 0)])
    np.save(tmp_path / "scan.npy", np.zeros((4, 4), np.float32))
    with pytest.raises(InputError, match="a NumPy file"):
        kernel(tmp_path / "scan.npy")

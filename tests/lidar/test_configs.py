import subprocess
import sys

import pytest

import fusegen
from fusegen import InputError, SourceError, UnsupportedError
from fusegen.discover.sources import read_source
from fusegen.lidar import mmdet3d
from fusegen.lidar.ir import Caps, Grid, Mean, Pillars, Range, Rows, Sweeps
from tests.cli.helpers import CASES
from tests.lidar.helpers import CONFIGS, STREET, edited

LOAD = {"type": "LoadPointsFromFile", "load_dim": 5, "use_dim": 5}
SWEEPS = {"type": "LoadPointsFromMultiSweeps"}
FILTER = {"type": "PointsRangeFilter", "point_cloud_range": [0, 0, 0, 1, 1, 1]}


def lower(path):
    return mmdet3d.lower(read_source(path))


def steps(*transforms):
    return f"test_dataloader = dict(dataset=dict(pipeline={list(transforms)!r}))"


def preprocessor(**settings):
    return f"model = dict(data_preprocessor={settings!r})"


def test_the_cases():
    second, bounds = lower(CONFIGS / "second.py"), Range((0, -40, -3), (70.4, 40, 1))
    assert (second.grid, second.filter) == (Grid(bounds, (0.05, 0.05, 0.1)), bounds)
    assert (second.caps, second.encoder, second.pools_rois) == (Caps(5, 40000), Mean(4), False)
    assert second.sparse_encoder["sparse_shape"] == [41, 1600, 1408]
    assert lower(CONFIGS / "part-a2.py").pools_rois
    assert lower(CONFIGS / "dynamic-second.py").caps is None
    pillars = lower(CONFIGS / "pointpillars.py")
    assert pillars.encoder == Pillars((0.16, 0.16, 4), (0, -39.68, -3), True, True, False, True)
    assert (pillars.filter, pillars.sparse_encoder) == (pillars.grid.range, None)
    assert lower(CONFIGS / "centerpoint.py").sweeps == Sweeps(9, Rows(5, (0, 1, 2, 3, 4)), 4, 1, 1)


def test_columns_are_chosen_twice(tmp_path):
    load = LOAD | {"load_dim": 7, "use_dim": [1, 0, 2, 6, 5]}
    found = lower(edited(tmp_path, "second", steps(load, SWEEPS)))
    assert (found.key, found.sweeps) == (
        Rows(7, (1, 0, 2, 5)),
        Sweeps(10, Rows(5, (0, 1, 2, 4)), 3),
    )


def test_hard_vfe_decorates_only_on_request(tmp_path):
    text = "model = dict(voxel_encoder=dict(type='HardVFE', with_voxel_center=True))"
    encoder = lower(edited(tmp_path, "pointpillars", text)).encoder
    assert (encoder.cluster, encoder.center, encoder.legacy) == (False, True, False)


def test_a_legacy_config(tmp_path):
    layer = {"max_num_points": 3, "voxel_size": [0.4] * 3, "point_cloud_range": [0, 0, 0, 1, 1, 1]}
    model = {"pts_voxel_layer": layer, "pts_voxel_encoder": {"type": "PillarFeatureNet"}}
    (tmp_path / "old.py").write_text(f"model = {model}\ndata = dict(test=dict(pipeline=[{LOAD}]))")
    found = lower(tmp_path / "old.py")
    assert (found.caps, found.grid.cells, found.encoder) == (Caps(3, 20000), (3, 3, 3), None)


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        (preprocessor(voxel_type="minkunet"), UnsupportedError, "minkunet voxelizer"),
        (preprocessor(voxel_type="cylindrical"), UnsupportedError, "cylindrical voxelizer"),
        (preprocessor(voxelize_cfg={}), UnsupportedError, "BEVFusion"),
        (preprocessor(voxel=False), UnsupportedError, "VoxelNet takes raw points"),
        (preprocessor(voxel_type="dynamic"), SourceError, "voxel_type is dynamic"),
        (preprocessor(voxel_layer={"max_num_points": 0}), SourceError, "max_num_points"),
        (preprocessor(voxel_layer={"voxel_size": [1, 1]}), SourceError, "voxel_size"),
        (preprocessor(voxel_layer={"voxel_size": [0, 1, 1]}), UnsupportedError, "voxel_size"),
        (preprocessor(voxel_layer={"voxel_size": [1e-9] * 3}), UnsupportedError, "voxel_size"),
        (preprocessor(voxel_layer={"grid_shape": [1] * 3}), UnsupportedError, "grid_shape"),
        (steps(LOAD | {"shift_height": True}), UnsupportedError, "shift_height"),
        (steps(LOAD | {"norm_intensity": True}), UnsupportedError, "norm_intensity"),
        (steps(LOAD | {"use_dim": 6}), SourceError, "use_dim"),
        (steps(LOAD | {"use_dim": 4}, SWEEPS), SourceError, "same number"),
        (steps(LOAD, FILTER, SWEEPS), UnsupportedError, "in that order"),
        (steps(LOAD, {"type": "PointSample"}), UnsupportedError, "PointSample"),
        (steps(LOAD, {"type": "GlobalRotScaleTrans"}), UnsupportedError, "rot_range"),
        (steps(LOAD, {"type": "MultiScaleFlipAug3D", "flip": True}), UnsupportedError, "flip"),
        (
            steps(LOAD, {"type": "RandomFlip3D", "flip_ratio_bev_vertical": 0.5}),
            UnsupportedError,
            "flip_ratio_bev_vertical",
        ),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, text, kind, message):
    with pytest.raises(kind, match=f"edited.py: .*{message}"):
        fusegen.load(edited(tmp_path, "second", text))


@pytest.mark.parametrize(
    ("config", "options", "kind", "message"),
    [
        ("second", {"output": "pillars"}, UnsupportedError, "PillarFeatureNet"),
        ("second", {"dtype": "int8"}, InputError, "float32, float16"),
        ("second", {"max_voxels": 0}, InputError, "max_voxels"),
        ("second", {"layout": "NHWC", "match": "sdk"}, InputError, "`match='sdk'` or `layout`"),
        ("dynamic-second", {"output": "mean"}, UnsupportedError, "a row for each point"),
        (CASES / "mmocr/configs/crnn", {"order": "xyz"}, InputError, "takes images"),
    ],
)
def test_options_that_do_not_suit_the_model(config, options, kind, message):
    with pytest.raises(kind, match=message):
        fusegen.load(CONFIGS / f"{config}.py", **options)


def test_a_cap_can_be_replaced():
    assert len(fusegen.load(CONFIGS / "second.py", max_voxels=7)(STREET).coors) == 7


def test_the_kernels_import_neither_torch_nor_spconv():
    script = (
        "import sys, fusegen, fusegen.lidar.sparse, fusegen.lidar.pooling\n"
        "fusegen.load(sys.argv[1])([])\n"
        "assert not {'torch', 'spconv'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, CONFIGS / "second.py"], check=True)

import numpy as np
import pytest

from tests.cli.helpers import CASES, fusegen
from tests.lidar.helpers import CONFIGS, STREET, real_scan

SECOND = CONFIGS / "second.py"


def cost(config, scan=STREET, *others):
    return fusegen("cost", config, "--points", scan, "--json", *others).json


def saved(folder, points):
    np.asarray(points, np.float32).tofile(folder / "scan.bin")
    return folder / "scan.bin"


def second_with(folder, settings):
    text = f"_base_ = {str(SECOND)!r}\nmodel = dict(middle_encoder=dict({settings}))\n"
    (folder / "changed.py").write_text(text)
    return folder / "changed.py"


def test_second_on_kitti(tmp_path):
    report = cost(SECOND, saved(tmp_path, real_scan("kitti", 4)))
    assert sum(layer["macs"] for layer in report["layers"]) == report["macs"] == 2_974_904_960
    assert {layer["kind"] for layer in report["layers"]} == {"sparse_conv"}
    assert {layer["sites"] for layer in report["layers"]} == {13092, 20309, 12361, 5298, 4236}
    assert report["dense_macs"] == pytest.approx(2.10e12, rel=0.005)


def test_a_few_points_by_hand(tmp_path):
    # Two share a voxel, one is in the next, and one is filtered out.
    points = [[x, 0.01, 0.01, 0] for x in (1.01, 1.02, 1.06, -5)]
    report = cost(SECOND, saved(tmp_path, points), "--voxel-output", "mean")
    assert (report["points"], report["voxels"], report["dropped"]["filtered"]) == (4, 2, 1)
    assert (report["layers"][0]["pairs"], report["layers"][0]["macs"]) == (4, 4 * 4 * 16)
    work = report["preprocessing"]
    assert work["fused"] == {"read": 64, "written": 2 * 36, "operations": 24 + 18 + 4 * (3 + 2)}
    assert work["unfused"] == {
        "read": 64 + 48 + 2 * 84,
        "written": 48 + 2 * 100 + 32,
        "operations": 24 + 18 + 4 * (10 + 2),
    }


@pytest.mark.parametrize("points", [[], [[np.nan, 0, 0, 0], [np.inf, 0, 0, 0]]])
@pytest.mark.parametrize("config", ["part-a2.py", "dynamic-second.py"])
def test_no_voxels_cost_nothing(tmp_path, config, points):
    report = cost(CONFIGS / config, saved(tmp_path, points))
    assert (report["voxels"], report["macs"]) == (0, 0)


def test_the_same_sites_give_the_same_layers(tmp_path):
    expected = cost(SECOND)["layers"]
    assert cost(SECOND, STREET, "--voxel-order", "xyz")["layers"] == expected
    assert cost(CONFIGS / "dynamic-second.py")["layers"] == expected
    assert cost(second_with(tmp_path, "type='SparseEncoderSASSD'"))["layers"] == expected


def test_a_unet_comes_back_by_the_pairs_that_took_it_down():
    layers = {layer["name"]: layer for layer in cost(CONFIGS / "part-a2.py")["layers"]}
    assert len(layers) == 12 + 16
    for stage, channels in (4, 64 * 64), (3, 64 * 32), (2, 32 * 16):
        up = layers[f"upsample_layer{stage}"]
        assert up["macs"] == layers[f"encoder_layer{stage}.0"]["pairs"] * channels
        assert up["sites"] == layers[f"merge_layer{stage - 1}"]["sites"]
    assert layers["merge_layer1"]["macs"] == layers["conv_input"]["pairs"] * 32 * 16


def test_residual_blocks(tmp_path):
    report = cost(CONFIGS / "centerpoint.py", saved(tmp_path, [[5, 5, 0, 0, 0]]))
    types = "".join(layer["type"][1] for layer in report["layers"])  # sUbmanifold, sTrided
    assert types == "u" + "uuuut" * 4
    assert report["layers"][-1]["shape"] == [2, 180, 180]
    assert "9 sweeps" in report["notes"][0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("type='VoxelNeXt'", "VoxelNeXt are unknown"),
        ("encoder_strides=(2, 2, 2, 1)", "encoder_strides"),
        ("block_type='bottleneck'", "bottleneck"),
        ("block_type='basicblock', encoder_channels=((8, 32), (32,))", "residual"),
        ("sparse_shape=[41, 100, 100]", "sparse_shape is wrong"),
        ("sparse_shape=[41, 1600]", "sparse_shape must be"),
        ("encoder_channels=(16, 32)", "encoder_channels must be"),
        ("encoder_paddings=((1,),)", "encoder_paddings must be"),
        ("type='SparseUNet', decoder_channels=((64, 64, 64),)", "decoder_channels must be"),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name(tmp_path, settings, words):
    error = fusegen("cost", second_with(tmp_path, settings), "--points", STREET, status=1).stderr
    assert words in error
    assert "changed.py" in error


def test_a_truncated_scan_is_named(tmp_path):
    error = fusegen("cost", SECOND, "--points", saved(tmp_path, [1, 2, 3]), status=1).stderr
    assert "scan.bin" in error
    assert "truncated" in error


def test_the_text_has_the_totals():
    assert f"{cost(SECOND)['macs']:,}" in fusegen("cost", SECOND, "--points", STREET).stdout
    assert "--points FILE" in fusegen("cost", CONFIGS / "centerpoint.py").stdout
    pillars = fusegen("cost", CONFIGS / "pointpillars.py", "--voxel-output", "pillars").stdout
    assert "Pillars" in pillars
    assert "no sparse encoder" in pillars


def test_an_image_model():
    config = CASES / "mmpretrain/configs/resnet50.py"
    work = fusegen("cost", config, "--size", "640x480", "--json").json["preprocessing"]
    assert work["fused"]["written"] == 3 * 224 * 224 * 4 < work["unfused"]["written"]
    assert 0 < work["fused"]["read"] < 640 * 480 * 3
    assert "even" in fusegen("cost", config, "--size", "5x5", "--format", "nv12", status=1).stderr
    assert "--points" in fusegen("cost", config, "--points", STREET, status=1).stderr
    assert "--size" in fusegen("cost", SECOND, "--size", "8x8", status=1).stderr

import sys

import numpy as np
import pytest

from fusegen.lidar.sparse import SubmanifoldConv
from fusegen.lidar.tools.sparse_network import random_sites
from tests.cli.helpers import fusegen
from tests.lidar.helpers import STREET, real_scan
from tests.prerequisites import require_module


def bench(*arguments, status=0):
    return fusegen("bench", "--sparse", "--samples", 1, *arguments, status=status)


@pytest.fixture
def no_peers(monkeypatch):
    for name in "torch", "spconv.pytorch":
        monkeypatch.setitem(sys.modules, name, None)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_all_three_agree(dtype):
    torch = require_module("torch")
    require_module("spconv.pytorch")
    threads = torch.get_num_threads()
    report = bench("--dtype", dtype, "--json").json
    assert list(report["results"]) == ["fusegen", "spconv", "dense"]
    assert (report["sites"], report["sparsity"]) == (5000, 1 - 5000 / 64**3)
    assert report["parameters"] == 27 * (4 * 16 + 16 * 32) + 2 * (16 + 32)
    assert (report["results"]["fusegen"]["error"] > 1e-5) == (dtype == "float16")
    assert torch.get_num_threads() == threads


def test_missing_peers_are_named(no_peers):
    text = bench("--num-points", 1).stdout
    assert "spconv is not timed" in text
    assert "dense is not timed" in text
    assert "pip install" in text
    assert bench("--skip-dense", "--json").json["skipped"]["dense"] == "as asked"


def test_a_scan_is_too_large_to_be_dense(no_peers):
    report = bench("--points", STREET, "--json").json
    assert report["shape"] == [41, 1600, 1408]
    assert "limit" in report["skipped"]["dense"]


@pytest.mark.parametrize(
    ("scan", "name", "sites"),
    [(("kitti", 4), "a.bin", 13092), (("nuscenes", 5), "a.pcd.bin", 17509)],
)
def test_real_scans(no_peers, tmp_path, scan, name, sites):
    real_scan(*scan).tofile(tmp_path / name)
    assert bench("--points", tmp_path / name, "--json").json["sites"] == sites


@pytest.mark.parametrize(("count", "side"), [(5000, 64), (64**3, 64), (64**3 + 1, 128)])
def test_random_sites_are_distinct(count, side):
    drawn = random_sites(count)
    assert drawn.shape == (side,) * 3
    assert len(set(np.ravel_multi_index(drawn.indices[:, 1:].T, drawn.shape).tolist())) == count


@pytest.mark.parametrize("factor", [0, 1.001, np.nan])
def test_a_wrong_result_is_not_timed(no_peers, monkeypatch, factor):
    right = SubmanifoldConv.__call__
    monkeypatch.setattr(SubmanifoldConv, "__call__", lambda *given: right(*given) * factor)
    result = bench(status=4)
    assert "fusegen differs from float64" in result.stderr
    assert not result.stdout


@pytest.mark.parametrize(
    ("values", "words"), [([], "no point"), ([1, 2, 3], "truncated"), ([1, 1, 0, np.nan], "finite")]
)
def test_a_bad_scan_is_named(tmp_path, values, words):
    np.float32(values).tofile(tmp_path / "bad.bin")
    error = bench("--points", tmp_path / "bad.bin", status=1).stderr
    assert "bad.bin" in error
    assert words in error


def test_wrong_usage():
    assert "model.py" in bench("model.py", status=2).stderr
    assert "give one" in bench("--points", STREET, "--num-points", 5, status=2).stderr
    assert "--sparse" in fusegen("bench", "--help").stdout

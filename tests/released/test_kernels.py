"""The kernels that release 0.2.0 saved and pickled. data/0.2.0 is that release's own output."""

import pickle
import platform
import sys

import numpy as np
import pytest

import fusegen
from tests.frontends.evaluation.helpers import picture
from tests.prerequisites import require
from tests.released.test_files import DATA, STREET, digest

FILES = DATA / "0.2.0"
BOX = 10, 20, 90, 70
SHAPES = {"ori_shape": (77, 123), "img_shape": (640, 640), "pad_shape": (640, 640)}
# The digest of a tensor, and some of its metainfo.
IMAGE_MODELS = {
    "rtmdet-s": ("7cc56df579a79123", {**SHAPES, "scale_factor": (640 / 123, 401 / 77)}),
    "detr": ("d60da185d21a6537", {"pixel_mask": np.ones((800, 1277), np.int64)}),
    "rtmpose-m": ("2de72b7079f92174", {"input_size": (192, 256), "input_center": [50, 45]}),
}


@pytest.fixture
def no_compiling(tmp_path, monkeypatch):
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("the files hold code for Linux on x86-64")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("FUSEGEN_NO_COMPILE", "1")


def check(kernel, name):
    if name.startswith("pointpillars"):
        result = kernel(STREET)
        assert digest(result.voxels, result.num_points, result.coors) == "ace4e7faa98688c9"
        return
    box, (expected, keys) = BOX if name == "rtmpose-m" else None, IMAGE_MODELS[name]
    image = picture(123, 77)
    assert digest(kernel(image, "BGR", box)) == expected
    assert [digest(each) for each in kernel.batch([image] * 3, "BGR", [box] * 3)] == [expected] * 3
    found = kernel.metainfo(123, 77, box)
    np.testing.assert_equal({key: found[key] for key in keys}, keys)


@pytest.mark.parametrize("name", ["rtmdet-s", "detr", "pointpillars"])
def test_a_saved_kernel_runs_and_is_saved_again_without_compiling(name, no_compiling, tmp_path):
    kernel = fusegen.load(FILES / f"{name}.fusegen")
    kernel.save(tmp_path / "again.fusegen")
    for each in (
        kernel,
        pickle.loads(pickle.dumps(kernel)),
        fusegen.load(tmp_path / "again.fusegen"),
    ):
        check(each, name)


def test_a_pickle_of_a_saved_kernel_runs_without_compiling(no_compiling):
    check(pickle.loads((FILES / "pointpillars-saved.pickle").read_bytes()), "pointpillars")


@pytest.mark.parametrize("name", [*IMAGE_MODELS, "pointpillars"])
def test_a_pickle(name):
    require("c++")
    check(pickle.loads((FILES / f"{name}.pickle").read_bytes()), name)

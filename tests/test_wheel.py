"""The wheel, installed away from the checkout, has all that fusegen needs."""

import os
import re
import subprocess
import sys
import zipfile
from importlib.metadata import distributions
from pathlib import Path

from tests.prerequisites import require, require_module

ROOT = Path(__file__).parents[1]


def test_the_wheel_works_on_its_own(tmp_path):
    require("c++")
    builder = require_module("hatchling.builders.wheel").WheelBuilder(str(ROOT))
    [wheel] = builder.build(directory=str(tmp_path), versions=["standard"])
    site = tmp_path / "site"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)

    shipped = {path.relative_to(site / "fusegen") for path in (site / "fusegen").rglob("*")}
    templates = {path.relative_to(ROOT) for path in (ROOT / "templates").rglob("*.*")}
    assert templates | {Path("py.typed")} <= shipped
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"fusegen"}
    # Each of these has several builds, which install over each other.
    for requirement in next(distributions(path=[str(site)])).requires:
        if requirement.startswith(("mmengine", "opencv")):
            assert re.search("extra == .(mmengine|mmcv|mmdeploy|test|bench).$", requirement)
            assert "lite" not in requirement

    def fusegen(*arguments):
        command = [sys.executable, "-m", "fusegen", *map(str, arguments)]
        environment = {**os.environ, "PYTHONPATH": str(site)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    folder = Path(fusegen("cmake-dir").strip())
    assert folder.is_relative_to(site.resolve())
    assert (folder / "fusegenConfig.cmake").is_file()
    fusegen("extract", ROOT / "cases", "-o", "kernels")
    assert list(tmp_path.glob("kernels/cuda_kernel/*.cu"))
    fusegen("verify", ROOT / "cases/mmocr/configs/crnn.py")

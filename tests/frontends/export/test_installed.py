"""`--frontend mmdeploy`, with a stand-in for MMDeploy that reports what it was given."""

from functools import partial

import pytest

from fusegen.discover import codebases
from fusegen.discover.configs import isolation, mmdeploy
from fusegen.errors import ToolError, UnsupportedError
from fusegen.frontends.export import ExportOptions, export as export_with
from tests.discover.zoo import write
from tests.frontends.export.configs import EXAMPLES, config

STAND_IN = """
def get_preprocess(deploy_cfg, model_cfg, device):
    print("a line of log")
    if model_cfg.default_scope == "mmseg":
        raise NotImplementedError
    return dict(transforms=[dict(type="Lift", meta_keys=("b", "a"), deploy=deploy_cfg.to_dict())])
"""
OPTIONS = ExportOptions(static=True, frontend="mmdeploy")


export = partial(export_with, exporter=mmdeploy.run_exporter)


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    write(site / "mmdeploy/__init__.py", "")
    write(site / "mmdeploy/backend/sdk/export_info.py", STAND_IN)
    pool = isolation.Pool("fusegen.discover.configs.mmdeploy_handler", 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        patch.setattr(mmdeploy, "_POOL", pool)
        yield
    pool.close()


def test_a_known_codebase_needs_no_deploy_config(stand_in):
    deploy = {
        "codebase_config": {"type": "mmdet", "task": "ObjectDetection"},
        "backend_config": {"type": "onnxruntime"},
        "onnx_config": {"type": "onnx", "input_shape": [1344, 800]},
    }
    expected = [{"type": "Lift", "meta_keys": ["a", "b"], "deploy": deploy}]
    assert export(EXAMPLES["mmdet"], OPTIONS) == expected


def test_an_unknown_codebase_needs_one(stand_in):
    video = config(default_scope="mmaction", model={})
    with pytest.raises(UnsupportedError, match="pass --deploy-cfg"):
        export(video, OPTIONS)
    deploy = config(codebase_config={"type": "mmaction", "task": "VideoRecognition"})
    (step,) = export(video, ExportOptions(frontend="mmdeploy").deployed_with(deploy))
    assert step["deploy"]["codebase_config"] == deploy.values["codebase_config"]


@pytest.mark.parametrize(
    ("name", "message"), [("mmseg", "NotImplementedError"), ("mmdet-v1", "--frontend builtin")]
)
def test_refusals(stand_in, name, message):
    with pytest.raises(UnsupportedError, match=f"net.py: .*{message}"):
        export(EXAMPLES[name], OPTIONS)


def test_without_mmdeploy(monkeypatch):
    monkeypatch.setattr(codebases, "installed_folder", lambda package: None)
    with pytest.raises(ToolError, match=r"^--frontend mmdeploy: .*pip install"):
        export(EXAMPLES["mmdet"], OPTIONS)

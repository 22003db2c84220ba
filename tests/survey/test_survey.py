"""A survey accounts for every model."""

import json
import shutil

import pytest

from fusegen.discover.sources import read_source
from fusegen.errors import SourceError
from fusegen.frontends.export import ExportOptions
from fusegen.sdk.tags import upstream_tag
from fusegen.survey import Filters, survey
from tests.discover.zoo import CASES, CLASSIFIER, codebase, write


def test_cases_get_their_expected_tags():
    found = [
        {
            "name": model.name,
            "source": model.path.relative_to(CASES).as_posix(),
            "upstream_tag": model.transforms and upstream_tag(model.transforms),
        }
        for model in survey([CASES]).models
    ]
    assert found == json.loads((CASES / "expected.json").read_text())["models"]


def test_inputs_are_the_metafiles_configs_and_bases():
    files = {path for path in CASES.glob("*/**/*") if path.suffix in (".py", ".yml", ".json")}
    assert set(survey([CASES]).inputs) == files


def test_folder_names_do_not_matter(tmp_path):
    shutil.copytree(CASES / "mmdetection", tmp_path / "mmsegmentation")
    moved, original = (survey([root]).models for root in (tmp_path, CASES / "mmdetection"))
    assert [(m.identity, m.transforms) for m in moved] == [
        (m.identity, m.transforms) for m in original
    ]


def test_a_model_can_be_read_whole():
    (model,) = survey([CASES / "mmyolo"]).models
    assert model.read().values["side"] == 640


def test_many_configs_keep_their_order_across_workers(tmp_path):
    write(tmp_path / "configs/base.py", CLASSIFIER)
    text = "_base_ = 'base.py'\n_base_.test_pipeline[1].crop_size = {}"
    root = codebase(tmp_path, **{f"m{side}": text.format(side) for side in range(120)})
    calls = []
    cold = survey([root], jobs=2, progress=lambda *call: calls.append(call))
    assert [model.transforms[1]["crop_size"] for model in cold.models] == list(range(120))
    assert calls == [(done, 120) for done in range(1, 121)]
    assert survey([root]) == cold


def test_faults_are_reasons_and_their_files_are_still_inputs(tmp_path):
    base = write(tmp_path / "configs/base.py", "1 / 0")
    root = codebase(tmp_path, broken="_base_ = 'base.py'", gone="", foreign="model = dict()")
    (root / "configs/gone.py").unlink()
    found = survey([root])
    broken, gone, foreign = found.models
    assert "base.py: line 1: ZeroDivisionError" in broken.reason
    assert (gone.path, gone.config) == (None, "configs/gone.py")
    assert foreign.reason.startswith(f"{foreign.path}: its codebase is none of")
    assert set(found.inputs) == {base, broken.path, foreign.path, root / "configs/metafile.yml"}


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        (Filters(codebases=("mmdet",)), "atss-r50 rtmdet-s ssd300 retinanet-caffe-legacy"),
        (Filters(codebases=("mmdetection-2.x", "MMPose")), "retinanet-caffe-legacy rtmpose-m"),
        (Filters(codebases=("mmcls",), names=("S*",)), "swin-tiny"),
        (Filters(tasks=("text recognition", "segmentation")), "crnn pspnet-r50-ade20k"),
        (Filters(tasks=("BODY 2D KEYPOINT",)), "rtmpose-m"),
        (Filters(names=("ResNet",)), "resnet18-onnx resnet50 resnet50-pillow"),
    ],
)
def test_filters(filters, names):
    assert [model.name for model in survey([CASES], filters=filters).models] == names.split()


def test_a_filter_does_not_hide_a_broken_model_of_its_kind(tmp_path):
    root = codebase(tmp_path, good=CLASSIFIER, broken="1 / 0")
    models = survey([root, CASES / "mmocr"], filters=Filters(tasks=("classification",))).models
    assert [model.name for model in models] == ["good", "broken"]


def test_filters_that_leave_nothing_say_what_there_is():
    with pytest.raises(SourceError, match="none of the 2 models; there are: mmocr text-detection"):
        survey([CASES / "mmocr"], filters=Filters(tasks=("ocr",)))


def test_a_deploy_config_is_an_input_and_warns_outside_its_codebase(tmp_path):
    path = write(tmp_path / "deploy.py", "codebase_config = dict(type='mmdet')")
    options = ExportOptions().deployed_with(read_source(path))
    found = survey([CASES / "mmdetection", CASES / "mmpose"], options)
    assert path in found.inputs
    (warning,) = found.warnings
    assert "it is for mmdet, but was also applied to mmpose" in warning

"""A preprocessor inside a wrapper is found, or the wrapper is refused by name."""

import pytest

from fusegen.discover.sources import read_source
from fusegen.errors import UnsupportedError
from fusegen.frontends.evaluation import lower
from fusegen.ir.pipeline import Normalize
from tests.frontends.evaluation.helpers import LOAD, current, lowered, part, write_config


def scaling(std):
    return part("DetDataPreprocessor", mean=[0], std=[std])


def razor(type, **settings):
    return part(type, _scope_="mmrazor", **settings)


DETECTOR = part("RetinaNet", data_preprocessor=scaling(7))
BY_SEVEN = (Normalize((0,) * 3, (7,) * 3),)


@pytest.mark.parametrize(
    "model",
    [
        razor("GroupFisherAlgorithm", architecture=DETECTOR),
        razor("GroupFisherAlgorithm", architecture=DETECTOR, data_preprocessor={}),
        part("mmrazor.SPOS", architecture=DETECTOR, data_preprocessor=None),
        razor("GroupFisherSubModel", algorithm=part("GroupFisherAlgorithm", architecture=DETECTOR)),
        razor("GroupFisherDeploySubModel", architecture=DETECTOR, data_preprocessor=scaling(2)),
        razor("sub_model", cfg=DETECTOR, data_preprocessor=scaling(2)),
        razor("DCFF", architecture=DETECTOR, data_preprocessor=scaling(2), _return_architecture_=1),
        razor(
            "SingleTeacherDistill", architecture=DETECTOR, teacher={"data_preprocessor": scaling(2)}
        ),
        razor("SPOS", architecture={"data_preprocessor": scaling(2)}, data_preprocessor=scaling(7)),
        part("MeanTeacher", net={"data_preprocessor": scaling(2)}, data_preprocessor=scaling(7)),
    ],
)
def test_wrappers_whose_rules_are_known(model):
    pipeline = lowered(current("mmdet", [LOAD], model=model))
    assert (pipeline.steps, pipeline.assumptions) == (BY_SEVEN, ())


@pytest.mark.parametrize(
    ("model", "place"),
    [
        (part("Ours", net=DETECTOR), "model.net.data_preprocessor"),
        (part("Ours", members=[DETECTOR]), "model.members.0.data_preprocessor"),
        (part("Ours", a={"b": DETECTOR}), "model.a.b.data_preprocessor"),
        (part("Ours", net={"cfg_path": "mmdet::a.py"}), "model.net.cfg_path"),
        (part("Ours", net=DETECTOR, data_preprocessor=part("BaseDataPreprocessor")), "model.net"),
        (razor("SPOS", architecture=part("Ours", net=DETECTOR)), "model.architecture.net"),
    ],
)
@pytest.mark.parametrize("codebase", ["mmdet", "mmpretrain"])
def test_an_unknown_wrapper_is_refused(codebase, model, place):
    with pytest.raises(UnsupportedError, match=f"Ours wraps a model.* {place}"):
        lowered(current(codebase, [LOAD], model=model))


@pytest.mark.parametrize(
    ("others", "words"),
    [
        ({"model": part("Ours", architecture=DETECTOR)}, "as mmrazor's algorithms do"),
        (
            {
                "model": part("Ours", net={"data_preprocessor": scaling(2)}),
                "data_preprocessor": scaling(7),
            },
            "not the one at model.net.data_preprocessor",
        ),
    ],
)
def test_a_likely_reading_is_an_assumption(others, words):
    pipeline = lowered(current("mmdet", [LOAD], **others))
    assert pipeline.steps == BY_SEVEN and words in pipeline.assumptions[0]


@pytest.mark.parametrize("codebase", ["mmdet", "mmpretrain"])
@pytest.mark.parametrize("load", [LOAD, LOAD | {"to_float32": True}])
def test_a_model_with_no_preprocessor_must_normalise_in_its_pipeline(codebase, load):
    with pytest.raises(UnsupportedError, match=r"--cfg-options model\.data_preprocessor\.type="):
        lowered(current(codebase, [load], model=part("Ours")))
    with pytest.raises(UnsupportedError, match="loads no image"):
        lowered(current(codebase, [part("LoadAnnotations")], model=part("Ours")))
    neutral = part("Normalize", mean=[0] * 3, std=[1] * 3, to_rgb=False)
    pipeline = lowered(current(codebase, [load, neutral], model=part("Ours")))
    assert pipeline.is_float and not pipeline.assumptions


@pytest.mark.parametrize(
    "others", [{"model": {"architecture": DETECTOR}}, {"data_preprocessor": scaling(7)}]
)
def test_a_preprocessor_anywhere_makes_the_generation_current(others):
    assert lowered({"test_pipeline": [LOAD], **others}).steps == BY_SEVEN


def test_under_cfg_path_the_named_configs_top_level_preprocessor_wins(tmp_path):
    configs = tmp_path / "mmdetection/configs"
    student = {"model": {"data_preprocessor": scaling(2)}, "data_preprocessor": scaling(7)}
    write_config(configs / "student.py", student)
    architecture = {"cfg_path": "mmdet::student.py", "data_preprocessor": scaling(3)}
    values = current("mmdet", [LOAD], model=razor("SPOS", architecture=architecture))
    assert lower(read_source(write_config(configs / "a.py", values))).steps == BY_SEVEN

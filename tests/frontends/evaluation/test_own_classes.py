"""A class of the user's is never taken for the stock one of that name."""

import pytest

from fusegen.discover.sources import read_source
from fusegen.errors import UnsupportedError
from fusegen.frontends.evaluation import lower
from fusegen.frontends.export import export
from fusegen.ir.geometry import output_size
from fusegen.ir.pipeline import Color
from fusegen.lidar import mmdet3d
from fusegen.options import Options
from fusegen.resolve import resolve
from tests.frontends.evaluation.helpers import LOAD, current, legacy, lowered, part, write_config

PREPROCESSOR = part("DetDataPreprocessor", mean=[1], std=[2])
STEPS = [LOAD, part("Resize", scale=(8, 6)), part("PackDetInputs")]
STOCK = lowered(current("mmdet", STEPS, PREPROCESSOR))


def lazy(folder, header, load="'LoadImageFromFile'", resize="Resize"):
    path = folder / "lazy.py"
    path.write_text(
        f"from mmdet.models import RTMDet\n{header}\n"
        f"model = dict(type=RTMDet, data_preprocessor={PREPROCESSOR})\ndefault_scope = None\n"
        f"test_pipeline = [dict(type={load}), dict(type={resize}, scale=(8, 6)), {STEPS[2]}]"
    )
    return read_source(path)


@pytest.mark.parametrize(
    ("header", "resize", "name"),
    [
        ("from mine.transforms import Resize", "Resize", "mine.transforms.Resize"),
        ("from torchvision.transforms import Resize", "Resize", "torchvision.transforms.Resize"),
        ("import torchvision.transforms as T", "T.Resize", "torchvision.transforms.Resize"),
        ("from mmdet_custom import Resize", "Resize", "mmdet_custom.Resize"),
        ("from .transforms import Resize", "Resize", ".transforms.Resize"),
        ("class Resize: pass", "Resize", "config.Resize"),
    ],
)
def test_an_imported_class_is_refused_by_its_path(tmp_path, header, resize, name):
    config = lazy(tmp_path, header, resize=resize)
    with pytest.raises(UnsupportedError, match=f"step 2 .*: {name} is not.* --alias {name}="):
        lower(config)
    assert export(config)[1]["type"] == name


@pytest.mark.parametrize(
    ("header", "load"),
    [
        ("from mmdet.datasets import Resize", "'mmcv.LoadImageFromFile'"),
        ("from mmcv.transforms import LoadImageFromFile as Load, Resize", "Load"),
    ],
)
def test_a_stock_class_is_known_by_its_path_or_scope(tmp_path, header, load):
    config = lazy(tmp_path, header, load)
    assert lower(config) == STOCK and config.values["default_scope"] is None
    assert [step["type"] for step in export(config)[:2]] == ["LoadImageFromFile", "Resize"]


@pytest.mark.parametrize(
    ("step", "preprocessor", "imports", "words"),
    [
        ("mine.LoadPointsFromFile", "Det3DDataPreprocessor", [], r"step 1 .*mine\.LoadPoints"),
        ("LoadPointsFromFile", "OurPreprocessor", [], "--alias OurPreprocessor=Det3D"),
        ("LoadPointsFromFile", "Det3DDataPreprocessor", ["mine"], "project's own class"),
    ],
)
def test_a_point_clouds_classes_must_be_stock_too(tmp_path, step, preprocessor, imports, words):
    layer = {"point_cloud_range": [0, 0, 0, 1, 1, 1], "voxel_size": [1] * 3, "max_num_points": 1}
    settings = part(preprocessor, voxel=True, voxel_layer=layer)
    values = current("mmdet3d", [part(step)], settings, custom_imports={"imports": imports})
    (tmp_path / "mine.py").write_text(FORCED.replace("Resize", "LoadPointsFromFile"))
    with pytest.raises(UnsupportedError, match=words):
        mmdet3d.lower(read_source(write_config(tmp_path / "a.py", values)))


def test_a_data_sets_scope_decides_its_transforms():
    dataset = {"_scope_": "mmdet", "pipeline": [LOAD, part("Resize", scale=8, keep_ratio=True)]}
    values = current("mmagic", [], test_dataloader={"dataset": dataset})
    assert output_size(lowered(values), (32, 16)) == (8, 4)


def project(folder, source, imports=("mine",), steps=STEPS, package="mine"):
    """A repository whose package defines its transforms two imports down."""
    (folder / package / "data").mkdir(parents=True)
    (folder / package / "__init__.py").write_text("from .data import *")
    (folder / package / "data/__init__.py").write_text("from . import steps")
    (folder / package / "data/steps.py").write_text(f"raise SystemExit\n{source}")
    values = current("mmdet", steps, PREPROCESSOR, custom_imports={"imports": list(imports)})
    return read_source(write_config(folder / "configs/a/b.py", values))


FORCED = "@TRANSFORMS.register_module(force=True)\nclass Resize: pass"


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (FORCED, "Resize"),
        ("@TRANSFORMS.register_module()\nclass LoadImageFromFile: pass", "LoadImageFromFile"),
        ("@PIPELINES.register_module('Resize', True)\nclass Sharp: pass", "Resize"),
        ("TRANSFORMS.register_module(module=T.Resize, force=True)", "Resize"),
        ("from a import TRANSFORMS as R\nR.register_module(name=['Resize'], module=f)", "Resize"),
        ("@MODELS.register_module(force=True)\nclass DetDataPreprocessor: pass", "DetDataPre"),
    ],
)
def test_a_class_that_custom_imports_register_is_refused(tmp_path, source, name):
    config = project(tmp_path, source)
    with pytest.raises(UnsupportedError, match=rf"{name}\w* is the project's own .*steps\.py"):
        lower(config)
    assert tmp_path / "mine/data/steps.py" in config.inputs


@pytest.mark.parametrize(
    ("source", "type"),
    [
        ("@MODELS.register_module()\nclass Resize: pass", "Resize"),
        ("@TRANSFORMS.register_module()\nclass Sharpen: pass", "Resize"),
        (FORCED, "mmcv.Resize"),
    ],
)
def test_other_registrations_change_nothing(tmp_path, source, type):
    pipeline = lower(project(tmp_path, source, steps=[LOAD, part(type, scale=(8, 6))]))
    assert (pipeline, pipeline.assumptions) == (STOCK, ())


def test_the_alias_that_a_refusal_names_gives_the_stock_class(tmp_path):
    path = project(tmp_path, FORCED).path
    assert resolve(path, Options(aliases={"Resize": "Resize"})).pipeline == STOCK


def test_a_forced_class_replaces_the_scoped_name_too(tmp_path):
    with pytest.raises(UnsupportedError, match="project's own"):
        lower(project(tmp_path, FORCED, steps=[LOAD, part("mmdet.Resize", scale=8)]))


def test_a_module_added_to_a_fork_is_read(tmp_path):
    with pytest.raises(UnsupportedError, match="project's own"):
        lower(project(tmp_path, FORCED, ["mmdet.data.steps"], package="mmdet"))


@pytest.mark.parametrize(
    ("imports", "source", "words"),
    [
        ([], FORCED, "replaces Resize if"),
        (["gone.away"], "", "imports gone.away"),
        (["mine"], "class (", "imports mine"),
    ],
)
def test_what_may_replace_a_class_is_an_assumption(tmp_path, imports, source, words):
    pipeline = lower(project(tmp_path, source, imports))
    assert pipeline == STOCK and [words in text for text in pipeline.assumptions] == [True]


def test_a_known_projects_class_is_assumed_until_its_package_confirms_it(tmp_path):
    steps, source = [*STEPS, part("LoadText")], "@TRANSFORMS.register_module()\nclass LoadText: 0"
    (text,) = lowered(current("mmdet", steps, PREPROCESSOR)).assumptions
    assert "that of YOLO-World" in text
    confirmed = lower(project(tmp_path / "a", source, ["yolo_world"], steps, "yolo_world"))
    assert (confirmed, confirmed.assumptions) == (STOCK, ())
    with pytest.raises(UnsupportedError, match="LoadText is the project's own"):
        lower(project(tmp_path / "b", source, steps=steps))


@pytest.mark.parametrize(
    ("steps", "stock"),
    [
        ([part("AlignedResize")], [part("Resize"), part("ResizeToMultiple")]),
        (
            [part("AlignResize", size_divisor=8)],
            [part("Resize"), part("ResizeToMultiple", size_divisor=8)],
        ),
        ([part("SETR_Resize", crop_size=(70, 9))], [part("Resize")]),
        (
            [part("SETR_Resize", crop_size=(70, 9), setr_multi_scale=True)],
            [part("Resize", min_size=70)],
        ),
        ([part("Resize", crop_size=(70, 9), setr_multi_scale=True)], [part("Resize", min_size=70)]),
        ([part("PadShortSide", size=40, pad_val=3)], [part("Pad", size=(40, 40), pad_val=3)]),
    ],
)
def test_transforms_of_known_projects(steps, stock):
    ours, theirs = (
        lowered(
            legacy("mmseg", [LOAD, part("MultiScaleFlipAug", img_scale=(90, 50), transforms=t)])
        )
        for t in (steps, stock)
    )
    assert ours == theirs and ours.color is Color.BGR and "taken to be" in ours.assumptions[0]

"""Which pipeline and preprocessor a config has, which steps they need, and what is noted."""

import pytest

from fusegen.discover.sources import read_source
from fusegen.errors import SourceError
from fusegen.frontends.evaluation import lower
from fusegen.ir.formula import Constant, Operation
from fusegen.ir.geometry import output_size
from fusegen.ir.pipeline import Color, Normalize
from tests.frontends.evaluation.helpers import LOAD, current, legacy, lowered, part, step_names

PADDING = part("DetDataPreprocessor", pad_size_divisor=32)


def resized(side):
    return [LOAD, part("Resize", scale=side)]


def dataset(side):
    return {"type": "CocoDataset", "pipeline": resized(side)}


def loading(dataset):
    return {"test_dataloader": {"dataset": dataset}}


def concatenation(*members, **settings):
    return loading(part("ConcatDataset", datasets=members, **settings))


def scaling(std):
    return part("DetDataPreprocessor", mean=[0], std=[std])


@pytest.mark.parametrize(
    "values",
    [
        {"test_pipeline": resized(1), **loading(dataset(7))},
        {"test_pipeline": resized(1), "val_dataloader": {"dataset": dataset(7)}},
        {"test_pipeline": resized(7), "test_dataloader": None},
        {"test_dataloader": [{"dataset": dataset(7)}, {"dataset": dataset(7)}]},
        loading(part("RepeatDataset", dataset=dataset(7))),
        concatenation({"pipeline": None}, {"pipeline": None}, pipeline=resized(7)),
        concatenation(dataset(7), pipeline=resized(1)),
        concatenation(dataset(1), pipeline=resized(7), force_apply=True),
        loading(part("CombinedDataset", datasets=[{"pipeline": [LOAD]}], pipeline=resized(7)[1:])),
    ],
)
def test_the_pipeline_is_the_one_that_the_test_data_goes_through(values):
    pipeline = lowered({"default_scope": "mmdet", **values})
    assert (output_size(pipeline, (20, 20)), pipeline.notes) == ((7, 7), ())


def test_data_sets_that_disagree_are_noted():
    pipeline = lowered({"default_scope": "mmdet", **concatenation(dataset(7), dataset(9))})
    assert output_size(pipeline, (20, 20)) == (7, 7)
    assert "first one's (CocoDataset)" in pipeline.notes[0]


def test_legacy_groups_of_data_sets_have_a_pipeline_each():
    pipelines = [[LOAD, part("ResizeOCR", height=height)] for height in (32, 48)]
    groups = part("UniformConcatDataset", datasets=[[{}], [{}]], pipeline=pipelines)
    pipeline = lowered({"model": {}, "data": {"test": groups}})
    assert (output_size(pipeline, (64, 16)), len(pipeline.notes)) == ((128, 32), 1)


@pytest.mark.parametrize(
    "others",
    [
        {"data_preprocessor": scaling(7)},
        {
            "data_preprocessor": scaling(2) | {"bgr_to_rgb": True},
            "model": {"data_preprocessor": scaling(7)},
        },
        {"model": {"architecture": {"data_preprocessor": scaling(7)}}},
        {"model": part("MMDetWrapper", cfg={"data_preprocessor": scaling(7)})},
        {"data_preprocessor": part("MultiBranchDataPreprocessor", data_preprocessor=scaling(7))},
        {"default_scope": "mmseg", "data_preprocessor": scaling(7) | {"_scope_": "mmdet"}},
        {"default_scope": "mmpretrain", "data_preprocessor": {"mean": [0], "std": [7]}},
    ],
)
def test_the_preprocessor_is_the_one_that_the_model_gets(others):
    assert lowered(current("mmdet", [LOAD], **others)).steps == (Normalize((0,) * 3, (7,) * 3),)


def test_mmrazor_takes_the_preprocessor_of_the_config_that_it_names(tmp_path):
    configs = tmp_path / "mmdetection" / "configs"
    configs.mkdir(parents=True)
    (configs / "student.py").write_text(f"model = dict(data_preprocessor={scaling(7)})")
    for name, target in ("distilled", "student"), ("loop", "loop"):
        model = {"architecture": {"cfg_path": f"mmdet::{target}.py"}}
        values = current("mmdet", [LOAD], model=model)
        (configs / f"{name}.py").write_text("\n".join(f"{k} = {v!r}" for k, v in values.items()))
    assert lower(read_source(configs / "distilled.py")).steps[0].std == (7, 7, 7)
    with pytest.raises(SourceError, match="leads back"):
        lower(read_source(configs / "loop.py"))


def test_a_data_set_of_arrays_supplies_the_colour():
    values = current("mmpretrain", [], **loading(part("CIFAR10", pipeline=[part("PackInputs")])))
    assert (lowered(values).color, step_names(lowered(values))) == (Color.RGB, "ToFloat")


def test_a_none_that_is_written_out_is_not_the_default():
    normalize = part("Normalize", mean=[1], std=[2], to_rgb=None)
    assert step_names(lowered(legacy("mmdet", [LOAD, normalize]))) == "Normalize"
    load, preprocessor = (
        part("LoadImageFromFile", key="img"),
        part("DataPreprocessor", mean=None, std=None),
    )
    assert step_names(lowered(current("mmagic", [load], preprocessor))) == "ToFloat"


@pytest.mark.parametrize(
    ("transforms", "steps"),
    [
        ([part("Resize", scale=(64, 96))], "Resize ToFloat"),
        ([part("Resize", scale=(64, 90))], "Resize ToFloat Pad"),
        ([part("Resize", scale_factor=1.0), part("Pad", size_divisor=1)], "ToFloat Pad"),
        ([part("Pad", size_divisor=64)], "Pad ToFloat"),
        ([part("Resize", scale=64), part("CenterCrop", crop_size=70)], "Resize ToFloat"),
        ([part("Resize", scale=64, keep_ratio=True), part("Pad", size=64)], "Resize Pad ToFloat"),
        ([part("Pad", size=64)], "Pad ToFloat Pad"),
        (
            [
                part("YOLOv5KeepRatioResize", scale=64),
                part("LetterResize", scale=64, allow_scale_up=False),
            ],
            "Resize Pad ToFloat",
        ),
        (
            [part("YOLOv5KeepRatioResize", scale=64), part("LetterResize", scale=64)],
            "Resize Resize Pad ToFloat",
        ),
    ],
)
def test_no_step_that_can_never_do_anything(transforms, steps):
    assert step_names(lowered(current("mmyolo", [LOAD, *transforms], PADDING))) == steps


def structure(node):
    if isinstance(node, Operation):
        return node.name, *map(structure, node.operands)
    return "number" if isinstance(node, Constant) else node


@pytest.mark.parametrize(
    ("codebase", "type", "first", "second"),
    [
        ("mmdet", "Resize", {"scale": (1333, 800)}, {"scale": (640, 640)}),
        (
            "mmocr",
            "RescaleToHeight",
            {"height": 32},
            {"height": 48, "min_width": 48, "max_width": 160},
        ),
        (
            "mmpretrain",
            "EfficientNetCenterCrop",
            {"crop_size": 8},
            {"crop_size": 9, "crop_padding": 0},
        ),
    ],
)
def test_numbers_do_not_change_a_formulas_structure(codebase, type, first, second):
    extra = {"keep_ratio": True} if type == "Resize" else {}
    a, b = (
        lowered(current(codebase, [LOAD, part(type, **numbers, **extra)])).steps[0].size.width
        for numbers in (first, second)
    )
    assert a != b and structure(a) == structure(b)


def augmented(**settings):
    wrapper = part("MultiScaleFlipAug", transforms=[part("Resize"), part("RandomFlip")], **settings)
    return legacy("mmdet", [LOAD, wrapper])


def restoring(*transforms):
    return current("mmagic", [*transforms, part("PackInputs")], part("DataPreprocessor"))


SLIDING = {"test_cfg": {"mode": "slide", "crop_size": (512, 1024), "stride": (341, 683)}}
POSE = [part("LoadImage"), part("GetBBoxCenterScale"), part("TopdownAffine", input_size=(8, 8))]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (current("mmseg", [LOAD], model=SLIDING), "windows of 1024x512, at a stride of 683x341"),
        (current("mmpose", POSE, model={"test_cfg": {"flip_test": True}}), "mirrored"),
        (current("mmpose", [], **loading(part("MpiiDataset", pipeline=POSE))), "centre and scale"),
        (augmented(img_scale=(8, 8), flip=True), "mirrored"),
        (
            augmented(img_scale=[(8, 6), (9, 9)]),
            "2 scales and merged the results; this is the one at 8x6",
        ),
        (current("mmocr", [LOAD | {"color_type": "grayscale"}]), "decoder make the gray"),
        (current("mmdet", [LOAD | {"imdecode_backend": "pillow"}]), "decoded with Pillow"),
        (
            current("mmyolo", [], **loading(dataset(8) | {"batch_shapes_cfg": {"a": 1}})),
            "batch_shapes",
        ),
        (
            current(
                "mmdet", [], test_dataloader={"batch_size": 4, "dataset": {"pipeline": [LOAD]}}
            ),
            "batch of 4",
        ),
        (legacy("mmdet", [LOAD, part("Pad", size_divisor=8, pad_val=114)]), "first channel only"),
        (restoring(LOAD | {"key": "img"}, part("RandomNoise", keys=["img"])), "with RandomNoise"),
    ],
)
def test_notes(values, words):
    (note,) = lowered(values).notes
    assert words in note


@pytest.mark.parametrize(
    "making",
    [
        [part("RandomDownSampling", scale_min=4, scale_max=4)],
        [
            part("Resize", keys=["gt"], scale=(128, 128)),
            part("Resize", keys=["gt"], output_keys=["img"], scale=0.125, keep_ratio=True),
        ],
    ],
)
def test_a_restorer_starts_from_the_degraded_image(making):
    pipeline = lowered(restoring(LOAD | {"key": "gt", "channel_order": "rgb"}, *making))
    assert (pipeline.color, step_names(pipeline)) == (Color.RGB, "Normalize")
    assert "give it the degraded image" in pipeline.notes[0]


def test_a_translation_model_follows_its_input_through_wrappers_and_new_names():
    transforms = [
        part("LoadPairedImageFromFile", key="pair", domain_a="A", domain_b="B"),
        part(
            "TransformBroadcaster",
            mapping={"img": ["img_A", "img_B"]},
            transforms=part("Resize", scale=(8, 6)),
        ),
        part("KeyMapper", mapping={"img_photo": "img_A", "img_mask": "img_B"}),
        part("PackInputs", keys=["img_photo", "img_mask"]),
    ]
    model = part("Pix2Pix", generator={}, data_preprocessor=part("DataPreprocessor"))
    assert output_size(lowered(current("mmagic", transforms, model=model)), (20, 20)) == (8, 6)


def test_the_batch_fill_is_in_the_results_units():
    assert lowered(current("mmdet", [LOAD], PADDING | {"pad_value": 3})).batch_fill == 3
    assert lowered(restoring(LOAD | {"key": "img"})).batch_fill == -1

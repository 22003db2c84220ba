"""What a config leaves to a default: pose margins, channels, and the legacy Resize's scale."""

import numpy as np
import pytest

from fusegen import reference
from fusegen.errors import FusegenError, InputError, SourceError, UnsupportedError
from fusegen.ir.formula import BOX_X0, BOX_X1, BOX_Y0, BOX_Y1, evaluate
from fusegen.ir.pipeline import Color, PixelFormat
from tests.frontends.evaluation.helpers import LOAD, current, legacy, lowered, part, step_names


def old_pose(dataset, steps=(), **settings):
    values = legacy("mmpose", [LOAD, *steps, part("TopDownAffine")], (192, 256))
    values["data"]["test"] |= part(dataset, **settings)
    return lowered(values)


def scale_of(pipeline, width, height):
    box = {BOX_X0: 0, BOX_Y0: 0, BOX_X1: width, BOX_Y1: height}
    recorded = {entry.key: entry.values for entry in pipeline.origin.metadata}
    return [evaluate(side, box) for side in recorded["center_and_scale"][2:]]


@pytest.mark.parametrize(
    ("dataset", "settings", "margin", "words"),
    [
        ("TopDownCocoDataset", {}, 1.25, "as TopDownCocoDataset does"),
        ("TopDownMpiiDataset", {}, 1.25, "centre and scale"),
        ("InterHand2DDataset", {}, 1.5, "1.5 times"),
        ("InterHand3DDataset", {}, 1.25, "1.25 times"),
        ("InterHand3DDataset", {"use_gt_root_depth": False}, 1, "1 times"),
        ("PanopticDataset", {}, 1.76, "1.76 times"),
        ("AnimalATRWDataset", {}, 1, "1 times"),
        ("FreiHandDataset", {}, 0.8, "pass no box"),
        ("AnimalZebraDataset", {}, 0.8, "pass no box"),
        ("TopDownMpiiTrbDataset", {}, 1, "centre and scale"),
        ("MeshH36MDataset", {}, 1, "centre and scale"),
        ("OurDataset", {}, 1.25, "does not know OurDataset"),
    ],
)
def test_before_mmpose_0_26_the_data_set_adds_the_margin(dataset, settings, margin, words):
    pipeline = old_pose(dataset, **settings)
    assert scale_of(pipeline, 150, 200) == pytest.approx([0.75 * margin, margin])
    assert words in " ".join(pipeline.assumptions)


def test_the_data_set_rounds_its_scale_otherwise_than_the_transform():
    old = old_pose("TopDownCocoDataset")
    new = old_pose("TopDownCocoDataset", [part("TopDownGetBboxCenterScale")])
    heights = np.arange(100, 200, 1.1)
    margin = np.float32(1.25)
    by_data_set, by_transform = (
        np.float32(heights / 200) * margin,
        np.float32(heights) / 200 * margin,
    )
    assert (by_data_set != by_transform).any() and new.assumptions == ()
    assert [scale_of(old, 1, height)[1] for height in heights] == by_data_set.tolist()
    assert [scale_of(new, 1, height)[1] for height in heights] == by_transform.tolist()


def unchanged(count=None, backbone=None, **load):
    statistics = {"mean": [1] * count, "std": [2] * count} if count else {}
    preprocessor = part("SegDataPreProcessor", bgr_to_rgb=True, **statistics)
    model = {"backbone": backbone or {}, "data_preprocessor": preprocessor}
    return lowered(current("mmseg", [LOAD | {"color_type": "unchanged", **load}], model=model))


@pytest.mark.parametrize(
    ("count", "backbone", "color"),
    [
        (1, None, Color.GRAY),
        (None, {"in_channels": 1}, Color.GRAY),
        (None, None, Color.BGR),
        (1, {"in_channels": 3}, Color.BGR),
        (3, None, Color.BGR),
        (4, None, Color.BGRA),
        (1, {"in_chans": 4}, Color.BGRA),
    ],
)
def test_unchanged_has_the_channels_that_the_config_implies(count, backbone, color):
    pipeline = unchanged(count, backbone, to_float32=True)
    assert (pipeline.color, pipeline.keeps_depth) == (color, True)
    assert step_names(pipeline).startswith("ToFloat") and color.value in pipeline.assumptions[0]


@pytest.mark.parametrize(("count", "format"), [(1, "BGR"), (3, "GRAY"), (3, "BGRA")])
def test_unchanged_converts_no_image(count, format):
    image = np.zeros((4, 4, PixelFormat[format].bands), np.uint8)
    with pytest.raises(InputError, match=r"channel|band"):
        reference.run(unchanged(count), image, PixelFormat[format])


def test_a_legacy_normalize_gives_the_channels():
    inner = [part("Normalize", mean=[1], std=[2], to_rgb=False)]
    wrapper = part("MultiScaleFlipAug", img_scale=(8, 8), transforms=inner)
    pipeline = lowered(legacy("mmseg", [LOAD | {"color_type": "unchanged"}, wrapper]))
    assert (pipeline.color, pipeline.keeps_depth) == (Color.GRAY, False)


@pytest.mark.parametrize(
    ("count", "backbone", "error", "words"),
    [
        (3, {"in_channels": 1}, SourceError, "1 or 3"),
        (6, None, UnsupportedError, "takes 6 channels"),
        (4, None, UnsupportedError, "to_float32=True"),
    ],
)
def test_channels_that_no_kernel_takes(count, backbone, error, words):
    with pytest.raises(error, match=words):
        unchanged(count, backbone)


def scaled(*transforms, **settings):
    return [LOAD, part("MultiScaleFlipAug", transforms=list(transforms), **settings)]


RESIZE = part("Resize")


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (legacy("mmdet", scaled(RESIZE, RESIZE, img_scale=(8, 8))), "step 2.2 .* override=True"),
        (legacy("mmdet", scaled(RESIZE, img_scale=(8, 8), scale_factor=2.0)), "needs either"),
        (legacy("mmseg", scaled(RESIZE, scale_factor=2.0)), "takes img_ratios"),
        (
            legacy("mmseg", scaled(part("ResizeToMultiple"), RESIZE, img_ratios=[0.5])),
            "earlier step",
        ),
        (
            legacy("mmseg", scaled(RESIZE, RESIZE | {"keep_ratio": False}, img_ratios=[0.5])),
            "earlier",
        ),
        (legacy("mmseg", scaled(RESIZE | {"min_size": 9}, RESIZE, img_scale=(8, 8))), "earlier"),
        (
            legacy("mmseg", [LOAD, RESIZE | {"img_scale": (8, 8)}, part("RandomFlip", prob=0.5)]),
            "random",
        ),
        (legacy("mmpretrain", [LOAD, part("RandomFlip")]), "random flip"),
        (current("mmpose", [part("LoadImage"), part("RandomFlip")]), "random flip"),
        (legacy("mmdet", [LOAD, part("ToTensor", keys=["img"])]), "leaves HWC"),
        (current("mmdet", [LOAD, part("Resize", scale=2.0, keep_ratio=True)]), "scale_factor"),
        (current("mmseg", [LOAD, part("CLAHE")]), "step 2 .* no kernel computes it$"),
    ],
)
def test_what_would_pass_for_something_else_is_refused(values, words):
    with pytest.raises(FusegenError, match=words):
        lowered(values)


@pytest.mark.parametrize(
    ("test", "words"),
    [
        (part("OurDataset", transforms=[LOAD]), "test data set has no pipeline"),
        (part("OurWrapper", dataset={"pipeline": [LOAD]}, pipeline=[LOAD]), "OurWrapper is taken"),
    ],
)
def test_a_pipeline_that_may_not_be_the_tested_one(test, words):
    values = current("mmdet", [], test_dataloader={"dataset": test}, test_pipeline=[LOAD])
    assert words in lowered(values).assumptions[0]


def test_only_notes_that_affect_the_tensor_are_assumptions():
    pipeline = lowered(
        legacy("mmdet", scaled(RESIZE, img_scale=[(8, 8), (9, 9)], flip=True)), (7, 7)
    )
    assert ["mirrored" in note for note in pipeline.notes] == [True, False, False]
    assert pipeline.assumptions == pipeline.notes[1:]

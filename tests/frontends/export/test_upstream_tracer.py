"""Our `upstream_tag` against the tracer in the mmdeploy wheel."""

import runpy

import pytest
from hypothesis import given, settings, strategies as st

from fusegen.discover.codebases import installed_folder
from fusegen.sdk.tags import upstream_ops, upstream_tag
from fusegen.survey import survey
from tests.discover.zoo import CASES
from tests.prerequisites import missing

FLAGS = st.sampled_from([True, False, None, 0, 1, "false"])
SETTINGS = {
    "LoadImageFromFile": {
        "to_float32": FLAGS,
        "color_type": st.sampled_from(
            ["color", "color_ignore_orientation", "grayscale", "unchanged", None]
        ),
        "channel_order": st.sampled_from(["bgr", "rgb"]),
    },
    "Resize": {"interpolation": st.sampled_from(["nearest", "bicubic"])},
    "CenterCrop": {},
    "Normalize": {"to_rgb": FLAGS, "to_float": FLAGS},
    "Pad": {"padding_mode": st.sampled_from(["constant", "edge"])},
    "ImageToTensor": {},
    "DefaultFormatBundle": {"img_to_float": FLAGS},
    "Collect": {},
}
TRACED = st.one_of(
    st.fixed_dictionaries({"type": st.just(name)}, optional=optional)
    for name, optional in SETTINGS.items()
)
OTHERS = st.sampled_from([{"type": "LetterResize"}, {"type": "mmdet.Resize"}, {"type": "Lift"}])
PIPELINES = st.lists(TRACED, unique_by=lambda step: step["type"]) | st.lists(TRACED | OTHERS)


@pytest.fixture(scope="module")
def trace():
    """The tracer needs only the standard library. Importing its package would need torch."""
    package = installed_folder("mmdeploy")
    if package is None:
        missing("mmdeploy is not installed: pip install --no-deps mmdeploy==1.3.1")
    return runpy.run_path(str(package / "backend/sdk/tracer.py"))["get_transform_static"]


def assert_same(trace, transforms):
    ops, tag = trace(transforms)
    assert upstream_tag(transforms) == tag
    assert upstream_ops(transforms) == (ops and [op["type"] for op in ops])


@settings(max_examples=1000)
@given(PIPELINES)
def test_generated_pipelines(trace, transforms):
    assert_same(trace, transforms)


def test_cases(trace):
    for model in survey([CASES]).models:
        if model.identity is None or model.identity.task != "point-cloud":
            assert_same(trace, model.transforms)

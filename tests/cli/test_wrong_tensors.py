"""Configs of forks that would give a wrong tensor: each is refused, or its doubt is reported."""

import json
import shlex

import pytest

import fusegen as api
from fusegen.errors import SourceError, UnsupportedError
from fusegen.options import Options
from fusegen.resolve import resolve
from fusegen.sdk import stamp
from tests.cli.helpers import fusegen
from tests.frontends.evaluation.helpers import LOAD, legacy, part, write_config
from tests.sdk.models import KEEP_RATIO, STATISTICS, STRETCH, editing, export

SEG = part("SegDataPreProcessor", **STATISTICS)


def segmentor(folder, steps=(LOAD, KEEP_RATIO), **model):
    """MMDeploy cannot export it, since it has no top-level preprocessor."""
    values = {"default_scope": "mmseg", "model": part("Ours", **model), "test_pipeline": [*steps]}
    return write_config(folder / "seg.py", values)


@pytest.fixture
def model(tmp_path):
    return export(tmp_path / "model", task="Segmentor", component="ResizeMask")


def test_a_preprocessor_made_in_code_is_refused_until_it_is_given(tmp_path, model):
    config = segmentor(tmp_path)
    with pytest.raises(UnsupportedError) as refusal:
        api.load(config)
    advice = str(refusal.value).partition("as in ")[2].partition(";")[0]
    assert advice in fusegen("enable", model, "--config", config, status=1).stderr
    listing = "extract", config, "--match", "eval", "--dry-run", "--json"
    assert advice in fusegen(*listing).json["models"][0]["reason"]

    options = shlex.split(advice.replace("M,M,M", "100,100,100").replace("S,S,S", "50,50,50"))
    (given,) = fusegen(*listing, *options).json["models"]
    assert given["tag"] and not given["warnings"]
    fusegen("enable", model, "--config", config, *options)


def test_raw_pixels_are_given_on_request(tmp_path):
    config = segmentor(tmp_path)
    assert resolve(config, Options(dtype="uint8")).program.dtype == "uint8"
    for options in {"dtype": "float32"}, {"dtype": "uint8", "scale": 1.0}:
        with pytest.raises(UnsupportedError, match="no data preprocessor"):
            resolve(config, Options(**options))


@pytest.mark.parametrize("holds_pipeline", [True, False])
def test_a_model_stamped_with_raw_pixels_still_loads(tmp_path, model, monkeypatch, holds_pipeline):
    config = segmentor(tmp_path)
    raw = resolve(config, Options(dtype="uint8"))
    with monkeypatch.context() as unchecked:
        unchecked.setattr(stamp, "_evaluated_pipeline", lambda *_: (raw.pipeline, ()))
        fusegen("enable", model, "--config", config)
    with editing(model) as task:
        if not holds_pipeline:
            del task["fusegen"]["pipeline"]
    job = resolve(model)
    assert job.program == raw.program and not job.stamp.is_stale
    assert "not normalised" in job.assumptions[0]


@pytest.mark.parametrize(
    ("load", "preprocessor", "words"),
    [
        (LOAD, SEG | {"mean": [0] * 3}, "mean [0, 0, 0]"),
        (LOAD, SEG | {"std": [255] * 3}, "std [255, 255, 255]"),
        (LOAD, part("SegDataPreProcessor"), "mean [0, 0, 0]"),
        (LOAD, SEG | {"bgr_to_rgb": True}, "gives RGB"),
        (LOAD, SEG | {"rgb_to_bgr": True}, "gives RGB"),
        (LOAD | {"channel_order": "rgb"}, SEG, "gives RGB"),
        (LOAD | {"color_type": "grayscale"}, SEG | {"mean": [100], "std": [50]}, "gray"),
        (LOAD, part("BaseDataPreprocessor"), "uint8"),
    ],
)
def test_enable_compares_a_config_that_cannot_be_exported(
    tmp_path, model, load, preprocessor, words
):
    config = segmentor(tmp_path, (load, KEEP_RATIO), data_preprocessor=preprocessor)
    for unrelated in (), ("--cfg-options", "model.depth=50"):
        error = fusegen("enable", model, "--config", config, *unrelated, status=1).stderr
        assert "another model's" in error and words in error


def test_enable_compares_the_tensor_and_not_its_spelling(tmp_path, model):
    halves = part("Normalize", mean=[100] * 3, std=[2] * 3, to_rgb=True)
    rest = SEG | {"mean": [0] * 3, "std": [25] * 3, "rgb_to_bgr": True}
    config = segmentor(tmp_path, (LOAD, KEEP_RATIO, halves), data_preprocessor=rest)
    assert fusegen("enable", model, "--config", config).stderr == ""


def test_a_difference_that_an_option_sets_is_a_warning(tmp_path, model):
    option = "--cfg-options", "model.data_preprocessor.std=[7,7,7]"
    config = segmentor(tmp_path, data_preprocessor=SEG)
    assert "std [7, 7, 7]" in fusegen("enable", model, "--config", config, *option).stderr


def test_a_fault_of_the_exporter_is_a_warning(tmp_path, model):
    config = segmentor(tmp_path, data_preprocessor=SEG | {"std": [7] * 3})
    config.write_text(f"{config.read_text()}data_preprocessor = {SEG | {'bgr_to_rgb': False}}")
    assert "exports this config wrongly" in fusegen("enable", model, "--config", config).stderr


def test_a_forks_own_normalisation_is_compared_too(tmp_path):
    steps = [step | {"type": step["type"].replace("Normalize", "Whiten")} for step in STRETCH]
    model = export(tmp_path / "model", steps, "Segmentor", "ResizeMask")
    config = segmentor(tmp_path, data_preprocessor=SEG | {"mean": [0] * 3})
    assert "mean" in fusegen("enable", model, "--config", config, status=1).stderr


SLIDE = {"mode": "slide", "crop_size": (32, 48), "stride": (16, 16)}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"test_cfg": SLIDE}, "sliding windows of 48x32"),
        ({"architecture": part("EncoderDecoder", test_cfg=SLIDE)}, "sliding windows of 48x32"),
        ({"slide_crop": 224, "slide_stride": 112}, "sliding windows of 224"),
        ({"slide_crop": 0}, None),
        ({"test_cfg": {"mode": "whole"}}, None),
    ],
)
def test_enable_mentions_sliding_windows(tmp_path, model, settings, words):
    config = segmentor(tmp_path, data_preprocessor=SEG, **settings)
    first = fusegen("enable", model, "--config", config).stderr
    config.unlink()
    for printed in first, fusegen("enable", model).stderr:
        assert words in printed if words else "sliding windows" not in printed


def test_the_pad_of_a_static_shape_is_not_blamed_on_evaluation(tmp_path, model):
    command = "enable", model, "--config", segmentor(tmp_path, data_preprocessor=SEG)
    error = fusegen(*command, "--input-shape", "64x64", status=1).stderr
    option = "--cfg-options", "test_pipeline.1.keep_ratio=False"
    assert "evaluation has" not in error and " ".join(option) in error
    fusegen(*command, "--input-shape", "64x64", *option)
    segmentor(tmp_path, data_preprocessor=SEG | {"test_cfg": {"size_divisor": 48}})
    error = fusegen(*command, "--input-shape", "64x64", status=1).stderr
    assert "evaluation has a pad to a multiple of 48" in error


@pytest.mark.parametrize(
    "inner", [{"transforms": [KEEP_RATIO]}, {"ops": [[KEEP_RATIO]]}, {"first": KEEP_RATIO}]
)
def test_no_refusal_suggests_dropping_a_wrapper(tmp_path, inner):
    config = write_config(tmp_path / "a.py", legacy("mmdet", [LOAD, part("OurAug", **inner)]))
    with pytest.raises(UnsupportedError, match="It wraps Resize") as refusal:
        resolve(config)
    assert "OurAug=" not in str(refusal.value)
    with pytest.raises(UnsupportedError, match="holds Resize"):
        resolve(config, Options(aliases={"OurAug": "Collect"}))
    with pytest.raises(SourceError, match="wraps Resize"):
        resolve(config, Options(aliases={"OurAug": None}))
    assert resolve(config, Options(aliases={"OurAug": None, "Resize": None})).pipeline.steps == ()


def test_a_step_with_a_typed_setting_is_no_wrapper(tmp_path):
    caption = part("AddCaption", tokenizer=part("Bert"))
    config = write_config(tmp_path / "a.py", legacy("mmdet", [LOAD, caption]))
    assert resolve(config, Options(aliases={"AddCaption": None})).pipeline.steps == ()


def test_extract_reports_what_load_warns_of(tmp_path):
    steps = LOAD | {"imdecode_backend": "pillow"}, KEEP_RATIO
    config = segmentor(tmp_path, steps, data_preprocessor=SEG)
    config.write_text(f"{config.read_text()}data_preprocessor = {SEG | {'bgr_to_rgb': False}}")
    for match, count in ("eval", 2), ("sdk", 1):
        job = resolve(config, Options(match, cfg_options={"modle.depth": 1}))
        expected = [text.removeprefix(f"{config}: ") for text in (*job.warnings, *job.assumptions)]
        command = "extract", config, "--dry-run", "--match", match, "--cfg-options", "modle.depth=1"
        assert len(expected) == count
        assert json.loads(fusegen(*command, "--json").stdout)["models"][0]["warnings"] == expected

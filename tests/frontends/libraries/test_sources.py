"""Models of the other libraries as users bring them: files, folders, the hub and live objects."""

import io
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import fusegen
from fusegen import reference
from fusegen.cli import main
from fusegen.errors import FusegenError, OptionError, SourceError, UnsupportedError
from fusegen.ir.formats import PixelFormat
from fusegen.ir.geometry import output_size
from fusegen.ir.pipeline import Filter
from fusegen.options import Options
from fusegen.resolve import resolve
from fusegen.tools.verify.originals import _caveats
from tests.kernels.inputs import assert_same_bits, noise
from tests.prerequisites import require_module

ROOT = Path(__file__).parents[3]
CASES, RTMDET = ROOT / "benchmarks/models", ROOT / "cases/mmdetection/configs/rtmdet-s.py"
PREPROCESSOR = "preprocessor_config.json"
VIT = {"image_processor_type": "ViTImageProcessor"}


def folder_of(root, **documents):
    root.mkdir(parents=True, exist_ok=True)
    for name, document in documents.items():
        (root / f"{name}.json").write_text(json.dumps(document))
    return root


def size_of(source, **options):
    return output_size(resolve(source, Options(**options)).pipeline, (1920, 1080))


def test_the_model_type_names_the_class_and_a_processor_config_replaces_the_file(tmp_path):
    folder_of(tmp_path, preprocessor_config={"size": 96}, config={"model_type": "vit"})
    for source in tmp_path, tmp_path / "config.json", tmp_path / PREPROCESSOR:
        assert size_of(source) == (96, 96)
        assert tmp_path / "config.json" in resolve(source).inputs
    folder_of(tmp_path, processor_config={"image_processor": VIT | {"size": [30, 40]}})
    assert size_of(tmp_path / PREPROCESSOR) == (40, 30)


def test_a_file_that_a_processor_config_overrules_is_warned_of(tmp_path):
    newer = VIT | {"size": 64}
    folder_of(tmp_path, preprocessor_config=newer, processor_config={"image_processor": newer})
    assert not resolve(tmp_path).warnings
    folder_of(tmp_path, preprocessor_config=VIT | {"size": 96})
    assert resolve(tmp_path).warnings[0].endswith("they differ in size")
    folder_of(tmp_path, processor_config={"image_processor": False})
    with pytest.raises(SourceError, match="must be an object"):
        resolve(tmp_path)


def test_a_renamed_model_config_does_not_get_the_defaults(tmp_path):
    model = {"model_type": "vit", "image_size": 384}
    folder_of(tmp_path, model=model, images=model | {"size": 96})
    assert size_of(tmp_path / "images.json") == (96, 96)
    with pytest.raises(SourceError, match=r"model\.json: it holds no image processor's"):
        resolve(tmp_path / "model.json")


def test_the_first_mobilevit_files_are_read(tmp_path):
    values = {"feature_extractor_type": "MobileViTFeatureExtractor", "size": 288}
    plain = resolve(folder_of(tmp_path, preprocessor_config=values)).pipeline
    folder_of(tmp_path, preprocessor_config=values | {"do_flip_channels": True})
    assert resolve(tmp_path).pipeline == plain
    with pytest.raises(UnsupportedError, match="set do_flip_channel_order"):
        resolve(folder_of(tmp_path, preprocessor_config=values | {"do_flip_channels": False}))


@pytest.mark.parametrize(
    ("shape", "args", "size"),
    [
        (["batch", 3, "height", "width"], {}, (640, 384)),
        ([1, 3, 640, 640], {"args": "{'dynamic': True}"}, (640, 640)),
        (["batch", 3, 640, 640], {}, (640, 640)),
    ],
)
def test_an_onnx_graph_says_whether_it_is_dynamic(tmp_path, shape, args, size):
    onnx = require_module("onnx")
    images, boxes = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, axes)
        for name, axes in (("images", shape), ("output0", [shape[0], 84, "anchors"]))
    )
    model = onnx.helper.make_model(onnx.helper.make_graph([], "g", [images], [boxes]))
    keys = {"task": "detect", "stride": "32", "imgsz": "[640, 640]"}
    keys["description"] = "Ultralytics YOLOv8n model trained on beat-rtdetr.yaml"
    onnx.helper.set_model_props(model, keys | args)
    onnx.save(model, tmp_path / "best.onnx")
    job = resolve(tmp_path / "best.onnx")
    assert output_size(job.pipeline, (1920, 1080)) == size
    assert job.pipeline.origin.letterbox


def test_options_choose_the_size():
    assert size_of(CASES / "timm-resnet", test_size=True) == (288, 288)
    assert size_of(CASES / "yolo") == (640, 640)
    assert size_of(CASES / "yolo", rect=True) == (640, 384)
    assert size_of(CASES / "yolo", input_shape=(300, 200)) == (320, 224)


def test_an_onnx_file_gives_its_metadata(tmp_path):
    onnx = require_module("onnx")
    model = onnx.helper.make_model(onnx.helper.make_graph([], "g" * 300, [], []))
    path = tmp_path / "best.onnx"
    onnx.save(model, path)
    with pytest.raises(SourceError, match="not the metadata of an Ultralytics export"):
        resolve(path)
    keys = {"task": "obb", "stride": "32", "imgsz": "[320, 320]", "args": "{'dynamic': True}"}
    onnx.helper.set_model_props(model, keys)
    onnx.save(model, path)
    assert size_of(path) == size_of(tmp_path) == (640, 384)
    assert "dynamic export at 640" in resolve(path).assumptions[0]
    for content in path.read_bytes()[:-9], path.read_bytes()[:99], b"":
        path.write_bytes(content)
        with pytest.raises(SourceError, match="cut short"):
            resolve(path)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"image_processor_type": "FuyuImageProcessorFast"}, "Fuyu.* patches or tiles"),
        ({"image_processor_type": "Mine"}, "Mine is not supported"),
        (VIT | {"auto_map": {"AutoImageProcessor": "own.Own"}}, "own.Own"),
        (VIT | {"do_sharpen": True}, "do_sharpen"),
        (VIT | {"resample": 4}, "no box filter"),
        (VIT | {"resample": None}, "has no resample"),
        (VIT | {"device": "cuda"}, "device"),
        (VIT | {"size": {"height": 3}}, "size must be"),
        (VIT | {"image_std": [1, 0, 1]}, "image_std"),
        (
            {"image_processor_type": "Gemma3ImageProcessor", "do_pan_and_scan": True},
            "min_crop_size",
        ),
        ({"size": 3}, "names no `image_processor_type`"),
        ([], "one JSON object"),
    ],
)
def test_what_cannot_be_matched_is_refused_by_name(tmp_path, values, message):
    with pytest.raises((SourceError, UnsupportedError), match=f"{PREPROCESSOR}: .*{message}"):
        resolve(folder_of(tmp_path, preprocessor_config=values))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("yolo", {"backend": "pillow"}),
        ("vit", {"test_size": True}),
        ("vit", {"input_shape": (64, 64)}),
        ("vit", {"match": "sdk"}),
        ("vit", {"aliases": {"Mine": None}}),
        ("timm-resnet", {"cfg_options": {"crop_pct": 1}}),
        ("yolo", {"match": "eval"}),
        (RTMDET, {"rect": True}),
    ],
)
def test_an_option_of_another_library_is_refused(name, options):
    with pytest.raises(OptionError, match=f"{next(iter(options))}|set pretrained_cfg"):
        resolve(CASES / name, Options(**options))


def test_the_hub_is_asked_for_the_small_files_only(monkeypatch):
    asked = []

    def download(name, revision, allow_patterns):
        asked.append((name, revision, {Path(each).suffix for each in allow_patterns}))
        return CASES / "vit"

    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(snapshot_download=download))
    assert size_of("hf://owner/name") == size_of(Path("hf://owner/name@v2")) == (224, 224)
    assert asked == [("owner/name", revision, {".json", ".yaml"}) for revision in (None, "v2")]
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(FusegenError, match="pip install huggingface_hub"):
        resolve("hf://owner/name")


def test_a_dry_run_lists_the_hubs_cache(tmp_path):
    for name, documents in {
        "a--vit": {"preprocessor_config": VIT},
        "a--tiles": {"preprocessor_config": {"image_processor_type": "FuyuImageProcessor"}},
        "a--text": {"config": {"model_type": "bert"}},
        "timm--net": {"config": {"pretrained_cfg": {}}},
    }.items():
        folder_of(tmp_path / f"models--{name}/snapshots/abc", **documents)
    found = fusegen.extract(tmp_path, dry_run=True).report()["models"]
    assert {each["name"]: bool(each["tag"]) for each in found} == {
        "a/vit": True,
        "a/tiles": False,
        "timm/net": True,
    }
    assert "patches or tiles" in found[0]["reason"]
    written = fusegen.extract(tmp_path, tmp_path / "out")
    assert not written.kernels and "fusegen build" in written.refused[-1].reason
    mixed = fusegen.extract([tmp_path, RTMDET], tmp_path / "out")
    assert len(mixed.models) == 1 and "left out 3 models" in mixed.warnings[-1]


def test_cfg_options_change_the_settings():
    assert size_of(CASES / "vit", cfg_options={"size": [30, 40]}) == (40, 30)
    assert size_of(CASES / "yolo", cfg_options={"imgsz": 320}) == (320, 320)
    changes = {"pretrained_cfg.input_size": [3, 64, 96]}
    assert size_of(CASES / "timm-resnet", cfg_options=changes) == (96, 64)
    (warning,) = resolve(CASES / "vit", Options(cfg_options={"sise": 3})).warnings
    assert "`sise`" in warning


def test_config_json_tells_of_tiles_and_channels(tmp_path):
    folder_of(tmp_path, preprocessor_config=VIT | {"image_mean": 0.5, "image_std": 0.5})
    for config in {"max_dynamic_patch": 12}, {"image_aspect_ratio": "anyres"}, {"slice_mode": True}:
        with pytest.raises(UnsupportedError, match=f"{next(iter(config))}=.* own code cuts"):
            resolve(folder_of(tmp_path, config=config))
    for config, channels, keeps_gray in [
        ({"dynamic_image_size": False, "max_dynamic_patch": 12}, 3, True),
        ({"encoder": {"num_channels": 1}}, 1, False),
        ({"num_channels": 3}, 3, False),
    ]:
        pipeline = resolve(folder_of(tmp_path, config=config)).pipeline
        assert (pipeline.channels, pipeline.origin.keeps_gray) == (channels, keeps_gray)


def test_poolformers_old_flag_changes_nothing(tmp_path):
    values = {"feature_extractor_type": "PoolFormerFeatureExtractor", "size": 224}
    plain = resolve(folder_of(tmp_path, preprocessor_config=values)).pipeline
    folder_of(tmp_path, preprocessor_config=values | {"do_resize_and_center_crop": True})
    assert resolve(tmp_path).pipeline == plain


def test_an_exports_version_decides_rect_and_the_crop():
    for version, size in ("8.3.34", (640, 640)), ("8.3.35", (640, 384)):
        changes = {"version": version, "args.dynamic": True}
        assert size_of(CASES / "yolo", cfg_options=changes) == size
    cv2, image = require_module("cv2"), noise((71, 50), PixelFormat.RGB, 0)
    changes = {"version": "8.0.232", "task": "classify", "imgsz": 32}
    pipeline = resolve(CASES / "yolo", Options("eval", cfg_options=changes)).pipeline
    wanted = cv2.resize(image[:, 10:60], (32, 32)).transpose(2, 0, 1) / np.float32(255)
    assert_same_bits(reference.run(pipeline, image, PixelFormat.RGB), wanted)


def test_a_yolov5_export_has_its_size_and_task_in_its_graph(tmp_path):
    onnx = require_module("onnx")

    def pipeline_of(*shapes):
        images, result = (onnx.helper.make_tensor_value_info("t", 1, axes) for axes in shapes)
        model = onnx.helper.make_model(onnx.helper.make_graph([], "g", [images], [result]))
        onnx.helper.set_model_props(model, {"stride": "32", "names": "{0: 'part'}"})
        onnx.save(model, tmp_path / "best.onnx")
        return resolve(tmp_path).pipeline

    stock = resolve(CASES / "yolo", Options(input_shape=(320, 192))).pipeline
    assert pipeline_of([1, 3, 192, 320], [1, 9, 6]) == stock
    assert pipeline_of(["n", 3, "h", "w"], ["n", "a", 6]) == resolve(CASES / "yolo").pipeline
    classifier = pipeline_of([1, 3, 224, 224], [1, 1000])
    assert output_size(classifier, (99, 50)) == (224, 224)
    assert classifier.steps[-1].mean == (0.485, 0.456, 0.406)


def stand_in(module, name, **attributes):
    thing = type(name, (), {"__module__": module})()
    vars(thing).update(attributes)
    return thing


def test_live_transforms_are_told_by_their_module():
    def compose(module):
        resize = stand_in(module, "Resize", size=[8], interpolation="bicubic", antialias=True)
        steps = [resize, stand_in("torchvision.transforms.v2._type", "ToImage")]
        return stand_in("torchvision.transforms.v2._container", "Compose", transforms=steps)

    stock = compose("torchvision.transforms.v2._geometry")
    assert resolve(stock).pipeline.steps[0].filter is Filter.PILLOW_BICUBIC
    assert "a Pillow image and a tensor differently" in resolve(stock).assumptions[0]
    job = resolve(stock, Options(backend="torchvision"))
    assert (job.pipeline.steps[0].filter, job.assumptions) == (Filter.TORCH_BICUBIC, ())
    with pytest.raises(UnsupportedError, match=r"mine\.Resize is not supported"):
        resolve(compose("mine"))


def test_alpha_image_modes_and_the_extra_inputs(tmp_path):
    values = {"image_processor_type": "DetrImageProcessor", "do_convert_rgb": True}
    values |= {"size": {"max_height": 20, "max_width": 30}, "pad_size": [24, 32]}
    kernel = fusegen.load(folder_of(tmp_path, preprocessor_config=values))
    rgba = noise((60, 20), PixelFormat.RGBA, 0)

    def check(image, rgb):
        wanted = reference.run(kernel.program.pipeline, np.asarray(rgb), PixelFormat.RGB)
        assert_same_bits(kernel(image), wanted)

    for picture in Image.fromarray(rgba), Image.fromarray(rgba).convert("LA"):
        white = Image.new("RGBA", picture.size, "white")
        check(picture, Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB"))
        picture.save(file := io.BytesIO(), "PNG")
        check(file.getvalue(), picture.convert("RGB"))  # Given a file, transformers drops alpha.
    unit = rgba * np.float32(1 / 255)
    blended = (unit[..., :3] * unit[..., 3:] + (1 - unit[..., 3:])) * np.float32(255.999)
    assert_same_bits(kernel(rgba, "RGBA"), kernel(blended.astype(np.uint8), "RGB"))
    opened = [Image.fromarray(rgba)]
    assert_same_bits(kernel.batch(iter(opened)), kernel.batch(opened))
    deep = Image.fromarray(rgba[..., 0].astype(np.uint16) * 2)
    check(deep, deep.convert("RGB"))

    mask = kernel.metainfo(60, 20, batch_shape=(25, 32))["pixel_mask"]
    assert (mask.shape, mask.dtype, mask.sum()) == ((25, 32), np.int64, 300)
    assert mask[:10, :30].all()


def test_explain_compares_the_backends_and_opencv():
    result = CliRunner().invoke(main, ["explain", str(CASES / "vit"), "--size", "320x300"])
    text = " ".join(result.output.split())
    assert result.exit_code == 0, text
    for words in "torch's antialiased bilinear", "The pillow backend: ", "in OpenCV", "read as BGR":
        assert words in text


def test_verify_names_a_release_that_changes_the_bits(monkeypatch):
    monkeypatch.setattr("PIL.__version__", "13.0.0")
    first, second = _caveats("timm", "0.9.2", resolve(CASES / "timm-resnet").pipeline)
    assert "this is 0.9.2" in first and "Pillow 13.0.0 resizes vertically first" in second


def test_no_library_is_imported_and_openmmlab_needs_none_of_this():
    code = f"""
import sys
from fusegen.resolve import resolve
resolve({str(RTMDET)!r})
assert "fusegen.frontends.libraries" not in sys.modules
for name in "vit", "timm-resnet", "yolo":
    resolve({str(CASES)!r} + "/" + name)
assert not sys.modules.keys() & {{"torch", "PIL", "cv2", "transformers", "timm"}}
"""
    subprocess.run([sys.executable, "-c", code], check=True)

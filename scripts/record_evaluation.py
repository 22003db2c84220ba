"""Record tests/frontends/evaluation/*.jsonl from the codebases' own transforms and preprocessors.

    python scripts/record_evaluation.py            fill in the tensors of the rows, old and new
    python scripts/record_evaluation.py --check    change nothing; fail if a row differs

The generations cannot share an environment, so a run takes the rows of the installed one. It needs
numpy==1.26.4, opencv-python-headless==4.10.0.84, pillow==9.5.0, torch and torchvision; what the
codebases import (scipy, scikit-image, matplotlib, shapely, pycocotools and so on); and, with
`pip install --no-deps`, one of:

    mmengine-lite mmcv-lite==2.0.1 mmdet==3.3.0 mmsegmentation==1.2.2 mmpose==1.3.2
    mmpretrain==1.2.0 mmocr==1.0.1 mmrotate==1.0.0rc1 mmagic==1.2.0 mmyolo==0.6.0

    mmcv==1.7.0 mmdet==2.28.2 mmsegmentation==0.30.0 mmpose==0.29.0 mmcls==0.25.0 mmocr==0.6.3
    mmedit==0.16.1

It imports nothing of fusegen, so that the rows are an independent answer.
"""

import argparse
import hashlib
import json
import sys
import tempfile
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import numpy as np

ROWS = Path(__file__).parents[1] / "tests/frontends/evaluation"
ZOO_SIZE = (500, 375)
SIZES_AND_BOXES = [
    ((127, 63), (20.3, -4.5, 90.1, 50.7)),
    ((35, 91), (3.25, 10.5, 30.0, 99.9)),
    ((64, 64), (0.0, 0.0, 64.0, 64.0)),
    ((31, 21), (-7.1, 2.2, 11.3, 17.7)),
]
LEGACY_PACKAGES = {"mmpretrain": "mmcls", "mmagic": "mmedit"}
# The codebases import these at the top, but no transform here calls them.
UNUSED = {
    *("albumentations", "diffusers", "lanms", "lpips", "mat4py", "mmagic.models.editors"),
    *("mmcv._ext", "modelindex", "resize_right", "transformers", "xtcocotools"),
}

Row = dict[str, Any]


class Stubs:
    """An import hook that supplies the UNUSED modules as mocks."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        is_stubbed = any(f"{name}.".startswith(f"{unused}.") for unused in UNUSED)
        return ModuleSpec(name, self, is_package=True) if is_stubbed else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> Any:
        return MagicMock(__name__=spec.name, __path__=[], __version__="0.0.0")

    def exec_module(self, module: object) -> None:
        pass


def set_up() -> str:
    """Prepare the installed codebases for import, and return their generation."""
    sys.meta_path.insert(0, Stubs())
    import_module("cv2").ipp.setUseIPP(False)
    if import_module("mmcv").__version__.startswith("1."):
        return "v1"
    import_module("mmengine.logging").MMLogger.get_instance("mmengine", log_level="ERROR")
    if find_spec("mmdet"):  # mmocr and mmrotate accept only an early 3.x.
        vars(import_module("mmdet"))["__version__"] = "3.0.0"
    return "v2"


def noise(width: int, height: int) -> Any:
    pixels = hashlib.shake_128(f"{height}x{width}".encode()).digest(height * width * 3)
    return np.frombuffer(pixels, np.uint8).reshape(height, width, 3)


def with_tuples(value: Any, key: str = "") -> Any:
    """JSON has lost the tuples, which the transforms require for sizes."""
    if isinstance(value, dict):
        return {key: with_tuples(item, key) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    is_list = key in ("img_ratios", "test_scale_factor", "rotate_degrees", "aug_scales")
    is_tuple = value and not is_list and all(isinstance(item, int | float) for item in value)
    return tuple(value) if is_tuple else list(map(with_tuples, value))


def sample(row: Row, path: Path, box: Sequence[float] | None) -> dict[str, Any]:
    """Return what any codebase's data set would give the pipeline for this file."""
    found: dict[str, Any] = dict.fromkeys(("img_path", "lq_path", "gt_path"), str(path))
    x0, y0, x1, y1 = box or (0, 0, 1, 1)
    if row["generation"] == "v2":
        bbox = np.array([[x0, y0, x1, y1]], np.float32)
        found |= {"img_id": 0, "pad_shape": None, "valid_ratio": 1}
        return found | {"bbox": bbox, "bbox_score": np.ones(1, np.float32)}
    size = np.broadcast_to(row.get("image_size") or 0, 2)
    joints = dict.fromkeys(("joints_3d", "joints_3d_visible"), np.zeros((0, 3)))
    return {
        **found,
        **joints,
        **{"img_prefix": None, "img_info": {"filename": str(path)}, "image_file": str(path)},
        **{"bbox": [x0, y0, x1 - x0, y1 - y0], "rotation": 0},
        "ann_info": {"image_size": size, "heatmap_size": [size // 4], "num_joints": 0},
    }


def current(row: Row) -> Callable[[dict[str, Any]], Any]:
    codebase, engine = row["codebase"], import_module("mmengine.dataset")
    import_module("mmengine.registry").init_default_scope(codebase)
    pipeline = engine.Compose(with_tuples(row["transforms"]))
    models = import_module(f"{codebase}.registry").MODELS
    preprocessor = models.build(with_tuples(row["preprocessor"]))

    def run(results: dict[str, Any]) -> Any:
        packed = pipeline(results)
        if isinstance(packed["inputs"], list):  # one for each scale
            packed["inputs"] = packed["inputs"][0]
        packed["data_samples"].set_metainfo({"valid_ratio": 1})  # Text recognisers require it.
        return preprocessor(engine.pseudo_collate([packed]), False)["inputs"][0].numpy()

    return run


def legacy(row: Row) -> Callable[[dict[str, Any]], Any]:
    package = LEGACY_PACKAGES.get(row["codebase"], row["codebase"])
    import_module(f"{package}.datasets")
    owner = "mmdet" if package in ("mmocr", "mmrotate") else package
    pipelines = import_module(f"{owner}.datasets.pipelines")
    pipeline = pipelines.Compose(without_collect(with_tuples(row["transforms"])))
    # The unflipped variant comes first. Of several scales, fusegen takes the ratio 1.
    ratios = [step.get("img_ratios") or step.get("test_scale_factor") for step in row["transforms"]]
    scales = next(filter(None, ratios), [1])
    scales = sorted(scales, reverse=True) if package == "mmpose" else scales
    variant = scales.index(1) if 1 in scales else 0

    def run(results: dict[str, Any]) -> Any:
        results = pipeline(results)
        image = results["lq" if package == "mmedit" else "img"]
        if package == "mmpose":
            image = results["ann_info"].get("aug_data", image)
        if isinstance(image, list):  # Each scale may come with its flips.
            image = image[variant * len(image) // len(scales)]
        image = image.data if type(image).__name__ == "DataContainer" else image
        if isinstance(image, np.ndarray):
            return np.atleast_3d(image).transpose(2, 0, 1)
        return image.numpy().reshape(image.shape[-3:])

    return run


def without_collect(transforms: list[Row]) -> list[Row]:
    """Drop the legacy Collect, which requires keys that only a real data set has."""
    return [
        step | {"transforms": without_collect(step["transforms"])} if "transforms" in step else step
        for step in transforms
        if step["type"] != "Collect"
    ]


def tensor(row: Row, image: Any, box: Sequence[float] | None) -> Any:
    """Return the row's tensor for a lossless file of `image`, with no negative zeros."""
    run = (current if row["generation"] == "v2" else legacy)(row)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "image.png")
        import_module("cv2").imwrite(str(path), image)
        result = np.ascontiguousarray(run(sample(row, path, box)))
    return result + result.dtype.type(0)


def is_gray(row: Row) -> bool:
    return str(row["transforms"][0].get("color_type")).startswith("grayscale")


def record_zoo(row: Row) -> Row:
    image, cv2 = noise(*ZOO_SIZE), import_module("cv2")
    image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if is_gray(row) else image
    result = tensor(row, image, row["box"])
    return row | {"shape": list(result.shape), "sha256": hashlib.sha256(result).hexdigest()}


def record_settings(row: Row) -> Row:
    digest = hashlib.sha256()
    for size, box in SIZES_AND_BOXES:
        result = tensor(row, noise(*size)[..., 0] if is_gray(row) else noise(*size), box)
        digest.update(f"{result.dtype}{result.shape}".encode())
        digest.update(result)
    return row | {"sha256": digest.hexdigest()[:16]}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--check", action="store_true", help="compare, and write nothing")
    check, generation, differing = parser.parse_args().check, set_up(), 0
    for name, record in ("zoo.jsonl", record_zoo), ("settings.jsonl", record_settings):
        old = list(map(json.loads, (ROWS / name).read_text().splitlines()))
        new = [record(row) if row["generation"] == generation else row for row in old]
        lines = [line for line, (a, b) in enumerate(zip(old, new, strict=True), 1) if a != b]
        count = sum(row["generation"] == generation for row in old)
        print(f"{name}: {len(lines)} of {count} {generation} rows differ", *lines)
        differing += len(lines)
        if not check:
            (ROWS / name).write_text("".join(json.dumps(row) + "\n" for row in new))
    sys.exit(check and differing > 0)


if __name__ == "__main__":
    main()

"""Record tests/runtime/metainfo.jsonl from the codebases' own transforms and preprocessors.

    python scripts/record_metainfo.py [FILE]

It needs an environment of record_evaluation.py, and fills in the rows of that generation.
"""

import json
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import record_evaluation as evaluation
from record_evaluation import Row, with_tuples

ROWS = Path(__file__).parents[1] / "tests/runtime/metainfo.jsonl"
DETECTION = "ori_shape img_shape pad_shape batch_input_shape scale_factor border pad_param"
# What each codebase's `predict`, or `simple_test`, reads about the image.
KEYS = {
    "mmagic": "padding_size pad",
    "mmdet": DETECTION,
    "mmocr": "ori_shape img_shape scale_factor valid_ratio resize_shape",
    "mmpose": "input_size input_center input_scale center scale base_size",
    "mmrotate": DETECTION,
    "mmseg": "ori_shape img_shape pad_shape img_padding_size",
    "mmyolo": DETECTION,
}


def current(row: Row, results: dict[str, Any]) -> dict[str, Any]:
    engine = import_module("mmengine.dataset")
    import_module("mmengine.registry").init_default_scope(row["codebase"])
    *transforms, pack = engine.Compose(with_tuples(row["transforms"])).transforms
    results = engine.Compose(transforms)(results)
    # Each config lists the keys that its model needs, so take them all.
    found = {key: results[key] for key in KEYS[row["codebase"]].split() if key in results}
    packed = pack(results)
    if isinstance(packed["inputs"], list):  # one for each scale
        packed["inputs"] = packed["inputs"][0]
    packed["data_samples"].set_metainfo(found)
    models = import_module(f"{row['codebase']}.registry").MODELS
    preprocessor = models.build(with_tuples(row["preprocessor"]))
    samples = preprocessor(engine.pseudo_collate([packed]), False)["data_samples"]
    return dict((samples if isinstance(samples, list) else samples.split())[0].metainfo)


def legacy(row: Row, results: dict[str, Any]) -> dict[str, Any]:
    package = evaluation.LEGACY_PACKAGES.get(row["codebase"], row["codebase"])
    import_module(f"{package}.datasets")
    pipelines = import_module(f"{'mmdet' if package == 'mmocr' else package}.datasets.pipelines")
    results = pipelines.Compose(evaluation.without_collect(with_tuples(row["transforms"])))(results)
    if isinstance(results.get("img"), list):  # The unflipped variant comes first.
        results = {key: variants[0] for key, variants in results.items()}
    return {**results, **results.get("ann_info", {})}


def record(row: Row) -> Row:
    recorded = []
    for size, box in evaluation.SIZES_AND_BOXES[:2]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "image.png")
            import_module("cv2").imwrite(str(path), evaluation.noise(*size))
            run = current if row["generation"] == "v2" else legacy
            found = run(row, evaluation.sample(row, path, box))
        keys = (key for key in KEYS[row["codebase"]].split() if found.get(key) is not None)
        recorded.append({key: np.asarray(found[key]).tolist() for key in keys})
    return row | {"metainfo": recorded}


def main() -> None:
    path, generation = Path(sys.argv[1]) if sys.argv[1:] else ROWS, evaluation.set_up()
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    rows = [record(row) if row["generation"] == generation else row for row in rows]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main()

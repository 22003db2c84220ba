"""Record tests/frontends/evaluation/clips.jsonl from mmaction2's own transforms and preprocessor.

    python scripts/record_clips.py

It needs torch, SciPy and, with `pip install --no-deps`, mmengine-lite, mmcv-lite, einops and
mmaction2==1.2.0. It imports nothing of fusegen, so that the rows are an independent answer.
"""

import hashlib
import json
from importlib import import_module
from typing import Any

import numpy as np
import record_evaluation as recording
from record_evaluation import Row

SIZES = (75, 42), (41, 90)
LENGTHS_AND_RATES = (9, 25.0), (31, 30.0), (64, 12.5), (301, 29.97), (1000, 60.0)


def set_up() -> None:
    recording.UNUSED |= {"matplotlib", "torchvision", "mmaction.models.multimodal"}
    recording.UNUSED.add("mmaction.models.localizers")  # The wheel lacks a part of it.
    recording.set_up()
    import_module("mmengine.registry").init_default_scope("mmaction")


def sampled(row: Row, length: int, fps: float) -> dict[str, Any]:
    """Return the sampler's results for a video. Its key frame is at half its length."""
    results = {"total_frames": length, "start_index": 0, "modality": "RGB"}
    results |= {"fps": 1, "timestamp": length // 2, "timestamp_start": 0}
    if row["transforms"][0]["type"] == "DecordInit":
        results["avg_fps"] = fps
    (sampler,) = (step for step in row["transforms"] if "Sample" in step["type"])
    found: dict[str, Any] = import_module("mmaction.registry").TRANSFORMS.build(sampler)(results)
    return found


def prepare(row: Row) -> Any:
    """Return a function from the sampler's results and its RGB frames to the model's input."""
    engine, kept = import_module("mmengine.dataset"), ("Resize", "Crop", "Flip", "FormatShape")
    steps = [step for step in row["transforms"] if step["type"].endswith(kept)]
    pipeline = engine.Compose(recording.with_tuples([*steps, {"type": "PackActionInputs"}]))
    preprocessor = import_module("mmaction.registry").MODELS.build(row["preprocessor"])

    def run(results: dict[str, Any], frames: Any) -> Any:
        packed = pipeline(results | {"imgs": list(frames), "img_shape": frames[0].shape[:2]})
        return preprocessor(engine.pseudo_collate([packed]), False)["inputs"].numpy()

    return run


def record(row: Row) -> Row:
    indices = [sampled(row, *video)["frame_inds"].tolist() for video in LENGTHS_AND_RATES]
    results, digest = sampled(row, *LENGTHS_AND_RATES[1]), hashlib.sha256()
    for width, height in SIZES:
        frames = recording.noise(width, height * len(indices[1])).reshape(-1, height, width, 3)
        tensor = np.ascontiguousarray(prepare(row)(results, frames.copy()))
        digest.update(f"{tensor.dtype}{tensor.shape}".encode() + tensor.tobytes())
    frames_digest = hashlib.sha256(json.dumps(indices).encode()).hexdigest()[:16]
    return row | {"indices": frames_digest, "sha256": digest.hexdigest()[:16]}


if __name__ == "__main__":
    set_up()
    path = recording.ROWS / "clips.jsonl"
    rows = [record(json.loads(line)) for line in path.read_text().splitlines()]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))

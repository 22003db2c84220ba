"""fusegen beside mmaction2's own transforms and preprocessor, on one thread, from decoded frames.

python -m benchmarks.clips [--only TEXT]

It needs torch, SciPy and, with `pip install --no-deps`, mmaction2, mmcv-lite and mmengine-lite.
"""

import argparse
import multiprocessing
import re
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import cv2
import numpy as np

import fusegen
from benchmarks import machine
from benchmarks.compare import print_table
from benchmarks.workloads import CASES, picture

SIZES = (340, 256), (1280, 720)
_TIMER = fusegen.Timer(samples=7, sample_seconds=0.02)
_STATISTICS = {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375]}


class Model(NamedTuple):
    clip_len: int
    num_clips: int
    short_edge: int
    crop: str | None
    crop_size: int
    input_format: str

    @property
    def frames(self) -> int:
        return self.clip_len * self.num_clips

    @property
    def steps(self) -> list[dict[str, Any]]:
        return [
            {"type": "Resize", "scale": (-1, self.short_edge)},
            *([{"type": self.crop, "crop_size": self.crop_size}] if self.crop else []),
            {"type": "FormatShape", "input_format": self.input_format},
        ]

    def kernel(self) -> fusegen.Kernel:
        sampler = {"type": "SampleFrames", "clip_len": self.clip_len, "num_clips": self.num_clips}
        options = {
            "test_dataloader.dataset.pipeline": [sampler, {"type": "DecordDecode"}, *self.steps],
            "model.data_preprocessor.format_shape": self.input_format,
        }
        config = CASES / "mmaction2/configs/tsm-r50.py"
        kernel = fusegen.load(config, cfg_options=options, format="RGB")
        assert isinstance(kernel, fusegen.Kernel)
        return kernel


# One of each of the zoo's four kinds of pipeline.
MODELS = {
    "VideoMAE, three crops": Model(16, 5, 224, "ThreeCrop", 224, "NCTHW"),
    "SlowFast on AVA, no crop": Model(32, 1, 256, None, 0, "NCTHW"),
    "TSN, ten crops": Model(1, 25, 256, "TenCrop", 224, "NCHW"),
    "TSM, centre crop": Model(1, 8, 256, "CenterCrop", 224, "NCHW"),
}


def _clip(model: Model, size: tuple[int, int]) -> Any:
    first = picture(size)
    return np.stack([first + np.uint8(i % 256) for i in range(model.frames)])


def _set_ups(model: Model, clip: Any) -> dict[str, Callable[[], Any]]:
    """mmaction2 as it is, and with its normalisation done in place."""
    import torch

    transforms = import_module("mmaction.datasets.transforms")
    # The wheel's `mmaction.models` cannot be imported whole: it lacks one of its packages.
    models = sys.modules.setdefault("mmaction.models", ModuleType("mmaction.models"))
    models.__path__ = [str(Path(import_module("mmaction").__path__[0], "models"))]
    preprocessor = import_module("mmaction.models.data_preprocessors").ActionDataPreprocessor(
        **_STATISTICS, format_shape=model.input_format
    )
    steps = [getattr(transforms, step.pop("type"))(**step) for step in model.steps]

    def pixels() -> Any:
        results = {"imgs": list(clip), "img_shape": clip.shape[1:3], **model._asdict()}
        for step in steps:
            results = step(results)
        return torch.from_numpy(results["imgs"])

    return {
        "its preprocessor": lambda: preprocessor.preprocess([pixels()], [])[0],
        "normalised in place": lambda: (
            pixels()[None].contiguous().float().sub_(preprocessor.mean).div_(preprocessor.std)
        ),
    }


def measure(model: Model, size: tuple[int, int]) -> tuple[float, float, str]:
    """Return fusegen's seconds, mmaction2's, and the set-up that gave those."""
    clip, kernel = _clip(model, size), model.kernel()
    output, calls = kernel.model_inputs([clip]), _set_ups(model, clip)
    cv2.ipp.setUseIPP(False)
    if not all(np.array_equal(output["inputs"], call()) for call in calls.values()):
        raise SystemExit(f"fusegen differs from mmaction2 on {model}")
    cv2.ipp.setUseIPP(True)
    calls["fusegen"] = partial(kernel.model_inputs, [clip], out=output)
    medians = {key: timing.median for key, timing in _TIMER.compare(calls).items()}
    ours, best = medians.pop("fusegen"), min(medians, key=medians.__getitem__)
    return ours, medians[best], best


def _resident(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _memory(model: Model) -> tuple[float, float]:
    """Return the MiB of the result, and by how many a call raises this process's peak."""
    clip, kernel = _clip(model, SIZES[0]), model.kernel()
    Path("/proc/self/clear_refs").write_text("5")  # Linux resets the peak.
    before = _resident("VmRSS")
    result = kernel.model_inputs([clip])["inputs"]
    return result.nbytes / 2**20, _resident("VmHWM") - before


def memory(model: Model) -> tuple[float, float]:
    """In a fresh process, which has no freed pages to reuse."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_memory, model).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="models whose name holds this")
    only = parser.parse_args().only
    models = {name: model for name, model in MODELS.items() if only in name}
    machine.keep_pages()
    machine.use_one_core()
    cv2.setNumThreads(1)
    print(machine.describe())
    results = {(name, size): measure(models[name], size) for name in models for size in SIZES}
    print("\nMedian milliseconds.")
    print_table(
        ["Model", "Source", "fusegen", "mmaction2", "Its quickest set-up", "Faster by"],
        [
            [name, f"{w}x{h}", f"{a * 1e3:.1f}", f"{b * 1e3:.1f}", best, f"{b / a:.1f}x"]
            for (name, (w, h)), (a, b, best) in results.items()
        ],
    )
    mean = statistics.geometric_mean(theirs / ours for ours, theirs, _ in results.values())
    print(
        f"\nOn geometric mean: {mean:.1f}x.\n\nMiB, at the usual count of frames and ten times it."
    )
    longer = {
        (name, times): model._replace(num_clips=model.num_clips * times)
        for name, model in models.items()
        for times in (1, 10)
    }
    print_table(
        ["Model", "Frames", "The result", "A call's peak"],
        [
            [name, str(model.frames), *(f"{size:.1f}" for size in memory(model))]
            for (name, _), model in longer.items()
        ],
    )


if __name__ == "__main__":
    main()

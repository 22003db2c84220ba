"""fusegen beside transformers, timm and Ultralytics, on one thread, in one run.

python -m benchmarks.libraries [--only TEXT]

Each library gets the decoded image in whichever form suits it, and its quickest set-up counts.
"""

import argparse
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import fusegen
from benchmarks import machine
from benchmarks.compare import print_table
from benchmarks.workloads import MODELS as FOLDERS, Image, picture
from fusegen.discover.sources import read_source
from fusegen.options import Options
from fusegen.tools.verify.originals import original_of, ultralytics_predictor

SIZES = (640, 480), (1920, 1080)
_TIMER = fusegen.Timer(samples=15, sample_seconds=0.02)
SetUps = Iterator[tuple[str, Callable[[], Any]]]


def _pillow(bgr: Image) -> Any:
    from PIL import Image

    return Image.fromarray(bgr[..., ::-1].copy())


def _transformers(folder: Path, bgr: Image) -> SetUps:
    import torch
    from transformers import AutoImageProcessor

    interleaved = torch.from_numpy(bgr[..., ::-1].copy()).permute(2, 0, 1)
    for backend, form, image, tensors in (
        ("torchvision", "a CHW tensor", interleaved.contiguous(), "pt"),
        ("torchvision", "an HWC tensor", interleaved, "pt"),
        ("pil", "a Pillow image", _pillow(bgr), "np"),
    ):
        processor = AutoImageProcessor.from_pretrained(folder, backend=backend)
        yield f"{backend} on {form}", partial(processor, image, return_tensors=tensors)


def _timm(folder: Path, bgr: Image) -> SetUps:
    import torch
    from timm import data

    settings = data.resolve_data_config(pretrained_cfg=read_source(folder).values["pretrained_cfg"])
    image = _pillow(bgr)
    yield "its transform", partial(data.create_transform(**settings), image)
    to_bytes = data.create_transform(**settings, use_prefetcher=True)
    mean, std = (torch.tensor(settings[key])[:, None, None] * 255 for key in ("mean", "std"))
    yield "its prefetcher's way", lambda: to_bytes(image).float().sub_(mean).div_(std)


def _ultralytics(folder: Path, bgr: Image) -> SetUps:
    predictor = ultralytics_predictor(dict(read_source(folder).values), Options())
    yield "its predictor", partial(predictor.preprocess, [bgr])


MODELS = {
    "vit": _transformers,
    "dinov2": _transformers,
    "detr": _transformers,
    "timm-resnet": _timm,
    "yolo": _ultralytics,
}


def measure(name: str, size: tuple[int, int]) -> tuple[float, float, str]:
    """Return fusegen's seconds, the library's, and the set-up that gave those."""
    image, kernel = picture(size), fusegen.load(FOLDERS / name, format="BGR")
    output = kernel(image)
    cv2.ipp.setUseIPP(False)
    expected = original_of(read_source(FOLDERS / name), Options())(_pillow(image), None)
    cv2.ipp.setUseIPP(True)
    if not np.array_equal(output, expected):
        raise SystemExit(f"fusegen differs from the library on {name}")
    calls = dict(MODELS[name](FOLDERS / name, image), fusegen=partial(kernel, image, out=output))
    medians = {key: timing.median for key, timing in _TIMER.compare(calls).items()}
    ours, best = medians.pop("fusegen"), min(medians, key=medians.__getitem__)
    return ours, medians[best], best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="models whose name holds this")
    only = parser.parse_args().only
    machine.keep_pages()
    machine.use_one_core()
    cv2.setNumThreads(1)
    print(machine.describe())
    results = {
        (name, size): measure(name, size) for name in MODELS if only in name for size in SIZES
    }
    print("\nMedian milliseconds.")
    print_table(
        ["Model", "Source", "fusegen", "The library", "Its quickest set-up", "Faster by"],
        [
            [name, f"{w}x{h}", f"{a * 1e3:.3f}", f"{b * 1e3:.3f}", best, f"{b / a:.1f}x"]
            for (name, (w, h)), (a, b, best) in results.items()
        ],
    )
    mean = statistics.geometric_mean(theirs / ours for ours, theirs, _ in results.values())
    print(f"\nOn geometric mean: {mean:.1f}x.")


if __name__ == "__main__":
    main()

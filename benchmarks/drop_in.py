"""`fusegen.fuse` beside the objects that it replaces, from Pillow images, on one thread.

python -m benchmarks.drop_in [--only TEXT]

Each object is called as its library's documentation calls it, and makes a new result each time.
"""

import argparse
import json
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from PIL import Image

import fusegen
from benchmarks import machine
from benchmarks.compare import print_table
from benchmarks.libraries import FOLDERS, SIZES
from benchmarks.workloads import picture

_TIMER = fusegen.Timer(samples=7, sample_seconds=0.02)
_FRAMES = 4


def originals(only: str) -> Iterator[tuple[str, Callable[..., Any], dict[str, Any]]]:
    """Yield a name, an object, and the keywords of its calls. Ultralytics has no such object."""
    import timm.data
    import transformers
    from torchvision import transforms

    tensors = {"return_tensors": "pt"}
    for file in sorted(each for each in FOLDERS.glob("*/*.json") if only in each.parent.name):
        folder = file.parent
        if file.stem == "preprocessor_config":
            yield folder.name, transformers.AutoImageProcessor.from_pretrained(folder), tensors
        elif file.stem == "video_preprocessor_config":
            original = transformers.AutoVideoProcessor.from_pretrained(folder)
            yield (
                f"{folder.name}, {_FRAMES} frames",
                original,
                tensors | {"do_sample_frames": False},
            )
        else:
            settings = json.loads(file.read_text("utf-8"))["pretrained_cfg"]
            settings = timm.data.resolve_data_config(pretrained_cfg=settings)
            yield folder.name, timm.data.create_transform(**settings), {}
    if only in "torchvision-resnet":
        steps = transforms.Resize(256), transforms.CenterCrop(224), transforms.ToTensor()
        normalize = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        yield "torchvision-resnet", transforms.Compose([*steps, normalize]), {}


def measure(original: Any, keywords: dict[str, Any], size: tuple[int, int]) -> tuple[float, float]:
    """Return the seconds of the fused object, and of the original."""
    import torch

    image, fused = Image.fromarray(picture(size)), fusegen.fuse(original)
    given = [image] * _FRAMES if "do_sample_frames" in keywords else image
    ours, theirs = (partial(each, given, **keywords) for each in (fused, original))
    torch.testing.assert_close(ours(), theirs(), rtol=0, atol=0)
    if reasons := fusegen.fusion_report(fused).handed_on:
        raise SystemExit(f"{type(original).__name__} was not fused: {min(reasons)}")
    timings = _TIMER.compare({"ours": ours, "theirs": theirs})
    return timings["ours"].median, timings["theirs"].median


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="models whose name holds this")
    only = parser.parse_args().only
    machine.keep_pages()
    machine.use_one_core()
    print(machine.describe())
    results = {
        (name, size): measure(original, keywords, size)
        for name, original, keywords in originals(only)
        for size in SIZES
    }
    print("\nMedian milliseconds.")
    print_table(
        ["Model", "Source", "Fused", "The original", "Faster by"],
        [
            [name, f"{w}x{h}", f"{a * 1e3:.3f}", f"{b * 1e3:.3f}", f"{b / a:.1f}x"]
            for (name, (w, h)), (a, b) in results.items()
        ],
    )
    gains = [theirs / ours for ours, theirs in results.values()]
    print(
        f"\nOn geometric mean: {statistics.geometric_mean(gains):.1f}x; least: {min(gains):.1f}x."
    )


if __name__ == "__main__":
    main()

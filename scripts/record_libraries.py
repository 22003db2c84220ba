"""Compare the front ends with transformers, timm, torchvision and Ultralytics themselves.

    python scripts/record_libraries.py           compare on random sizes
    python scripts/record_libraries.py --record  also write tests/frontends/libraries/recorded.jsonl

It needs those libraries, in the releases that docs/libraries.md names. Nothing is compiled: the
NumPy reference stands in for the kernels, which the tests compare with it.
"""

import argparse
import hashlib
import json
import random
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torchvision import models, transforms as v1
from torchvision.transforms import InterpolationMode, v2

from fusegen import reference
from fusegen.discover.libraries.model import Library, LibraryModel
from fusegen.discover.libraries.objects import read_object
from fusegen.errors import FusegenError
from fusegen.frontends.libraries.transformers.classes import PROCESSORS
from fusegen.frontends.libraries.transformers.vision_language import VISION_LANGUAGE
from fusegen.ir.formats import PixelFormat
from fusegen.ir.geometry import output_size
from fusegen.options import Options
from fusegen.resolve import resolve_image
from fusegen.tools.verify.originals import original_of

RECORDING = Path(__file__).parent.parent / "tests/frontends/libraries/recorded.jsonl"
STATISTICS = {"image_mean": [0.4, 0.5, 0.45], "image_std": [0.2, 0.3, 0.25]}
# Each class is tried with each of these. Either both sides refuse it, or the tensors are equal.
VARIATIONS = [
    {"size": {"height": 75, "width": 90}, "crop_size": {"height": 80, "width": 61}, "resample": 3}
    | {"do_center_crop": True, "do_pad": True, "pad_size": 128, "size_divisor": 16}
    | {"do_normalize": True, "rescale_offset": True, "keep_aspect_ratio": True, **STATISTICS},
    {"size": 64, "max_size": 100, "crop_size": 67, "pad_size": None, "resample": 0}
    | {"do_normalize": False, "rescale_factor": 0.0078, "ensure_multiple_of": 14},
    {"size": {"shortest_edge": 70, "longest_edge": 99}, "crop_size": 50, "pad_size": None}
    | {"do_rescale": False, "do_center_crop": None, "resample": 2},
    {"size": {"max_height": 60, "max_width": 90}, "crop_size": 64, "pad_size": [96, 96]}
    | {"do_pad": True, "resample": 1},
]
TIMM = [
    ({"input_size": [3, 96, 64], "crop_pct": pct, "crop_mode": mode}, {})
    for mode in ("center", "squash", "border")
    for pct in (0.9, 1.15)
] + [({"test_input_size": [3, 80, 80], "test_crop_pct": 1.0}, {"test_size": True})]
ULTRALYTICS = [
    ({}, {}),
    ({"stride": 64}, {"rect": True}),
    ({"task": "pose", "args": {"dynamic": True}}, {"input_shape": [200, 100]}),
    ({"head": "RTDETRDecoder"}, {}),
    ({"task": "depth"}, {}),
    ({"task": "classify"}, {}),
    ({"task": "classify", "imgsz": [64, 64]}, {}),
]


def torchvision_transforms():
    for t in v1, v2:
        normalize = t.Normalize(*STATISTICS.values())
        for mode in InterpolationMode.BILINEAR, InterpolationMode.BICUBIC:
            resize, crop = t.Resize(60, mode, max_size=90), t.CenterCrop((64, 55))
            yield t.Compose([resize, crop, t.ToTensor(), normalize])
            yield t.Compose([t.ToTensor(), resize, t.Pad([1, 2, 3, 4], 0.5), normalize])
            yield t.Compose([t.PILToTensor(), resize, t.ConvertImageDtype(torch.float32)])
            aliased = t.Resize((150, 170), mode, antialias=False)
            yield t.Compose([t.ToTensor(), aliased])
            yield t.Compose([t.PILToTensor(), aliased])
        nearest = t.Resize((50, 70), InterpolationMode.NEAREST_EXACT)
        yield t.Compose([t.Pad(3, padding_mode="reflect"), t.ToTensor(), normalize, nearest])
    for t in v1, v2:
        one, small = t.Normalize([0.4], [0.2]), t.Resize(40)
        yield t.Compose([small, t.Grayscale(), t.CenterCrop(48), t.ToTensor(), one])
        yield t.Compose([t.ToTensor(), t.Grayscale(3), small, t.Normalize(*STATISTICS.values())])
        yield t.Compose([t.PILToTensor(), t.Grayscale(), small])
    yield v2.Compose([v2.ToImage(), v2.Resize(None, max_size=77), v2.ToDtype(torch.float32, True)])
    yield timm.data.create_transform(64, crop_mode="border", interpolation="bicubic")


def cases():
    """Yield each model with its options."""

    def model(library, values):
        return LibraryModel(Path("model"), library, values)

    for name, processor in PROCESSORS.items():
        if name in VISION_LANGUAGE and name != "Gemma3":  # Those are record_processors.py's.
            continue
        for backend in ["torchvision", "pillow"][: 1 + processor.has_pillow]:
            for keys in {}, *VARIATIONS:
                values = {"image_processor_type": f"{name}ImageProcessor", **keys}
                yield model(Library.TRANSFORMERS, values), {"backend": backend}
    for keys, options in TIMM:
        yield model(Library.TIMM, {"pretrained_cfg": keys}), options
    for keys, options in ULTRALYTICS:
        metadata = {"task": "detect", "stride": 32, "imgsz": [120, 192], **keys}
        yield model(Library.ULTRALYTICS, metadata), options
    for transform in torchvision_transforms():
        yield read_object(transform), {"backend": "pillow"}
    for weights in (
        models.ResNet50_Weights.DEFAULT,
        models.EfficientNet_B0_Weights.DEFAULT,
        models.segmentation.FCN_ResNet50_Weights.DEFAULT,
        models.detection.RetinaNet_ResNet50_FPN_Weights.DEFAULT,
    ):
        for backend in "pillow", "torchvision":
            yield read_object(weights), {"backend": backend}


def timm_zoo():
    """Lower every pretrained config, and yield one for each distinct pipeline."""
    seen, names = set(), timm.list_pretrained()
    for name in names:
        values = {"pretrained_cfg": timm.models.get_pretrained_cfg(name).to_dict()}
        model = LibraryModel(Path(name), Library.TIMM, values)
        settings = str(timm.data.resolve_data_config(pretrained_cfg=values["pretrained_cfg"]))
        if (key := (settings, resolve_image(model).pipeline)) not in seen:
            seen.add(key)
            yield model, {}
    print(f"timm: {len(names)} pretrained configs have {len(seen)} distinct pipelines")


def compare(model, options, size):
    """Return the outcome, and the row to record if there is a tensor."""
    pixels = hashlib.shake_128(b"%dx%d" % size).digest(size[0] * size[1] * 3)
    image = np.frombuffer(pixels, np.uint8).reshape(size[1], size[0], 3)
    box = (size[0] * 0.31, -4.5, size[0] * 0.9, size[1] * 0.77)
    try:
        pipeline = resolve_image(model, Options(**options)).pipeline
        box = box if pipeline.uses_box else None
        output_size(pipeline, size, box)
        ours = reference.run(pipeline, image, PixelFormat.RGB, box)
    except FusegenError as error:
        ours = error
    try:
        theirs = np.asarray(original_of(model, Options(**options))(Image.fromarray(image), box))
    except Exception as error:
        is_refused = isinstance(ours, FusegenError)
        return "both refuse" if is_refused else f"only the library refuses: {error!r:.99}", None
    if isinstance(ours, FusegenError):
        return f"only fusegen refuses: {ours.cause}", None
    is_equal = ours.dtype == theirs.dtype and np.array_equal(ours, theirs)
    # Adding 0 turns -0.0 into 0.0.
    digest = hashlib.sha256(np.ascontiguousarray(theirs + 0)).hexdigest()[:16]
    row = {"library": model.library.name, "values": model.values, "options": options}
    row |= {"size": size, "box": box, "shape": theirs.shape, "sha256": digest}
    return "equal" if is_equal else "DIFFERENT", row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--sizes", type=int, default=3, help="how many for each model")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timm-zoo", action="store_true", help="take timm's pretrained configs")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    rng, counts, rows = random.Random(arguments.seed), Counter(), []
    for model, options in timm_zoo() if arguments.timm_zoo else cases():
        found = []
        for _ in range(arguments.sizes):
            size = rng.randint(70, 420), rng.randint(70, 420)
            outcome, row = compare(model, options, size)
            counts[outcome.partition(":")[0]] += 1
            found += [row] if row else []
            if outcome not in ("equal", "both refuse"):
                print(f"{outcome}\n  {size} {options} {model.values!s:.150}", flush=True)
                break
        rows += found[:1]
    print(dict(counts))
    if arguments.record:
        RECORDING.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))
    return bool(counts["DIFFERENT"])


if __name__ == "__main__":
    sys.exit(main())

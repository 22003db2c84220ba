"""Give every kind of input to fusegen and to each library's own entry point, and compare.

    python -m scripts.record_loading           compare
    python -m scripts.record_loading --record  also write tests/frontends/libraries/loading.json

It needs the libraries, in the releases that docs/libraries.md names, and compiles a few kernels.
"""

import argparse
import json
import re
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import transformers
from PIL import Image
from ultralytics.data.loaders import LoadImagesAndVideos, LoadPilAndNumpy, autocast_list

import fusegen
from fusegen.discover.libraries.model import Library, LibraryModel
from fusegen.options import Options
from fusegen.tools.verify.originals import original_of, ultralytics_predictor
from tests.frontends.libraries.inputs import MODELS, inputs, tensor_digest

RECORDING = Path(__file__).parent.parent / "tests/frontends/libraries/loading.json"
# The library's own inconsistencies, which docs/libraries.md names, as "MODEL: INPUT".
INCONSISTENT = re.compile(
    r".* on torchvision: file (turned 6.webp|transparent P.gif|16-bit \w+.png)"
    r"|.*ViT on torchvision: (array alpha|opened .*\b(P|1|LA|RGBA|CMYK|alpha)\.)"
)


def entry_point(model, options):
    """Return what the library's documents do with an array, an opened image or a path."""
    if model.library is Library.TRANSFORMERS:
        name = model.values["image_processor_type"] + "Pil" * (options["backend"] == "pillow")
        processor = getattr(transformers, name).from_dict(dict(model.values))
        return lambda image: processor(image, return_tensors="pt")["pixel_values"][0]
    if model.library is Library.TIMM:
        transform = original_of(model, Options())
        mode = "L" if model.values["pretrained_cfg"]["input_size"][0] == 1 else "RGB"

        def as_its_data_sets(image):
            if isinstance(image, np.ndarray):
                return transform(Image.fromarray(image).convert(mode), None)
            return transform(
                (Image.open(image) if isinstance(image, str) else image).convert(mode), None
            )

        return as_its_data_sets
    predictor = ultralytics_predictor(model.values, Options())
    channels = model.values.get("channels", 3)

    def predict(image):
        if isinstance(image, str) and not image.endswith(".gif"):
            loader = LoadImagesAndVideos(image, channels=channels)
        else:  # Alone, a GIF is a video.
            loader = LoadPilAndNumpy(autocast_list([image]), channels)
        return predictor.preprocess(next(iter(loader))[1])[0]

    return predict


def attempt(function, errors, *arguments):
    try:
        return tensor_digest(np.asarray(function(*arguments)))
    except errors:
        return None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--record", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    cv2.ipp.setUseIPP(False)
    counts, recording = Counter(), {"inputs": {}, "tensors": {}}
    with tempfile.TemporaryDirectory() as folder:
        for title, (library, values, options) in MODELS.items():
            model = LibraryModel(Path("model"), Library[library], values)
            kernel, original = fusegen.load(model, **options), entry_point(model, options)
            tensors, found = recording["tensors"].setdefault(title, {}), {}
            for name, digest, image, format in inputs(library):
                ours = attempt(kernel, fusegen.InputError, image, format)
                if isinstance(image, bytes):
                    (path := Path(folder, name)).write_bytes(image)
                    image = str(path)
                theirs = attempt(original, Exception, image)
                if ours == theirs:
                    outcome = "equal" if ours else "both refuse"
                elif not (ours and theirs):
                    outcome = f"only {'the library' if ours else 'fusegen'} refuses"
                else:
                    outcome = (
                        "inconsistent" if INCONSISTENT.match(f"{title}: {name}") else "DIFFERENT"
                    )
                counts[outcome] += 1
                found.setdefault(outcome, []).append(name)
                if ours == theirs or not ours:
                    recording["inputs"][name], tensors[name] = digest, ours
            for outcome in found.keys() - {"equal", "both refuse"}:
                print(f"{title}, {outcome}: {', '.join(found[outcome])}")
    print(dict(counts))
    if arguments.record:
        RECORDING.write_text(json.dumps(recording, indent=0) + "\n")
    return bool(counts["DIFFERENT"])


if __name__ == "__main__":
    sys.exit(main())

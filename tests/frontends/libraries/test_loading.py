"""Each library's row against what scripts/record_loading.py took from the library."""

import json
from pathlib import Path

import pytest

from fusegen import InputError, reference
from fusegen.discover.libraries.model import Library, LibraryModel
from fusegen.ir.planes import with_one_plane
from fusegen.options import Options
from fusegen.resolve import resolve_image
from fusegen.runtime.frames import Frame
from fusegen.runtime.layouts import pixel_format
from fusegen.runtime.loading.loader import Loader, is_gray
from tests.frontends.libraries.inputs import MODELS, inputs, tensor_digest

RECORDING = json.loads(Path(__file__).with_name("loading.json").read_text())


@pytest.mark.filterwarnings("ignore:Palette images")
@pytest.mark.parametrize("title", MODELS)
def test_every_kind_of_input_is_taken_as_the_library_takes_it(title):
    library, values, options = MODELS[title]
    model = LibraryModel(Path("model"), Library[library], values)
    pipeline = resolve_image(model, Options(**options)).pipeline
    loader, recorded, found = Loader(pipeline), RECORDING["tensors"][title], {}
    for name, digest, image, format in inputs(library):
        # Another release of an encoder may write another file.
        if name not in recorded or digest != RECORDING["inputs"][name]:
            continue
        try:
            size, frame = (
                loader.size(Frame(image, format), None),
                loader.frame(Frame(image, format)),
            )
            assert size == frame.pixels.shape[1::-1], name
            has_one_plane = pipeline.origin.keeps_gray and is_gray(frame)
            steps = with_one_plane(pipeline) if has_one_plane else pipeline
            format = pixel_format(frame.format, frame.pixels.shape)
            found[name] = tensor_digest(reference.run(steps, frame.pixels, format))
        except InputError:
            found[name] = None
    assert len(found) > len(recorded) * 0.8
    assert found == {name: recorded[name] for name in found}

"""Read a photograph, and draw the tensors that are made of it side by side."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from fusegen.discover import files
from fusegen.errors import SourceError
from fusegen.ir import normalization
from fusegen.ir.pipeline import Color, Pipeline
from fusegen.options import Match
from fusegen.reference.opencv_pillow import import_opencv
from fusegen.reference.pixels import Pixels, saturate
from fusegen.tools.explain import tiles
from fusegen.tools.explain.comparison import level_differences, tensor
from fusegen.tools.explain.samples import Sample
from fusegen.tools.explain.steps import as_fed

_TITLES = {"eval": "Evaluated", "sdk": "SDK"}
_SMALLEST_PANEL = 400  # Smaller tensors are enlarged, pixel for pixel, to leave room for captions.
_MARGIN, _CAPTION, _BACKGROUND = 12, 30, 240


def read_photo(path: Path) -> Pixels:
    """Decode as the codebases do: with OpenCV, to 8-bit BGR, turned as the file's EXIF says."""
    cv2 = import_opencv()
    content = np.frombuffer(files.read_bytes(path), np.uint8)
    try:
        photo: Pixels | None = cv2.imdecode(content, cv2.IMREAD_COLOR)
    except cv2.error:
        photo = None
    if photo is None:
        raise SourceError("OpenCV cannot decode this image; give a JPEG, PNG or BMP file", path)
    return photo


def draw(pipelines: Mapping[Match, Pipeline], sample: Sample) -> bytes:
    """Return a PNG. Both tensors are shown as the model reads them: by evaluation's statistics."""
    cv2 = import_opencv()
    reader = pipelines.get("eval") or pipelines["sdk"]
    panels = {} if reader.view else _tensor_panels(pipelines, reader, sample)
    if (fed := as_fed(reader)).view:
        items = [_as_image(values, fed) for values in sample.run(fed)]
        panels |= tiles.panels(sample.image, sample.items(fed), items)

    zoom = -(-_SMALLEST_PANEL // max(max(panel.shape[:2]) for panel in panels.values()))
    height = max(len(panel) for panel in panels.values()) * zoom
    columns = []
    for caption, panel in panels.items():
        panel = panel.repeat(zoom, axis=0).repeat(zoom, axis=1)
        width = max(panel.shape[1], _SMALLEST_PANEL) + 2 * _MARGIN
        column = np.full((_CAPTION + height + _MARGIN, width, 3), _BACKGROUND, np.uint8)
        column[_CAPTION : _CAPTION + len(panel), _MARGIN : _MARGIN + panel.shape[1]] = panel
        origin, font = (_MARGIN, _CAPTION - 10), cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(column, caption, origin, font, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
        columns.append(column)
    return bytes(cv2.imencode(".png", np.hstack(columns))[1])


def _tensor_panels(
    pipelines: Mapping[Match, Pipeline], reader: Pipeline, sample: Sample
) -> dict[str, Pixels]:
    tensors = {match: tensor(pipelines[match], sample) for match in sorted(pipelines)}
    panels = {
        f"{_TITLES[match]}, {values.shape[1]}x{values.shape[0]}": _as_image(values, reader)
        for match, values in tensors.items()
    }
    if len(tensors) == 2:
        cv2 = import_opencv()
        levels = level_differences(reader, tensors["eval"], tensors["sdk"]).max(axis=2)
        # Differences below one level stay dark, as they should.
        top = max(float(levels.max()), 1.0)
        heat = cv2.applyColorMap(saturate(levels * (255 / top)), cv2.COLORMAP_INFERNO)
        panels[f"Difference, 0 (black) to {top:.3g} levels (yellow)"] = heat
    return panels


def _as_image(values: Pixels, reader: Pipeline) -> Pixels:
    mean, std = normalization.statistics(reader.steps, reader.channels)
    image = saturate(values * std + mean)
    image = image[..., ::-1] if normalization.output_color(reader) is Color.RGB else image
    return np.broadcast_to(image, (*image.shape[:2], 3))

"""How each library takes an array, an opened Pillow image and a file. See docs/libraries.md.

scripts/record_loading.py compares these rows with the libraries.
"""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from fusegen.ir.pipeline import Pipeline, Resize

Order: TypeAlias = Literal["BGR", "RGB"]


@dataclass(frozen=True)
class Rules:
    arrays: Order
    """The order of the library's colour arrays. Unless it is BGR, the caller must name theirs."""
    converts: Literal["never", "by the caller", "always"]
    """Whether an opened image goes through `Image.convert`, which clips deep pixels."""
    files: Literal["mmcv", "pillow", "torchvision", "ultralytics"]
    """Whose way of decoding. `Origin` has the arguments, such as `color_type`."""
    turns_opened: bool = False
    """An opened image is turned by its EXIF."""
    keeps_high_byte: bool = False
    """16-bit pixels lose their low byte."""
    blends_in_floats: bool = False
    """Where alpha is blended over white, an array's is blended in float32 and truncated."""


OPENMMLAB = Rules("BGR", "never", "mmcv")
# By `Origin.codebase` and `Origin.backend`.
_ROWS: dict[tuple[str | None, str | None], Rules] = {
    ("transformers", "torchvision"): Rules(
        "RGB", "by the caller", "torchvision", blends_in_floats=True
    ),
    ("transformers", "pillow"): Rules("RGB", "by the caller", "pillow"),
    ("mmaction", None): replace(OPENMMLAB, arrays="RGB"),
    ("timm", None): Rules("RGB", "by the caller", "pillow"),
    ("torchvision", None): Rules("RGB", "by the caller", "pillow"),
    ("ultralytics", None): Rules(
        "BGR", "always", "ultralytics", turns_opened=True, keeps_high_byte=True
    ),
}


def rules_of(pipeline: Pipeline) -> Rules:
    if (origin := pipeline.origin) is None:
        return OPENMMLAB
    if origin.codebase != "transformers":
        return _ROWS.get((origin.codebase, None), OPENMMLAB)
    backend, converts = origin.backend, origin.converts_to_rgb
    if backend is None:  # Release 0.2.0 recorded neither.
        is_pillow = any(isinstance(s, Resize) and s.filter.is_pillow for s in pipeline.steps)
        backend, converts = "pillow" if is_pillow else "torchvision", origin.keeps_alpha
    rules = _ROWS[origin.codebase, backend]
    return replace(rules, converts="always") if converts else rules

"""What the SDK's post-processing is told about an image, beside its tensor."""

from dataclasses import dataclass

from fusegen.ir.formula import Formula, Variable
from fusegen.ir.pipeline import Pipeline


def size_after(steps: int) -> tuple[Variable, Variable]:
    """The image's width and height once that many steps have run."""
    return Variable(f"width {steps}"), Variable(f"height {steps}")


@dataclass(frozen=True)
class Metadatum:
    """One entry of `img_metas`. Its formulas use the box and `size_after`, not WIDTH."""

    values: tuple[Formula, ...]
    kind: type[int] | type[float] | type[bool]
    is_list: bool = True


@dataclass(frozen=True)
class Annotated:
    """A pipeline and its metadata. A key such as `img_norm_cfg.mean` names an entry of an entry."""

    pipeline: Pipeline
    metadata: dict[str, Metadatum]

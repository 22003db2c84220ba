"""What the SDK's post-processing is told about an image, beside its tensor."""

from dataclasses import dataclass

from fusegen.ir.formula import Formula
from fusegen.ir.pipeline import Pipeline


@dataclass(frozen=True)
class Metadatum:
    """One entry of `img_metas`. Its formulas use only the source's size and the box."""

    values: tuple[Formula, ...]
    kind: type[int] | type[float] | type[bool]
    is_list: bool = True


@dataclass(frozen=True)
class Annotated:
    """A pipeline and its metadata. A key such as `img_norm_cfg.mean` names an entry of an entry."""

    pipeline: Pipeline
    metadata: dict[str, Metadatum]

"""The dict that the SDK passes from transform to transform: the steps so far, and the metadata."""

from dataclasses import dataclass, field

from fusegen.discover.identity import Generation
from fusegen.errors import UnsupportedError
from fusegen.frontends.draft import Draft
from fusegen.frontends.settings import Settings
from fusegen.ir import pipeline as ir
from fusegen.ir.formula import (
    HEIGHT,
    SOURCE_HEIGHT,
    SOURCE_WIDTH,
    WIDTH,
    Formula,
    Operand,
    formula,
    substitute,
)
from fusegen.ir.metadata import Metadatum, size_after
from fusegen.ir.pipeline import Filter, Layout, Step

_FILTERS = {
    kind.value: kind
    for kind in (Filter.NEAREST, Filter.BILINEAR, Filter.BICUBIC, Filter.AREA, Filter.LANCZOS)
}


def interpolation(settings: Settings) -> Filter:
    return settings.choice("interpolation", _FILTERS, "bilinear")


@dataclass
class State(Draft):
    generation: Generation = Generation.V2
    layout: Layout = Layout.HWC
    metadata: dict[str, Metadatum] = field(default_factory=dict)
    box_margin: float = 1.0
    # Variables that stand for the current size.
    width: Formula = SOURCE_WIDTH
    height: Formula = SOURCE_HEIGHT

    @property
    def shape(self) -> tuple[Operand, ...]:
        return 1, self.height, self.width, self.channels

    def bind(self, value: Operand) -> Formula:
        """Bind WIDTH and HEIGHT to the current size, so that later steps do not change them."""
        return substitute(formula(value), {WIDTH: self.width, HEIGHT: self.height})

    def add(self, step: Step) -> None:
        self.steps.append(step)
        if isinstance(step, ir.Geometric):
            self.width, self.height = size_after(len(self.steps))

    def record(self, key: str, kind: type[int | float], *values: Operand) -> None:
        self.metadata[key] = Metadatum(tuple(map(self.bind, values)), kind)

    def record_one(self, key: str, kind: type[int | float], value: Operand) -> None:
        self.metadata[key] = Metadatum((self.bind(value),), kind, is_list=False)

    def append(self, key: str, kind: type[int | float], *values: Operand) -> None:
        """The SDK appends to some entries, so a second Pad leaves a `pad_shape` of eight."""
        self.record(key, kind, *self.recorded(key), *values)

    def recorded(self, key: str) -> tuple[Formula, ...]:
        return self.metadata[key].values if key in self.metadata else ()

    def require_source_size(self, settings: Settings) -> None:
        if self.width is not SOURCE_WIDTH or self.height is not SOURCE_HEIGHT:
            raise UnsupportedError(
                f"{settings.name} measures the original image, so it cannot follow a step that "
                "changes the size"
            )

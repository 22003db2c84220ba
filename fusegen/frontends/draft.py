"""A pipeline while a front end adds to it."""

from dataclasses import dataclass, field
from typing import Any

from fusegen.ir.metadata import Conventions, with_metadata
from fusegen.ir.origin import Origin
from fusegen.ir.pipeline import Color, Pipeline, Step


@dataclass
class Draft:
    color: Color = Color.RGB
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What the original did besides making this tensor."""
    assumptions: list[str] = field(default_factory=list)
    conventions: Conventions = field(default_factory=Conventions)

    @property
    def channels(self) -> int:
        return Pipeline(self.color, tuple(self.steps)).channels

    @property
    def is_float(self) -> bool:
        return any(step.makes_float for step in self.steps)

    def note(self, text: str) -> None:
        self.notes.append(text)

    def assume(self, *texts: str) -> None:
        """Say where this tensor may differ from the original's. `load` warns of these."""
        self.notes += texts
        self.assumptions += texts

    def finish(self, origin: Origin, **fields: Any) -> Pipeline:
        """Return the pipeline with these other fields, and its metadata recorded in `origin`."""
        notes, assumed = (tuple(dict.fromkeys(each)) for each in (self.notes, self.assumptions))
        pipeline = Pipeline(
            self.color, tuple(self.steps), notes=notes, assumptions=assumed, **fields
        )
        return with_metadata(pipeline, origin, self.conventions)

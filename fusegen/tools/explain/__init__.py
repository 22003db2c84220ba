"""What a model's preprocessing does, and how the SDK's result differs from the evaluated one."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from fusegen.discover.sources import ExportedModel, ModelConfig
from fusegen.errors import FusegenError, blaming
from fusegen.frontends.export import ExportOptions
from fusegen.ir.pipeline import Pipeline
from fusegen.resolve import lower_source
from fusegen.tools.explain.comparison import Comparison, compare
from fusegen.tools.explain.samples import Sample
from fusegen.tools.explain.steps import Row, plan

__all__ = ["Explanation", "Match", "explain"]

REPORT_VERSION = 1

Match = Literal["eval", "sdk"]


@dataclass(frozen=True)
class Explanation:
    path: Path
    match: Match
    sample: Sample
    plan: list[Row]
    pipelines: dict[Match, Pipeline]
    """Those that can take the sample. The one for `match` is always there."""
    comparison: Comparison | None
    obstacle: str | None
    """Why there is no comparison."""

    @property
    def notes(self) -> tuple[str, ...]:
        return self.pipelines.get("eval", self.pipelines[self.match]).notes

    def report(self) -> dict[str, Any]:
        """Return the document that --json prints. See docs/evaluation.md."""
        return {
            "version": REPORT_VERSION,
            "source": str(self.path),
            "match": self.match,
            "sample": {"size": self.sample.size, "box": self.sample.box},
            "plan": [asdict(row) for row in self.plan],
            "comparison": asdict(self.comparison) if self.comparison else None,
            "obstacle": self.obstacle,
            "notes": self.notes,
        }


def explain(
    source: ModelConfig | ExportedModel,
    sample: Sample,
    match: Match | None = None,
    options: ExportOptions | None = None,
) -> Explanation:
    """Raise if the pipeline for `match` cannot take the sample. The other one may fail."""
    match = match or ("sdk" if isinstance(source, ExportedModel) else "eval")
    other: Match = "sdk" if match == "eval" else "eval"
    with blaming(source.path):
        pipelines = {match: lower_source(source, match, options).pipeline}
        rows = plan(pipelines[match], sample)
    comparison = obstacle = None
    try:
        pipeline = lower_source(source, other, options).pipeline
        sample.place(pipeline)
    except FusegenError as error:
        lead = "The SDK cannot run this" if other == "sdk" else "The evaluated tensor is unknown"
        obstacle = f"{lead}: {error.cause}"
    else:
        pipelines[other] = pipeline
        comparison = compare(pipelines["eval"], pipelines["sdk"], sample)
    return Explanation(source.path, match, sample, rows, pipelines, comparison, obstacle)

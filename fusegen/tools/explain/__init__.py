"""What a model's preprocessing does, and how the SDK's result differs from the evaluated one."""

from dataclasses import asdict, dataclass, field
from typing import Any

from fusegen.discover.libraries.model import LibraryModel
from fusegen.errors import FusegenError, blaming
from fusegen.ir.pipeline import Pipeline
from fusegen.options import Match
from fusegen.resolve import ImageJob, resolve_image
from fusegen.runtime.saved import SavedKernel
from fusegen.tools.explain import libraries
from fusegen.tools.explain.comparison import Comparison, compare
from fusegen.tools.explain.samples import Sample
from fusegen.tools.explain.steps import Row, as_fed, plan


@dataclass(frozen=True)
class Explanation:
    plan: list[Row]
    notes: tuple[str, ...]
    obstacle: str | None
    """Why there is no comparison."""
    sample: Sample | None = None
    comparison: Comparison | None = None
    pipelines: dict[Match, Pipeline] = field(default_factory=dict)
    """Those that can take the sample."""
    alternatives: list[libraries.Alternative] = field(default_factory=list)
    """For a model from outside OpenMMLab."""

    def report(self) -> dict[str, Any]:
        """Return the keys of `fusegen explain --json`. See docs/evaluation.md."""
        return {
            "sample": self.sample and {"size": self.sample.size, "box": self.sample.box},
            "plan": [asdict(row) for row in self.plan],
            "comparison": asdict(self.comparison) if self.comparison else None,
            "alternatives": [asdict(each) for each in self.alternatives],
            "obstacle": self.obstacle,
            "notes": self.notes,
        }


def explain(job: ImageJob, sample: Sample) -> Explanation:
    """Raise if the job's own pipeline cannot take the sample. The other match may fail."""
    other: Match = "sdk" if job.match == "eval" else "eval"
    pipelines = {job.match: job.pipeline}
    with blaming(job.model.path):
        rows = plan(as_fed(job.pipeline), sample, job.program.dtype)
    if isinstance(job.model, LibraryModel):
        others, notes = libraries.alternatives(job, sample), (libraries.INPUT_NOTE, *job.notes)
        return Explanation(rows, notes, None, sample, None, pipelines, others)
    if isinstance(job.model, SavedKernel):
        why = "A saved kernel holds one tensor; to compare the SDK's, name the model's config"
        return Explanation(rows, job.notes, why, sample, None, pipelines)
    comparison = obstacle = None
    try:
        pipeline = resolve_image(job.model, job.options.changed(match=other)).pipeline
        sample.place(pipeline)
    except FusegenError as error:
        lead = "The SDK cannot run this" if other == "sdk" else "The evaluated tensor is unknown"
        obstacle = f"{lead}: {error.cause}"
    else:
        pipelines[other] = pipeline
        comparison = compare(pipelines["eval"], pipelines["sdk"], sample)
    notes = pipelines.get("eval", job.pipeline).notes
    return Explanation(rows, notes, obstacle, sample, comparison, pipelines)

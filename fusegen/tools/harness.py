"""A C++ and CUDA program that checks and times a kernel where there is no fusegen."""

from pathlib import Path

from fusegen.outputs import Changes, OutputFolder
from fusegen.tools.bench.measure import BATCH_SIZES
from fusegen.tools.subject import Subject
from fusegen.tools.verify.run import cases_of

_CASES_BEFORE_TIMING = 18


def write_harness(subject: Subject, folder: Path, *, timed: bool, force: bool) -> Changes:
    reference = subject.reference()
    cases = subject.synthetic_cases(_CASES_BEFORE_TIMING) if timed else cases_of(subject)
    trials = (trial for trial in subject.trials(cases, reference) if len(trial.cases) == 1)
    workloads = subject.workloads(BATCH_SIZES["cuda"]) if timed else []
    files = subject.harness(reference, trials, workloads)
    return OutputFolder(folder, "fusegen-harness.json", force=force).update(files)

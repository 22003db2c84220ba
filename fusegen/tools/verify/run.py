"""Run trials through each back end, and say where they differ from the reference."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from fusegen.errors import InputError
from fusegen.tools.subject import BackEnd, Call, Reference, Subject, Trial

DEFAULT_COUNT = 30


@dataclass(frozen=True)
class Difference:
    back_end: str
    cases: tuple[Any, ...]
    inputs: str
    description: str

    def __str__(self) -> str:
        return f"{self.back_end}, on {self.inputs}: {self.description}"

    def report(self) -> dict[str, Any]:
        cases = [case.report() for case in self.cases]
        return {"back_end": self.back_end, "inputs": cases, "difference": self.description}


@dataclass
class Verification:
    unit: str
    reference: Reference
    back_ends: list[str]
    compared: list[Any] = field(default_factory=list)
    refused: list[tuple[Any, str]] = field(default_factory=list)
    """The cases that the reference refuses, and why."""
    batches: int = 0
    others: dict[str, None] = field(default_factory=dict)
    """The names of what was compared besides the tensor."""
    values: int = 0
    """Compared, for each back end."""
    differences: list[Difference] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return self.values > 0 and not self.differences

    def report(self) -> dict[str, Any]:
        return {
            "reference": self.reference.name,
            "caveats": self.reference.caveats,
            "passed": self.passed,
            "back_ends": self.back_ends,
            f"{self.unit}s": len(self.compared),
            "values": self.values,
            "others": list(self.others),
            "batches": self.batches,
            "compared": [case.report() for case in self.compared],
            "refused": [case.report() | {"reason": why} for case, why in self.refused],
            "differences": [difference.report() for difference in self.differences],
        }


def verify(
    subject: Subject, device: str = "cpu", progress: Callable[[int, int], None] | None = None
) -> Verification:
    reference, cases = subject.reference(), cases_of(subject)
    back_ends = list(subject.back_ends(device))
    result = Verification(subject.unit, reference, [back_end.name for back_end in back_ends])
    for trial in subject.trials(cases, reference):
        result.values += trial.values
        if len(trial.cases) > 1:
            result.batches += 1
        elif isinstance(trial.expected, InputError):
            result.refused.append((trial.cases[0], trial.expected.cause))
        else:
            result.compared += trial.cases
        for back_end in back_ends:
            call, wrong = check(subject, back_end, trial)
            result.others |= dict.fromkeys(trial.others if call and call.others else ())
            if wrong:
                result.differences.append(Difference(back_end.name, trial.cases, str(trial), wrong))
        if progress:
            progress(len(result.compared) + len(result.refused), len(cases))
    return result


def cases_of(subject: Subject) -> list[Any]:
    given = subject.given_cases()
    count = subject.inputs.count or (0 if given else DEFAULT_COUNT)
    return [*given, *subject.synthetic_cases(count)]


def check(subject: Subject, back_end: BackEnd, trial: Trial) -> tuple[Call | None, str | None]:
    """Return the prepared call, unless it was refused, and how it differs from the reference."""
    refusal = trial.expected if isinstance(trial.expected, InputError) else None
    try:
        call = back_end.prepare(trial)
        call.run(None)
    except InputError as error:
        return None, None if refusal else f"the kernel refuses it ({error}); the reference does not"
    if refusal:
        return call, f"the reference refuses it ({refusal}); the kernel does not"
    wrong = subject.difference(call.result(), trial.expected)
    if not wrong and trial.others and call.others:
        wrong = _other_difference(subject, call.others(), trial.others)
    return call, wrong


def _other_difference(
    subject: Subject, found: Mapping[str, Any], expected: Mapping[str, Any]
) -> str | None:
    if found.keys() != expected.keys():
        ours, theirs = (", ".join(sorted(each)) for each in (found, expected))
        return f"the kernel gives {ours}; the reference {theirs}"
    for key, value in expected.items():
        if wrong := subject.difference(found[key], value):
            return f"in {key}, {wrong}"
    return None

"""The front end for a stamped model: the pipeline that its Transform's step makes the SDK run."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fusegen.discover.stamps import TYPE_PREFIX, Stamp, StampCheck, Step, numbers_of
from fusegen.emit.lowering import lower_program
from fusegen.emit.transform import TransformKernel
from fusegen.errors import SourceError
from fusegen.ir.encoding import encode
from fusegen.ir.pipeline import Pipeline
from fusegen.ir.serialization import from_json, to_json


def step_for(kernel: TransformKernel) -> Step:
    """Return the step of pipeline.json that runs the kernel."""
    return {"type": TYPE_PREFIX + kernel.tag, "numbers": list(kernel.numbers)}


def stored_pipeline(stamp: Stamp) -> Pipeline:
    try:
        return from_json(Pipeline, stamp.pipeline)
    except SourceError as error:
        raise SourceError(
            f"in the stamp, {error.cause}; run fusegen enable with --config"
        ) from None


def follow(stamp: Stamp, kernel: TransformKernel, check: StampCheck) -> tuple[Pipeline, StampCheck]:
    """Return what the SDK runs, given the kernel that the stamp's options lead to."""
    step, pipeline = stamp.own_step or {}, kernel.lowered.program.pipeline
    if added := stamp.hand_added_steps:
        steps = ", ".join(
            str(each.get("type") if isinstance(each, dict) else each) for each in added
        )
        text = f"the kernel does not include the steps that were added after `enable`: {steps}"
        check = replace(check, warnings=(text, *check.warnings))
    numbers = numbers_of(step)
    if step["type"] != TYPE_PREFIX + kernel.tag or len(numbers) != len(kernel.numbers):
        why = (
            "its config, its steps or fusegen changed since `enable`, so this is not the kernel "
            "that pipeline.json names; run fusegen enable again"
        )
        return pipeline, check.stale(why, is_guess=True)
    if numbers == list(kernel.numbers):
        return pipeline, check
    why = (
        "its config or its `numbers` changed since `enable`, and the model runs with the numbers "
        "in pipeline.json; run fusegen enable again"
    )
    return _with_numbers(pipeline, numbers), check.stale(why)


def _with_numbers(pipeline: Pipeline, numbers: list[float]) -> Pipeline:
    # Replace each constant by its index, and see which slot the plan gives that index.
    constants: list[float] = []

    def index(constant: float) -> float:
        constants.append(constant)
        return float(len(constants))  # from 1, since a default of 0 is in the plan too

    # The round trip turns whole numbers into floats.
    indexed = _map_floats(to_json(from_json(Pipeline, to_json(pipeline))), index)
    slots = lower_program(encode(from_json(Pipeline, indexed))).numbers
    stamped = dict(zip(slots, numbers, strict=False))
    return from_json(
        Pipeline, _map_floats(indexed, lambda i: stamped.get(i, constants[int(i) - 1]))
    )


def _map_floats(data: Any, function: Callable[[float], float]) -> Any:
    if isinstance(data, dict):
        return {key: _map_floats(value, function) for key, value in data.items()}
    if isinstance(data, list):
        return [_map_floats(value, function) for value in data]
    return function(data) if isinstance(data, float) else data

"""The IR as JSON."""

import json
from dataclasses import dataclass

import pytest
from hypothesis import given, strategies as st

from fusegen.emit.lowering import lower_program
from fusegen.errors import SourceError
from fusegen.ir import formula
from fusegen.ir.encoding import Program, encode
from fusegen.ir.pipeline import Pipeline
from fusegen.ir.serialization import from_json, to_json
from fusegen.options import Options
from fusegen.resolve import resolve
from tests.cli.helpers import CASES

CONFIGS = [path for path in sorted(CASES.glob("*/configs/*.py")) if "3d" not in path.parts[-3]]
# Format 1, written out: it must stay readable.
STORED = """{"version": 1, "type": "Pipeline", "color": "RGB", "steps": [
    {"type": "Resize", "filter": "Pillow bicubic",
     "size": {"type": "SizeRule", "width": [1], "height": 32.0, "words": "height 32"}},
    {"type": "Normalize", "mean": [1.0, 2.0, 3.0], "std": [4.0, 5.0, 6.0], "reciprocal": true}],
    "operations": [["divide", "width", 2.0], ["round_up", [0]]]}"""


@pytest.mark.parametrize("shape", [None, (320, 256)])
@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_a_round_trip_gives_the_same_plan(config, shape):
    shape = None if "mmaction2" in config.parts else shape  # A clip is fitted to no shape.
    program = encode(resolve(config, Options(input_shape=shape)).pipeline, "int8", scale=0.5)
    copy = from_json(Program, json.loads(json.dumps(to_json(program))))
    assert lower_program(copy) == lower_program(program)
    assert copy.pipeline.notes == program.pipeline.notes


def test_format_1():
    pipeline = from_json(Pipeline, json.loads(STORED))
    assert formula.evaluate(pipeline.steps[0].size.width, {formula.WIDTH: 7}) == 4
    assert to_json(pipeline) == json.loads(STORED)


def test_a_file_survives_a_new_field():
    def release(**fields):
        return dataclass(
            type("Step", (), {"__annotations__": dict.fromkeys(fields, int), **fields})
        )

    old, new = release(size=0), release(size=0, depth=8)
    assert from_json(new, to_json(old(5))) == new(5, 8)
    assert from_json(old, to_json(new(5))) == old(5)
    with pytest.raises(SourceError, match=r"newer fusegen.*depth"):
        from_json(old, to_json(new(5, 16)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"version": 1', '"version": 2'),
        ('"Resize"', '"Path"'),
        ('"divide"', '"exit"'),
        ('"width", 2.0', '"width; x", 2.0'),
        ('"width", 2.0', '"width"'),
        ("[0]", "[1]"),
        ("32.0", "NaN"),
        ("true", '"yes"'),
        ('"color": "RGB",', ""),
    ],
)
def test_damage_is_refused(old, new):
    with pytest.raises(SourceError):
        from_json(Pipeline, json.loads(STORED.replace(old, new)))


def test_text_stays_inside_a_comment():
    pipeline = from_json(Pipeline, json.loads(STORED.replace("height 32", "a\\r\\nb\\\\")))
    assert pipeline.steps[0].size.words == "a b/"


def test_a_very_deep_formula_is_refused():
    rows = [["round_up", 1.0], *(["round_up", [row]] for row in range(5000))]
    with pytest.raises(SourceError, match="nested"):
        from_json(Pipeline, json.loads(STORED) | {"operations": rows})


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["width", "", "RGB"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("type"), inner),
    max_leaves=4,
)


@given(st.data(), values)
def test_any_change_gives_a_pipeline_or_our_error(data, value):
    node = document = json.loads(STORED)
    while True:
        key = data.draw(st.sampled_from(list(node if isinstance(node, dict) else range(len(node)))))
        if not isinstance(node[key], dict | list) or data.draw(st.booleans()):
            break
        node = node[key]
    node[key] = value
    try:
        pipeline = from_json(Pipeline, document)
    except SourceError:
        return
    assert from_json(Pipeline, to_json(pipeline)) == pipeline

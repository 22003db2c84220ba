"""The stamp's edits, on JSON of any spelling."""

import json

import pytest
from hypothesis import given, strategies as st

from fusegen.discover.stamps import Stamp
from fusegen.errors import SourceError
from fusegen.sdk import jsontext
from fusegen.sdk.stamp import add_stamp, remove_stamp

TASK = ("tasks", 0)
space = st.sampled_from(["", " ", "\n    ", "\r\n\t", "\r"])
keys = st.sampled_from(['"a"', '"é"', '"sha256"', '"sha\\u003256"', '"fuse_transform"', '"}\\""'])
scalars = st.sampled_from(["1.50", "1E+2", "-0.0", "NaN", "false", "null", '"\\/"', '"],"', "{ }"])


def members(values):
    member = st.tuples(space, keys, space, st.just(":"), space, values, space).map("".join)
    return st.lists(member, max_size=3)


def containers(values):
    element = st.tuples(space, values, space).map("".join)
    arrays = st.lists(element, max_size=3).map(lambda items: f"[{','.join(items)}]")
    return arrays | members(values).map(lambda items: "{" + ",".join(items) + "}")


values = st.recursive(scalars, containers, max_leaves=4)


@st.composite
def documents(draw):
    task = [*draw(members(values)), f'{draw(space)}"transforms":[1.0]', *draw(members(values))]
    return f'{draw(space)}{{"a":{draw(values)},"tasks":[{{{",".join(task)}}},{draw(values)}]}}'


settings = st.sampled_from(
    [
        {"sha256": "ab", "fuse_transform": True},
        {"transforms": [{"type": "Fusegen_ab"}], "fuse_transform": False},
    ]
)


@given(documents(), settings)
def test_unstamping_gives_back_the_same_text(text, changes):
    assert remove_stamp(add_stamp(text, TASK, changes, Stamp()), TASK) == text


@given(documents(), settings)
def test_stamping_changes_only_the_settings(text, changes):
    before = json.loads(text, parse_constant=str)
    after = json.loads(add_stamp(text, TASK, changes, Stamp()), parse_constant=str)
    assert after["tasks"][0].pop("fusegen")["version"] == 1
    before["tasks"][0].update(changes)
    assert after == before


def test_a_stamp_survives_a_formatter_that_sorts_keys():
    original = {"tasks": [{"transforms": [], "sha256": "old"}]}
    text = add_stamp(json.dumps(original), TASK, {"sha256": "new", "fuse_transform": True}, Stamp())
    text = json.dumps(json.loads(text), indent=2, sort_keys=True)
    assert json.loads(remove_stamp(text, TASK)) == original


def test_a_new_member_is_spaced_like_its_neighbour():
    assert jsontext.put('{\r\n\t"a" : 1\r\n}', (), "b", "2") == '{\r\n\t"a" : 1,\r\n\t"b" : 2\r\n}'


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (True, "damaged"),
        ({"version": 1}, "damaged"),
        ({"version": 1, "added": [1], "replaced": {}}, "damaged"),
        ({"version": 1, "added": ["transforms"], "replaced": {}}, "damaged"),
        ({"version": 1, "added": [], "replaced": {"sha256": '1, "x": 2'}}, "damaged"),
        ({"version": 3}, "needs a newer fusegen"),
    ],
)
def test_a_bad_record_is_refused(record, message):
    with pytest.raises(SourceError, match=message):
        remove_stamp(json.dumps({"tasks": [{"transforms": [], "fusegen": record}]}), TASK)

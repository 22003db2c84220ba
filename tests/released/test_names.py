"""The names that release 8d836f8 exported or documented, and their parameters."""

import importlib
import inspect
import json
from pathlib import Path

import pytest

import fusegen
from fusegen.cli import main
from fusegen.options import Keywords
from tests.prerequisites import require_module

RELEASED = json.loads((Path(__file__).parent / "data/names.json").read_text())


def find(name):
    module, _, attributes = name.partition(":")
    found = importlib.import_module(module)
    for attribute in attributes.split("."):
        found = getattr(found, attribute)
    return found


def parameters(function):
    """A keyword-only parameter has no position."""
    keywords = dict.fromkeys(Keywords.__annotations__) if function is fusegen.load else {}
    return keywords | {
        each.name: None if each.kind is each.KEYWORD_ONLY else position
        for position, each in enumerate(inspect.signature(function).parameters.values())
    }


@pytest.mark.parametrize("name", RELEASED["python"])
def test_a_name_keeps_its_parameters(name):
    if "model_cost" in name or ".nn:" in name:
        require_module("torch")
    found, released = find(name), RELEASED["python"][name]
    assert released is None or released.items() <= parameters(found).items()


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_command_keeps_its_flags(name):
    options = main.get_command(None, name).params
    flags = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
    assert set(RELEASED["commands"][name]) <= flags

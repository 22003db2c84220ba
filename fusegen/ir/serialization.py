"""The IR as JSON, for files that must outlive this release. See docs/formats.md.

The dataclasses' annotations are the schema. A missing field has its default, so a file stays
readable when the IR gains a field, and no default may ever change: tests/released holds them.
Reading runs nothing and checks every name, since names end up in generated code.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from fusegen.errors import SourceError
from fusegen.ir.formula import (
    VARIABLES,
    Constant,
    Formula,
    Operation,
    Parameter,
    Table,
    Variable,
    is_well_formed,
    variables_in,
)
from fusegen.ir.metadata import PAIRS, Conventions, marks, with_metadata
from fusegen.ir.origin import Origin, Windows
from fusegen.ir.pipeline import Geometric, Pipeline

FORMAT_VERSION = 1
# Far above any real pipeline, and low enough for the recursive walks over formulas.
_MAX_DEPTH = 150

T = TypeVar("T")


def to_json(value: object) -> dict[str, Any]:
    """Return a JSON object for a dataclass of the IR."""
    # Generated code, and so a tag, depends on which operations are one object. Hence the table.
    rows: list[list[Any]] = []
    row_of: dict[int, int] = {}

    def write(part: Any) -> Any:
        match part:
            case Constant() if not isinstance(part, Parameter):
                return float(part.value)
            case Variable():
                return part.name
            case Operation():
                if id(part) not in row_of:
                    rows.append([part.name, *map(write, part.operands)])
                    row_of[id(part)] = len(rows) - 1
                return [row_of[id(part)]]
            case Enum():
                return part.value
            case tuple():
                return list(map(write, part))
            case Mapping():  # a part of a config, which stays plain data
                return json.loads(json.dumps(part, default=str, skipkeys=True))
        if not is_dataclass(part):
            return part
        members = {
            each.name: write(member)
            for each in fields(part)
            if (member := getattr(part, each.name)) != each.default
        }
        return {"type": type(part).__name__, **members}

    return {"version": FORMAT_VERSION, **write(value), "operations": rows}


def parameters_of(value: object) -> dict[str, float]:
    """Return the values of all the parameters in a dataclass of the IR."""
    data = to_json(value)
    found: dict[str, float] = {}

    def collect(member: dict[str, Any]) -> None:
        if member.get("type") == "Parameter":
            found[member["name"]] = member["value"]

    json.loads(json.dumps(data), object_hook=collect)
    return found


def from_json(kind: type[T], data: Any, parameters: Mapping[str, float] = {}) -> T:
    """Return what `to_json` was given, with these parameters changed, or raise SourceError."""
    match data:
        case {"version": int(version)} if version > FORMAT_VERSION:
            raise SourceError(f"its pipeline, of format {version}, needs a newer fusegen")
        case {"version": 1, "operations": list(rows), **members}:
            try:
                value: T = _Reader(rows, parameters).read(kind, members)
            except (ValueError, TypeError, OverflowError) as error:
                raise SourceError(
                    f"its pipeline is damaged, or from a newer fusegen: {error}"
                ) from None
            return value
    raise SourceError("its pipeline is damaged")


def upgraded(pipeline: Pipeline, flags: Mapping[str, Any]) -> Pipeline:
    """Up to release 0.2.0 an origin had these `flags`, in place of its metadata and windows."""
    origin = pipeline.origin or Origin()
    given = {each.name: flags[each.name] for each in fields(Conventions) if each.name in flags}
    origin = replace(origin, windows=Windows()) if flags.get("slides") else origin
    return with_metadata(pipeline, origin, Conventions(**given))


class _Reader:
    def __init__(self, rows: list[Any], parameters: Mapping[str, float]) -> None:
        self._parameters, self._variables = parameters, set(VARIABLES)
        self._operations: list[Operation] = []
        depths: dict[int, int] = {}
        for name, *operands in rows:
            node = Operation(name, tuple(map(self._operand, operands)))
            if not is_well_formed(node):
                raise ValueError(f"no operation {name!r:.40} takes these {len(operands)} operands")
            depths[id(node)] = 1 + max(depths.get(id(each), 0) for each in node.operands)
            if depths[id(node)] > _MAX_DEPTH:
                raise ValueError(f"a formula is nested more than {_MAX_DEPTH} deep")
            self._operations.append(node)

    def _operand(self, data: Any) -> Formula:
        return self._dataclass(Table, data) if _is_instance(data, Table) else self._formula(data)

    def _formula(self, data: Any) -> Formula:
        match data:
            case {"type": "Parameter", "name": str(name), "value": value}:
                return Parameter(self.read(float, self._parameters.get(name, value)), name)
            case str():
                return Variable(data)
            case [int(row)] if 0 <= row < len(self._operations):
                return self._operations[row]
        return Constant(self.read(float, data))

    def read(self, kind: Any, data: Any) -> Any:
        origin, members = get_origin(kind), get_args(kind)
        if kind is Formula:
            if unknown := variables_in([node := self._formula(data)]) - self._variables:
                raise ValueError(f"unexpected {unknown.pop().name!r:.40}")
            return node
        if origin in (Union, UnionType):
            if data is None and NoneType in members:
                return None
            named = [each for each in members if _is_instance(data, each)]
            return self.read((named or members)[0], data)
        if origin is tuple and isinstance(data, list):
            kinds = members[:1] * len(data) if members[-1] is ... else members
            return tuple(self.read(*pair) for pair in zip(kinds, data, strict=True))
        if origin is Mapping and isinstance(data, dict):
            return data
        if _is_instance(data, kind):
            return self._pipeline(data) if kind is Pipeline else self._dataclass(kind, data)
        if origin is None and issubclass(kind, Enum):
            return kind(data)
        if kind is float and type(data) in (int, float) and math.isfinite(data):
            return float(data)
        if kind is str and isinstance(data, str):
            # Some go into C++ comments, which a line break would end and a backslash continue.
            return " ".join(data.replace("\\", "/").split())
        if (kind in (int, bool) and type(data) is kind) or (origin is Literal and data in members):
            return data
        raise ValueError(f"unexpected {data!r:.40}")

    def _pipeline(self, data: dict[str, Any]) -> Pipeline:
        pipeline = self._dataclass(Pipeline, data | {"origin": None})
        stored: Any = data.get("origin")
        if not _is_instance(stored, Origin):
            return replace(pipeline, origin=self.read(Origin | None, stored))
        if "metadata" in stored:  # Only it may read the sizes between the steps.
            count = sum(isinstance(step, Geometric) for step in pipeline.steps)
            self._variables.update(*map(marks, range(count + 1)))
            origin = self._dataclass(Origin, stored)
            if not {(e.key, len(e.values)) for e in origin.metadata} >= {(k, 2) for k in PAIRS}:
                raise ValueError("its metadata are incomplete")
            return replace(pipeline, origin=origin)
        hints = get_type_hints(Conventions) | {"slides": bool}
        flags = {key: self.read(hints[key], stored[key]) for key in hints if key in stored}
        kept = {key: stored[key] for key in stored.keys() - (hints.keys() - {"letterbox"})}
        return upgraded(replace(pipeline, origin=self._dataclass(Origin, kept)), flags)

    def _dataclass(self, kind: type[T], data: dict[str, Any]) -> T:
        hints = get_type_hints(kind)
        if unknown := data.keys() - hints.keys() - {"type"}:
            raise ValueError(f"{kind.__name__} has no field {min(unknown)!r:.40}")
        return kind(**{key: self.read(hints[key], data[key]) for key in hints if key in data})


def _is_instance(data: Any, kind: Any) -> bool:
    return (
        isinstance(data, dict)
        and isinstance(kind, type)
        and data.get("type") == kind.__name__
        and is_dataclass(kind)
    )

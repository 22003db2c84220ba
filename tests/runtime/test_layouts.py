"""Python's packed structs and ctypes types, compared with the compiler's layout of each member.

Both sides are discovered, not listed, so a new struct or member fails until it has a counterpart.
"""

import ctypes
import importlib
import re
import struct
import subprocess
from collections import defaultdict
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import pytest

import fusegen
from fusegen.emit.render import INCLUDE_DIR
from fusegen.ir.formats import PixelFormat
from fusegen.lidar.ir import Caps, encode
from fusegen.lidar.lowering import lower_program
from fusegen.lidar.voxelizer import Dropped
from fusegen.runtime.native import Status
from tests.kernels.backends import NATIVE
from tests.lidar.helpers import pipeline
from tests.prerequisites import require

SETTINGS, COUNTS = "fusegen::lidar::Settings", "fusegen_voxel_counts"
# Every struct of these headers is shared with Python.
PUBLIC_HEADERS = "fusegen/types.h", "fusegen/items.h", "fusegen/lidar/types.h"
PRIVATE_STRUCTS = {SETTINGS: "fusegen/lidar/voxels.h"}
# By default IMAGE or Image is fusegen_image.
C_NAMES = {"Maps": "fusegen_geometry"}
# An image's first member, and the structs of DLPack and Arrow, whose users' tests check them.
UNMATCHED = {"_ADDRESS", "_TENSOR", "_VERSIONED", "_ArrowArray"}
ENUMS = [*Status, *PixelFormat]


class Scalar(NamedTuple):
    offset: int
    kind: str
    size: int


def members_in(header):
    """Return the member names of each struct that a header defines."""
    ignored = r"/\*.*?\*/|//[^\n]*|enum : int \{.*?\};"
    text = re.sub(ignored, "", (INCLUDE_DIR / header).read_text(), flags=re.S)
    return {
        name: re.findall(r"(\w+)(?:\[\w+\])*\s*[,;]", body)
        for name, body in re.findall(r"\bstruct (\w+) \{([^{}]*)\}", text)
    }


def c_structs():
    found = {name: each for header in PUBLIC_HEADERS for name, each in members_in(header).items()}
    for name, header in PRIVATE_STRUCTS.items():
        found[name] = members_in(header)[name.rpartition(":")[2]]
    return found


def python_layouts():
    """Return each module-level struct.Struct, ctypes structure and ctypes array by its C name."""
    root, found = Path(fusegen.__file__).parent, {}
    for path in root.rglob("*.py"):
        if not re.search(r"\bStruct(ure)?\b|\bc_\w+ \* ", path.read_text("utf-8")):
            continue
        module = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        for name, value in vars(importlib.import_module(module)).items():
            is_ctype = isinstance(value, type(ctypes.Structure) | type(ctypes.Array))
            if (is_ctype or isinstance(value, struct.Struct)) and name not in UNMATCHED:
                c_name = C_NAMES.get(name, f"fusegen_{name.lower()}")
                assert found.setdefault(c_name, value) is value, f"{c_name} has two layouts"
    return found


STRUCTS, LAYOUTS = c_structs(), python_layouts()


def probe_source():
    lines = [f'#include "{header}"' for header in (*PUBLIC_HEADERS, *PRIVATE_STRUCTS.values())]
    lines.append('#include "layout_probe.h"')
    for name, members in STRUCTS.items():
        lines.append(f"void show(const Probe& probe, const std::string& name, const {name}& s) {{")
        # This compiles only if members_in has missed none.
        lines.append(f"  [[maybe_unused]] const auto& [{', '.join(members)}] = s;")
        lines += [f'  show(probe, name + ".{member}", s.{member});' for member in members]
        lines.append("}")
    lines.append("int main() {")
    lines += [f'  show_struct<{name}>("{name}");' for name in STRUCTS]
    lines += [f'  show_enumerator("{each.name}", FUSEGEN_{each.name});' for each in ENUMS]
    return "\n".join([*lines, "}"])


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """The probe's lines, grouped by their first word."""
    program = tmp_path_factory.mktemp("layouts") / "probe"
    includes = (f"-I{folder}" for folder in (INCLUDE_DIR, NATIVE, NATIVE / "cuda_stub"))
    command = [require("c++"), "-std=c++17", "-pthread", *includes, "-xc++", "-", "-o", program]
    subprocess.run(command, input=probe_source(), text=True, check=True)
    lines = defaultdict(list)
    for line in subprocess.check_output([program], text=True).splitlines():
        key, *words = line.split()
        lines[key].append(words)
    return lines


def scalar(offset, code):
    kinds = {"P": "pointer", **dict.fromkeys("fd", "float"), **dict.fromkeys("bhilqn", "signed")}
    return Scalar(offset, kinds.get(code, "unsigned"), struct.calcsize(code))


def scalars_of_format(format):
    codes = "".join(code * int(count or 1) for count, code in re.findall(r"(\d*)(\D)", format))
    ends = (struct.calcsize(codes[: index + 1]) for index in range(len(codes)))
    return [
        scalar(end - struct.calcsize(code), code)
        for end, code in zip(ends, codes, strict=True)
        if code != "x"
    ]


def scalars_of_ctype(ctype, offset=0):
    if issubclass(ctype, ctypes.Structure):
        parts = [(member, getattr(ctype, name).offset) for name, member in ctype._fields_]
    elif issubclass(ctype, ctypes.Array):
        parts = [(ctype._type_, i * ctypes.sizeof(ctype._type_)) for i in range(ctype._length_)]
    else:
        return [scalar(offset, ctype._type_ if isinstance(ctype._type_, str) else "P")]
    return [each for part, start in parts for each in scalars_of_ctype(part, offset + start)]


def assert_layout(compiled, name, layout):
    if isinstance(layout, struct.Struct):
        size, scalars = layout.size, scalars_of_format(layout.format)
    else:
        size, scalars = ctypes.sizeof(layout), scalars_of_ctype(layout)
    (c_size,), *members = compiled[name]
    for member, ours in zip_longest(members, scalars):
        assert member, f"{name} ends before Python's {ours}"
        path, offset, kind, length = member
        theirs = Scalar(int(offset), kind, int(length))
        assert ours == theirs, f"{path} is {theirs} in C, but {ours} in Python"
    assert size == int(c_size), f"sizeof({name}) is {c_size}, but Python packs {size} bytes"


def test_every_struct_has_a_counterpart():
    assert set(LAYOUTS) | {SETTINGS, COUNTS} == set(STRUCTS)


@pytest.mark.xdist_group("layouts")
class TestAgainstTheCompiler:
    @pytest.mark.parametrize("name", sorted(LAYOUTS))
    def test_struct(self, compiled, name):
        assert_layout(compiled, name, LAYOUTS[name])
        if hasattr(LAYOUTS[name], "_fields_"):
            assert [member for member, _ in LAYOUTS[name]._fields_] == STRUCTS[name]

    def test_voxel_settings(self, compiled):
        # Whole numbers, which must still be packed as floats where C has floats.
        lowered = lower_program(encode(pipeline((0, 0, 0, 4, 6, 8), (1, 2, 4), Caps(5, 7))))
        assert list(lowered.settings) == STRUCTS[SETTINGS]
        values = [
            number
            for value in lowered.settings.values()
            for number in (value if isinstance(value, tuple) else [value])
        ]
        layout = struct.Struct("".join("f" if type(n) is float else "i" for n in values))
        assert_layout(compiled, SETTINGS, layout)
        assert lowered.packed() == layout.pack(*values)

    def test_voxel_counts(self, compiled):
        names = ["rows", *Dropped._fields]
        assert names == STRUCTS[COUNTS]
        assert_layout(compiled, COUNTS, ctypes.c_int32 * len(names))

    def test_enums(self, compiled):
        assert dict(compiled["enumerator"]) == {each.name: str(each.value) for each in ENUMS}

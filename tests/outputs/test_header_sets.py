"""Kernels with different headers share a folder and a program."""

import subprocess

from fusegen.outputs.c_api import write_sets
from fusegen.outputs.header_sets import ALL_NAMES, HeaderSet
from tests.outputs.trees import contents
from tests.prerequisites import require

HEADER = """
struct fusegen_image { char bytes[SIZE]; };
template <class T> int size_of() { return sizeof(T); }
namespace fusegen { inline int size() { return SIZE; } }
"""
SOURCE = """
#include "fusegen/size.h"
int NAME() { return 10 * fusegen::size() + size_of<fusegen_image>(); }
"""


def test_the_linker_merges_nothing_of_two_sets(tmp_path):
    for name, size in ("one", "1"), ("two", "2"):
        headers = HeaderSet({"fusegen/size.h": HEADER.replace("SIZE", size)}, ALL_NAMES)
        files = headers.files(headers.headers)
        files[f"{name}.cpp"] = headers.adopt(SOURCE.replace("NAME", name))
        (tmp_path / headers.folder).mkdir()
        for path, text in files.items():
            (tmp_path / path).write_text(text)
    (tmp_path / "main.cpp").write_text("int one(), two(); int main() { return one() + two(); }")
    subprocess.run([require("c++"), "main.cpp", "one.cpp", "two.cpp"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 11 + 22


def test_a_library_keeps_its_headers_until_it_is_built_again(tmp_path):
    def build(name, header, check=False):
        own = {f"{name}.h": '#include "fusegen/types.h"\n', f"{name}.cpp": SOURCE}
        sets = {f"{name}.json": own, "headers.json": {"fusegen/size.h": header}}
        return write_sets(tmp_path, sets, check=check, force=False)

    def sizes():
        return sorted(text for path, text in contents(tmp_path).items() if path.endswith("size.h"))

    build("a", "old")
    build("b", "old")
    build("b", "new")
    assert sizes() == ["new", "old"] and (tmp_path / "fusegen/types.h").exists()
    assert build("b", "new", check=True).up_to_date
    assert not build("a", "new", check=True).up_to_date
    build("a", "new")
    assert sizes() == ["new"]

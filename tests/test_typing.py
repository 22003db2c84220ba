"""What a user's type checker knows."""

import re
from pathlib import Path

from tests.prerequisites import require_module

PROGRAM = """
import fusegen

reveal_type(fusegen.load("model.py", dtype="float16"))
reveal_type(fusegen.load("points.py", output="voxels")("scan.bin"))
fusegen.load("model.py", dtipe="float16")
fusegen.extract("zoo", dtype="float16")
"""


def test_load_and_its_keywords_have_types(tmp_path, monkeypatch):
    monkeypatch.setenv("MYPYPATH", str(Path(__file__).parents[1]))
    monkeypatch.chdir(tmp_path)
    options = ["--follow-imports=silent", "-c", PROGRAM]
    output = require_module("mypy.api").run(options)[0]
    assert re.findall(r'Revealed type is "[\w.]*?(\w+)["[]', output) == ["Kernel", "Voxels"]
    assert set(re.findall(r":(\d+): error", output)) == {"6", "7"}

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

import io, numpy, PIL.Image
class Tensor: ...
kernel, array = fusegen.load("model.py", format="RGB"), numpy.zeros((4, 4, 3), numpy.uint8)
reveal_type(kernel(array))
reveal_type(kernel(PIL.Image.open("cat.jpg"), box=(0, 0, 4, 4)))
reveal_type(kernel.batch(["cat.jpg", io.BytesIO()]))
reveal_type(kernel(array, out=Tensor()))
reveal_type(kernel.batch([array], None, None, Tensor(), stream=0))
reveal_type(kernel(Tensor()))
"""


def test_load_and_calls_have_types(tmp_path, monkeypatch):
    monkeypatch.setenv("MYPYPATH", str(Path(__file__).parents[1]))
    monkeypatch.chdir(tmp_path)
    # Reading torch takes far longer than the rest.
    (tmp_path / "mypy.ini").write_text("[mypy]\n[mypy-torch.*]\nfollow_imports = skip\n")
    options = ["--follow-imports=silent", "-c", PROGRAM]
    output = require_module("mypy.api").run(options)[0]
    types = re.findall(r'Revealed type is "[\w.]*?(\w+)["[]', output)
    assert types == ["Kernel", "Voxels", *["ndarray"] * 3, "Tensor", "Tensor", "Any"]
    assert set(re.findall(r":(\d+): error", output)) == {"6", "7"}

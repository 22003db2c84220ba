import subprocess

from fusegen.emit.render import INCLUDE_DIR
from tests.kernels.backends import NATIVE
from tests.prerequisites import require


def test_every_lanczos_weight_is_the_one_that_libm_gives(tmp_path):
    program, flags = tmp_path / "check", ["-O2", "-ffp-contract=off", f"-I{INCLUDE_DIR}"]
    subprocess.run(
        [require("g++"), *flags, NATIVE / "trigonometry_check.cpp", "-o", program], check=True
    )
    assert subprocess.check_output([program], text=True).split() == [str(2**22 + 1), "0", "0"]

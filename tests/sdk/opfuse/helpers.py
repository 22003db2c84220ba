import shlex
import subprocess
import sys
from pathlib import Path

from tests.prerequisites import require

STAND_IN = Path(__file__).with_name("stand_in") / "opfuse.py"
SDK_STUB = Path(__file__).parents[2] / "native/sdk_stub"


def install_stand_in(path):
    """Put an executable that behaves as OpFuse at this path."""
    command = shlex.join([sys.executable, "-S", str(STAND_IN)])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!{require("sh")}\nexec {command} "$@"\n')
    path.chmod(0o755)
    return path


def compile_with(compiler, *arguments):
    warnings = ["-Wall", "-Wextra", "-Werror"]
    if compiler == "nvcc":
        warnings = ["-std=c++14", "-Werror=all-warnings", f"-Xcompiler={','.join(warnings)}"]
    subprocess.run([require(compiler), *warnings, f"-I{SDK_STUB}", *arguments], check=True)

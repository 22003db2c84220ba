import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.cli.helpers import fusegen
from tests.effort import NO_VECTORS
from tests.prerequisites import require
from tests.sdk.opfuse.helpers import SDK_STUB, install_stand_in


class Build:
    """A copy of one of the projects here, under a path with a space and an accent."""

    def __init__(self, root, project, generator):
        ignored = shutil.ignore_patterns("*.py", "__pycache__")
        self.source = shutil.copytree(Path(__file__).parent, root / "é b", ignore=ignored) / project
        self.folder = root / "é b/build tree"
        self.generator = generator
        self.cmake_dir = fusegen("cmake-dir").stdout.strip()
        # The stand-in's kernels compile in a moment.
        self.quick = f"--generator;opfuse;--opfuse;{install_stand_in(root / 'OpFuse')}"

    def configure(self, *, fails=False, **variables):
        options = [f"-D{k}={v}" for k, v in {"SDK_STUB": SDK_STUB, **variables}.items()]
        folders = ["-S", self.source, "-B", self.folder]
        return self._cmake(*folders, "-G", self.generator, *options, fails=fails)

    def build(self, *, fails=False):
        return self._cmake("--build", self.folder, fails=fails)

    def kernels(self):
        return subprocess.check_output([self.folder / "list_kernels"], text=True).split()

    def _cmake(self, *arguments, fails):
        """Return the output, without the line breaks that CMake puts into messages."""
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        run = subprocess.run(
            [require("cmake"), *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, "PATH": path, "CXXFLAGS": " ".join(NO_VECTORS)},
            text=True,
        )
        assert (run.returncode != 0) == fails, run.stdout
        return " ".join(run.stdout.split())


@pytest.fixture
def start(tmp_path):
    def start(project, generator="Ninja"):
        require({"Ninja": "ninja", "Unix Makefiles": "make"}[generator])
        return Build(tmp_path, project, generator)

    return start

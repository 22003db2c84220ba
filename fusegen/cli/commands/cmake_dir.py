"""fusegen cmake-dir"""

import click

from fusegen.locations import TEMPLATES


@click.command(
    "cmake-dir",
    epilog="""\b
Examples:
  cmake -B build -Dfusegen_DIR="$(fusegen cmake-dir)"
  cmake -S mmdeploy -B build -DMMDEPLOY_BUILD_SDK=ON -DFUSEGEN_SOURCES="$PWD/work_dir" \\
      -DCMAKE_PROJECT_MMDeploy_INCLUDE="$(fusegen cmake-dir)/mmdeploy.cmake"
""",
)
def command() -> None:
    """Print the folder where find_package(fusegen) looks.

    It also holds mmdeploy.cmake, which builds kernels into an unedited MMDeploy checkout.
    """
    click.echo((TEMPLATES / "cmake").as_posix())

import subprocess

from tests.cli.helpers import detector_config


def test_two_libraries_serve_one_c_program_and_follow_their_config(start):
    project = start("library")
    config = detector_config(project.source / "my configs")
    config.write_text(
        config.read_text() + "test_dataloader = dict(dataset=dict(pipeline=test_pipeline))\n"
    )
    project.configure(
        fusegen_DIR=project.cmake_dir, CMAKE_C_FLAGS="-Wall -Wextra -Wpedantic -Werror"
    )
    project.build()
    assert subprocess.check_output([project.folder / "program"], text=True) == "5 21\n"
    assert "Building" not in project.build()

    config.with_name("base.py").write_text("swap = False\n")
    project.build()
    assert subprocess.check_output([project.folder / "program"], text=True) == "2 9\n"

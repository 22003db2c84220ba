import pytest

from tests.cli.helpers import (
    CLASSIFIER,
    CLASSIFIER_TAG,
    DETECTOR,
    DETECTOR_TAG,
    UNFUSABLE,
    detector_config,
    export,
)
from tests.prerequisites import require

GENERATORS = ["Ninja", "Unix Makefiles"]
UNSWAPPED_TAG = "41d1303a29cd52b1a2f614dc4bbfae84be364d9de947cd56c9c903830d1ddabb"


@pytest.mark.parametrize("generator", GENERATORS)
def test_the_build_follows_the_configs(start, generator):
    project = start("project", generator)
    base = detector_config(project.source / "my configs").with_name("base.py")
    project.configure(
        fusegen_DIR=project.cmake_dir, MODELS="my configs/detector.py", OPTIONS=project.quick
    )
    assert "Building" in project.build()
    assert project.kernels() == [f"{DETECTOR_TAG}_cpu"]

    idle = project.build()
    assert not any(word in idle for word in ("fusegen:", "Building", "Linking"))

    base.write_text("swap = True  # the same kernel\n")
    regenerated = project.build()
    assert "fusegen:" in regenerated
    assert not any(word in regenerated for word in ("Building", "Linking"))

    base.write_text("swap = (\n")
    assert "base.py" in project.build(fails=True)
    base.write_text("swap = False\n")
    project.build()
    assert project.kernels() == [f"{UNSWAPPED_TAG}_cpu"]


@pytest.mark.parametrize("generator", GENERATORS)
def test_odd_names_are_watched_or_warned_of_and_never_run(start, generator):
    project = start("project", generator)
    models = project.source / "models"
    watched = export(models / "a$b #c @d@ [e] $<f> 'g' (h)", DETECTOR)
    for name in ['")\nmessage(FATAL_ERROR "x', "a;b", "a[b", "a|b", "${a}", "a\\"]:
        export(models / name, DETECTOR)
    output = project.configure(fusegen_DIR=project.cmake_dir, MODELS=models, OPTIONS=project.quick)
    assert "CMake cannot watch" in output
    project.build()
    assert "fusegen:" not in project.build()
    export(watched, CLASSIFIER)
    assert CLASSIFIER_TAG in project.build()


def test_a_model_added_to_a_folder_is_noticed_and_the_build_tree_is_not(start):
    project = start("project")
    project.folder = project.source / "build"
    export(project.source / "one", DETECTOR)
    project.configure(fusegen_DIR=project.cmake_dir, MODELS=".", OPTIONS=project.quick)
    project.build()
    assert "fusegen:" not in project.build()
    export(project.source / "two", CLASSIFIER)
    project.build()
    assert project.kernels() == [f"{DETECTOR_TAG}_cpu", f"{CLASSIFIER_TAG}_cpu"]


def test_cuda_kernels_come_with_the_language_and_bring_its_runtime(start):
    project = start("project")
    project.configure(
        fusegen_DIR=project.cmake_dir,
        MODELS=export(project.source / "model", DETECTOR),
        OPTIONS=project.quick,
        LANGUAGES="CUDA",
        CMAKE_CUDA_COMPILER=require("nvcc"),
    )
    project.build()
    assert project.kernels() == [f"{DETECTOR_TAG}_cpu", f"{DETECTOR_TAG}_cuda"]


def test_mistakes_stop_cmake_with_the_cause(start):
    project = start("project")
    export(project.source / "bad", UNFUSABLE)
    for variables, message in [
        ({"MODELS": ""}, "Usage: fusegen_add_kernels"),
        ({"MODELS": "absent"}, "absent: no such file"),
        ({"MODELS": "bad"}, "no model can be fused"),
        ({"OPTIONS": "--strict"}, "--strict is set"),
        ({"FUSEGEN_EXECUTABLE": "/absent/fusegen"}, "-DFUSEGEN_EXECUTABLE"),
    ]:
        assert message in project.configure(fusegen_DIR=project.cmake_dir, fails=True, **variables)

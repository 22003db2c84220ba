"""The hook returns nothing, so a kernel that cannot write the tensor must log and throw."""

import struct

import pytest

from fusegen.sdk.emit import hook_source
from fusegen.sdk.hook import hook_kernel
from tests.kernels.backends import NATIVE, Backend
from tests.sdk.pipelines import BUNDLE, LOAD

pytestmark = pytest.mark.xdist_group("hook-errors")

KERNEL = hook_kernel([LOAD, BUNDLE])


@pytest.fixture(scope="module")
def error_of(tmp_path_factory):
    source, folder = hook_source(KERNEL, "cuda"), tmp_path_factory.mktemp("hook")
    driver = Backend("hook", "g++", ()).build(folder, source, NATIVE / "hook_driver.cpp")

    def error_of(format="BGR", side=2):
        parts = [text.encode() + b"\0" for text in (f"{KERNEL.tag}_cuda", format, "")]
        parts += [struct.pack("17i", 2, 2, *[0] * 12, side, side, 12), bytes(28), bytes(16)]
        with pytest.raises(AssertionError, match="runtime_error") as death:
            driver.ask(parts, 1)
        _, logged, *_, thrown = str(death.value).splitlines()
        assert logged in thrown
        return logged

    return error_of


def test_a_refused_launch(error_of, monkeypatch):
    monkeypatch.setenv("CUDA_STUB_WRONG_GPU", "1")
    error = error_of()
    assert "no kernel image is available" in error
    assert "CMAKE_CUDA_ARCHITECTURES" in error


@pytest.mark.parametrize("format", ["invalid_format_enum", "RGBA", "GRAY"])
def test_an_unknown_pixel_format(error_of, format):
    assert "pixel format is unknown" in error_of(format)


def test_transforms_that_were_edited_under_their_tag(error_of):
    assert "fusegen enable" in error_of(side=1)

"""Build Transforms into a library that the prebuilt mmdeploy-runtime wheel can load."""

import importlib.util
from collections.abc import Iterable
from pathlib import Path

from fusegen.emit.transform import TransformKernel
from fusegen.errors import ToolError
from fusegen.runtime.compiler import link_with_rows
from fusegen.sdk.emit import transform_source

# Model(const std::string&), with the old std::string of libstdc++ that the wheels are built with.
_OLD_STRING_SYMBOL = b"_ZN8mmdeploy9framework5ModelC1ERKSs"
# For each header that the SDK's own need: where a checkout has it, and where an installed SDK does.
_HEADERS = {
    "mmdeploy/preprocess/transform/transform.h": ("csrc", "include"),
    "outcome-experimental.hpp": ("third_party/outcome", "include/mmdeploy/third_party/outcome"),
    "spdlog/spdlog.h": ("third_party/spdlog/include", "include/mmdeploy/third_party"),
}


def build_plugin(kernels: Iterable[TransformKernel], headers: Path, library: Path) -> bytes:
    """Return the plug-in for `library`, an SDK whose source or installation is at `headers`."""
    sources = {kernel.tag: transform_source(kernel, "cpu") for kernel in kernels}
    source = "".join(sources[tag] for tag in sorted(sources))
    # With no run path, the plug-in joins whichever copy of the SDK the program has loaded.
    return link_with_rows(source, ["-DNDEBUG", *sdk_flags(headers, library)], [library])


def sdk_flags(headers: Path, library: Path) -> list[str]:
    """Return what it takes to compile against the SDK's C++ interfaces."""
    flags = [f"-isystem{_folder_of(header, headers)}" for header in _HEADERS]
    is_old = _OLD_STRING_SYMBOL in library.read_bytes()
    # The SDK's build sets this by default, and it changes the layout of every result.
    flags.append("-DMMDEPLOY_STATUS_USE_SOURCE_LOCATION=1")
    return [*flags, f"-D_GLIBCXX_USE_CXX11_ABI={int(not is_old)}"]


def find_runtime() -> Path:
    """Return the SDK's library in the installed wheel, without importing it."""
    spec = importlib.util.find_spec("mmdeploy_runtime")
    for folder in (spec and spec.submodule_search_locations) or ():
        for library in sorted(Path(folder).glob("libmmdeploy.so*")):
            return library
    raise ToolError(
        "mmdeploy-runtime for Linux is not installed here; install it, or name the SDK's "
        "libmmdeploy.so with --library"
    )


def _folder_of(header: str, root: Path) -> Path:
    for folder in _HEADERS[header]:
        if (root / folder / header).is_file():
            return root / folder
    advice = "name MMDeploy's source, at the wheel's version"
    if header.startswith("spdlog"):
        advice = "run `git submodule update --init third_party/spdlog` there"
    raise ToolError(f"there is no {_HEADERS[header][0]}/{header}; {advice}", root)

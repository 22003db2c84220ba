"""Sources for the point cloud kernels, in three parts: voxels, sparse and pooling."""

from collections.abc import Collection

from fusegen.emit.c_api import LOADABLE_NAME
from fusegen.emit.render import INCLUDE_DIR, SUFFIXES, headers_of, render
from fusegen.lidar.ir import VoxelProgram
from fusegen.lidar.lowering import LoweredVoxels, lower_program


def c_api_files(program: VoxelProgram, name: str, devices: Collection[str]) -> dict[str, str]:
    """Return the C header, sources and their headers for each part that the model uses."""
    pipeline = program.pipeline
    uses = {"voxels": True, "sparse": pipeline.sparse_encoder, "pooling": pipeline.pools_rois}
    context = {
        "name": name,
        "lowered": lower_program(program),
        "parts": [part for part in uses if uses[part]],
    }
    files = {f"{name}.h": render("lidar/header.jinja", program=program, devices=devices, **context)}
    for device in sorted({"cpu", *devices}):
        stem = name if device == "cpu" else f"{name}_{device}"
        files[stem + SUFFIXES[device]] = render(
            "lidar/source.jinja", device=device, slots=False, **context
        )
    return files | headers_of(*files.values())


def all_headers() -> dict[str, str]:
    """Return the headers of every part on every device."""
    paths = (path.relative_to(INCLUDE_DIR) for path in INCLUDE_DIR.glob("fusegen/lidar/*/*.h"))
    return headers_of(*(f'#include "{path.as_posix()}"' for path in paths))


def loadable_source(part: str, device: str, lowered: LoweredVoxels | None = None) -> str:
    """Return one part's source. Voxel functions take the settings as a first argument."""
    return render(
        "lidar/source.jinja",
        name=LOADABLE_NAME,
        parts=[part],
        lowered=lowered,
        device=device,
        slots=True,
    )

"""A driver with several pipelines behind the C interface."""

import struct
from typing import NamedTuple

import numpy as np

from fusegen.emit.library import loadable_source
from fusegen.emit.plan import plan
from fusegen.ir.formats import PixelFormat
from fusegen.ir.geometry import source_size
from fusegen.ir.pipeline import Layout
from fusegen.runtime.native import IMAGE, Status
from tests.kernels.inputs import YUV
from tests.kernels.programs import PROGRAMS


class Item(NamedTuple):
    pixels: np.ndarray
    format: PixelFormat = PixelFormat.BGR
    box: tuple | None = None
    gap: int = 0
    """Bytes between rows. Below 0, the rows are stored bottom up."""


def _struct_of(program, device):
    source = loadable_source(plan(program), device)
    return source[source.index("struct Pipeline") : source.index("}  // namespace")]


def driver_source(names, device):
    """One source for all, since most of the time goes on the headers that they share."""
    structs = [
        _struct_of(PROGRAMS[name]((8, 8), 1), device).replace("Pipeline", f"Pipeline_{name}")
        for name in names
    ]
    types = ", ".join(f"fusegen::Pipeline_{name}" for name in names)
    return "\n".join(
        [
            f'#define DEVICE {device}\n#include "fusegen/{device}/library.h"',
            '#include "library_driver.h"\nnamespace fusegen { namespace {',
            *structs,
            f"}} }}\nint main() {{ serve_all<{types}>(); }}",
        ]
    )


def _plane(rows, gap):
    """Return the bytes, with no gap after the last row, the first row's offset and the stride."""
    rows = rows.reshape(len(rows), -1)
    stride = rows.shape[1] + abs(gap)
    spaced = np.pad(rows[::-1] if gap < 0 else rows, ((0, 0), (0, abs(gap))), constant_values=77)
    data = spaced.tobytes()[: spaced.size - abs(gap)]
    return (data, stride * (len(rows) - 1), -stride) if gap < 0 else (data, 0, stride)


def _parts(item):
    size = source_size(item.pixels.shape, item.format)
    if item.format in YUV and item.gap:
        first = _plane(item.pixels[: size.height], item.gap)
        second = _plane(item.pixels[size.height :], item.gap + 2)
    else:
        first, second = _plane(item.pixels, item.gap), (b"", 0, 0)
    data, offsets, strides = zip(first, second, strict=True)
    box = (1, *item.box) if item.box else (0,) * 5
    return [IMAGE.pack(*offsets, *strides, *size, item.format.value, *box), *data]


class Library:
    def __init__(self, backend, folder, names=tuple(PROGRAMS)):
        self.names, self.device = names, backend.device
        self.driver = backend.build(folder, driver_source(names, backend.device))
        self.launches = self.pool_tasks = 0

    def run(self, name, program, items, threads=1, workspace=True, offset=0, own_pool=False):
        """Return the batch, or the status if the call fails."""
        numbers = plan(program).numbers
        parts = [
            struct.pack("i", self.names.index(name)),
            struct.pack("5i", len(items), threads, workspace, offset, own_pool),
            struct.pack(f"{len(numbers)}d", *numbers),
            *(part for item in items for part in _parts(item)),
        ]
        answer, data = self.driver.ask(parts, 2)
        status, self.launches, self.pool_tasks, channels, *size = struct.unpack("6i", answer)
        shape = (channels, *size) if program.pipeline.layout is Layout.CHW else (*size, channels)
        return Status(status) if status else np.frombuffer(data, program.dtype).reshape(-1, *shape)

"""A driver with several pipelines behind the C interface."""

import re
import struct
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fusegen.emit.c_api import loadable_source
from fusegen.emit.lowering import lower_program
from fusegen.ir.formats import DEPTHS, OPENCV_YUV, Family, PixelFormat, YuvCoding
from fusegen.ir.geometry import source_size
from fusegen.ir.pipeline import Layout
from fusegen.runtime.arrays import Image, packed
from fusegen.runtime.layouts import ImageLayout
from fusegen.runtime.native import Status
from tests.kernels.programs import PROGRAMS


class Strides(NamedTuple):
    """How the planes of an image lie in memory. The default is what zeros mean in C."""

    gap: int = 0
    """Values between rows. Below 0, the rows are stored bottom up."""
    spacing: int | None = None
    """Values between pixels, beside their own."""
    mirrored: bool = False
    channels_reversed: bool = False
    axes: tuple = (0, 1, 2)
    """Rows, pixels and channels, from the longest stride to the shortest."""


class Item(NamedTuple):
    pixels: np.ndarray
    format: PixelFormat = PixelFormat.BGR
    box: tuple | None = None
    strides: Strides = Strides()
    yuv: YuvCoding = OPENCV_YUV


def struct_of(program, device):
    source = loadable_source(lower_program(program), device)
    return source[source.index("struct Pipeline") : source.index("}  // namespace")]


def driver_source(programs, device):
    """One source for all, since most of the time goes on the headers that they share."""
    structs = [
        struct_of(program, device).replace("Pipeline", f"Pipeline_{name}")
        for name, program in programs.items()
    ]
    types = ", ".join(f"fusegen::Pipeline_{name}" for name in programs)
    return "\n".join(
        [
            f'#define DEVICE {device}\n#include "fusegen/{device}/c_api.h"',
            '#include "library_driver.h"\nnamespace fusegen { namespace {',
            *structs,
            f"}} }}\nint main() {{ serve_all<{types}>(); }}",
        ]
    )


def _laid_out(plane, strides):
    """Return the bytes from a plane's lowest address to its highest, and where it lies in them."""
    rows, columns, channels = plane.shape
    room = np.array([rows, columns, channels + (strides.spacing or 0)])[list(strides.axes)]
    memory = np.full((room[0], room[1] * room[2] + abs(strides.gap)), 77, plane.dtype)
    item = memory.itemsize
    view = as_strided(memory, room, (memory.strides[0], room[2] * item, item))
    view = view.transpose(np.argsort(strides.axes))[..., :channels]
    flips = strides.gap < 0, strides.mirrored, strides.channels_reversed
    view = view[tuple(slice(None, None, -1 if flip else 1) for flip in flips)]
    view[...] = plane
    reach = np.multiply(np.subtract(view.shape, 1), view.strides)
    first = view.ctypes.data - memory.ctypes.data
    low, high = first + reach[reach < 0].sum(), first + reach[reach > 0].sum() + item
    return memory.tobytes()[low:high], first - low, *view.strides


def _planes(item):
    if item.format.subsampling != (2, 2) or item.strides == Strides():
        return [np.atleast_3d(item.pixels)]
    luma, *chroma = (plane[0, ..., None] for plane in item.format.split(item.pixels[None]).values())
    is_planar = item.format.info.family is Family.YUV_PLANAR
    return [luma, *chroma] if is_planar else [luma, np.concatenate(chroma, axis=2)]


def _parts(item):
    """Each plane has a gap of its own, and a buffer that ends with its last byte."""
    gap, planes = item.strides.gap, _planes(item)
    laid_out = [
        _laid_out(plane, item.strides._replace(gap=gap + 2 * i * bool(gap)))
        for i, plane in enumerate(planes)
    ]
    laid_out += [(b"", 0, 0, 0, 0)] * (3 - len(planes))
    data, offsets, rows, pixels, channels = zip(*laid_out, strict=True)
    channel = channels[len(planes) == 2]
    if item.strides == Strides(gap):
        rows, pixels, channel = rows if gap or len(planes) > 1 else (0, 0, 0), (0, 0, 0), 0
    size = source_size(item.pixels.shape, item.format)
    levels = item.yuv.matrix.value, item.yuv.full_range, DEPTHS.index(item.pixels.dtype.name)
    layout = ImageLayout(*rows[:2], *size, item.format.value, rows[2], *pixels, channel, *levels)
    return [packed(Image(offsets, layout), item.box), *data]


def kernel_name(mangled):
    """Name a CUDA kernel by its job, or by a block kernel's resampler and reader."""
    words = r"Table(?=Job)|Sampler(?=Job)|Bilinear|BlockMean|Area|Pillow|AffineWarp"
    readers = {
        "WordReader": "words",
        "BytePixels": "bytes",
        "YuvPixelsILb0": "yuv",
        "YuvPixelsILb1": "pairs",
    }
    return " ".join([re.search(words, mangled)[0], *(readers[n] for n in readers if n in mangled)])


class Library:
    def __init__(self, backend, folder, names=tuple(PROGRAMS), others=None):
        """`others` has an example of each further program, by its name."""
        programs = {name: PROGRAMS[name]((8, 8), 1) for name in names} | (others or {})
        self.names, self.device = list(programs), backend.device
        self.driver = backend.build(folder, driver_source(programs, backend.device))
        self.backend, self.pool_tasks, self.kernels = backend, 0, []

    def run(
        self,
        name,
        program,
        items,
        threads=1,
        workspace=True,
        offset=0,
        own_pool=False,
        skew=0,
        uploads=False,
        keeps_tables=True,
        portable=False,
    ):
        """Return the batch, or the status if the call fails.

        `skew` misaligns what is read. With `uploads`, CUDA gets only what it asks of each image.
        """
        numbers = lower_program(program).numbers
        options = threads, workspace, offset, own_pool, skew, uploads, keeps_tables, portable
        parts = [
            struct.pack("i", self.names.index(name)),
            struct.pack("9i", len(items), *options),
            struct.pack(f"{len(numbers)}d", *numbers),
            *(part for item in items for part in _parts(item)),
        ]
        answer, data, launches = self.driver.ask(parts, 3)
        status, self.pool_tasks, self.bytes_uploaded, channels, *size = struct.unpack_from(
            "6i", answer
        )
        _, self.items, rank, *lengths = struct.unpack_from("NNi8q", answer, 24)
        self.kernels = [kernel_name(line) for line in launches.decode().splitlines()]
        shape = (channels, *size) if program.pipeline.layout is Layout.CHW else (*size, channels)
        if status:
            return Status(status)
        shape = tuple(lengths[:rank]) if program.pipeline.view else (len(items), *shape)
        assert not items or shape == tuple(lengths[:rank])
        return np.frombuffer(data, program.storage).reshape(shape)
